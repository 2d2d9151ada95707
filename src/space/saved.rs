//! The saved state of a chain of particles: its format's name, the points, their wraps, and the rest.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Point;
use crate::Result;
use crate::engine::after_format;
use crate::error::ensure;

pub fn encode<const D: usize>(
    format: &str,
    points: &[Point<D>],
    wraps: &[i64],
    rest: &impl Serialize,
) -> Result<Vec<u8>> {
    let points: &[u8] = bytemuck::cast_slice(points);
    let mut bytes = Vec::with_capacity(3 * points.len());
    postcard::to_extend(format, &mut bytes)?;
    bytes.extend_from_slice(points);
    postcard::to_extend(&(wraps, rest), &mut bytes)?;
    Ok(bytes)
}

pub fn decode<const D: usize, T: DeserializeOwned>(
    format: &str,
    n: usize,
    bytes: &[u8],
) -> Result<(Vec<Point<D>>, Vec<i64>, T)> {
    let rest = after_format(format, bytes)?;
    let (points, rest) = rest.split_at(rest.len().min(n * size_of::<Point<D>>()));
    let (wraps, rest): (Vec<i64>, _) = postcard::from_bytes(rest)?;
    ensure!(wraps.len() == n * D, "the saved state is not of {n} particles");
    Ok((points.chunks_exact(size_of::<Point<D>>()).map(bytemuck::pod_read_unaligned).collect(), wraps, rest))
}
