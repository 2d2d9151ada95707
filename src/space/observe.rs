//! The observables that depend on positions alone: their names, settings and layouts.

use std::f64::consts::TAU;

use super::orientation::local_psi6;
use super::pairs::correlate;
use super::structure::Shells;
use super::{Grid, PeriodicBox};
use crate::error::{ensure, ensure_positive};
use crate::{Cost, Dtype, Layout, Observable, Result, Stop};

const MOST_DISTANCE_BINS: usize = 1 << 20;
const MOST_TYPES: usize = 16;
const MOST_SHELLS: usize = 1 << 10;
const MOST_WAVES: usize = 1 << 18;

#[derive(Clone, Debug)]
pub enum Geometric<const D: usize> {
    Positions,
    UnwrappedPositions,
    Psi6,
    LocalPsi6,
    Rdf {
        r_max: f64,
    },
    /// With the type of each particle, and how many there are of each.
    PartialRdf {
        r_max: f64,
        types: Vec<usize>,
        counts: Vec<f64>,
    },
    G6 {
        r_max: f64,
    },
    StructureFactor(Shells<D>),
}

fn count(name: &str, given: Option<f64>, default: usize, most: usize) -> Result<usize> {
    let value = given.unwrap_or(default as f64);
    let fits = value.fract() == 0.0 && (1.0..=most as f64).contains(&value);
    ensure!(fits, "{name} must be a whole number from 1 to {most}, got {value}");
    Ok(value as usize)
}

impl<const D: usize> Geometric<D> {
    pub fn names() -> Vec<(&'static str, Cost)> {
        let planar = [("psi6", Cost::Cheap), ("local_psi6", Cost::Costly), ("g6", Cost::Costly)];
        let general = ["rdf", "structure_factor", "positions", "unwrapped_positions"];
        planar.into_iter().filter(|_| D == 2).chain(general.map(|name| (name, Cost::Costly))).collect()
    }

    /// What warm-up watches: the cheap `observables`, and the longest density wave, which is a fluid's slowest mode.
    pub fn monitors(observables: Vec<(&str, Cost)>, space: &PeriodicBox<D>) -> Vec<Observable> {
        let wave = Observable::from("structure_factor")
            .with("k_max", 1.01 * TAU / space.sides().max())
            .with("bins", 1.0);
        let cheap = observables.into_iter().filter(|entry| entry.1 == Cost::Cheap);
        cheap.map(|entry| entry.0.into()).chain([wave]).collect()
    }

    /// Reads a request for one of [`Geometric::names`], for `n` particles.
    pub fn new(request: &Observable, space: &PeriodicBox<D>, n: usize) -> Result<(Self, Layout)> {
        // Default ranges are so many spacings, so that the cost is linear in N.
        let distances = |spacings: f64| {
            let ([r_max, bins], half) = (request.read(["r_max", "bins"])?, space.sides().min() / 2.0);
            let r_max = r_max.unwrap_or(half.min(spacings * space.spacing(n)));
            ensure_positive("r_max", r_max)?;
            ensure!(r_max <= half * (1.0 + 1e-12), "r_max is {r_max}, above half the shortest side, {half}");
            let bins = count("bins", bins, 200, MOST_DISTANCE_BINS)?;
            let centres = (0..bins).map(|bin| (bin as f64 + 0.5) * r_max / bins as f64);
            Ok((r_max.min(half), centres.collect::<Vec<_>>()))
        };
        let plain =
            |probe, dtype, shape: &[usize]| request.read([]).map(|[]| (probe, Layout::new(dtype, shape)));
        match request.name.as_str() {
            "positions" => plain(Self::Positions, Dtype::Real, &[n, D]),
            "unwrapped_positions" => plain(Self::UnwrappedPositions, Dtype::Real, &[n, D]),
            "psi6" => plain(Self::Psi6, Dtype::Complex, &[]),
            "local_psi6" => plain(Self::LocalPsi6, Dtype::Complex, &[n]),
            "rdf" => distances(5.0).map(|(r_max, r)| (Self::Rdf { r_max }, Layout::along("r", r))),
            "g6" => distances(20.0).map(|(r_max, r)| (Self::G6 { r_max }, Layout::along("r", r))),
            _ => {
                let [k_max, bins, per_shell] = request.read(["k_max", "bins", "per_shell"])?;
                let (k_max, lowest) =
                    (k_max.unwrap_or(2.5 * TAU / space.spacing(n)), TAU / space.sides().max());
                let range = lowest..=1e7 * lowest;
                ensure!(
                    range.contains(&k_max),
                    "k_max must be from {lowest} to {:e}, got {k_max}",
                    range.end()
                );
                let bins = count("bins", bins, 64, MOST_SHELLS)?;
                let per_shell = count("per_shell", per_shell, 64, MOST_WAVES / bins)?;
                let shells = Shells::new(space.sides(), k_max, bins, per_shell);
                let layout = Layout::along("k", shells.wavenumbers());
                Ok((Self::StructureFactor(shells), layout))
            }
        }
    }

