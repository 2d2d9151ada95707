//! Bins of distance that are a fixed share of it wide. A bin's number is the leading bits of the squared distance.

/// Bits of the mantissa that count: there are 64 bins to an octave of the square, each 0.4 % to 0.8 % wide.
const BITS: u32 = 6;
/// What to shift away from a single-precision square.
pub const SHIFT: u32 = 23 - BITS;

#[inline(always)]
pub fn bin_of(r: f64) -> usize {
    ((r * r).to_bits() >> (52 - BITS)) as usize
}

/// Where a bin begins.
pub fn edge(bin: usize) -> f64 {
    f64::from_bits((bin as u64) << (52 - BITS)).sqrt()
}

/// What to add to the shifted bits of a single-precision square in `unit`, a power of two, to count from `first`.
pub fn origin(unit: f64, first: usize) -> i32 {
    bin_of(unit) as i32 - (1f32.to_bits() >> SHIFT) as i32 - first as i32
}
