//! Cluster moves: Wolff's single clusters, and Swendsen and Wang's all at once.
//!
//! A move mirrors clusters in a random plane. A pair whose energy would rise if just one of the two were mirrored is
//! bonded with the chance 1 - exp(-rise / kT), whatever the sign of its coupling. Weak couplings are drawn from the
//! ladder, as by Fukui and Todo (2009). A cluster that is bonded to the external field in the same way stays put.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::chain::{Motion, Sample, effort};
use super::flood::Flood;
use super::ladder::{Hit, Ladder};
use super::local::mended;
use super::system::System;
use crate::engine::Vector;
use crate::engine::machine::prefetch;
use crate::engine::thinning::{Quantiles, confirm, exponential};
use crate::{Counters, Random, Result};

/// How far from a spin a plane is likely to pass, as a share of what a uniform plane would. It follows the `angle` by
/// which the spin wavers in the cold, and reaches 1 at about the transition.
fn spread(angle: f64) -> f64 {
    (angle * (4.5 * angle).max(0.4)).min(1.0)
}

/// The normal of a plane that passes near the spin `i`, since few others would cut a cold magnet. Its law depends only on
/// the size of its product with that spin, which mirroring keeps. So the way back is as likely.
fn random_normal<const K: usize>(
    (system, ladder): (&System, &Ladder),
    (spins, i): (&[Vector<K>], usize),
    random: &mut Random,
) -> Vector<K> {
    if K == 1 {
        return Vector([1.0; K]);
    }
    let strength = ladder.row(i).head_strength + ladder.row(i).tail() + system.field.abs();
    let (uniform, spread) = (Vector::direction(random), spread(system.wavering_in(strength)));
    let normal = uniform - spins[i] * ((1.0 - spread) * uniform.dot(spins[i]));
    if spread < 1.0 { normal * normal.square().sqrt().recip() } else { uniform }
}

/// Such planes are slow to turn the whole magnet, so this tries to mirror it in a uniform one. Only the field can refuse.
fn turn_whole<const K: usize>(system: &System, spins: &mut [Vector<K>], random: &mut Random) {
    if K == 1 || spread(system.wavering()) >= 1.0 {
        return;
    }
    let normal = Vector::direction(random);
    let rise = || 2.0 * system.field * normal[0] * spins.iter().map(|spin| spin.dot(normal)).sum::<f64>();
    if system.field == 0.0 || system.beta * rise() < exponential(random) {
        for spin in spins {
            *spin = reflected(*spin, normal);
        }
    }
}

#[inline(always)]
fn reflected<const K: usize>(spin: Vector<K>, normal: Vector<K>) -> Vector<K> {
    mended(spin - normal * (2.0 * spin.dot(normal)))
}

/// The plane of a move, and what finds the bonds.
struct Mirror<'a, const K: usize> {
    system: &'a System,
    ladder: &'a Ladder,
    normal: Vector<K>,
    quantiles: &'static Quantiles,
}

impl<'a, const K: usize> Mirror<'a, K> {
    fn new(system: &'a System, ladder: &'a Ladder, normal: Vector<K>) -> Self {
        Self { system, ladder, normal, quantiles: Quantiles::get() }
    }

