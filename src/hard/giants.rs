//! Particles far larger than the rest, in a coarse grid of their own.
//!
//! Cells sized for the largest particle would hold hundreds of small ones. So the packing's grid is sized for
//! the ordinary particles, and its windows answer for pairs of those only. Every other pair is found here.

use super::shape::Shape;
use crate::space::{Grid, Neighbor, Neighbors, PeriodicBox, Point};

/// The largest radius that is not a giant's: where the split makes a look around cheapest, on average.
pub fn ordinary_radius<const D: usize>(radii: &[f64], space: &PeriodicBox<D>) -> f64 {
    let (n, largest) = (radii.len() as f64, radii.iter().copied().fold(0.0, f64::max));
    let mean = radii.iter().sum::<f64>() / n;
    let collisions = |radius: &f64| (radius + mean).powi(D as i32 - 1);
    let all: f64 = radii.iter().map(collisions).sum();
    // A cost is the number of particles in the cube that is searched.
    let within = |count: f64, distance: f64| count / space.volume() * (2.0 * distance).powi(D as i32);
    let cost = |&ordinary: &f64| {
        let giants = || radii.iter().filter(|&&radius| radius > ordinary);
        let (count, share) = (giants().count() as f64, giants().map(collisions).sum::<f64>() / all);
        let second_grid = if count > 0.0 { 20.0 + within(count, 3.0 * largest) } else { 0.0 };
        let empty_cells = 1.5;
        second_grid
            + (1.0 - share) * within(n, 2.8 * ordinary)
            + share * empty_cells * within(n, largest + 3.0 * ordinary)
    };
    let at_most = |limit: f64| radii.iter().copied().filter(|&radius| radius <= limit).reduce(f64::max);
    let mut splits: Vec<f64> = (0..16).map_while(|k| at_most(largest / 1.5f64.powi(k))).collect();
    splits.dedup();
    let costs = splits.iter().map(|split| (cost(split), *split));
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(largest, |best| best.1)
}

#[derive(Clone, Debug)]
pub struct Giants<const D: usize> {
    /// Their indices among all particles, ascending.
    members: Vec<usize>,
    grid: Grid<D>,
}

impl<const D: usize> Giants<D> {
    pub fn new(shape: &Shape<D>, points: &[Point<D>]) -> Option<Self> {
        (shape.ordinary_radius < shape.largest_radius).then(|| {
            let members: Vec<usize> = (0..shape.n).filter(|&index| shape.is_giant(index)).collect();
            let (points, side) = (members.iter().map(|&index| points[index]).collect(), shape.largest_radius);
            Self { members, grid: Grid::new(shape.space, points, (side, 1.5 * side), |_| 0) }
        })
    }

    pub fn relocate(&mut self, index: usize, to: Point<D>) {
        if let Ok(member) = self.members.binary_search(&index) {
            self.grid.relocate(member, to);
        }
    }

    /// Shows `visit` each image that could touch particle `index`, if either of the two is a giant and they
    /// close in by as much as a window of `fine` allows: 2.5 cells less two ordinary radii on each axis.
    #[inline(always)]
    pub fn pairs(
        &self,
        (shape, fine): (&Shape<D>, &Grid<D>),
        (index, point): (usize, Point<D>),
        room: &mut Neighbors<D>,
        mut visit: impl FnMut(Neighbor<D>, f64),
    ) {
        let (radius, ordinary) = (shape.radius(index), shape.ordinary_radius);
        let range = radius + 2.5 * fine.cell().max() - ordinary - radius.min(ordinary);
        for &mut neighbor in self.grid.near(point, self.grid.reach(range + shape.largest_radius), room) {
            let other = self.members[neighbor.index];
            if other != index {
                visit(Neighbor { index: other, ..neighbor }, radius + shape.radius(other));
            }
        }
        if shape.is_giant(index) {
            for &mut neighbor in fine.near(point, fine.reach(range + ordinary), room) {
                if !shape.is_giant(neighbor.index) {
                    visit(neighbor, radius + shape.radius(neighbor.index));
                }
            }
        }
    }
}
