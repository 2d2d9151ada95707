//! The Strauss process, by dominated coupling from the past (Kendall and Møller 2000).
//!
//! Candidates are born as a Poisson process of the rate `intensity`, and each lives for one unit of time. One that has k
//! living neighbours is accepted with the chance gamma^k. The Strauss law, with ages uniform, is stationary: the flow
//! out of a configuration by births equals the flow into it by deaths, whatever the law of the lifetimes. With a fixed
//! lifetime, the candidates that dominate at a step's start are just those of the step before.
//!
//! Of those nothing is known. Later ones are sure to be accepted if they pass with all neighbours that may be there, and
//! sure to be refused if they fail with those that are sure. The starts have met once no living point is in doubt.

use rand::{Rng, RngExt};

use super::driver::{Coupling, Moves, Options, from_the_past, limit_for};
use crate::engine::Vector;
use crate::engine::thinning::exponential;
use crate::error::{ensure, ensure_positive};
use crate::space::{PeriodicBox, Point, ball_volume};
use crate::{Result, Stop};

const MOST_CANDIDATES: f64 = 1e7;

/// Points in a periodic box, with the density `intensity^points gamma^pairs`. A pair counts if its nearest images are
/// closer than `radius`. With gamma = 0 they are hard disks or spheres of that diameter.
#[derive(Clone, Debug)]
pub struct Strauss {
    intensity: f64,
    radius: f64,
    gamma: f64,
    sides: Vec<f64>,
}

impl Strauss {
    /// The box has one to three `sides`.
    ///
    /// # Errors
    /// If a number is out of range, or the box would have over 10^7 candidates.
    pub fn new(intensity: f64, radius: f64, gamma: f64, sides: &[f64]) -> Result<Self> {
        ensure_positive("intensity", intensity)?;
        ensure!(
            (0.0..1e100).contains(&radius),
            "radius must be a finite number, and not negative, got {radius}"
        );
        ensure!(
            (0.0..=1.0).contains(&gamma),
            "gamma must be from 0 to 1, since points that attract have no law, got {gamma}"
        );
        ensure!((1..=3).contains(&sides.len()), "box must have one to three sides, got {}", sides.len());
        ensure!(
            sides.iter().all(|side| (1e-90..1e90).contains(side)),
            "the sides of box must be positive and finite, got {sides:?}"
        );
        let strauss = Self { intensity, radius, gamma, sides: sides.to_vec() };
        let candidates = strauss.candidates();
        ensure!(
            candidates <= MOST_CANDIDATES,
            "intensity times the volume of the box must be at most 1e7, got {candidates:e}"
        );
        Ok(strauss)
    }

    fn candidates(&self) -> f64 {
        self.intensity * self.sides.iter().product::<f64>()
    }

    /// Exact draws. The coordinates of each one's points, end to end, go through `keep`.
    ///
    /// # Errors
    /// If a draw does not coalesce within the limit, `keep` fails, or `stop` is requested.
    pub fn sample<T: Send>(
        &self,
        options: &Options,
        stop: &Stop,
        keep: impl Fn(Vec<f64>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        match self.sides.len() {
            1 => from_the_past(&Births::<1>::new(self), options, stop, keep),
            2 => from_the_past(&Births::<2>::new(self), options, stop, keep),
            _ => from_the_past(&Births::<3>::new(self), options, stop, keep),
        }
    }
}

struct Births<'a, const D: usize> {
    strauss: &'a Strauss,
    space: PeriodicBox<D>,
    /// Cells along each axis. They are at least two radii wide, so a point's neighbours are in two of them.
    cells: [u64; D],
    /// The neighbours that a candidate bears are an exponential number times this.
    patience: f64,
}

#[derive(Clone, Copy)]
struct Birth<const D: usize> {
    point: Point<D>,
    /// The share of its step that had passed.
    time: f64,
    /// The latest earlier one in its cell.
    earlier: u32,
    is_sure: bool,
}

/// The points that are not surely refused, in the order of their births, which is also that of their deaths. So each
/// cell's list ends at its first dead point, and none is ever taken out.
#[derive(Default)]
struct Room<const D: usize> {
    /// The first is a dead one, at which all lists end.
    births: Vec<Birth<D>>,
    latest: Vec<u32>,
}

impl<const D: usize> Room<D> {
    /// Forgets the points before `oldest`, and returns its new index.
    fn forget(&mut self, oldest: usize) -> usize {
        let shift = |index: &mut u32| *index = index.saturating_sub(oldest as u32 - 1);
        self.births.drain(1..oldest);
        self.births.iter_mut().map(|birth| &mut birth.earlier).chain(&mut self.latest).for_each(shift);
        1
    }
}

