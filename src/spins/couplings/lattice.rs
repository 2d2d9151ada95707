//! Couplings that depend on the offset between two sites of a periodic lattice, up to a sign.
//!
//! A random sign is one bit of a hash of the seed, the offset and the site at which it starts. One hash serves 64
//! sites along the last axis, so that Ising energies can be summed by counting bits.

use std::ops::Range;
use std::sync::OnceLock;

use rand::Rng;

use super::MOST_SPINS;
use crate::engine::machine::widest;
use crate::engine::{Vector, fresh_seed, hash, offsets};
use crate::error::ensure;
use crate::{Result, Streams};

/// The signs of each site's strongest couplings are kept at hand, up to this rank.
const KEPT: usize = u32::BITS as usize;
const LANES: usize = 8;

/// What all couplings on lattices take.
#[derive(Clone, Copy, Debug)]
pub struct LatticeOptions {
    /// Multiplies every coupling. A negative one makes an antiferromagnet.
    pub strength: f64,
    /// Whether each pair's coupling has a sign of its own, + or - with equal chance.
    pub random_signs: bool,
    /// Fixes those signs. `None` draws fresh entropy.
    pub seed: Option<u64>,
}

impl Default for LatticeOptions {
    fn default() -> Self {
        Self { strength: 1.0, random_signs: false, seed: None }
    }
}

impl LatticeOptions {
    /// With a seed if there are random signs, and otherwise with none.
    pub(super) fn resolved(self) -> Result<Self> {
        ensure!(
            self.strength.abs() <= 1e100,
            "strength must be a finite number below 1e100, got {}",
            self.strength
        );
        let seed = self.random_signs.then(|| self.seed.map_or_else(fresh_seed, Ok)).transpose()?;
        Ok(Self { seed, ..self })
    }
}

/// How an offset relates to its opposite. A pair's sign is that of the site from which it is reached forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense {
    Forwards,
    Backwards,
    /// It is its own opposite, and the lower site counts.
    Both,
}

#[derive(Clone, Copy, Debug)]
pub struct Offset {
    /// Each below its side.
    pub step: [u32; 3],
    /// The index that it or its opposite reaches from site 0, whichever is lower; and the sense in the lowest two bits.
    name: u32,
    pub coupling: f64,
}

impl Offset {
    #[inline(always)]
    pub fn sense(self) -> Sense {
        [Sense::Forwards, Sense::Backwards, Sense::Both, Sense::Both][self.name as usize & 3]
    }
}

/// The partners of all sites where there are none but nearest neighbours, found without a division.
#[derive(Debug)]
pub struct Faces {
    /// For each site, which faces of the lattice it is on: two bits an axis.
    pub classes: Vec<u8>,
    /// For each class and rank, what takes a site's index to its partner's.
    pub steps: [[u32; 6]; 64],
}

#[derive(Debug)]
pub struct Lattice {
    pub n: usize,
    /// As given, and with sides of 1 in front to make three.
    pub shape: Vec<usize>,
    pub sides: [u32; 3],
    /// By falling strength. None is zero.
    pub offsets: Vec<Offset>,
    pub faces: Option<Box<Faces>>,
    salt: Option<u64>,
    /// For each site, the signs of its first ranks. Empty without random signs.
    kept: Vec<u32>,
    /// The couplings of site 0 without their random signs, for those who go through all partners.
    plain: OnceLock<Vec<f64>>,
}

impl Lattice {
    fn empty(shape: &[usize]) -> Result<Self> {
        ensure!(
            (1..=3).contains(&shape.len()) && !shape.contains(&0),
            "shape must be one to three positive sides, got {shape:?}"
        );
        let n = shape.iter().fold(1usize, |n, &side| n.saturating_mul(side));
        ensure!(n <= MOST_SPINS, "the shape {shape:?} has more than the limit of {MOST_SPINS} spins");
        let sides = std::array::from_fn(|a| (a + shape.len()).checked_sub(3).map_or(1, |a| shape[a] as u32));
        Ok(Self {
            n,
            shape: shape.to_vec(),
            sides,
            offsets: Vec::new(),
            faces: None,
            salt: None,
            kept: Vec::new(),
            plain: OnceLock::new(),
        })
    }

