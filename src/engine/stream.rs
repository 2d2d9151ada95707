//! Random streams, named rather than counted.

use rand::{Rng, SeedableRng, TryRng};
use rand_xoshiro::SplitMix64;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The generator behind every sampler.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// 63 bits from the operating system. Not from the thread's generator: the children of a fork would all repeat it.
pub fn fresh_seed() -> Result<u64> {
    let bits = rand::rngs::SysRng.try_next_u64();
    bits.map(|bits| bits >> 1).map_err(|error| Error::Internal(format!("no entropy for a seed: {error}")))
}

/// Random bits at a place of a table that is never stored. `row` and `column` are below 2^32.
#[inline(always)]
pub fn hash(salt: u64, row: u64, column: u64) -> u64 {
    const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
    SplitMix64::seed_from_u64(salt.wrapping_add((row << 32 | column).wrapping_mul(STRIDE))).next_u64()
}

/// The random streams of one replica.
///
/// Each is seeded by a hash of (seed, scan key, replica, purpose), so adding a key, a replica or a
/// purpose changes no other stream.
#[derive(Clone, Debug)]
pub struct Streams {
    seed: u64,
    key: String,
    replica: usize,
}

impl Streams {
    /// The streams of `replica` at the scan point `key`, which is empty outside a scan.
    pub fn new(seed: u64, key: &str, replica: usize) -> Self {
        Self { seed, key: key.to_owned(), replica }
    }

    /// Those of one part of this replica, such as a rung of its ladder.
    #[must_use]
    pub fn part(&self, index: usize) -> Self {
        Self { key: format!("{}/{index}", self.key), ..*self }
    }

    /// The index of the replica.
    pub fn replica(&self) -> usize {
        self.replica
    }

    /// A generator for one purpose, at the start of its stream.
    pub fn open(&self, purpose: &str) -> Random {
        let mut hash = Sha256::new();
        // The key's length keeps ("ab", "c") apart from ("a", "bc").
        for number in [self.seed, self.replica as u64, self.key.len() as u64] {
            hash.update(number.to_le_bytes());
        }
        hash.update(&self.key);
        hash.update(purpose);
        Random::from_seed(hash.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_the_name_matters() {
        let first = |seed, key, replica, purpose| Streams::new(seed, key, replica).open(purpose).next_u64();
        let base = first(1, "ab", 0, "c");
        assert_eq!(base, first(1, "ab", 0, "c"));
        for other in [(2, "ab", 0, "c"), (1, "a", 0, "bc"), (1, "ab", 1, "c"), (1, "ab", 0, "d")] {
            assert_ne!(base, first(other.0, other.1, other.2, other.3));
        }
    }
}
