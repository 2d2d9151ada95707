//! Lists of the atoms around a body, and the vector kernels that sum their forces.
//!
//! Lengths here are in units of the near cloud's radius, where every force has fallen to zero.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8, mask64x8};

use super::body::{Body, Field, MOST_ATOMS};
use super::cloud::{FIELD, PEAK, STIFFEST};
use super::plan::Plan;
use crate::engine::machine::widest;
use crate::particles::cells::{Cells, Found, Tag};
use crate::particles::system::System;

const LANES: usize = 8;
/// Where an empty lane is.
const NOWHERE: f64 = 1e6;
/// The inner shell's stiffness holds for this share of the way to the nearest atom.
const REACH: f64 = 0.05;

/// Rows of a position and `N - 3` strengths, by columns. The columns are longer than `count`.
#[derive(Clone, Debug)]
struct List<const N: usize> {
    columns: [Vec<f64>; N],
    count: usize,
}

impl<const N: usize> Default for List<N> {
    fn default() -> Self {
        Self { columns: std::array::from_fn(|_| Vec::new()), count: 0 }
    }
}

impl<const N: usize> List<N> {
    /// Empties it, with room for `most` rows.
    fn clear(&mut self, most: usize) {
        self.count = 0;
        for column in self.columns.iter_mut().filter(|column| column.len() < most + 2 * LANES) {
            column.resize(2 * (most + LANES), 0.0);
        }
    }

    /// Adds those of eight rows that are wanted.
    #[inline(always)]
    fn push<S: Simd>(&mut self, rows: [f64x8<S>; N], wanted: mask64x8<S>) {
        for k in 0..N {
            rows[k].compress(wanted).store_slice(&mut self.columns[k][self.count..][..LANES]);
        }
        self.count += wanted.to_bitmask().count_ones() as usize;
    }

    /// Fills up the last block with rows that have no force.
    fn pad(&mut self) {
        for k in 0..N {
            self.columns[k][self.count..][..LANES].fill(if k < 3 { NOWHERE } else { 0.0 });
        }
    }

    #[inline(always)]
    fn blocks(&self) -> [&[[f64; LANES]]; N] {
        std::array::from_fn(|k| &self.columns[k].as_chunks().0[..self.count.div_ceil(LANES)])
    }
}

/// The charges in a shell round the body, and for each of its atoms the cores there.
#[derive(Clone, Debug, Default)]
pub struct Shell {
    charges: List<4>,
    cores: [List<5>; MOST_ATOMS],
}

/// For each atom, a bound on how fast its gradient changes along its path, and for how long a path that holds.
pub type Stiffness = [(f64, f64); MOST_ATOMS];

/// Lists all that can come within the radius before an atom has flown the skin. The inner shell comes first.
pub fn gather<const D: usize>(
    (system, plan, cells): (&System<D>, &Plan<D>, &Cells<D>),
    body: &Body<D>,
    found: &mut Found<D>,
    shells: &mut [Shell; 2],
) {
    let (split, mesh) = (plan.split, &cells.mesh);
    let extent = body.atoms.iter().map(|atom| atom.position.square()).fold(0.0, f64::max).sqrt();
    let (distance, scale) = (1.0001 * (split.near.radius + extent + split.skin), split.near.radius.recip());
    let reach = mesh.reach(distance);
    cells.search(
        (&mesh.place(body.origin), Tag::NONE),
        ([reach.map(|n| -n), reach], (distance / mesh.unit).powi(2) as f32),
        found,
    );
    for shell in &mut *shells {
        shell.charges.clear(found.count);
        shell.cores[..body.atoms.len()].iter_mut().for_each(|list| list.clear(found.count));
    }
    let inner = ((split.inner + extent) * scale).powi(2);
    widest!(simd => sort(simd, (system, plan, cells), body, (found, inner), shells));
    for shell in shells {
        shell.charges.pad();
        shell.cores[..body.atoms.len()].iter_mut().for_each(List::pad);
    }
}

