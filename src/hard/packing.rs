//! Hard particles in their grid: what a move would hit, and the move itself.

use fearless_simd::Simd;

use super::shape::Shape;
use crate::space::{Grid, MAX_SIZE_CLASS, Neighbor, Neighbors, Point, Screen, Vector, Window, contact_time};

/// The smallest cell, in largest diameters. A window reaches 1.5 cells, which must exceed a diameter.
const SMALLEST_CELL: f64 = 0.7;

/// A straight flight of one particle among the others.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    pub time: f64,
    /// The particle that ends it, if one does.
    pub hit: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Packing<const D: usize> {
    pub shape: Shape<D>,
    pub grid: Grid<D>,
    /// Net crossings of the box's boundary, per particle and axis.
    pub wraps: Vec<i64>,
    screen: Option<Screen<D>>,
    room: Neighbors<D>,
}

impl<const D: usize> Packing<D> {
    pub fn new(shape: &Shape<D>, points: Vec<Point<D>>) -> Self {
        let (smallest, diameter) = (shape.smallest_radius, 2.0 * shape.largest_radius);
        // Larger cells allow longer flights, but are crowded more often. These are the measured optima.
        let preferred = if D == 2 { 0.8 } else { 0.74 } * (shape.largest_radius + smallest);
        let step = (shape.largest_radius - smallest) / f64::from(MAX_SIZE_CLASS);
        // Rounded up, so that a class bounds its radii; the screen's blur covers the last bit.
        let class = |index| (((shape.radius(index) - smallest) / step).ceil() as u32).min(MAX_SIZE_CLASS);
        let grid = Grid::new(shape.space, points, (SMALLEST_CELL * diameter, preferred), class);
        let screen = Screen::new(&grid, smallest, step);
        Self { shape: shape.clone(), grid, wraps: vec![0; shape.n * D], screen, room: Neighbors::default() }
    }

    #[inline(always)]
    pub fn point(&self, index: usize) -> Point<D> {
        self.grid.points()[index]
    }

    /// The vector from particle `from` to the nearest image of `to`. At a contact that is the image that
    /// touches, in a box of any size: a nearer one would overlap.
    #[inline(always)]
    pub fn separation(&self, from: usize, to: usize) -> Vector<D> {
        self.shape.space.separation(self.point(from), self.point(to))
    }

    #[inline(always)]
    pub fn shift(&mut self, index: usize, step: Vector<D>) {
        let (point, wraps) = self.shape.space.translate(self.point(index), step);
        self.grid.relocate(index, point);
        if wraps.iter().fold(0, |any, count| any | count) != 0 {
            for a in 0..D {
                self.wraps[index * D + a] += wraps[a];
            }
        }
    }

    /// Shows `visit` each image of each other particle in the window around `point`, and its contact distance
    /// with particle `index`.
    #[inline(always)]
    pub fn neighbors(&mut self, index: usize, point: Point<D>, mut visit: impl FnMut(Neighbor<D>, f64)) {
        let radius = self.shape.radius(index);
        for &mut neighbor in self.grid.near(point, Window::REACH, &mut self.room) {
            if neighbor.index != index {
                visit(neighbor, radius + self.shape.radius(neighbor.index));
            }
        }
    }

    /// Whether particle `index` would overlap another if it were at `point`.
    #[inline(always)]
    pub fn blocked<S: Simd>(&mut self, simd: S, index: usize, point: Point<D>) -> bool {
        let (radius, mut blocked) = (self.shape.radius(index), false);
        let mut test =
            |separation: Vector<D>, distance: f64| blocked |= separation.square() < distance * distance;
        if let Some(screen) = &self.screen {
            screen.overlaps(simd, &self.grid, &Window::around(&self.grid, point), (index, radius), |other| {
                test(
                    self.shape.space.separation(point, self.point(other)),
                    radius + self.shape.radius(other),
                );
            });
        } else {
            self.neighbors(index, point, |neighbor, distance| test(neighbor.separation, distance));
        }
        blocked
    }

