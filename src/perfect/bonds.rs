//! The random-cluster model of Fortuin and Kasteleyn, whose clusters take random signs to give Ising spins.
//!
//! A coupling J is a bond with the chance p = 1 - exp(-2 |J| / T) if its ends are joined some other way, and with the
//! chance p / (2 - p) if not. More bonds make that likelier, so this heat bath keeps the order of the sets of bonds. A
//! field is a coupling of each spin to one more, the ghost.

use rand::RngExt;

use super::driver::{Coupling, Moves, limit_for};
use crate::spins::System;
use crate::{Result, Stop};

/// The bits of a link that say where it is a bond: in the fullest set, and in the emptiest. The rest is its other end.
const FULLEST: u32 = 1;
const EMPTIEST: u32 = 2;
const BOTH: u32 = 3;

struct Edge {
    /// Its links, in the lists of its two ends; and those ends.
    links: [u32; 2],
    ends: [u32; 2],
    /// The chance of a bond if the ends are apart, and if they are joined.
    chances: [f64; 2],
}

pub struct Bonds<'a> {
    system: &'a System,
    edges: Vec<Edge>,
    /// Where the links of each site begin. The ghost comes last, and keeps none.
    starts: Vec<u32>,
    /// With every bond in the fullest set, and none in the emptiest.
    links: Vec<u32>,
    is_negative: Vec<bool>,
}

pub struct Room {
    links: Vec<u32>,
    /// The search that last reached each site, and the sites that each side of the current one has reached.
    marks: Vec<u32>,
    search: u32,
    reached: [Vec<u32>; 2],
}

impl<'a> Bonds<'a> {
    pub fn new(system: &'a System) -> Self {
        let (graph, n, has_ghost) = (&system.graph, system.n, system.field != 0.0);
        let mut starts = vec![0];
        (0..n).for_each(|i| starts.push(starts[i] + graph.degree(i) as u32 + u32::from(has_ghost)));
        // One more link takes the writes to the ghost's end of its edges.
        let (mut next, spare) = (starts.clone(), starts[n] as usize);
        let mut bonds = Self {
            system,
            edges: Vec::new(),
            starts,
            links: vec![0; spare + 1],
            is_negative: vec![false; spare + 1],
        };
        let mut add = |ends: [usize; 2], coupling: f64| {
            let links = [0, 1].map(|k| {
                let link = next[ends[k]];
                next[ends[k]] += u32::from(ends[k] < n);
                bonds.links[link as usize] = (ends[1 - k] as u32) << 2 | FULLEST;
                bonds.is_negative[link as usize] = coupling < 0.0;
                link
            });
            let chance = -(-2.0 * system.beta * coupling.abs()).exp_m1();
            bonds.edges.push(Edge {
                links,
                ends: ends.map(|end| end as u32),
                chances: [chance / (2.0 - chance), chance],
            });
        };
        for i in 0..n {
            graph.each(i, 0..graph.degree(i), |j, coupling| {
                if i < j {
                    add([i, j], coupling);
                }
            });
            if has_ghost {
                add([i, n], system.field);
            }
        }
        bonds
    }

    fn links_of(&self, site: u32) -> std::ops::Range<usize> {
        self.starts[site as usize] as usize..self.starts[site as usize + 1] as usize
    }

