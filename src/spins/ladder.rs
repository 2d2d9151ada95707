//! Drawing a spin's weak couplings in constant time, each at a rate that bounds its own.
//!
//! A row of couplings begins with a head, which is strong enough to be looked at in every move. The rest is cut into
//! boxes of consecutive ranks. A box's bound is the sum of its strengths, and boxes whose bounds are nearly equal share
//! a rung of an alias table. So the tables are tiny, and no bound is a probability that could round to 0 or 1.

use std::ops::Range;

use super::couplings::Graph;
use crate::Random;
use crate::engine::thinning::{AliasTable, choose};

/// The boxes on a rung have bounds of at least this share of the first's.
const EVENNESS: f64 = 0.9;

/// What it costs to draw and sum a box of this size, in units of summing one coupling of the head.
pub fn cost_of_box(graph: &Graph, size: usize) -> f64 {
    let last = graph.degree(0).saturating_sub(size)..graph.degree(0);
    let is_vectorized = graph.lattice().is_some_and(|lattice| lattice.is_long_on_ring(&last));
    if is_vectorized { 24.0 + size as f64 } else { 16.0 + 3.0 * size as f64 }
}

#[derive(Debug)]
pub struct Row {
    /// The ranks below this.
    pub head: usize,
    /// The sum of their strengths.
    pub head_strength: f64,
    /// Each rung's first rank and number of boxes.
    rungs: AliasTable<[u32; 2]>,
    size: u32,
    degree: u32,
}

#[derive(Debug)]
pub struct Ladder(Vec<Row>);

/// A box that was drawn.
pub struct Hit {
    pub ranks: Range<usize>,
    pub bound: f64,
    /// Uniform below the bound.
    pub level: f64,
}

impl Ladder {
    /// See [`Ladder::row_of`].
    pub fn new(graph: &Graph, size: usize, scale: f64) -> Self {
        Self((0..graph.distinct_rows()).map(|i| Self::row_of(graph, i, size, scale)).collect())
    }

    /// With `size` couplings in a box. A box is drawn about `scale` times its bound in a move, which decides whether it
    /// is cheaper in the head.
    pub fn row_of(graph: &Graph, i: usize, size: usize, scale: f64) -> Row {
        let (degree, size) = (graph.degree(i), size.min(graph.degree(i)).max(1));
        let bound =
            |first: usize| (first..degree.min(first + size)).map(|rank| graph.strength(i, rank)).sum::<f64>();
        let cost = cost_of_box(graph, size);
        let (mut head, mut head_strength, mut rungs) = (0, 0.0, Vec::<([u32; 2], f64)>::new());
        for (first, bound) in (0..degree).step_by(size).map(|first| (first, bound(first))) {
            match rungs.last_mut() {
                None if scale * bound * cost > size as f64 => {
                    (head, head_strength) = (degree.min(first + size), head_strength + bound);
                }
                Some(([_, boxes], highest)) if bound >= EVENNESS * *highest => *boxes += 1,
                _ => rungs.push(([first as u32, 1], bound)),
            }
        }
        let rungs =
            AliasTable::new(rungs.into_iter().map(|(rung, highest)| (rung, f64::from(rung[1]) * highest)));
        Row { head, head_strength, rungs, size: size as u32, degree: degree as u32 }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &Row {
        &self.0[i.min(self.0.len() - 1)]
    }
}

impl Row {
    /// The sum of the bounds of all boxes.
    #[inline(always)]
    pub fn tail(&self) -> f64 {
        self.rungs.total()
    }

    /// A box, with a chance proportional to its bound. The tail must not be zero.
    #[inline(always)]
    pub fn draw(&self, random: &mut Random) -> Hit {
        let &([first, boxes], weight) = self.rungs.draw(random);
        let ((place, uniform), bound) = (choose(boxes, random), weight / f64::from(boxes));
        let start = first + place * self.size;
        Hit {
            ranks: start as usize..self.degree.min(start + self.size) as usize,
            bound,
            level: uniform * bound,
        }
    }
}
