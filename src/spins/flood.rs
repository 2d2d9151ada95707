//! Wolff clusters of the plain Ising ferromagnet on a lattice, with a byte a spin and no branch that is hard to
//! predict.

use rand::{Rng, RngExt};

use super::system::System;
use crate::Random;
use crate::engine::Vector;

/// The bits of a random number that decide a bond, unless they tie.
const BITS: u32 = 10;

pub struct Flood {
    /// Twice each site's class, plus 1 for a spin that is down; and the classes' steps. Both are the lattice's faces.
    cells: Vec<u8>,
    steps: Box<[[u32; 6]; 64]>,
    neighbors: usize,
    /// The chance of a bond, times 2^`BITS`: its whole part and the rest.
    chance: (u64, f64),
    queue: Vec<u32>,
}

impl Flood {
    /// If the system is of that kind.
    #[allow(clippy::float_cmp, reason = "one chance must serve all bonds")]
    pub fn new<const K: usize>(system: &System, spins: &[Vector<K>]) -> Option<Self> {
        let lattice = system.graph.lattice().filter(|_| K == 1 && system.field == 0.0)?;
        let (faces, offsets, coupling) =
            (lattice.faces.as_ref()?, &lattice.offsets, lattice.offsets.first()?.coupling);
        let plain =
            offsets.iter().all(|offset| offset.coupling == coupling) && system.graph.is_ferromagnetic();
        if !plain || offsets.len() % 2 == 1 {
            return None;
        }
        let cells = spins
            .iter()
            .zip(&faces.classes)
            .map(|(spin, class)| 2 * class + u8::from(spin[0] < 0.0))
            .collect();
        let steps = Box::new(faces.steps);
        let chance = -(-2.0 * system.beta * coupling).exp_m1() * f64::from(1 << BITS);
        Some(Self {
            cells,
            steps,
            neighbors: offsets.len(),
            chance: (chance as u64, chance.fract()),
            queue: vec![0; system.n + 1],
        })
    }

    /// Flips the cluster of a spin, and returns its size.
    pub fn flip(&mut self, seed: u32, random: &mut Random) -> usize {
        match self.neighbors {
            2 => self.flip_with::<2>(seed, random),
            4 => self.flip_with::<4>(seed, random),
            _ => self.flip_with::<6>(seed, random),
        }
    }

    fn flip_with<const NEIGHBORS: usize>(&mut self, seed: u32, stream: &mut Random) -> usize {
        let (cells, queue, (whole, rest), mut random) =
            (&mut self.cells[..], &mut self.queue[..], self.chance, stream.clone());
        cells[seed as usize] ^= 1;
        let (flipped, mut done, mut size) = (cells[seed as usize], 0, 1);
        queue[0] = seed;
        while done < size {
            let (i, bits) = (queue[done], random.next_u64());
            let steps = &self.steps[cells[i as usize] as usize / 2 % 64];
            for k in 0..NEIGHBORS {
                let (j, number) = (i.wrapping_add(steps[k]), bits >> (BITS * k as u32) & ((1 << BITS) - 1));
                let mut bonded = number < whole;
                if number == whole {
                    std::hint::cold_path();
                    bonded = random.random::<f64>() < rest;
                }
                let cell = &mut cells[j as usize];
                let joins = (*cell ^ flipped) & u8::from(bonded);
                *cell ^= joins;
                queue[size] = j;
                size += usize::from(joins);
            }
            done += 1;
        }
        *stream = random;
        size
    }

    pub fn publish<const K: usize>(&self, spins: &mut [Vector<K>]) {
        spins
            .iter_mut()
            .zip(&self.cells)
            .for_each(|(spin, &cell)| spin[0] = f64::from(1 - 2 * i32::from(cell & 1)));
    }
}