    pub(super) fn nearest(shape: &[usize], options: LatticeOptions) -> Result<Self> {
        let mut lattice = Self::empty(shape)?;
        for (axis, side) in lattice.sides.into_iter().enumerate().filter(|entry| entry.1 > 1) {
            let along = |length: u32| std::array::from_fn(|a| if a == axis { length } else { 0 });
            lattice.push(along(1), if side == 2 { 2.0 } else { 1.0 });
            if side > 2 {
                lattice.push(along(side - 1), 1.0);
            }
        }
        let (mut lattice, mut steps) = (lattice.finished(1.0, options), [[0; 6]; 64]);
        let classes = (0..lattice.n)
            .map(|i| {
                let site = lattice.site(i);
                let faces = |a: usize| u8::from(site[a] == 0) + 2 * u8::from(site[a] + 1 == lattice.sides[a]);
                let class = (0..3).fold(0, |class, a| 4 * class + faces(a));
                if steps[class as usize] == [0; 6] {
                    for (step, offset) in steps[class as usize].iter_mut().zip(&lattice.offsets) {
                        *step = lattice.index(lattice.moved(site, offset)).wrapping_sub(i) as u32;
                    }
                }
                class
            })
            .collect();
        lattice.faces = Some(Box::new(Faces { classes, steps }));
        Ok(lattice)
    }

    pub(super) fn power_law(
        shape: &[usize],
        (exponent, normalize): (f64, bool),
        options: LatticeOptions,
    ) -> Result<Self> {
        ensure!(
            exponent.is_finite() && exponent >= 0.0,
            "exponent must be finite and not negative, got {exponent}"
        );
        let mut lattice = Self::empty(shape)?;
        lattice.offsets.reserve_exact(lattice.n - 1);
        for step in offsets([0; 3], lattice.sides.map(|side| side as i32 - 1)).filter(|&step| step != [0; 3])
        {
            let step = step.map(|length| length as u32);
            let square: f64 = lattice.nearest_image(step).iter().map(|x| x * x).sum();
            lattice.push(step, libm::pow(square, -exponent / 2.0));
        }
        let norm = lattice.offsets.iter().map(|offset| offset.coupling.powi(2)).sum::<f64>().sqrt();
        Ok(lattice.finished(if normalize { norm } else { 1.0 }, options))
    }

    fn push(&mut self, step: [u32; 3], coupling: f64) {
        let [own, opposite] = [step, std::array::from_fn(|a| (self.sides[a] - step[a]) % self.sides[a])]
            .map(|step| self.index(step));
        let name =
            (own.min(opposite) as u32) << 2 | u32::from(own > opposite) | u32::from(own == opposite) << 1;
        self.offsets.push(Offset { step, name, coupling });
    }

    fn finished(mut self, norm: f64, options: LatticeOptions) -> Self {
        self.offsets.sort_unstable_by(|a, b| b.coupling.total_cmp(&a.coupling).then(a.name.cmp(&b.name)));
        self.offsets.iter_mut().for_each(|offset| offset.coupling *= options.strength / norm);
        self.offsets.retain(|offset| offset.coupling != 0.0);
        self.salt = options.seed.map(|seed| Streams::new(seed, "", 0).open("signs").next_u64());
        if self.is_random() {
            let kept = |i: usize| {
                let site = self.site(i);
                let ranks = self.offsets.iter().take(KEPT).rev();
                ranks.fold(0, |bits, offset| {
                    bits << 1 | self.sign_bit(offset, [site, self.moved(site, offset)]) as u32
                })
            };
            self.kept = (0..self.n).map(kept).collect();
        }
        self
    }

    pub fn is_random(&self) -> bool {
        self.salt.is_some()
    }

