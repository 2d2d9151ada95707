//! The event queue: one pending time per owner, and the earliest of them.

use serde::{Deserialize, Serialize};

use super::machine::{collect_large, prefetch};

/// Children per node. Four entries are 64 bytes, so a level costs about one cache line.
const FAN: usize = 4;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Entry {
    time: f64,
    owner: u32,
}

/// An indexed priority queue, kept as a tournament tree.
///
/// Level 0 holds the owners' times in place, and each entry above is the earliest of its children. A
/// change walks up only as far as it alters a winner. Ties go to the lowest owner, so the order of events
/// does not depend on the order of earlier changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventQueue {
    levels: Vec<Vec<[Entry; FAN]>>,
}

impl EventQueue {
    /// A queue whose owners, `0..owners`, all wait for ever.
    pub fn new(owners: usize) -> Self {
        let mut levels = Vec::new();
        let (mut entries, mut span) = (owners, 1);
        loop {
            let groups = entries.div_ceil(FAN).max(1);
            let entry = |index: usize| Entry { time: f64::INFINITY, owner: (index * span) as u32 };
            levels.push(collect_large((0..groups).map(|g| std::array::from_fn(|k| entry(g * FAN + k)))));
            if entries <= 1 {
                return Self { levels };
            }
            (entries, span) = (groups, span * FAN);
        }
    }

    /// The owner and time of the earliest event.
    #[inline]
    pub fn first(&self) -> (usize, f64) {
        let root = self.levels[self.levels.len() - 1][0][0];
        (root.owner as usize, root.time)
    }

    /// Replaces the time of `owner`'s event.
    #[inline]
    pub fn schedule(&mut self, owner: usize, time: f64) {
        let earlier = |a: Entry, b: Entry| std::hint::select_unpredictable(b.time < a.time, b, a);
        let (mut index, mut winner) = (owner, Entry { time, owner: owner as u32 });
        for level in &mut self.levels {
            let group = &mut level[index / FAN];
            let entry = &mut group[index % FAN];
            if entry.owner == winner.owner && entry.time.to_bits() == winner.time.to_bits() {
                return;
            }
            *entry = winner;
            winner = earlier(earlier(group[0], group[1]), earlier(group[2], group[3]));
            index /= FAN;
        }
    }

    /// An owner whose event is among the next few dozen: the earliest of the branch that holds `owner`. Right
    /// after `owner`'s event that is a new one, so asking then names each upcoming owner about once.
    #[inline]
    pub fn upcoming(&self, owner: usize) -> usize {
        let level = self.levels.len().saturating_sub(4);
        self.levels[level].as_flattened()[owner >> (FAN.ilog2() as usize * level)].owner as usize
    }

    /// Fetches the entries that scheduling `owner` touches first.
    #[inline]
    pub fn prefetch(&self, owner: usize) {
        for (level, shift) in self.levels.iter().zip([1, 2, 3]) {
            prefetch(level, owner / FAN.pow(shift));
        }
    }

    /// Moves the origin of time forward by `elapsed`, so that times keep their precision.
    pub fn rebase(&mut self, elapsed: f64) {
        for entry in self.levels.iter_mut().flatten().flatten() {
            entry.time -= elapsed;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn first_is_the_earliest_with_ties_to_the_lowest_owner(
            owners in 1usize..90,
            changes in prop::collection::vec((0usize..90, 0u8..20), 1..300),
        ) {
            let (mut queue, mut times) = (EventQueue::new(owners), vec![f64::INFINITY; owners]);
            for (owner, time) in changes {
                if time == 0 {
                    queue.rebase(0.5);
                    for time in &mut times {
                        *time -= 0.5;
                    }
                }
                times[owner % owners] = f64::from(time);
                queue.schedule(owner % owners, f64::from(time));
                let earliest = times.iter().copied().enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
                prop_assert_eq!(Some(queue.first()), earliest);
            }
        }
    }
}
