//! Hard particles in their grid: what a move would hit, and the move itself.

use fearless_simd::Simd;

use super::giants::Giants;
use super::shape::Shape;
use crate::engine::Vector;
use crate::engine::machine::prefetch;
use crate::space::{
    Contact, Grid, Looker, MAX_SIZE_CLASS, Neighbor, Neighbors, Point, Ray, Screen, Tags, Window,
};

/// The smallest cell, in the largest ordinary diameters. A window reaches 1.5 cells, which must exceed a diameter.
const SMALLEST_CELL: f64 = 0.7;

/// A straight flight of one particle among the others.
#[derive(Clone, Copy, Debug)]
pub struct Flight<const D: usize> {
    pub time: f64,
    /// The particle that ends it, if one does.
    pub hit: Option<(usize, Contact<D>)>,
}

impl<const D: usize> Flight<D> {
    /// Ends at `other` if that comes first. Ties go to the lowest index, in whatever order they are offered.
    #[inline(always)]
    fn consider(&mut self, ray: &Ray<D>, (other, distance): (Neighbor<D>, f64)) {
        let contact = ray.contact(other.separation, distance);
        if contact.time < self.time
            || (contact.time <= self.time && self.hit.is_some_and(|hit| other.index < hit.0))
        {
            *self = Self { time: contact.time, hit: Some((other.index, contact)) };
        }
    }
}

#[derive(Clone, Debug)]
pub struct Packing<const D: usize> {
    pub shape: Shape<D>,
    pub grid: Grid<D>,
    /// Net crossings of the box's boundary, per particle and axis.
    pub wraps: Vec<i64>,
    giants: Option<Giants<D>>,
    screen: Screen<D>,
    /// Whether the screen can be used.
    screened: bool,
    tags: Tags,
    /// From the centre of a window, how far the surface of an ordinary particle outside it is at least.
    sight_range: Vector<D>,
    room: Neighbors<D>,
}

impl<const D: usize> Packing<D> {
    pub fn new(shape: &Shape<D>, points: Vec<Point<D>>) -> Self {
        let (smallest, largest) = (shape.smallest_radius, shape.ordinary_radius);
        // Larger cells allow longer flights, but are crowded more often. These are the measured optima.
        let preferred = if D == 2 { 0.8 } else { 0.74 } * (largest + smallest);
        let step = (largest - smallest) / f64::from(MAX_SIZE_CLASS);
        // Rounded up, so that a class bounds its radii; the screen's blur covers the last bit.
        let class = |index| (((shape.radius(index) - smallest) / step).ceil() as u32).min(MAX_SIZE_CLASS);
        let giants = Giants::new(shape, &points);
        let grid = Grid::new(shape.space, points, (SMALLEST_CELL * 2.0 * largest, preferred), class);
        let (screen, screened) = (Screen::new(&grid, smallest, step), Screen::suits(&grid));
        let sight_range = Vector::from_fn(|a| 1.999_999 * grid.cell()[a] - largest);
        let (wraps, room) = (vec![0; shape.n * D], Neighbors::default());
        Self {
            shape: shape.clone(),
            grid,
            wraps,
            giants,
            screen,
            screened,
            tags: Tags::default(),
            sight_range,
            room,
        }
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
        let to = self.depart(index, step, None);
        self.relocate::<false>(index, to);
    }

    /// The second half of a move.
    #[inline(always)]
    pub fn relocate<const PLAIN: bool>(&mut self, index: usize, to: Point<D>) {
        self.grid.relocate(index, to);
        if !PLAIN && let Some(giants) = &mut self.giants {
            giants.relocate(index, to);
        }
    }

    /// The first half of a move: counts its crossings of the boundary, and returns the point to which the caller
    /// must relocate the particle. `axis` is given if the step is known to lie along it.
    #[inline(always)]
    pub fn depart(&mut self, index: usize, step: Vector<D>, axis: Option<usize>) -> Point<D> {
        let (point, wraps) = self.shape.space.translate_along(self.point(index), step, axis);
        if wraps.iter().fold(0, |any, count| any | count) != 0 {
            std::hint::cold_path();
            for a in 0..D {
                self.wraps[index * D + a] += wraps[a];
            }
        }
        point
    }

