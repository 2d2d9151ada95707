//! The molecule in flight.

use crate::Random;
use crate::engine::Vector;
use crate::particles::system::System;
use crate::space::Point;

/// The most atoms in a molecule.
pub const MOST_ATOMS: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Atom<const D: usize> {
    pub index: usize,
    pub kind: usize,
    pub charge: f64,
    /// From the body's origin: now, and when it took off.
    pub position: Vector<D>,
    pub start: Vector<D>,
    pub velocity: Vector<D>,
    pub speed: f64,
    /// How far it has flown since, turns and all.
    pub path: f64,
}

impl<const D: usize> Atom<D> {
    #[inline(always)]
    pub fn after(&self, time: f64) -> Vector<D> {
        self.position + self.velocity * time
    }
}

/// A vector for each atom.
pub type Field<const D: usize> = [Vector<D>; MOST_ATOMS];

#[derive(Clone, Debug)]
pub struct Body<const D: usize> {
    pub unit: usize,
    /// The centre of the atoms when they took off.
    pub origin: Point<D>,
    pub atoms: Vec<Atom<D>>,
}

impl<const D: usize> Body<D> {
    /// Where an atom is after `time`.
    #[inline(always)]
    pub fn point(&self, system: &System<D>, atom: usize, time: f64) -> Point<D> {
        system.space.translate(self.origin, system.space.nearest(self.atoms[atom].after(time))).0
    }

    #[inline(always)]
    pub fn fly(&mut self, time: f64) {
        for atom in &mut self.atoms {
            (atom.position, atom.path) = (atom.after(time), atom.path + atom.speed * time);
        }
    }

    /// How fast the body climbs a field.
    #[inline(always)]
    pub fn slope(&self, field: &Field<D>) -> f64 {
        self.atoms.iter().zip(field).map(|(atom, &gradient)| atom.velocity.dot(gradient)).sum()
    }

    /// An elastic collision with a wall that has this normal. It reverses the slope, and keeps the law of
    /// [`draw_velocities`].
    #[inline(always)]
    pub fn bounce(&mut self, field: &Field<D>) {
        let (mut total, mut square) = (Vector::ZERO, 0.0);
        for &gradient in &field[..self.atoms.len()] {
            (total, square) = (total + gradient, square + gradient.square());
        }
        let strength = 2.0 * self.slope(field) / (square + total.square());
        for (atom, &gradient) in self.atoms.iter_mut().zip(field) {
            atom.velocity -= (gradient + total) * strength;
            atom.speed = atom.velocity.square().sqrt();
        }
    }
}

/// Each atom's velocity is the sum of two with the mean square 1: its own, and one that all share. So the molecule is
/// lighter when it moves as a whole than when it turns or quivers, which measurably suits a liquid.
pub fn draw_velocities<const D: usize>(
    members: impl Iterator<Item = usize>,
    velocities: &mut [Vector<D>],
    random: &mut Random,
) {
    let shared = Vector::maxwell(random);
    members.for_each(|index| velocities[index] = shared + Vector::maxwell(random));
}

/// The first event found so far on a straight flight.
#[derive(Clone, Debug, Default)]
pub struct Next<const D: usize> {
    pub time: f64,
    /// Whether there is one. If not, the flight ends at `time` all the same.
    pub found: bool,
    pub field: Field<D>,
}

impl<const D: usize> Next<D> {
    /// An event of a field that has these parts, and is zero on the body's other atoms.
    #[inline(always)]
    pub fn set(&mut self, body: &Body<D>, time: f64, parts: impl IntoIterator<Item = (usize, Vector<D>)>) {
        (self.time, self.found) = (time, true);
        self.field[..body.atoms.len()].fill(Vector::ZERO);
        for (atom, gradient) in parts {
            self.field[atom] = gradient;
        }
    }
}