    /// The shortest vector that is equivalent to a step.
    pub fn nearest_image(&self, step: [u32; 3]) -> [f64; 3] {
        std::array::from_fn(|a| {
            f64::from(step[a]) - if 2 * step[a] > self.sides[a] { f64::from(self.sides[a]) } else { 0.0 }
        })
    }

    #[inline(always)]
    pub fn index(&self, site: [u32; 3]) -> usize {
        ((site[0] * self.sides[1] + site[1]) * self.sides[2] + site[2]) as usize
    }

    #[inline(always)]
    pub fn site(&self, index: usize) -> [u32; 3] {
        let row = index as u32 / self.sides[2];
        [row / self.sides[1], row % self.sides[1], index as u32 % self.sides[2]]
    }

    #[inline(always)]
    pub fn moved(&self, site: [u32; 3], offset: &Offset) -> [u32; 3] {
        std::array::from_fn(|a| wrapped(site[a] + offset.step[a], self.sides[a]))
    }

    /// The signs of the pairs that an offset reaches forwards from 64 sites: those of a row, from 64 times `word` on.
    /// A set bit is a minus.
    #[inline(always)]
    pub fn sign_bits(&self, offset: &Offset, row: u32, word: u32) -> u64 {
        self.salt.map_or(0, |salt| {
            hash(salt, u64::from(offset.name >> 2), u64::from(row * self.sides[2].div_ceil(64) + word))
        })
    }

    fn plain(&self) -> &[f64] {
        self.plain.get_or_init(|| {
            let mut plain = vec![0.0; self.n];
            self.offsets.iter().for_each(|offset| plain[self.index(offset.step)] = offset.coupling);
            plain
        })
    }

    /// The steps from the start of a site's line to that of another line, and back.
    #[inline(always)]
    fn steps_between(&self, site: [u32; 3], line: u32) -> [u32; 2] {
        let [layers, rows, length] = self.sides;
        let apart = |from: [u32; 2], to: [u32; 2]| {
            wrapped(to[0] + layers - from[0], layers) * rows + wrapped(to[1] + rows - from[1], rows)
        };
        let (here, there) = ([site[0], site[1]], [line / rows, line % rows]);
        [apart(here, there), apart(there, here)].map(|step| step * length)
    }

    /// What gives a site's plain coupling with a place in a line its sign. It is `sign_bit`, for loops that compile to
    /// vector instructions.
    #[inline(always)]
    fn signer(&self, salt: u64, site: [u32; 3], (line, steps): (u32, [u32; 2])) -> impl Fn(u32, f64) -> f64 {
        let ([_, rows, length], from, i) = (self.sides, site[2], self.index(site) as u32);
        let words = [site[0] * rows + site[1], line].map(|line| line * length.div_ceil(64));
        move |to, coupling| {
            let own = steps[0] + wrapped(to + length - from, length);
            let opposite = steps[1] + wrapped(from + length - to, length);
            let backwards = (own > opposite) | ((own == opposite) & (line * length + to < i));
            let (word, base) = if backwards { (words[1], to) } else { (words[0], from) };
            let bits = hash(salt, u64::from(own.min(opposite)), u64::from(word + base / 64));
            f64::from_bits(coupling.to_bits() ^ bits >> (base % 64) << 63)
        }
    }

    /// Writes a site's couplings with all sites, in their order.
    pub fn write_row(&self, i: usize, row: &mut [f64]) {
        let (site, length, plain) = (self.site(i), self.sides[2] as usize, self.plain());
        for (line, out) in (0..).zip(row.chunks_mut(length)) {
            let steps = self.steps_between(site, line);
            let (couplings, split) = (&plain[steps[0] as usize..][..length], site[2] as usize);
            let (before, after) = out.split_at_mut(split);
            after.copy_from_slice(&couplings[..after.len()]);
            before.copy_from_slice(&couplings[after.len()..]);
            if let Some(salt) = self.salt {
                let signed = self.signer(salt, site, (line, steps));
                widest!(_simd => for x in 0..out.len() { out[x] = signed(x as u32, out[x]); });
            }
        }
    }