    /// Reads a request for g(r) between each two of the particles' `types`.
    pub fn by_type(
        request: &Observable,
        space: &PeriodicBox<D>,
        types: Vec<usize>,
    ) -> Result<(Self, Layout)> {
        let (Self::Rdf { r_max }, mut layout) =
            Self::new(&Observable { name: "rdf".to_owned(), ..request.clone() }, space, types.len())?
        else {
            unreachable!("that is the name of `Rdf`")
        };
        let mut counts = vec![0.0; types.iter().fold(0, |most, &one| one.max(most)) + 1];
        ensure!(counts.len() <= MOST_TYPES, "{} takes types from 0 to {}", request.name, MOST_TYPES - 1);
        for &one in &types {
            counts[one] += 1.0;
        }
        layout.shape.extend([counts.len(); 2]);
        Ok((Self::PartialRdf { r_max, types, counts }, layout))
    }

    /// `wraps` counts, per particle and axis, the crossings of the box's boundary.
    pub fn measure(&self, grid: &Grid<D>, wraps: &[i64], out: &mut [f64], stop: &Stop) -> Result<()> {
        let n = grid.points().len();
        match self {
            Self::Positions | Self::UnwrappedPositions => {
                for (row, &point) in out.as_chunks_mut::<D>().0.iter_mut().zip(grid.points()) {
                    *row = grid.space().position(point).0;
                }
                if matches!(self, Self::UnwrappedPositions) {
                    for (k, (value, &count)) in out.iter_mut().zip(wraps).enumerate() {
                        *value += count as f64 * grid.space().sides()[k % D];
                    }
                }
                Ok(())
            }
            Self::Psi6 => {
                let mut sum = [0.0; 2];
                local_psi6(grid, stop, |_, psi| sum = [sum[0] + psi[0], sum[1] + psi[1]])?;
                out.copy_from_slice(&sum.map(|part| part / n as f64));
                Ok(())
            }
            Self::LocalPsi6 => local_psi6(grid, stop, |index, psi| out.as_chunks_mut().0[index] = psi),
            Self::Rdf { r_max } => correlate(grid, *r_max, (out, 1), stop, |_, _| (0, 1.0)),
            Self::PartialRdf { r_max, types, counts } => {
                let size = counts.len();
                correlate(grid, *r_max, (out, size * size), stop, |i, j| (types[i] * size + types[j], 1.0))?;
                for matrix in out.chunks_mut(size * size) {
                    for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                        let pairs = 2.0 * counts[a] * (counts[b] - f64::from(a == b));
                        let value = (matrix[a * size + b] + matrix[b * size + a]) * (n * (n - 1)) as f64
                            / pairs.max(1.0);
                        (matrix[a * size + b], matrix[b * size + a]) = (value, value);
                    }
                }
                Ok(())
            }
            Self::G6 { r_max } => {
                let mut psi = vec![[0.0; 2]; n];
                local_psi6(grid, stop, |index, value| psi[index] = value)?;
                correlate(grid, *r_max, (out, 1), stop, |i, j| {
                    (0, psi[i][0] * psi[j][0] + psi[i][1] * psi[j][1])
                })
            }
            Self::StructureFactor(shells) => shells.measure(grid, out, stop),
        }
    }
}