    /// Tells `bond` of a spin's `wanted` partners that were looked at, and whether each is bonded. One may come
    /// twice. Returns whether the spin is bonded to the field.
    #[inline(always)]
    fn bonds(
        &self,
        spins: &[Vector<K>],
        i: usize,
        (random, budget): (&mut Random, &mut i64),
        wanted: impl Fn(usize) -> bool,
        mut bond: impl FnMut(usize, bool),
    ) -> Result<bool> {
        let (system, normal, row) = (self.system, self.normal, self.ladder.row(i));
        let own = 2.0 * system.beta * spins[i].dot(normal);
        system.graph.each(
            i,
            0..row.head,
            #[inline(always)]
            |j, coupling| {
                if wanted(j) {
                    bond(j, self.quantiles.has_point_within(own * coupling * spins[j].dot(normal), random));
                }
            },
        );
        *budget -= effort(4 * row.head);
        let mut clock = if row.tail() > 0.0 { exponential(random) } else { 0.0 };
        while clock < own.abs() * row.tail() {
            let (Hit { ranks, bound, level }, mut found) = (row.draw(random), (i, 0.0));
            system.graph.each(
                i,
                ranks,
                #[inline(always)]
                |j, coupling| found = (j, own.signum() * coupling * spins[j].dot(normal)),
            );
            bond(found.0, confirm(found.1, bound, level)? & wanted(found.0));
            (clock, *budget) = (clock + exponential(random), *budget - 1);
        }
        Ok(system.field != 0.0 && self.quantiles.has_point_within(own * system.field * normal[0], random))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wolff<const K: usize> {
    /// The clusters in a sweep. It is never their total size, which would favour the states that follow large ones.
    clusters: u64,
    /// Those of this sweep that are still to come, or zero before it begins.
    left: u64,
    /// The spins that joined a cluster since the last tuning, and those clusters.
    grown: [u64; 2],
    cluster: Cluster<K>,
}

/// The cluster that is growing. With long-range couplings in the cold, that can take as long as summing all pairs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Cluster<const K: usize> {
    normal: Vector<K>,
    /// The first `size` are its spins, of which `done` have had their bonds found. Between clusters the size is zero.
    members: Vec<u32>,
    size: usize,
    done: usize,
}

pub enum Growth {
    General { ladder: Arc<Ladder>, inside: Vec<bool> },
    Flood(Flood),
}

impl<const K: usize> Default for Wolff<K> {
    fn default() -> Self {
        Self { clusters: 1, left: 0, grown: [0; 2], cluster: Cluster::default() }
    }
}

impl<const K: usize> Cluster<K> {
    /// Grows, from a random spin if it is new, and is then mirrored unless the field holds it. Returns its last size
    /// and whether it was mirrored, or pauses once the budget is spent.
    #[inline(never)]
    fn grow(
        &mut self,
        (system, ladder): (&System, &Ladder),
        (spins, inside): (&mut [Vector<K>], &mut [bool]),
        stream: &mut Random,
        budget: &mut i64,
    ) -> Result<Option<(usize, bool)>> {
        if self.size == 0 {
            self.members.resize(system.n + 1, 0);
            let seed = stream.random_range(0..system.n as u32) as usize;
            (self.members[0], inside[seed]) = (seed as u32, true);
            (self.normal, self.size, self.done) =
                (random_normal((system, ladder), (spins, seed), stream), 1, 0);
        }
        // Copies of its own, which stay in registers.
        let (mut random, mut left, mut done, mut size) = (stream.clone(), *budget, self.done, self.size);
        let (mirror, members, mut held) =
            (Mirror::new(system, ladder, self.normal), &mut self.members[..], false);
        // On a large lattice, the rows next to a member's are far away in memory.
        let row = system
            .graph
            .lattice()
            .map(|lattice| lattice.sides[2] as usize)
            .filter(|&row| system.n > row.max(1 << 14));
        while done < size && !held && left > 0 {
            if let Some(row) = row {
                let coming = members[(done + 8).min(size - 1)] as usize;
                for index in [coming + row, coming.wrapping_sub(row)] {
                    prefetch(spins, index);
                }
            }
            held = mirror.bonds(
                spins,
                members[done] as usize,
                (&mut random, &mut left),
                |_| true,
                #[inline(always)]
                |j, bonded| {
                    members[size] = j as u32;
                    size += usize::from(bonded & !inside[j]);
                    inside[j] |= bonded;
                },
            )?;
            done += 1;
        }
        (*stream, *budget, self.done, self.size) = (random, left, done, size);
        if done < size && !held {
            return Ok(None);
        }
        for &member in &members[..size] {
            inside[member as usize] = false;
            if !held {
                spins[member as usize] = reflected(spins[member as usize], self.normal);
            }
        }
        Ok(Some((std::mem::take(&mut self.size), !held)))
    }
}

impl<const K: usize> Motion<K> for Wolff<K> {
    const FORMAT: &'static str = "wolff clusters 1";
    type Cache = Growth;

    fn cache(&self, system: &System, spins: &[Vector<K>]) -> Growth {
        let general = || {
            let mut inside = vec![false; system.n];
            self.cluster.members[..self.cluster.size]
                .iter()
                .for_each(|&member| inside[member as usize] = true);
            Growth::General { ladder: system.ladder(1, 1.0), inside }
        };
        Flood::new(system, spins).map_or_else(general, Growth::Flood)
    }

