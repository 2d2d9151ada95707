//! The clouds of all charges, as waves.

use std::f64::consts::PI;

use super::body::{Body, Field};
use super::plan::Split;
use crate::particles::ewald::{Octet, Waves, contract};

use crate::engine::Vector;
use crate::engine::machine::widest;
use crate::particles::system::System;
use crate::space::Point;

/// Atoms go through the waves this many at once.
const BATCH: usize = 3;

#[derive(Debug)]
pub struct Spectrum<const D: usize> {
    waves: Waves<D, true>,
    /// The potential of a wave of charge whose amplitude is 1.
    weights: Vec<Octet>,
    /// The norm of the potential's Hessian is below the root of the sum of these times the squared amplitudes.
    stiffness: Vec<Octet>,
    /// The potential of a unit charge at the origin, which has cosines only.
    pair: (Waves<D, false>, Vec<Octet>),
}

/// Scratch space, and the potential of all charges but the body's.
#[derive(Clone, Debug, Default)]
pub struct Ripples {
    potential: Vec<Octet>,
    room: Vec<Octet>,
}

impl<const D: usize> Spectrum<D> {
    pub fn new(system: &System<D>, Split { wide, k_max, .. }: Split) -> Self {
        let waves = Waves::new(system.space.sides(), k_max);
        let kernel = |square: f64| {
            if square == 0.0 || square > k_max * k_max {
                0.0
            } else {
                4.0 * PI / system.space.volume() * wide.transform(square.sqrt()) / square
            }
        };
        // Over wave vectors, the second derivative along u is at most the sum of |kernel S| (k.u)^2, with S the
        // amplitude. Cauchy and Schwarz part that into the sums of |kernel| k |S|^2 and |kernel| (k.u)^4 / k.
        let mut moments = [[0.0; D]; D];
        waves.map(|_, k| {
            let size = kernel(k.square()).abs() / k.square().sqrt().max(f64::MIN_POSITIVE);
            (0..D * D).for_each(|n| moments[n / D][n % D] += size * (k[n / D] * k[n % D]).powi(2));
            0.0
        });
        let fourth = (0..D * D)
            .map(|n| moments[n / D][n % D] * if n / D == n % D { 1.0 } else { 3.0 })
            .fold(0.0, f64::max);
        let (weights, cosines) = (waves.weights(kernel), Waves::new(system.space.sides(), k_max));
        let stiffness = waves.weights(|square| fourth * kernel(square).abs() * square.sqrt());
        let pair = cosines.weights(kernel);
        Self { pair: (cosines, pair), waves, weights, stiffness }
    }

    fn add(
        &self,
        mut charges: impl Iterator<Item = (Point<D>, f64)>,
        amplitudes: &mut [Octet],
        ripples: &mut Ripples,
    ) {
        while let Some(first) = charges.next() {
            let batch =
                std::array::from_fn(
                    |k| if k == 0 { first } else { charges.next().unwrap_or((first.0, 0.0)) },
                );
            self.waves.add::<BATCH>(batch, amplitudes, &mut ripples.room);
        }
    }

    /// The amplitudes of all charges.
    pub fn amplitudes(
        &self,
        (system, points): (&System<D>, &[Point<D>]),
        ripples: &mut Ripples,
    ) -> Vec<Octet> {
        let mut amplitudes = vec![Octet::default(); self.waves.octets];
        self.add(points.iter().copied().zip(system.charges.iter().copied()), &mut amplitudes, ripples);
        amplitudes
    }

    /// Adds the body's charges at their `points` to the amplitudes, times `sign`.
    pub fn deposit(
        &self,
        (body, points): (&Body<D>, &[Point<D>]),
        sign: f64,
        amplitudes: &mut [Octet],
        ripples: &mut Ripples,
    ) {
        let charged = body.atoms.iter().filter(|atom| atom.charge != 0.0);
        self.add(charged.map(|atom| (points[atom.index], sign * atom.charge)), amplitudes, ripples);
    }

    /// Notes the potential that these amplitudes make, and bounds the norm of its Hessian.
    pub fn freeze(&self, amplitudes: &[Octet], ripples: &mut Ripples) -> f64 {
        ripples.potential.resize(amplitudes.len(), Octet::default());
        let (out, factors) = (
            Octet::flat_mut(&mut ripples.potential),
            Octet::flat(&self.weights).iter().zip(Octet::flat(amplitudes)),
        );
        widest!(_simd => out.iter_mut().zip(factors.clone()).for_each(|(out, (a, b))| *out = a * b));
        contract(&self.stiffness, amplitudes, amplitudes).sqrt()
    }

    /// The gradients of the body's energy in that potential, after `time`.
    pub fn gradients(
        &self,
        (system, body): (&System<D>, &Body<D>),
        time: f64,
        ripples: &mut Ripples,
        field: &mut Field<D>,
    ) {
        for first in (0..body.atoms.len()).step_by(BATCH) {
            let points = std::array::from_fn(|k| {
                body.point(system, (first + k).min(body.atoms.len() - 1), time).fractions()
            });
            let gradients = self.waves.evaluate::<BATCH>(points, &ripples.potential, &mut ripples.room);
            for (k, atom) in body.atoms.iter().enumerate().skip(first).take(BATCH) {
                field[k] = gradients[k - first].1 * atom.charge;
            }
        }
    }

    /// The gradient of the waves of a unit charge, at a point that is relative to it.
    pub fn pair(&self, point: Point<D>, ripples: &mut Ripples) -> Vector<D> {
        self.pair.0.evaluate([point.fractions()], &self.pair.1, &mut ripples.room)[0].1
    }
}
