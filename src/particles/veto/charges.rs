//! The two factors of a pair of charges, and the cell veto of the long-ranged one.

use super::near::Profiles;
use crate::engine::thinning::AliasTable;
use crate::engine::{Vector, gap, offsets};
use crate::particles::PairPotential;
use crate::particles::ewald::CoulombField;
use crate::particles::ewald::Octet;
use crate::particles::mesh::Mesh;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::space::PeriodicBox;
use crate::{Json, json};

/// The potential of a unit charge at the centre of a uniform ball of the opposite charge, times `sign`.
#[derive(Debug)]
struct Screened {
    radius: f64,
    sign: f64,
}

impl PairPotential for Screened {
    fn describe(&self) -> Json {
        json!([self.radius, self.sign])
    }

    fn range(&self) -> f64 {
        self.radius
    }

    fn energy(&self, r: f64) -> f64 {
        self.sign * (self.radius - r).powi(2) * (2.0 * self.radius + r) / (2.0 * self.radius.powi(3) * r)
    }

    fn slope(&self, r: f64) -> f64 {
        self.sign * (r / self.radius.powi(3) - (r * r).recip())
    }

    /// The slope is monotonic.
    fn slope_bounds(&self, from: f64, to: f64) -> (f64, f64) {
        (self.slope(from).min(self.slope(to)), self.slope(from).max(self.slope(to)))
    }
}

/// The long-ranged factor of two unit charges: the potential of the ball, and the field's rest. Separations are
/// those from the nearest image.
#[derive(Clone, Copy)]
pub struct Long<'a, const D: usize> {
    field: &'a CoulombField<D>,
    radius: f64,
    /// More than single precision errs by in a separation.
    fuzz: f64,
}

impl<'a, const D: usize> Long<'a, D> {
    #[inline(always)]
    pub fn new(system: &'a System<D>, radius: f64) -> Self {
        Self { field: system.field(), radius, fuzz: 1e-6 * system.space.sides().max() }
    }

    #[inline(always)]
    fn inverse_cube(self, r: Vector<D>) -> f64 {
        let square = r.square().max(self.radius * self.radius);
        (square * square.sqrt()).recip()
    }

    #[inline(always)]
    fn ball_gradient(self, r: Vector<D>) -> Vector<D> {
        r * -self.inverse_cube(r)
    }

    /// A bound on the norm of the ball's Hessian, from this distance on.
    #[inline(always)]
    fn ball_curvature(self, distance: f64) -> f64 {
        2.0 / distance.max(self.radius).powi(3)
    }

    /// The value, up to a constant, and the gradient.
    pub fn exact(self, r: Vector<D>, room: &mut Vec<Octet>) -> (f64, Vector<D>) {
        let ((value, gradient), share) = (self.field.exact(r, room), r.square().sqrt() / self.radius);
        let ball = if share < 1.0 { 1.5 - 0.5 * share * share } else { share.recip() } / self.radius;
        (value + ball, gradient + self.ball_gradient(r))
    }

    /// Roughly the gradient at `r`, and how far from that its mean can be on a segment of `length` whose centre is `r`
    /// in single precision.
    #[inline(always)]
    pub fn rough(self, r: Vector<D>, length: f64) -> (Vector<D>, f64) {
        let (gradient, mut error) = self.field.rough(r);
        // The fuzz is below a twentieth of the radius, so the ball's curvature is less than 3 / r^3 within it.
        error += self.fuzz * (self.field.curvature + 3.0 * self.inverse_cube(r));
        if length > 0.0 {
            error += length / 4.0
                * (self.field.curvature + self.ball_curvature(r.square().sqrt() - length / 2.0 - self.fuzz));
        }
        (gradient + self.ball_gradient(r), error)
    }

