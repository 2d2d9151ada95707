//! Lattices that fit a periodic box.

use rand::RngExt;

use super::{PeriodicBox, Point};
use crate::Random;
use crate::engine::Vector;

const ROOT_2: f64 = std::f64::consts::SQRT_2;
const ROOT_3: f64 = 1.732_050_807_568_877_2;
/// The distance between close-packed planes.
const PLANES: f64 = ROOT_2 / ROOT_3;

/// A rectangular unit cell: its sides at unit neighbour distance, and its sites in sixths of a side.
type UnitCell = ([f64; 3], &'static [[u8; 3]]);

/// The first of each is the crystal that hard particles form.
const PLANAR: [UnitCell; 2] = [([1.0, ROOT_3, 1.0], &[[0, 0, 0], [3, 3, 0]]), ([1.0; 3], &[[0, 0, 0]])];
const SPATIAL: [UnitCell; 7] = [
    // Face-centred cubic, along its axes, along a face diagonal, and as stacked triangular planes.
    ([ROOT_2; 3], &[[0, 0, 0], [3, 3, 0], [3, 0, 3], [0, 3, 3]]),
    ([1.0, 1.0, ROOT_2], &[[0, 0, 0], [3, 3, 3]]),
    ([1.0, ROOT_3, 3.0 * PLANES], &[[0, 0, 0], [3, 3, 0], [0, 2, 2], [3, 5, 2], [0, 4, 4], [3, 1, 4]]),
    // Hexagonal close packing, body-centred cubic, simple hexagonal and simple cubic.
    ([1.0, ROOT_3, 2.0 * PLANES], &[[0, 0, 0], [3, 3, 0], [0, 2, 3], [3, 5, 3]]),
    ([2.0 / ROOT_3; 3], &[[0, 0, 0], [3, 3, 3]]),
    ([1.0, ROOT_3, 1.0], &[[0, 0, 0], [3, 3, 0]]),
    ([1.0; 3], &[[0, 0, 0]]),
];
const ORIENTATIONS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

fn unit_cells(dimension: usize) -> &'static [UnitCell] {
    if dimension == 2 { &PLANAR } else { &SPATIAL }
}

/// `counts` unit cells that fill the box, each with the same sites.
#[derive(Clone, Debug)]
pub struct Lattice<const D: usize> {
    counts: [usize; D],
    /// In fractions of a unit cell.
    sites: Vec<Vector<D>>,
    /// The smallest distance between sites, periodic images included.
    pub distance: f64,
}

/// The squared length of the nearest image of a difference of fractions.
fn nearest_square<const D: usize>(fractions: Vector<D>, sides: Vector<D>) -> f64 {
    Vector::<D>::from_fn(|a| fractions[a].abs().min(1.0 - fractions[a].abs()) * sides[a]).square()
}

/// Counts of cells near `ideal` that reach `cells` in all: any on all axes but one, which makes up the rest.
fn counts_near<const D: usize>(ideal: Vector<D>, cells: usize) -> impl Iterator<Item = [usize; D]> {
    const CHOICES: usize = 6;
    (0..D * CHOICES.pow(D as u32 - 1)).map(move |mut choice| {
        let (free, mut counts) = (choice % D, [1; D]);
        choice /= D;
        for a in (0..D).filter(|&a| a != free) {
            counts[a] = (ideal[a] as usize).saturating_sub(2).max(1) + choice % CHOICES;
            choice /= CHOICES;
        }
        counts[free] = cells.div_ceil(counts.iter().product());
        counts
    })
}

/// The real-valued counts of `cells` unstrained unit cells of sides `cell` in a box of sides `sides`.
fn ideal_counts<const D: usize>(sides: Vector<D>, cell: Vector<D>, cells: usize) -> Vector<D> {
    let counts = Vector::<D>::from_fn(|a| sides[a] / cell[a]);
    counts * (cells as f64 / counts.0.iter().product::<f64>()).powf((D as f64).recip())
}

/// The sides of a box, at most twice as long as wide, that holds a perfect crystal with the fewest sites
/// from `n` up; of those, the most nearly equal.
pub fn crystal_ratios<const D: usize>(n: usize) -> Vector<D> {
    let (cell, sites) = unit_cells(D)[0];
    let fitting = |cells: usize| {
        let divisors: Vec<usize> = (1..=2 * cells.isqrt() + 1).filter(|&k| cells.is_multiple_of(k)).collect();
        let seconds = if D == 2 { &[1][..] } else { &divisors };
        let pairs = divisors.iter().flat_map(|&a| seconds.iter().map(move |&b| (a, b)));
        let counts =
            pairs.filter(|&(a, b)| cells.is_multiple_of(a * b)).map(|(a, b)| [a, cells / (a * b), b]);
        let boxes = counts.map(|counts| Vector::<D>::from_fn(|a| counts[a] as f64 * cell[a]));
        let stretch = |sides: &Vector<D>| sides.max() / sides.min();
        boxes.filter(|sides| stretch(sides) <= 2.0).min_by(|a, b| stretch(a).total_cmp(&stretch(b)))
    };
    (n.div_ceil(sites.len())..).find_map(fitting).expect("every square and cube of a count fits")
}