    /// Whether bonds of the set `set` join two sites. The search grows from both in turn, so it ends when the smaller
    /// cluster is exhausted. A side that has reached the ghost only waits for the other.
    fn are_joined(
        &self,
        Room { links, marks, search, reached }: &mut Room,
        ends: [u32; 2],
        set: u32,
    ) -> bool {
        if *search >= u32::MAX - 3 {
            marks.fill(0);
            *search = 0;
        }
        *search += 2;
        let (ghost, mut read) = (self.system.n, [0; 2]);
        for side in 0..2 {
            (marks[ends[side] as usize], reached[side][0]) = (*search + side as u32, ends[side]);
        }
        let mut written = [1; 2];
        loop {
            for side in 0..2 {
                let (own, other, reached) =
                    (*search + side as u32, *search + 1 - side as u32, &mut reached[side]);
                if marks[ghost] == own {
                    continue;
                }
                if read[side] == written[side] {
                    return false;
                }
                let mut has_met = false;
                for &link in &links[self.links_of(reached[read[side]])] {
                    // No branch: a missing bond leads back to the site itself.
                    let site =
                        std::hint::select_unpredictable(link & set == 0, reached[read[side]], link >> 2);
                    let mark = std::mem::replace(&mut marks[site as usize], own);
                    (has_met, reached[written[side]]) = (has_met | (mark == other), site);
                    written[side] += usize::from(mark != own);
                }
                if has_met {
                    return true;
                }
                read[side] += 1;
            }
        }
    }

    /// Gives each cluster a random sign, or the field's if it holds the ghost.
    fn spins(&self, Room { links, reached: [stack, _], .. }: &mut Room, moves: Moves) -> Vec<f64> {
        let (n, mut random) = (self.system.n, moves.of(0));
        let mut spins = vec![0.0; n];
        let is_held = |site: &u32| {
            links[self.links_of(*site)].last().is_some_and(|link| link >> 2 == n as u32 && link & BOTH != 0)
        };
        let held = (0..n as u32).filter(is_held).map(|site| (site, self.system.field > 0.0));
        for (root, is_up) in held.chain((0..n as u32).map(|site| (site, random.random()))) {
            let mut height = usize::from(spins[root as usize] == 0.0);
            if height > 0 {
                (spins[root as usize], stack[0]) = (if is_up { 1.0 } else { -1.0 }, root);
            }
            while height > 0 {
                height -= 1;
                let site = stack[height];
                for link in self.links_of(site).filter(|&link| links[link] & BOTH != 0) {
                    let other = links[link] >> 2;
                    if spins.get(other as usize) == Some(&0.0) {
                        spins[other as usize] =
                            spins[site as usize] * if self.is_negative[link] { -1.0 } else { 1.0 };
                        (stack[height], height) = (other, height + 1);
                    }
                }
            }
        }
        spins
    }
}

impl Coupling for Bonds<'_> {
    type Room = Room;

    fn room(&self) -> Room {
        let sites = || vec![0; self.system.n + 3];
        Room { links: Vec::new(), marks: sites(), search: 0, reached: [sites(), sites()] }
    }

    fn follow(
        &self,
        room: &mut Room,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<(u64, Vec<f64>)>> {
        room.links.clone_from(&self.links);
        let mut met = None;
        for taken in 1..=steps {
            let (mut random, mut agree) = (moves.of(steps + 1 - taken), true);
            for (k, Edge { links, ends, chances }) in self.edges.iter().enumerate() {
                stop.check_in_loop(k)?;
                let write = |room: &mut Room, sets: u32| {
                    for link in links.map(|link| link as usize) {
                        room.links[link] = room.links[link] & !BOTH | sets;
                    }
                };
                let uniform = random.random::<f64>();
                let mut sets = BOTH * u32::from(uniform < chances[0]);
                if (uniform >= chances[0]) & (uniform < chances[1]) {
                    write(room, 0);
                    // What the emptiest set joins, the fullest does too.
                    sets = if self.are_joined(room, *ends, EMPTIEST) {
                        BOTH
                    } else {
                        FULLEST * u32::from(met.is_none() && self.are_joined(room, *ends, FULLEST))
                    };
                }
                write(room, sets);
                agree &= sets != FULLEST;
            }
            met = met.or(agree.then_some(taken));
        }
        Ok(met.map(|taken| (taken, self.spins(room, moves))))
    }

    fn size(&self) -> (u64, f64) {
        (limit_for(2e8, self.edges.len() as f64), self.system.n as f64)
    }

    fn complaint(&self, limit: u64) -> String {
        format!("in {limit} sweeps: the number of spins is too large for this temperature")
    }
}