    /// Shows `visit` each image of each other particle that is in sight of particle `index` at `point`, and their
    /// contact distance.
    #[inline(always)]
    pub fn neighbors(&mut self, index: usize, point: Point<D>, mut visit: impl FnMut(Neighbor<D>, f64)) {
        self.giant_pairs(index, point, &mut visit);
        if self.shape.is_giant(index) {
            return;
        }
        let wanted = |other| other != index && !self.shape.is_giant(other);
        if self.screened {
            Window::around(&self.grid, point).for_each(
                #[inline(always)]
                |other| {
                    if wanted(other) {
                        let (neighbor, distance) = self.sight::<false>((index, point), other);
                        visit(neighbor, distance);
                    }
                },
            );
            return;
        }
        for &mut neighbor in self.grid.near(point, Window::REACH, &mut self.room) {
            if wanted(neighbor.index) {
                visit(neighbor, self.shape.radius(index) + self.shape.radius(neighbor.index));
            }
        }
    }

    /// Those of [`Packing::neighbors`] that no window answers for.
    #[inline(always)]
    fn giant_pairs(&mut self, index: usize, point: Point<D>, visit: impl FnMut(Neighbor<D>, f64)) {
        if let Some(giants) = &self.giants {
            giants.pairs((&self.shape, &self.grid), (index, point), &mut self.room, visit);
        }
    }

    /// Fetches what a straight chain from `point` along `axis` is going to need: the cells far ahead, and the
    /// points in the cells that have arrived by now.
    #[inline(always)]
    pub fn prefetch_along(&self, point: Point<D>, axis: usize) {
        let ahead = |cells: u64| {
            let mut point = point;
            point.0[axis] = point.0[axis].wrapping_add(self.grid.cell_turns(axis).wrapping_mul(cells));
            Window::around(&self.grid, point)
        };
        ahead(14).prefetch();
        ahead(6).glance(Some(axis), |index| prefetch(self.grid.points(), index));
    }

    /// Whether all particles are alike and the screen can be used. This common case is compiled by itself:
    /// methods that take `PLAIN` may be given `true` only then.
    pub fn is_plain(&self) -> bool {
        self.screened && self.shape.smallest_radius >= self.shape.largest_radius
    }

    #[inline(always)]
    pub fn radius<const PLAIN: bool>(&self, index: usize) -> f64 {
        if PLAIN { self.shape.largest_radius } else { self.shape.radius(index) }
    }

    #[inline(always)]
    fn looker<const PLAIN: bool>(&self, index: usize) -> Looker {
        Looker { index, radius: (!PLAIN).then_some(self.radius::<PLAIN>(index)) }
    }

    /// The nearest image of `other` as seen from `point`, and its contact distance with particle `index`.
    #[inline(always)]
    fn sight<const PLAIN: bool>(
        &self,
        (index, point): (usize, Point<D>),
        other: usize,
    ) -> (Neighbor<D>, f64) {
        let separation = self.shape.space.separation(point, self.point(other));
        (Neighbor { index: other, separation }, self.radius::<PLAIN>(index) + self.radius::<PLAIN>(other))
    }

    /// Whether particle `index` would overlap another if it were at `point`.
    #[inline(always)]
    pub fn blocked<S: Simd, const PLAIN: bool>(&mut self, simd: S, index: usize, point: Point<D>) -> bool {
        let overlaps =
            |(other, distance): (Neighbor<D>, f64)| other.separation.square() < distance * distance;
        let mut blocked = false;
        if PLAIN || self.screened {
            let window = Window::around(&self.grid, point);
            let doubts = self.screen.overlaps(simd, &window, self.looker::<PLAIN>(index), &mut self.tags);
            blocked = doubts.any(
                &window,
                &self.tags,
                index,
                #[inline(always)]
                |other| overlaps(self.sight::<PLAIN>((index, point), other)),
            );
            if !PLAIN && !blocked {
                self.giant_pairs(index, point, |other, distance| blocked |= overlaps((other, distance)));
            }
        } else {
            self.neighbors(index, point, |other, distance| blocked |= overlaps((other, distance)));
        }
        blocked
    }