impl<const D: usize> Lattice<D> {
    /// Of the common lattices with at least `n` sites, strained to fit the box along its axes, the roomiest.
    pub fn aligned(sides: Vector<D>, n: usize) -> Self {
        let mut best = Self { counts: [0; D], sites: Vec::new(), distance: 0.0 };
        for (cell, sixths) in unit_cells(D) {
            for axes in &ORIENTATIONS[..if D == 2 { 2 } else { 6 }] {
                let site = |sixths: &[u8; 3]| Vector::from_fn(|a| f64::from(sixths[axes[a]]) / 6.0);
                let sites: Vec<Vector<D>> = sixths.iter().map(site).collect();
                let cells = n.div_ceil(sites.len());
                for counts in
                    counts_near(ideal_counts(sides, Vector::from_fn(|a| cell[axes[a]]), cells), cells)
                {
                    let strained = Vector::<D>::from_fn(|a| sides[a] / counts[a] as f64);
                    // Every site of these lattices has the same distances to the others.
                    let squares = sites[1..].iter().map(|&site| nearest_square(site, strained));
                    let distance = squares.fold(strained.min().powi(2), f64::min).sqrt();
                    if distance > best.distance * (1.0 + 1e-9) {
                        best = Self { counts, sites: sites.clone(), distance };
                    }
                }
            }
        }
        best
    }

    /// The roomiest lattice at any tilt that one vector generates, with `n` sites or a few more. Large
    /// systems have none: the search would be long, and an aligned lattice fits them nearly as well.
    pub fn tilted(sides: Vector<D>, n: usize) -> Option<Self> {
        let site = |k: usize, generator: usize, m: usize| {
            let entries = [1, generator % m, generator / m];
            Vector::<D>::from_fn(|a| (k * entries[a] % m) as f64 / m as f64)
        };
        let mut best = (0.0, 0, 0);
        for m in (n..=n + (n / 8 + 2).min(64)).filter(|_| n.pow(D as u32 - 1) <= 1 << 13) {
            for generator in 0..=m.pow(D as u32 - 1) / 2 + m {
                let mut square = sides.min().powi(2);
                for k in 1..=m / 2 {
                    if square <= best.0 || (k as f64 / m as f64 * sides[0]).powi(2) >= square {
                        break;
                    }
                    square = square.min(nearest_square(site(k, generator, m), sides));
                }
                if square > best.0 {
                    best = (square, generator, m);
                }
            }
        }
        let (square, generator, m) = best;
        let sites = (0..m).map(|k| site(k, generator, m)).collect();
        (m > 0).then(|| Self { counts: [1; D], sites, distance: square.sqrt() })
    }

    /// `n` of the sites, scattered until no trace of their order is left. Unlike independent points, these have no
    /// long density waves, which would be slow to push out, and neighbours in space are neighbours in memory.
    pub fn scattered(&self, space: &PeriodicBox<D>, n: usize, random: &mut Random) -> Vec<Point<D>> {
        let (mut points, scatter) = (self.fill(space, n, random), space.spacing(n) * (D as f64).sqrt());
        for point in &mut points {
            *point = space.point(space.position(*point) + Vector::maxwell(random) * scatter);
        }
        points
    }

    /// `n` of the sites, chosen at random and in spatial order.
    pub fn fill(&self, space: &PeriodicBox<D>, n: usize, random: &mut Random) -> Vec<Point<D>> {
        let total = self.counts.iter().product::<usize>() * self.sites.len();
        let mut points = Vec::with_capacity(n);
        for k in 0..total {
            if random.random_range(0..(total - k) as u64) < (n - points.len()) as u64 {
                let (site, mut cell) = (self.sites[k % self.sites.len()], k / self.sites.len());
                points.push(space.point(Vector::from_fn(|a| {
                    let place = (cell % self.counts[a]) as f64 + site[a];
                    cell /= self.counts[a];
                    place * space.sides()[a] / self.counts[a] as f64
                })));
            }
        }
        points
    }
}