impl<'a, const D: usize> Births<'a, D> {
    fn new(strauss: &'a Strauss) -> Self {
        let sides = Vector::<D>::from_fn(|a| strauss.sides[a]);
        let mut width = (2.000_001 * strauss.radius).max((0.25 / strauss.intensity).powf((D as f64).recip()));
        // A side that is thinner than a cell leaves the others too many.
        let cells = |width: f64| sides.0.map(|side| (side / width).max(1.0).floor());
        while cells(width).iter().product::<f64>() > 4.0 * strauss.candidates() + 1.0 {
            width *= 1.25;
        }
        let patience = strauss.gamma.ln().abs().recip();
        Self {
            strauss,
            space: PeriodicBox::new(sides),
            cells: cells(width).map(|count| count as u64),
            patience,
        }
    }

    /// Visits the cells that may hold neighbours of `point`, its own first.
    #[inline(always)]
    fn each_cell(&self, point: Point<D>, mut visit: impl FnMut(usize)) {
        let choices: [[u64; 2]; D] = std::array::from_fn(|a| {
            let (count, half) =
                (self.cells[a], ((u128::from(point.0[a]) * u128::from(2 * self.cells[a])) >> 64) as u64);
            let other = half / 2 + std::hint::select_unpredictable(half % 2 == 1, 1, count - 1);
            [half / 2, other.min(other.wrapping_sub(count))]
        });
        for corner in 0..1usize << D {
            if (0..D).all(|a| corner >> a & 1 == 0 || self.cells[a] > 1) {
                visit((0..D).fold(0, |cell, a| cell * self.cells[a] + choices[a][corner >> a & 1]) as usize);
            }
        }
    }
}

impl<const D: usize> Coupling for Births<'_, D> {
    type Room = Room<D>;

    fn room(&self) -> Room<D> {
        Room::default()
    }

    fn follow(
        &self,
        room: &mut Room<D>,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<(u64, Vec<f64>)>> {
        let (gap, square) = (self.strauss.candidates().recip(), self.strauss.radius.powi(2));
        room.births.clear();
        room.births.push(Birth { point: Point([0; D]), time: 0.0, earlier: 0, is_sure: true });
        room.latest.clear();
        room.latest.resize(self.cells.iter().product::<u64>() as usize, 0);
        let (mut oldest, mut met) = (1, None);
        // The step before the first has the candidates that dominate at its end.
        for taken in 0..=steps {
            let (mut random, mut time, mut has_doubt) = (moves.of(steps + 1 - taken), 0.0, false);
            let first = room.births.len();
            for round in 0.. {
                stop.check_in_loop(round)?;
                time += gap * exponential(&mut random);
                if time >= 1.0 {
                    break;
                }
                let point = Point(std::array::from_fn(|_| random.next_u64()));
                let borne =
                    if self.patience > 0.0 { -random.random::<f64>().ln() * self.patience } else { 0.0 };
                // Sure neighbours, and possible ones.
                let (mut counts, mut home) = ([0u32; 2], None);
                self.each_cell(point, |cell| {
                    let mut index = room.latest[cell] as usize;
                    home.get_or_insert(cell);
                    while taken > 0 && index >= oldest {
                        let other = &room.births[index];
                        let is_near = (self.space.separation(point, other.point).square() < square)
                            & ((index >= first) | (other.time > time));
                        counts =
                            [counts[0] + u32::from(is_near & other.is_sure), counts[1] + u32::from(is_near)];
                        index = other.earlier as usize;
                    }
                });
                if f64::from(counts[0]) <= borne {
                    let (latest, is_sure) =
                        (&mut room.latest[home.unwrap_or(0)], taken > 0 && f64::from(counts[1]) <= borne);
                    let earlier = std::mem::replace(latest, room.births.len() as u32);
                    room.births.push(Birth { point, time, earlier, is_sure });
                    has_doubt |= !is_sure;
                }
            }
            met = met.or((!has_doubt).then_some(taken));
            oldest = if first > 4 * room.latest.len() + 4 * (room.births.len() - first) {
                room.forget(first)
            } else {
                first
            };
        }
        let points = room.births[oldest..].iter().flat_map(|birth| self.space.position(birth.point).0);
        Ok(met.map(|taken| (taken, points.collect())))
    }

    fn size(&self) -> (u64, f64) {
        (limit_for(3e7, self.strauss.candidates()), self.strauss.candidates() * D as f64)
    }

    fn complaint(&self, limit: u64) -> String {
        let Strauss { intensity, radius, gamma, .. } = *self.strauss;
        let crowd = intensity * ball_volume(D, radius) * (1.0 - gamma);
        format!(
            "in {limit} lifetimes: intensity is too large for this radius. Intensity x (1 - gamma) x the volume within the \
             radius is {crowd:.3}, and must be below about 2.8"
        )
    }
}
