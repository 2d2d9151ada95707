//! What is fixed in a system of spins.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::bias::Tether;
use super::couplings::Graph;
use super::ladder::Ladder;
use crate::engine::Vector;

#[derive(Debug)]
pub struct System {
    pub graph: Arc<Graph>,
    pub n: usize,
    pub beta: f64,
    /// Along the first component.
    pub field: f64,
    pub tether: Option<Tether>,
    /// The largest field that any spin can feel, with the curvature of a bias.
    pub strongest: f64,
    /// The ladders that chains are using, by the size of their boxes and the bits of their scale.
    ladders: Mutex<HashMap<(usize, u64), Weak<Ladder>>>,
}

impl System {
    pub fn new(graph: Arc<Graph>, temperature: f64, field: f64, tether: Option<Tether>) -> Self {
        let sums = (0..graph.distinct_rows())
            .map(|i| (0..graph.degree(i)).map(|rank| graph.strength(i, rank)).sum());
        let strongest =
            sums.fold(0.0, f64::max) + field.abs() + tether.map_or(0.0, |tether| tether.curvature());
        Self {
            n: graph.size(),
            graph,
            beta: temperature.recip(),
            field,
            tether,
            strongest,
            ladders: Mutex::default(),
        }
    }

    #[inline(always)]
    pub fn external<const K: usize>(&self) -> Vector<K> {
        Vector::from_fn(|a| if a == 0 { self.field } else { 0.0 })
    }

    /// About the angle by which a spin wavers in the cold, or 1.
    pub fn wavering(&self) -> f64 {
        self.wavering_in(self.strongest)
    }

    /// The same for a spin that feels a field of this strength.
    pub fn wavering_in(&self, strength: f64) -> f64 {
        (self.beta * strength).max(1.0).sqrt().recip()
    }

    /// For moves that change a spin by about `change`.
    pub fn ladder(&self, size: usize, change: f64) -> Arc<Ladder> {
        let mut ladders = self.ladders.lock().unwrap_or_else(PoisonError::into_inner);
        ladders.retain(|_, ladder| ladder.strong_count() > 0);
        let known = ladders.entry((size, change.to_bits())).or_default();
        let ladder =
            known.upgrade().unwrap_or_else(|| Arc::new(Ladder::new(&self.graph, size, self.beta * change)));
        *known = Arc::downgrade(&ladder);
        ladder
    }
}