    /// How long particle `index` could fly from `point`: until a contact, until `limit`, or until it might
    /// touch something outside the window. `inverse_square` is `1 / |velocity|^2`.
    #[inline(always)]
    pub fn cast<S: Simd>(
        &mut self,
        simd: S,
        (index, point): (usize, Point<D>),
        (velocity, inverse_square): (Vector<D>, f64),
        limit: f64,
    ) -> Flight {
        let (radius, window) = (self.shape.radius(index), Window::around(&self.grid, point));
        let mut flight = Flight { time: limit, hit: None };
        let mut test = |other: usize, separation: Vector<D>, distance: f64| {
            let time = contact_time(separation, velocity, inverse_square, distance);
            // Ties go to the lowest index, whatever order the screen offers them in.
            if time <= flight.time && (time < flight.time || Some(other) < flight.hit) {
                flight = Flight { time, hit: Some(other) };
            }
            flight.time
        };
        if let Some(screen) = &self.screen {
            screen.contacts(simd, &self.grid, &window, (index, radius), velocity, |other| {
                let separation = self.shape.space.separation(point, self.point(other));
                test(other, separation, radius + self.shape.radius(other))
            });
        } else {
            self.neighbors(index, point, |neighbor, distance| {
                test(neighbor.index, neighbor.separation, distance);
            });
        }
        // Whatever is outside the window is over two cells from its centre. The room left is more than half a
        // cell, so a flight that uses it up ends in a new window.
        let start = window.off_centre(&self.grid);
        for a in 0..D {
            let room = 1.999_999 * self.grid.cell()[a] - (radius + self.shape.largest_radius);
            if (start[a] + velocity[a] * flight.time).abs() > room {
                flight = Flight { time: (room.copysign(velocity[a]) - start[a]) / velocity[a], hit: None };
            }
        }
        flight
    }

    /// How far particle `index` is from a contact along the unit vector `direction`, up to `limit`, and the
    /// separation along `direction` at that contact. Nothing moves.
    #[inline(always)]
    pub fn clearance<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        direction: Vector<D>,
        limit: f64,
    ) -> (f64, f64) {
        let (mut point, mut left) = (self.point(index), limit);
        while left > 0.0 {
            let flight = self.cast(simd, (index, point), (direction, 1.0), left);
            point = self.shape.space.translate(point, direction * flight.time).0;
            left -= flight.time;
            if let Some(other) = flight.hit {
                return (limit - left, self.shape.space.separation(point, self.point(other)).dot(direction));
            }
        }
        (limit, 0.0)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;
    use crate::Streams;

    /// Random particles, overlaps and all, with and without the screen.
    fn compare<const D: usize>(seed: u64, side: f64, smallest: f64, n: usize) {
        let random = &mut Streams::new(seed, "", 0).open("test");
        let diameters: Vec<f64> = (0..n).map(|_| random.random_range(smallest..=1.0)).collect();
        let sides = Vector::<D>::from_fn(|_| side * random.random_range(1.0..1.5));
        let points = (0..n).map(|_| Point(std::array::from_fn(|_| random.random()))).collect();
        let mut screened = Packing::<D>::new(&Shape::new(n, &sides.0, &diameters).unwrap(), points);
        let mut plain = Packing { screen: None, ..screened.clone() };
        for level in [Level::new(), Level::baseline()] {
            for index in 0..n {
                // Aim at a neighbour's rim, where single precision is least sure.
                let (other, side) = ((index + 1) % n, Vector::direction(random));
                let distance = (diameters[index] + diameters[other]) / 2.0;
                let nearly = 1.0 + random.random_range(-1.0..1.0) * 0.1f64.powi(random.random_range(1..14));
                let v = Vector::<D>::maxwell(random);
                let across = side - v * (side.dot(v) / v.square());
                let rim = across * (distance * nearly / across.square().sqrt());
                let back = random.random_range(0.0..1.0f64).powi(8);
                let point = plain.shape.space.translate(plain.point(other), rim - v * back).0;
                let [a, b] = [&mut screened, &mut plain].map(|packing| {
                    let motion = (v, v.square().recip());
                    let flight = dispatch!(level, simd => packing.cast(simd, (index, point), motion, 9.0));
                    (flight.time, flight.hit, dispatch!(level, simd => packing.blocked(simd, index, point)))
                });
                assert_eq!(a, b);
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn the_screen_changes_no_answer(
            seed: u64,
            side in prop_oneof![5.0..12.0, 12.0..900.0],
            smallest in prop_oneof![Just(1.0), 0.1..1.0],
            n in 40usize..200,
        ) {
            compare::<2>(seed, 2.0 * side, smallest, n);
            compare::<3>(seed, side, smallest, n);
        }
    }
}
