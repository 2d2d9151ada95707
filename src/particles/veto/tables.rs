//! All bounds for one mesh and one longest segment, built once for all replicas.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::charges::Charges;
use super::far::{CellTable, FUZZ, Near};
use super::near::Profiles;
use super::tail::Tail;
use crate::particles::cells::Cells;
use crate::particles::mesh::{Mesh, OCCUPANCY};
use crate::particles::radial::{Radial, Step};
use crate::particles::system::System;

/// In kT: the most that an image may rise over a segment if it is outside the near ball, or outside the near cells,
/// and the highest step that a far image may have. Lower values trade vetoes for near pairs.
const OUTSIDE_BALL: f64 = 0.025;
const OUTSIDE_CELLS: f64 = 0.35;
const FAR_STEP: f64 = 0.05;
/// In cells: how far slopes alone can push the near zone out, and how far a finite range can push the table.
const WIDEST_NEAR: f64 = 6.0;
const WIDEST_TABLE: f64 = 12.0;

/// What warm-up chooses about the tables.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// See [`Mesh::new`].
    pub level: u8,
    /// The longest segment.
    pub skin: f64,
}

impl Tuning {
    /// The longest segment that pays on a mesh.
    pub fn longest<const D: usize>(system: &System<D>, level: u8) -> f64 {
        (0.56 * Mesh::new(system, level).cell.max()).min(system.space.sides().min())
    }

    /// With the shortest skin on a ladder that is at least `length`. Replicas then share few tables.
    pub fn new<const D: usize>(system: &System<D>, level: u8, length: f64) -> Self {
        let longest = Self::longest(system, level);
        Self {
            level,
            skin: longest * ((2.0 * (length / longest).log2() - 1e-9).ceil().max(-48.0) / 2.0).exp2(),
        }
    }

    /// The level at which particles have about as much company in their cells as in a uniform system.
    pub fn level_for<const D: usize>(self, system: &System<D>, cells: &Cells<D>) -> u8 {
        let excess = (cells.company() / (OCCUPANCY + 1.0)).log2();
        let change = if (-1.0..0.7).contains(&excess) { 0.0 } else { excess.round() };
        // Memory stays linear in N, and no table grows without bound.
        let most_cells = (4 * system.n).max(1 << 16) as f64 * OCCUPANCY / system.n as f64;
        let range = system.radials().iter().map(Radial::range).fold(0.0, f64::max);
        let finest =
            most_cells.min((20.0 * system.spacing / range).powi(D as i32)).log2().clamp(0.0, 12.0).floor();
        (f64::from(self.level) + change).clamp(0.0, finest) as u8
    }
}

/// How the partners of one kind of particle are found.
#[derive(Debug)]
pub struct Zone<const D: usize> {
    pub near: Near<D>,
    /// Bounds on slopes, per length.
    pub slopes: CellTable<D>,
    pub tail: Tail,
    /// Bounds on the steps that can be climbed, per segment.
    pub steps: CellTable<D>,
}

impl<const D: usize> Zone<D> {
    fn new(system: &System<D>, mesh: &Mesh<D>, kind: usize, skin: f64) -> Self {
        let (radials, kinds) = (system.radials_of(kind), system.kind_count);
        let (half, side, fuzz) = (skin / 2.0, mesh.cell.max(), FUZZ * mesh.unit);
        let largest = |of: &dyn Fn(&Radial) -> f64| radials.iter().map(of).fold(0.0, f64::max);
        let steepest = |from, to, pieces| {
            largest(&|radial| radial.steepness(from, to, pieces).into_iter().fold(0.0, f64::max))
        };
        let last_step = |least: f64| {
            let high = |step: &&Step| system.beta * step.height.abs() > least;
            largest(&|radial| radial.steps.iter().filter(high).map(|step| step.radius).fold(0.0, f64::max))
        };
        let ball = if system.charges.is_empty() { 0.0 } else { Charges::radius(system, mesh, half) };
        let wall = largest(&|radial| radial.core).max(last_step(FAR_STEP)).max(ball).max(0.1 * side);
        // Rare particles may be many cells wide.
        let widest = (0..kinds)
            .map(|other| 3.0 * system.room(kind * kinds + other))
            .fold(WIDEST_NEAR * side, f64::max);
        let beyond = |rise: f64| {
            let mut ladder = std::iter::successors(Some(widest), |r| Some(r / 1.02));
            let steep = |&r: &f64| r <= wall || system.beta * skin * steepest(r / 1.02, r, 1) > rise;
            ladder.find(steep).map_or(wall, |r| r.max(wall)) + half + 4.0 * fuzz
        };
        let (clearance, radius) = (beyond(OUTSIDE_CELLS), beyond(OUTSIDE_BALL));
        let near =
            Near { reach: mesh.reach(clearance), square: (radius / mesh.unit).powi(2) as f32, clearance };

        let margin = Tail::margin(mesh, half);
        let table = margin + margin.max(radius).max(largest(&Radial::range).min(WIDEST_TABLE * side));
        let slopes = CellTable::new(mesh, &near, table, |from, to| steepest(from - half, to + half, 4));
        let steps = CellTable::new(mesh, &near, last_step(0.0) + margin, |from, to| {
            let crossed = |step: &&Step| (from - half..=to + half).contains(&step.radius);
            largest(&|radial| radial.steps.iter().filter(crossed).map(|step| step.height.abs()).sum())
        });
        Self { near, slopes, tail: Tail::new(mesh, radials, table, half), steps }
    }
}

#[derive(Debug)]
pub struct Tables<const D: usize> {
    pub tuning: Tuning,
    pub mesh: Mesh<D>,
    /// By kind.
    pub(super) zones: Vec<Zone<D>>,
    /// By pair of kinds.
    pub(super) profiles: Profiles,
    pub(super) charges: Option<Charges<D>>,
}

impl<const D: usize> Tables<D> {
    pub fn new(system: &System<D>, tuning: Tuning) -> Self {
        let (mesh, skin) = (Mesh::new(system, tuning.level), tuning.skin);
        let zones: Vec<Zone<D>> =
            (0..system.kind_count).map(|kind| Zone::new(system, &mesh, kind, skin)).collect();
        let widest = zones.iter().map(|zone| zone.near.square).fold(0.0, f32::max);
        let farthest = f64::from(widest).sqrt() * mesh.unit + skin;
        let profiles = Profiles::new(system.radials(), mesh.unit, farthest, system.beta);
        let charges = (!system.charges.is_empty()).then(|| Charges::new(system, &mesh, skin / 2.0, farthest));
        Self { tuning, mesh, zones, profiles, charges }
    }
}

/// A system's tables: those in use, and the few that were built last.
#[derive(Debug, Default)]
pub struct Library<const D: usize>(Mutex<Vec<Arc<Tables<D>>>>);

impl<const D: usize> Library<D> {
    pub fn get(&self, system: &System<D>, tuning: Tuning) -> Arc<Tables<D>> {
        const KEPT: usize = 6;
        let mut built = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tables) = built.iter().find(|tables| tables.tuning == tuning) {
            return tables.clone();
        }
        if let Some(k) = built.iter().position(|tables| built.len() >= KEPT && Arc::strong_count(tables) == 1)
        {
            built.remove(k);
        }
        built.push_mut(Arc::new(Tables::new(system, tuning))).clone()
    }
}