/// Puts the atoms that were found into the lists, at their exact positions.
#[inline(always)]
fn sort<S: Simd, const D: usize>(
    simd: S,
    (system, plan, cells): (&System<D>, &Plan<D>, &Cells<D>),
    body: &Body<D>,
    (found, inner): (&Found<D>, f64),
    shells: &mut [Shell; 2],
) {
    let (sides, kinds) = (system.space.sides(), system.kind_count);
    let lanes = f64x8::load_array(simd, std::array::from_fn(|lane| lane as f64));
    for first in (0..found.count).step_by(LANES) {
        let tags = &found.tags[first..][..LANES];
        let (mut ticks, mut charges, mut units) = ([[0; LANES]; D], [0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            // Lanes past the end hold anything.
            let index = Tag(tags[lane]).index().min(system.n - 1);
            for a in 0..D {
                ticks[a][lane] = cells.points[index].0[a].wrapping_sub(body.origin.0[a]) as i64;
            }
            (charges[lane], units[lane]) = (system.charges[index], f64::from(plan.units.of[index]));
        }
        let mut r = [lanes; 3];
        for a in 0..D {
            let nearest = i64x8::load_array(simd, ticks[a]).to_float::<f64x8<S>>() * 0.5f64.powi(64);
            let rough = &found.separations[a][first..][..LANES];
            let rough = f64x8::load_array(simd, std::array::from_fn(|lane| f64::from(rough[lane])));
            let image = rough.mul_add(cells.mesh.unit / sides[a], -nearest).round_ties_even();
            r[a] = (nearest + image) * (sides[a] / plan.split.near.radius);
        }
        let foreign = lanes.simd_lt((found.count - first) as f64)
            & !f64x8::load_array(simd, units).simd_eq(body.unit as f64);
        let close = r[0].mul_add(r[0], r[1].mul_add(r[1], r[2] * r[2])).simd_lt(inner);
        let (charges, within) = (f64x8::load_array(simd, charges), [foreign & close, foreign & !close]);
        for k in 0..2 {
            shells[k].charges.push([r[0], r[1], r[2], charges], within[k] & !charges.simd_eq(0.0));
        }
        for (place, atom) in body.atoms.iter().enumerate().filter(|entry| plan.cored[entry.1.kind]) {
            let (row, mut terms) = (&plan.cores[atom.kind * kinds..][..kinds], [[0.0; LANES]; 2]);
            for lane in 0..LANES {
                [terms[0][lane], terms[1][lane]] = row[Tag(tags[lane]).kind().min(kinds - 1)];
            }
            let (twelfth, sixth) = (f64x8::load_array(simd, terms[0]), f64x8::load_array(simd, terms[1]));
            let wanted = !(twelfth.simd_eq(0.0) & sixth.simd_eq(0.0));
            for k in 0..2 {
                shells[k].cores[place].push([r[0], r[1], r[2], twelfth, sixth], within[k] & wanted);
            }
        }
    }
}

/// The vectors from the atoms of a list's block to a point, and their squares.
#[inline(always)]
fn apart<S: Simd>(
    simd: S,
    (columns, block): (&[&[[f64; LANES]]], usize),
    at: [f64; 3],
) -> ([f64x8<S>; 3], f64x8<S>) {
    let mut r = [f64x8::splat(simd, 0.0); 3];
    for a in 0..3 {
        r[a] = f64x8::splat(simd, at[a]) - f64x8::load_array_ref(simd, &columns[a][block]);
    }
    (r, r[0].mul_add(r[0], r[1].mul_add(r[1], r[2] * r[2])))
}

/// At a squared distance up to 1: the field of a charge less its cloud, over the distance; and 1 / r^3.
#[inline(always)]
fn screened<S: Simd>(simd: S, square: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let (cube, fourth) = (f64x8::splat(simd, 1.0) / (square * square.sqrt()), square * square);
    let (mut even, mut odd) = (f64x8::splat(simd, FIELD[6]), f64x8::splat(simd, FIELD[7]));
    for k in [4, 2, 0] {
        (even, odd) = (even.mul_add(fourth, FIELD[k]), odd.mul_add(fourth, FIELD[k + 1]));
    }
    (cube - odd.mul_add(square, even), cube)
}

impl Shell {
    /// Writes the gradients after `time`. For the `INNER` shell it also writes their stiffness.
    pub fn gradients<const D: usize, const INNER: bool>(
        &self,
        (plan, body): (&Plan<D>, &Body<D>),
        time: f64,
        field: &mut Field<D>,
        stiffness: &mut Stiffness,
    ) {
        widest!(simd => self.gradients_with::<_, D, INNER>(simd, (plan, body), time, field, stiffness));
    }

    #[inline(always)]
    fn gradients_with<S: Simd, const D: usize, const INNER: bool>(
        &self,
        simd: S,
        (plan, body): (&Plan<D>, &Body<D>),
        time: f64,
        field: &mut Field<D>,
        stiffness: &mut Stiffness,
    ) {
        let (radius, zero) = (plan.split.near.radius, f64x8::splat(simd, 0.0));
        let scale = radius.recip();
        for (k, atom) in body.atoms.iter().enumerate() {
            let at = atom.after(time) * scale;
            let (at, mut sums, mut cubes, mut least) =
                ([at[0], at[1], at[D - 1]], [zero; 3], zero, zero + 1.0);
            let list = self.charges.blocks();
            for block in 0..if atom.charge == 0.0 { 0 } else { list[0].len() } {
                let ((r, square), charge) =
                    (apart(simd, (&list, block), at), f64x8::load_array_ref(simd, &list[3][block]));
                let (force, cube) = screened(simd, square.min(1.0));
                let force = force * charge;
                for a in 0..3 {
                    sums[a] = r[a].mul_add(force, sums[a]);
                }
                if INNER {
                    (cubes, least) = (cube.mul_add(charge.abs(), cubes), least.min(square));
                }
            }
            let strength = atom.charge * scale;
            for a in 0..3 {
                sums[a] *= strength;
            }
            let (cores, nearest) = self.add_cores(simd, (k, at), &mut sums);
            for a in 0..D {
                field[k][a] = -scale * sums[a].reduce_sum();
            }
            if INNER {
                let reach = REACH * least.reduce_min().min(nearest).sqrt();
                let charges = STIFFEST * strength.abs() * cubes.reduce_sum() * (1.0 - REACH).powi(-3);
                let cores = if cores > 0.0 { cores * (1.0 - reach / nearest.sqrt()).powi(-14) } else { 0.0 };
                stiffness[k] = ((charges + cores) * scale * scale, reach * radius);
            }
        }
    }

    /// Adds the forces of the cores on an atom. Returns a bound on the norm of their Hessian, which grows no faster
    /// than r^-14, and the least squared distance.
    #[inline(always)]
    fn add_cores<S: Simd>(
        &self,
        simd: S,
        (atom, at): (usize, [f64; 3]),
        sums: &mut [f64x8<S>; 3],
    ) -> (f64, f64) {
        if self.cores[atom].count == 0 {
            return (0.0, 1.0);
        }
        let (mut bound, mut least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let list = self.cores[atom].blocks();
        for block in 0..list[0].len() {
            let (r, square) = apart(simd, (&list, block), at);
            let second = f64x8::splat(simd, 1.0) / square.min(1.0);
            let eighth = second * second * (second * second);
            let fourteenth = eighth * (second * second * second);
            let (twelfth, sixth) =
                (f64x8::load_array_ref(simd, &list[3][block]), f64x8::load_array_ref(simd, &list[4][block]));
            let force = (twelfth * 12.0).mul_add(fourteenth - 1.0, sixth * 6.0 * (eighth - 1.0));
            for a in 0..3 {
                sums[a] = r[a].mul_add(force, sums[a]);
            }
            // The second derivatives, and the spring that takes the force to zero at the radius.
            bound = (twelfth.abs() * 168.0).mul_add(fourteenth, (sixth.abs() * 48.0).mul_add(eighth, bound));
            least = least.min(square);
        }
        (bound.reduce_sum(), least.reduce_min())
    }

    /// The stiffness of the outer shell, for the whole skin.
    pub fn stiffness<const D: usize>(&self, (plan, body): (&Plan<D>, &Body<D>), stiffness: &mut Stiffness) {
        widest!(simd => self.stiffness_with(simd, (plan, body), stiffness));
    }

    #[inline(always)]
    fn stiffness_with<S: Simd, const D: usize>(
        &self,
        simd: S,
        (plan, body): (&Plan<D>, &Body<D>),
        stiffness: &mut Stiffness,
    ) {
        let (scale, zero) = (plan.split.near.radius.recip(), f64x8::splat(simd, 0.0));
        let skin = plan.split.skin * scale;
        for (k, atom) in body.atoms.iter().enumerate() {
            let at = atom.position * scale;
            let (at, mut sum) = ([at[0], at[1], at[D - 1]], zero);
            let list = self.charges.blocks();
            for block in 0..list[0].len() {
                // The Hessian's norm is twice the field over the distance, plus 4 pi times the density. Both fall.
                let r = (apart(simd, (&list, block), at).1.sqrt() - skin).min(1.0);
                let rest = -r.mul_add(r, -1.0);
                let third = rest * rest * rest;
                let norm = (third * third).mul_add(rest * PEAK, screened(simd, r * r).0 * 2.0);
                sum = norm.mul_add(f64x8::load_array_ref(simd, &list[3][block]).abs(), sum);
            }
            let (cores, nearest) = self.add_cores(simd, (k, at), &mut [zero; 3]);
            let cores = cores * (1.0 - skin / nearest.sqrt()).powi(-14);
            stiffness[k] =
                ((atom.charge.abs() * scale * sum.reduce_sum() + cores) * scale * scale, plan.split.skin);
        }
    }
}

/// The share of a pair's core force that the lists leave out, over the distance.
pub fn unlisted_core([twelfth, sixth]: [f64; 2], square: f64) -> f64 {
    let second = square.max(1.0).recip();
    12.0 * twelfth * second.powi(7) + 6.0 * sixth * second.powi(4)
}