    fn sweep(
        &mut self,
        system: &System,
        Sample { spins, random, counters, .. }: &mut Sample<K>,
        growth: &mut Growth,
        budget: &mut i64,
    ) -> Result<bool> {
        if self.left == 0 {
            // Odd or even at random: in the cold every cluster is the whole, and in the heat every one is a single
            // spin.
            self.left = self.clusters + u64::from(random.random::<bool>());
            turn_whole(system, spins, random);
        }
        while self.left > 0 {
            let grown = match growth {
                // A flood is published whole, so it does not pause inside a sweep.
                Growth::Flood(flood) => {
                    let size = flood.flip(random.random_range(0..system.n as u32), random);
                    *budget -= 1 + size as i64 / 4;
                    Some((size, true))
                }
                Growth::General { ladder, inside } => {
                    self.cluster.grow((system, ladder), (spins, inside), random, budget)?
                }
            };
            let Some((size, mirrored)) = grown else { return Ok(false) };
            counters.add(Counters { events: if mirrored { size as u64 } else { 0 }, proposals: size as u64 });
            (self.left, self.grown) = (self.left - 1, [self.grown[0] + size as u64, self.grown[1] + 1]);
        }
        Ok(true)
    }

    fn publish(growth: &Growth, spins: &mut [Vector<K>]) {
        if let Growth::Flood(flood) = growth {
            flood.publish(spins);
        }
    }

    fn tune(&mut self, system: &System, _: &mut Sample<K>, _: Counters, _: u64) {
        let [spins, clusters] = std::mem::take(&mut self.grown).map(|count| count as f64);
        // Large clusters may be rare, so the number grows by steps.
        let wanted = system.n as f64 * clusters / spins.max(1.0);
        self.clusters = (wanted as u64).clamp(1, 32 * self.clusters);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("clusters_per_sweep", self.clusters as f64 + 0.5)]
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SwendsenWang<const K: usize> {
    /// The plane of the sweep that is under way, and the next spin whose bonds are to be found.
    normal: Vector<K>,
    next: usize,
    /// A forest in which each points to a lower one, or to itself. Its node 0 is the field, and spin i is node i + 1.
    /// Empty between sweeps.
    parents: Vec<u32>,
}

/// Joins the trees of two nodes, by Rem's method with splicing.
#[inline(always)]
fn join(parents: &mut [u32], mut a: usize, mut b: usize) {
    while parents[a] != parents[b] {
        if parents[a] < parents[b] {
            (a, b) = (b, a);
        }
        let lower = parents[b];
        a = std::mem::replace(&mut parents[a], lower) as usize;
    }
}

impl<const K: usize> Motion<K> for SwendsenWang<K> {
    const FORMAT: &'static str = "swendsen-wang clusters 1";
    type Cache = Arc<Ladder>;

    fn cache(&self, system: &System, _: &[Vector<K>]) -> Self::Cache {
        system.ladder(1, 1.0)
    }

    fn sweep(
        &mut self,
        system: &System,
        sample: &mut Sample<K>,
        ladder: &mut Self::Cache,
        budget: &mut i64,
    ) -> Result<bool> {
        let (Sample { spins, random, counters, .. }, parents) = (sample, &mut self.parents);
        if parents.is_empty() {
            turn_whole(system, spins, random);
            let anchor = if K == 1 { 0 } else { random.random_range(0..system.n as u32) as usize };
            self.normal = random_normal((system, ladder), (spins, anchor), random);
            parents.extend(0..=system.n as u32);
        }
        let mirror = Mirror::new(system, ladder, self.normal);
        while self.next < system.n && *budget > 0 {
            let i = self.next;
            // Each pair is in two rows, and the later one decides.
            if mirror.bonds(
                spins,
                i,
                (random, budget),
                |j| j < i,
                #[inline(always)]
                |j, bonded| {
                    if bonded {
                        join(parents, i + 1, j + 1);
                    }
                },
            )? {
                join(parents, i + 1, 0);
            }
            self.next += 1;
        }
        if self.next < system.n {
            return Ok(false);
        }
        // In order, each node gives up its parent for whether it is mirrored.
        for (node, spin) in (1..).zip(spins) {
            let parent = parents[node] as usize;
            parents[node] = if parent == node { u32::from(random.random::<bool>()) } else { parents[parent] };
            let mirrored = reflected(*spin, self.normal);
            *spin = std::hint::select_unpredictable(parents[node] == 1, mirrored, *spin);
            counters.events += u64::from(parents[node]);
        }
        (self.next, counters.proposals) = (0, counters.proposals + system.n as u64);
        parents.clear();

        Ok(true)
    }

    fn tune(&mut self, _: &System, _: &mut Sample<K>, _: Counters, _: u64) {}

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }
}
