//! The two factors of a pair of charges, and the cell veto of the long-ranged one.

use fearless_simd::Simd;

use super::near::Profiles;
use crate::engine::thinning::AliasTable;
use crate::particles::PairPotential;
use crate::particles::cells::Mesh;
use crate::particles::ewald::CoulombField;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::space::{Vector, gap, offsets};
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
    pub field: &'a CoulombField<D>,
    pub radius: f64,
}

impl<const D: usize> Long<'_, D> {
    #[inline(always)]
    fn ball_gradient(self, r: Vector<D>) -> Vector<D> {
        let square = r.square().max(self.radius * self.radius);
        r * -(square * square.sqrt()).recip()
    }

    /// A bound on the norm of the ball's Hessian, from this distance on.
    #[inline(always)]
    fn ball_curvature(self, distance: f64) -> f64 {
        2.0 / distance.max(self.radius).powi(3)
    }

    /// The value, up to a constant, and the gradient.
    #[inline(always)]
    pub fn exact<S: Simd>(self, simd: S, r: Vector<D>, room: &mut Vec<[f64; 4]>) -> (f64, Vector<D>) {
        let ((value, gradient), share) = (self.field.exact(simd, r, room), r.square().sqrt() / self.radius);
        let ball = if share < 1.0 { 1.5 - 0.5 * share * share } else { share.recip() } / self.radius;
        (value + ball, gradient + self.ball_gradient(r))
    }

    /// Roughly the gradient at `r`, and how far from that its mean can be on a segment of `length` centred there.
    #[inline(always)]
    pub fn rough(self, r: Vector<D>, length: f64) -> (Vector<D>, f64) {
        let (gradient, mut error) = self.field.rough(r);
        if length > 0.0 {
            error +=
                length / 4.0 * (self.field.curvature + self.ball_curvature(r.square().sqrt() - length / 2.0));
        }
        (gradient + self.ball_gradient(r), error)
    }

    /// A bound on the norm of the gradient in one of the field's boxes.
    fn strongest(self, index: [i32; D]) -> f64 {
        let half = self.field.node * 0.5;
        let centre = Vector::from_fn(|a| f64::from(2 * index[a] + 1) * half[a]);
        let ((rest, error), distance) = (self.field.rough(centre), gap(centre, half));
        let together = (rest + self.ball_gradient(centre)).square().sqrt()
            + self.ball_curvature(distance) * half.square().sqrt();
        error + together.min(rest.square().sqrt() + distance.max(self.radius).powi(-2))
    }
}

#[derive(Debug)]
pub struct Charges<const D: usize> {
    /// That of the ball. It is at most half the shortest side, so only the nearest image can be inside.
    pub radius: f64,
    /// The short-ranged factor of like and of opposite unit charges.
    pub radials: [Radial; 2],
    pub profiles: Profiles,
    /// For a middle in the first half of its cell along each axis, and mirrored for the others: a bound on the
    /// gradient of the long-ranged factor, for each cell of the box.
    pub table: AliasTable<[i32; D]>,
}

impl<const D: usize> Charges<D> {
    /// The ball that is as large as the neighbouring cells allow, since the bounds fall with its size.
    pub fn radius(system: &System<D>, mesh: &Mesh<D>, half: f64) -> f64 {
        (0.99 * mesh.cell.min() - half).max(0.5 * mesh.cell.max()).min(system.space.sides().min() / 2.0)
    }

    /// `half` is half the longest segment, and near pairs are at most `farthest` apart.
    pub fn new(system: &System<D>, mesh: &Mesh<D>, half: f64, farthest: f64) -> Self {
        let (radius, field, sides) = (Self::radius(system, mesh, half), system.field(), system.space.sides());
        let radials = [1.0, -1.0].map(|sign| {
            let mut radial = Radial::default();
            radial.add_other(std::sync::Arc::new(Screened { radius, sign }));
            radial
        });
        let last = field.counts.map(|count| count - 1);
        let mut bounds: Vec<f64> =
            offsets([0; D], last).map(|index| Long { field, radius }.strongest(index)).collect();
        // The largest bound in the boxes that a pair of cells can meet, one axis after the other.
        let mut shape = field.counts.map(|count| count as usize);
        for a in 0..D {
            let (inner, along, width) =
                (shape[..a].iter().product::<usize>(), shape[a], 0.75 * mesh.cell[a] + half);
            let mut reduced = Vec::new();
            for slab in bounds.chunks(inner * along) {
                for offset in 0..mesh.counts[a] {
                    let centre = (offset as f64 + 0.25) * mesh.cell[a];
                    let end =
                        |sign: f64| ((centre.min(sides[a] - centre) + sign * width) / field.node[a]) as usize;
                    let nodes = end(-1.000_001)..=end(1.000_001).min(along - 1);
                    reduced.extend(
                        (0..inner)
                            .map(|k| nodes.clone().map(|node| slab[node * inner + k]).fold(0.0, f64::max)),
                    );
                }
            }
            (bounds, shape[a]) = (reduced, mesh.counts[a]);
        }
        let table = AliasTable::new(offsets([0; D], mesh.counts.map(|count| count as i32 - 1)).zip(bounds));
        let profiles =
            Profiles::new(&radials, mesh.unit, farthest, system.beta * system.largest_charge.powi(2));
        Self { radius, radials, profiles, table }
    }
}
