//! The potential of a unit charge, its images and their background, and proved bounds on its gradient.
//!
//! It is 1 / r to the nearest image plus a rest, which is smooth in the box and even in each coordinate. Everything
//! here is about that rest, up to a constant.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use super::special::{smooth, transform};
use super::waves::{Octet, Waves};
use crate::engine::machine::truncate;
use crate::engine::{Vector, gap, offsets};
use crate::space::PeriodicBox;

/// One choice of Ewald's splitting. Both sums end where their terms have fallen by exp(-depth^2).
#[derive(Debug)]
struct Splitting<const D: usize> {
    sides: Vector<D>,
    alpha: f64,
    depth: f64,
    /// The images, other than the nearest, that come within the cutoff of the box's first octant.
    images: Vec<Vector<D>>,
    waves: Waves<D, false>,
    weights: Vec<Octet>,
}

/// Bounds on the gradient of erfc(alpha r) / r, and on the norm of its Hessian. Both fall with r, faster than
/// exp(-(alpha r)^2).
fn derivatives(alpha: f64, r: f64) -> [f64; 2] {
    let gauss = FRAC_2_SQRT_PI * alpha * (-(alpha * r).powi(2)).exp();
    let first = (libm::erfc(alpha * r) / r + gauss) / r;
    [first, 2.0 * first / r + 2.0 * alpha * alpha * gauss]
}

impl<const D: usize> Splitting<D> {
    fn new(space: &PeriodicBox<D>, sharpness: f64, depth: f64) -> Self {
        let (sides, alpha) = (space.sides(), sharpness / space.volume().cbrt());
        let reach = sides.0.map(|side| (depth / alpha / side) as i32 + 1);
        let images = offsets(reach.map(|n| -n), reach).filter(|n| *n != [0; D]);
        let images = images.map(|n| Vector::from_fn(|a| f64::from(n[a]) * sides[a]));
        let images =
            images.filter(|&image| gap(image + sides * 0.25, sides * 0.25) < depth / alpha).collect();
        let (waves, kernel) = (Waves::new(sides, 2.0 * alpha * depth), transform(0.5, D));
        let weights =
            waves.weights(|square| kernel(square / (2.0 * alpha).powi(2)) / (space.volume() * alpha * alpha));
        Self { sides, alpha, depth, images, waves, weights }
    }

    /// A bound on what both sums leave out of the gradient and of the norm of the Hessian.
    ///
    /// Beyond the cutoff, where x = `depth`^2, a term is at most its value there times exp(depth^2 - x), and so
    /// times exp(1 - x / depth^2). Along each axis, a Gaussian's sum over a lattice is at most 1 plus its integral.
    fn remainder(&self) -> [f64; 2] {
        let (cutoff, k_max) = (self.depth / self.alpha, 2.0 * self.alpha * self.depth);
        let count = |width: f64, steps: Vector<D>| {
            steps.0.iter().fold(std::f64::consts::E, |count, step| count * (1.0 + PI.sqrt() * width / step))
        };
        let wave = 4.0 * PI / self.sides.0.iter().product::<f64>() * (-self.depth * self.depth).exp();
        let (images, waves) = (count(cutoff, self.sides), wave * count(k_max, self.waves.lowest));
        let [first, second] = derivatives(self.alpha, cutoff);
        [images * first + waves / k_max, images * second + waves]
    }

    /// Bounds the norm of the Hessian in the box of these half sides around a centre in the first octant.
    fn curvature(&self) -> impl Fn(Vector<D>, Vector<D>) -> f64 {
        // -erf(alpha r) / r is an integral of waves, whose Hessians are largest together at r = 0.
        let nearest = 2.0 / 3.0 * FRAC_2_SQRT_PI * self.alpha.powi(3);
        let each = |square: f64| (-square / (2.0 * self.alpha).powi(2)).exp() * f64::from(square > 0.0);
        let waves: f64 = Octet::flat(&self.waves.weights(each)).iter().sum();
        let everywhere =
            nearest + 4.0 * PI / self.sides.0.iter().product::<f64>() * waves + self.remainder()[1];
        move |centre, half| {
            let gaps = self.images.iter().map(|&image| gap(centre + image, half));
            let near = gaps.filter(|&gap| gap * self.alpha < self.depth);
            everywhere + near.map(|gap| derivatives(self.alpha, gap)[1]).sum::<f64>()
        }
    }