    /// The gradient in the box of these half sides around `centre`, and a bound on its norm. Both are put together from
    /// the field's own boxes that this one meets.
    fn over(self, centre: Vector<D>, half: Vector<D>, space: &PeriodicBox<D>) -> (Gradient<D>, f64) {
        let (node, mean) = (
            self.field.node,
            self.rough(space.nearest(centre), 0.0).0.0.map(|x| (x * self.radius.powi(2)) as f32),
        );
        let rounded = Vector(mean.map(f64::from)) * self.radius.powi(-2);
        let end = |a: usize, sign: f64| ((centre[a] + sign * (half[a] + self.fuzz)) / node[a]).floor() as i32;
        let first: [i32; D] = std::array::from_fn(|a| end(a, -1.0));
        let last = std::array::from_fn(|a| end(a, 1.0).min(first[a] + 2 * self.field.counts[a] - 1));
        let (mut spread, mut norm, corner) = (0.0f64, 0.0f64, (node * 0.5).square().sqrt());
        for index in offsets(first, last) {
            let r = space.nearest(Vector::from_fn(|a| (f64::from(index[a]) + 0.5) * node[a]));
            let ((rest, error), distance) = (self.field.rough(r), gap(r, node * 0.5));
            // The ball's gradient is near that at the centre, and also no larger than at the nearest point.
            let (change, most) = (self.ball_curvature(distance) * corner, distance.max(self.radius).powi(-2));
            let apart = |from: Vector<D>| {
                let both = (rest + self.ball_gradient(r) - from).square().sqrt() + change;
                error + both.min((rest - from).square().sqrt() + most)
            };
            (spread, norm) = (spread.max(apart(rounded)), norm.max(apart(Vector::ZERO)));
        }
        (Gradient { mean, spread: ((spread * self.radius.powi(2)) as f32).next_up() }, norm)
    }
}

/// No gradient is further than `spread` from `mean`. Both are in units of 1 / radius^2.
#[derive(Clone, Copy, Debug)]
pub struct Gradient<const D: usize> {
    pub mean: [f32; D],
    pub spread: f32,
}

#[derive(Debug)]
pub struct Charges<const D: usize> {
    /// That of the ball. It is at most half the shortest side, so only the nearest image can be inside.
    pub radius: f64,
    /// The short-ranged factor of like and of opposite unit charges.
    pub radials: [Radial; 2],
    pub profiles: Profiles,
    /// For a middle in the first half of its cell along each axis, and mirrored for the others: each cell of
    /// the box, with the gradient of the long-ranged factor there and a bound on its norm.
    pub table: AliasTable<([i32; D], Gradient<D>)>,
    /// The lowest and the highest charge.
    pub extremes: [f64; 2],
}

impl<const D: usize> Charges<D> {
    /// The ball that is as large as the neighbouring cells allow, since the bounds fall with its size.
    pub fn radius(system: &System<D>, mesh: &Mesh<D>, half: f64) -> f64 {
        (0.99 * mesh.cell.min() - half).max(0.5 * mesh.cell.max()).min(system.space.sides().min() / 2.0)
    }

    /// `half` is half the longest segment, and near pairs are at most `farthest` apart.
    pub fn new(system: &System<D>, mesh: &Mesh<D>, half: f64, farthest: f64) -> Self {
        let radius = Self::radius(system, mesh, half);
        let radials = [1.0, -1.0].map(|sign| {
            let mut radial = Radial::default();
            radial.add_other(std::sync::Arc::new(Screened { radius, sign }));
            radial
        });
        let table =
            AliasTable::new(offsets([0; D], mesh.counts.map(|count| count as i32 - 1)).map(|offset| {
                let centre = Vector::from_fn(|a| (f64::from(offset[a]) + 0.25) * mesh.cell[a]);
                let extent = mesh.cell * 0.75 + Vector([half; D]);
                let (gradient, norm) = Long::new(system, radius).over(centre, extent, &system.space);
                ((offset, gradient), norm)
            }));
        let extremes =
            [f64::min, f64::max].map(|pick| system.charges.iter().copied().fold(system.charges[0], pick));
        let profiles =
            Profiles::new(&radials, mesh.unit, farthest, system.beta * system.largest_charge.powi(2));
        Self { radius, radials, profiles, table, extremes }
    }
}