    /// Whether these ranks are best summed by `pull_on_ring`.
    #[inline(always)]
    pub fn is_long_on_ring(&self, ranks: &Range<usize>) -> bool {
        ranks.len() >= 2 * LANES && ranks.end > KEPT && self.is_random() && self.n == self.sides[2] as usize
    }

    /// The field of many ranks on a ring with random signs. Ranks lead forwards and backwards in turn, ever further, so they
    /// are a stretch of sites on each side.
    #[inline(never)]
    pub fn pull_on_ring<const K: usize>(
        &self,
        spins: &[Vector<K>],
        i: usize,
        ranks: Range<usize>,
    ) -> Vector<K> {
        let (n, plain, salt) = (self.n, self.plain(), self.salt.unwrap_or(0));
        let sides =
            [ranks.start.div_ceil(2) + 1..ranks.end.div_ceil(2) + 1, n - ranks.end / 2..n - ranks.start / 2];
        widest!(_simd => {
            let signed = self.signer(salt, [0, 0, i as u32], (0, [0; 2]));
            let (mut lanes, mut sum) = ([[0.0; LANES]; K], Vector::ZERO);
            for Range { start: mut step, end } in sides.clone() {
                while step < end {
                    let first = wrapped((i + step) as u32, n as u32);
                    let whole = (plain[step..end].first_chunk::<LANES>(), spins[first as usize..].first_chunk::<LANES>());
                    if let (Some(couplings), Some(spins)) = whole {
                        for lane in 0..LANES {
                            let coupling = signed(first + lane as u32, couplings[lane]);
                            for a in 0..K {
                                lanes[a][lane] += coupling * spins[lane][a];
                            }
                        }
                        step += LANES;
                    } else {
                        sum += spins[first as usize] * signed(first, plain[step]);
                        step += 1;
                    }
                }
            }
            sum + Vector::from_fn(|a| lanes[a].iter().sum())
        })
    }

    #[inline(always)]
    fn sign_bit(&self, offset: &Offset, [from, to]: [[u32; 3]; 2]) -> u64 {
        let backwards = (offset.sense() == Sense::Backwards)
            | ((offset.sense() == Sense::Both) & (self.index(to) < self.index(from)));
        let base = if backwards { to } else { from };
        self.sign_bits(offset, base[0] * self.sides[1] + base[1], base[2] / 64) >> (base[2] % 64) & 1
    }

    #[inline(always)]
    pub fn each(&self, i: usize, ranks: Range<usize>, mut visit: impl FnMut(usize, f64)) {
        let signed = |offset: &Offset, bit: u64| f64::from_bits(offset.coupling.to_bits() ^ bit << 63);
        let mut bits = self.kept.get(i).map_or(0, |&bits| u64::from(bits) >> ranks.start.min(KEPT));
        if let Some(faces) = &self.faces {
            let steps = &faces.steps[faces.classes[i] as usize % 64][ranks.clone()];
            for (offset, step) in self.offsets[ranks].iter().zip(steps) {
                visit(step.wrapping_add(i as u32) as usize, signed(offset, bits));
                bits >>= 1;
            }
            return;
        }
        let is_line = self.n == self.sides[2] as usize;
        let site = if is_line { [0, 0, i as u32] } else { self.site(i) };
        let hashed = if self.is_random() { KEPT.clamp(ranks.start, ranks.end) } else { ranks.end };

        for offset in &self.offsets[ranks.start..hashed] {
            let j = if is_line {
                wrapped(site[2] + offset.step[2], self.sides[2]) as usize
            } else {
                self.index(self.moved(site, offset))
            };
            visit(j, signed(offset, bits));
            bits >>= 1;
        }
        for offset in &self.offsets[hashed..ranks.end] {
            let to = self.moved(site, offset);
            visit(self.index(to), signed(offset, self.sign_bit(offset, [site, to])));
        }
    }
}

/// A coordinate below twice the side, brought below the side.
#[inline(always)]
fn wrapped(x: u32, side: u32) -> u32 {
    x.min(x.wrapping_sub(side))
}