    /// The value and the gradient at a point of the first octant.
    fn evaluate(&self, r: Vector<D>, room: &mut Vec<Octet>) -> (f64, Vector<D>) {
        let (alpha, x) = (self.alpha, self.alpha * self.alpha * r.square());
        let (mut value, per_length) = if x < 0.25 {
            (-alpha * smooth(0.5, x), alpha.powi(3) * smooth(1.5, x))
        } else {
            let value = -alpha * libm::erf(x.sqrt()) / x.sqrt();
            (value, (-value - FRAC_2_SQRT_PI * alpha * (-x).exp()) / r.square())
        };
        let mut gradient = r * per_length;
        for &image in &self.images {
            let square = (r + image).square();
            if alpha * alpha * square < self.depth * self.depth {
                let term = libm::erfc(alpha * square.sqrt()) / square.sqrt();
                value += term;
                gradient -= (r + image)
                    * ((term + FRAC_2_SQRT_PI * alpha * (-alpha * alpha * square).exp()) / square);
            }
        }
        let [waves] = self.waves.evaluate([Vector::from_fn(|a| r[a] / self.sides[a])], &self.weights, room);
        (value + waves.0, gradient + waves.1)
    }
}

#[derive(Debug)]
pub struct CoulombField<const D: usize> {
    splitting: Splitting<D>,
    /// The first octant is cut into `counts` boxes of the sides `node`.
    pub counts: [i32; D],
    pub node: Vector<D>,
    per_node: Vector<D>,
    /// For each, the gradient at its centre and how far the gradient in it can be from that, both times `area`.
    nodes: Vec<([f32; D], f32)>,
    per_area: f64,
    /// A bound on the norm of the Hessian, everywhere in the box.
    pub curvature: f64,
}

impl<const D: usize> CoulombField<D> {
    pub fn new(space: &PeriodicBox<D>, n: usize) -> Self {
        // The first leaves out less than rounding does. The second has few waves, which makes its bound tight.
        let (splitting, blunt) = (Splitting::new(space, 6.0, 5.8), Splitting::new(space, 2.0, 3.0));
        let side = (space.volume() / 8.0 / (64 * n).clamp(1 << 12, 1 << 14) as f64).cbrt();
        let counts = space.sides().0.map(|length| (length / 2.0 / side).ceil() as i32);
        let node = Vector::from_fn(|a| space.sides()[a] / 2.0 / f64::from(counts[a]));
        let (area, half, left_out) = (space.volume().cbrt().powi(2), node * 0.5, splitting.remainder()[0]);
        let (local, room, mut curvature) = (blunt.curvature(), &mut Vec::new(), 0.0f64);
        let nodes = offsets([0; D], counts.map(|count| count - 1)).map(|index| {
            let centre = Vector::from_fn(|a| (f64::from(index[a]) + 0.5) * node[a]);
            let gradient = splitting.evaluate(centre, room).1;
            let here = local(centre, half);
            curvature = curvature.max(here);
            // Twice what the sums leave out: once at the centre, and once where the bound is used. The last terms
            // cover the rounding to single precision.
            let error = here * half.square().sqrt() + 2.0 * left_out;
            (
                gradient.0.map(|x| (x * area) as f32),
                ((error + 1e-6 * (error + gradient.square().sqrt())) * area) as f32,
            )
        });
        let (nodes, per_node) = (nodes.collect(), Vector::from_fn(|a| node[a].recip()));
        Self { splitting, counts, node, per_node, nodes, per_area: area.recip(), curvature }
    }

    /// The value and the gradient at a separation from the nearest image. `room` is scratch space.
    pub fn exact(&self, r: Vector<D>, room: &mut Vec<Octet>) -> (f64, Vector<D>) {
        let (value, gradient) = self.splitting.evaluate(Vector(r.0.map(f64::abs)), room);
        (value, Vector::from_fn(|a| gradient[a] * r[a].signum()))
    }

    /// Roughly the gradient there, and a bound on its distance from the exact one.
    #[inline(always)]
    pub fn rough(&self, r: Vector<D>) -> (Vector<D>, f64) {
        let place = |a: usize| truncate(r[a].abs() * self.per_node[a]).min(i64::from(self.counts[a]) - 1);
        let (gradient, error) = self.nodes
            [(0..D).rev().fold(0, |index, a| index * i64::from(self.counts[a]) + place(a)) as usize];
        (
            Vector::from_fn(|a| f64::from(gradient[a]) * self.per_area.copysign(r[a])),
            f64::from(error) * self.per_area,
        )
    }
}
