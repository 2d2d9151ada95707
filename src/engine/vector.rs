//! Small vectors of fixed dimension.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Sub, SubAssign};

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::Random;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector<const D: usize>(#[serde(with = "serde_arrays")] pub [f64; D]);

impl<const D: usize> Vector<D> {
    pub const ZERO: Self = Self([0.0; D]);

    #[inline(always)]
    pub fn from_fn(mut component: impl FnMut(usize) -> f64) -> Self {
        let mut vector = Self::ZERO;
        for axis in 0..D {
            vector[axis] = component(axis);
        }
        vector
    }

    /// The vector of the given signed length along one axis.
    #[inline(always)]
    pub fn along(axis: usize, length: f64) -> Self {
        Self::from_fn(|a| if a == axis { length } else { 0.0 })
    }

    /// An isotropic normal vector whose mean square length is 1.
    pub fn maxwell(random: &mut Random) -> Self {
        Self::from_fn(|_| random.sample(StandardNormal)) * (D as f64).recip().sqrt()
    }

    /// A uniformly random unit vector.
    pub fn direction(random: &mut Random) -> Self {
        let vector = Self::maxwell(random);
        vector * vector.square().sqrt().recip()
    }

    /// Uniform in the cube of half side 1.
    #[inline(always)]
    pub fn in_cube(random: &mut Random) -> Self {
        Self::from_fn(|_| random.random::<i64>() as f64 * 0.5f64.powi(63))
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f64 {
        let mut sum = self[0] * other[0];
        for axis in 1..D {
            sum += self[axis] * other[axis];
        }
        sum
    }

    #[inline(always)]
    pub fn square(self) -> f64 {
        self.dot(self)
    }

    pub fn min(self) -> f64 {
        self.0.into_iter().fold(f64::INFINITY, f64::min)
    }

    pub fn max(self) -> f64 {
        self.0.into_iter().fold(f64::NEG_INFINITY, f64::max)
    }
}

/// The distance from the origin to the box of these half sides around `centre`.
pub fn gap<const D: usize>(centre: Vector<D>, half: Vector<D>) -> f64 {
    Vector::<D>::from_fn(|a| (centre[a].abs() - half[a]).max(0.0)).square().sqrt()
}

/// All integer vectors from `first` to `last`, inclusive. The first axis runs fastest.
pub fn offsets<const D: usize>(first: [i32; D], last: [i32; D]) -> impl Iterator<Item = [i32; D]> {
    std::iter::successors(Some(first), move |&offset| {
        let axis = (0..D).find(|&a| offset[a] < last[a])?;
        Some(std::array::from_fn(|a| if a < axis { first[a] } else { offset[a] + i32::from(a == axis) }))
    })
}

impl<const D: usize> Default for Vector<D> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const D: usize> Index<usize> for Vector<D> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, axis: usize) -> &f64 {
        &self.0[axis]
    }
}

impl<const D: usize> IndexMut<usize> for Vector<D> {
    #[inline(always)]
    fn index_mut(&mut self, axis: usize) -> &mut f64 {
        &mut self.0[axis]
    }
}

impl<const D: usize> Add for Vector<D> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::from_fn(|axis| self[axis] + other[axis])
    }
}

impl<const D: usize> Sub for Vector<D> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_fn(|axis| self[axis] - other[axis])
    }
}

impl<const D: usize> Mul<f64> for Vector<D> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self::from_fn(|axis| self[axis] * factor)
    }
}

impl<const D: usize> AddAssign for Vector<D> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const D: usize> SubAssign for Vector<D> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