    /// How long particle `index` could fly from `point`: until a contact, until `limit`, or until it might
    /// touch something outside the window.
    ///
    /// `behind` is a relocation that this call also makes, of a particle that the flight leads away from. It is
    /// made after the screen has read the cells: a vector load just after a small store to them would stall.
    #[inline(always)]
    pub fn cast<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        (index, point): (usize, Point<D>),
        (ray, limit): (&Ray<D>, f64),
        behind: Option<(usize, Point<D>)>,
    ) -> Flight<D> {
        let window = Window::around(&self.grid, point);
        let (start, mut flight) = (window.off_centre(), Flight { time: limit, hit: None });
        if PLAIN || self.screened {
            let seen = self.screen.look(simd, &window, self.looker::<PLAIN>(index), ray, &mut self.tags);
            let likeliest = Screen::<D>::likeliest(&seen, &self.tags);
            if let Some((mover, to)) = behind {
                self.relocate::<PLAIN>(mover, to);
            }
            if let Some(other) = likeliest {
                flight.consider(ray, self.sight::<PLAIN>((index, point), other));
            }
            if let Some(rivals) = self.screen.rivals(simd, &seen, &self.tags, flight.time) {
                std::hint::cold_path();
                rivals.any(
                    &Window::around(&self.grid, point),
                    &self.tags,
                    index,
                    #[inline(always)]
                    |other| {
                        flight.consider(ray, self.sight::<PLAIN>((index, point), other));
                        false
                    },
                );
            }
            if !PLAIN {
                self.giant_pairs(index, point, |other, distance| flight.consider(ray, (other, distance)));
            }
        } else {
            if let Some((mover, to)) = behind {
                self.relocate::<PLAIN>(mover, to);
            }
            self.neighbors(index, point, |other, distance| flight.consider(ray, (other, distance)));
        }
        // Whatever is outside the window is over two cells from its centre. The room left is more than half a
        // cell, so a flight that uses it up ends in a new window.
        let radius = if PLAIN {
            self.shape.largest_radius
        } else {
            self.shape.radius(index).min(self.shape.ordinary_radius)
        };
        for a in 0..D {
            let (room, velocity) = (self.sight_range[a] - radius, ray.velocity[a]);
            if ray.moves_along(a) && (start[a] + velocity * flight.time).abs() > room {
                std::hint::cold_path();
                flight = Flight { time: (room.copysign(velocity) - start[a]) / velocity, hit: None };
            }
        }
        flight
    }

    /// How far particle `index` is from a contact along the unit vector `direction`, up to `limit`, and the
    /// separation along `direction` at that contact. Nothing moves.
    #[inline(always)]
    pub fn clearance<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        index: usize,
        direction: Vector<D>,
        limit: f64,
    ) -> (f64, f64) {
        let (mut point, mut left) = (self.point(index), limit);
        while left > 0.0 {
            let flight = self.cast::<S, PLAIN>(simd, (index, point), (&Ray::new(direction), left), None);
            point = self.shape.space.translate(point, direction * flight.time).0;
            left -= flight.time;
            if let Some((_, contact)) = flight.hit {
                return (limit - left, contact.approach);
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

    fn answers<S: Simd, const D: usize, const PLAIN: bool>(
        simd: S,
        packing: &mut Packing<D>,
        index: usize,
        point: Point<D>,
        ray: &Ray<D>,
    ) -> (f64, Option<usize>, bool) {
        let flight = packing.cast::<S, PLAIN>(simd, (index, point), (ray, 9.0), None);
        (flight.time, flight.hit.map(|hit| hit.0), packing.blocked::<S, PLAIN>(simd, index, point))
    }

    /// Random particles, overlaps and all, with and without the screen.
    fn compare<const D: usize>(seed: u64, side: f64, smallest: f64, n: usize) {
        let random = &mut Streams::new(seed, "", 0).open("test");
        let diameters: Vec<f64> = (0..n).map(|_| random.random_range(smallest..=1.0)).collect();
        let sides = Vector::<D>::from_fn(|_| side * random.random_range(1.0..1.5));
        let points = (0..n).map(|_| Point(std::array::from_fn(|_| random.random()))).collect();
        let mut screened = Packing::<D>::new(&Shape::new(n, &sides.0, &diameters).unwrap(), points);
        let mut plain = Packing { screened: false, ..screened.clone() };
        for level in [Level::new(), Level::baseline()] {
            for index in 0..n {
                // Aim at a neighbour's rim, where single precision is least sure.
                let (other, side) = ((index + 1) % n, Vector::direction(random));
                let distance = diameters[index].midpoint(diameters[other]);
                let nearly = 1.0 + random.random_range(-1.0..1.0) * 0.1f64.powi(random.random_range(1..14));
                let ray =
                    if index % 3 == 0 { Ray::along(index % D) } else { Ray::new(Vector::maxwell(random)) };
                let v = ray.velocity;
                let across = side - v * (side.dot(v) / v.square());
                let rim = across * (distance * nearly / across.square().sqrt());
                let back = random.random_range(0.0..1.0f64).powi(8);
                let point = plain.shape.space.translate(plain.point(other), rim - v * back).0;
                let [a, b] = [&mut screened, &mut plain].map(|packing| {
                    if packing.is_plain() {
                        dispatch!(level, simd => answers::<_, D, true>(simd, packing, index, point, &ray))
                    } else {
                        dispatch!(level, simd => answers::<_, D, false>(simd, packing, index, point, &ray))
                    }
                });
                assert_eq!(a, b);
            }
        }
    }

    /// Random particles with a few giants, against a search of all images of all particles.
    fn check_against_all_pairs<const D: usize>(seed: u64, side: f64, giant: f64, n: usize) {
        let random = &mut Streams::new(seed, "", 0).open("test");
        let diameters: Vec<f64> =
            (0..n).map(|k| if k % 20 == 0 { giant } else { 1.0 } * random.random_range(0.8..1.0)).collect();
        let sides = Vector::<D>::from_fn(|_| giant.max(side * random.random_range(0.5..1.5)));
        let mut shape = Shape::new(n, &sides.0, &diameters).unwrap();
        shape.ordinary_radius = shape.largest_radius.min(0.5);
        let points = (0..n).map(|_| Point(std::array::from_fn(|_| random.random()))).collect();
        let mut packing = Packing::<D>::new(&shape, points);
        for index in 0..n {
            packing.shift(index, Vector::in_cube(random));
            let (point, ray) = (packing.point(index), Ray::new(Vector::maxwell(random)));
            let (time, hit, blocked) = dispatch!(Level::new(), simd => answers::<_, D, false>(simd, &mut packing, index, point, &ray));
            let (mut first, mut overlaps) = (f64::INFINITY, false);
            for other in (0..n).filter(|&other| other != index) {
                for image in 0..5i32.pow(D as u32) {
                    let shift = Vector::from_fn(|a| f64::from(image / 5i32.pow(a as u32) % 5 - 2) * sides[a]);
                    let separation = packing.separation(index, other) + shift;
                    let distance = shape.radius(index) + shape.radius(other);
                    first = first.min(ray.contact(separation, distance).time);
                    overlaps |= separation.square() < distance * distance;
                }
            }
            assert_eq!(blocked, overlaps);
            assert!(if hit.is_some() { (time - first).abs() < 1e-9 } else { 0.0 < time && time <= first });
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn no_contact_is_missed(
            seed: u64, side in 2.0..30.0, giant in prop_oneof![Just(1.0), 2.0..8.0], n in 2usize..70,
        ) {
            check_against_all_pairs::<2>(seed, 2.0 * side, giant, n);
            check_against_all_pairs::<3>(seed, side, giant, n);
        }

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
