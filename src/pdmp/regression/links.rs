//! The logistic function and its integral, over all rows at once.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use crate::engine::machine::widest;

/// exp(-|x|) to rounding, or 1e-304 if it is less.
#[inline(always)]
fn decay<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    // ln 2 in two parts, of which the first has exact multiples.
    const HEAD: f64 = 0.693_359_375;
    const TAIL: f64 = -2.121_944_400_546_905_8e-4;
    // A sum with this is rounded to a whole number, which then stands in the lowest bits as a biased exponent.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    const TERMS: [f64; 13] = {
        let (mut terms, mut k) = ([1.0; 13], 1);
        while k < terms.len() {
            terms[k] = terms[k - 1] / k as f64;
            k += 1;
        }
        terms
    };
    let x = -x.abs().min(700.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let halvings = rounded - ROUNDER;
    let rest = halvings.mul_add(-TAIL, halvings.mul_add(-HEAD, x));
    let mut sum = f64x8::splat(simd, TERMS[12]);
    for k in (0..12).rev() {
        sum = sum.mul_add(rest, TERMS[k]);
    }
    sum * (rounded.bitcast::<u64x8<S>>() << 52).bitcast::<f64x8<S>>()
}

/// Up to eight numbers, and then `filler`.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64], filler: f64) -> f64x8<S> {
    match values.first_chunk::<8>() {
        Some(full) => f64x8::from_slice(simd, full),
        None => f64x8::from_fn(simd, |k| values.get(k).copied().unwrap_or(filler)),
    }
}

/// The logistic function of each of `predictors + time * speeds`.
pub fn chances(predictors: &[f64], (time, speeds): (f64, &[f64]), out: &mut Vec<f64>) {
    out.resize(predictors.len().next_multiple_of(8), 0.0);
    widest!(simd => {
        for (k, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let x = load(simd, &speeds[8 * k..], 0.0).mul_add(time, load(simd, &predictors[8 * k..], 0.0));
            let (small, one) = (decay(simd, x), f64x8::splat(simd, 1.0));
            (x.simd_lt(0.0).select(small, one) / (one + small)).store_slice(out);
        }
    });
    out.truncate(predictors.len());
}

/// The sum of ln(1 + exp(predictor)).
pub fn loss(predictors: &[f64]) -> f64 {
    let mut total = 0.0;
    // A product of so many factors of at most 2 cannot overflow, and saves their logarithms.
    for block in predictors.chunks(1000) {
        total += widest!(simd => {
            let (mut sum, mut product) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
            for group in block.chunks(8) {
                let x = load(simd, group, f64::NEG_INFINITY);
                (sum, product) = (sum + x.max(0.0), product.mul_add(decay(simd, x), product));
            }
            sum.reduce_sum() + product.reduce_product().ln()
        });
    }
    total
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn the_kernels_agree_with_the_plain_functions(
            values in prop::collection::vec(prop_oneof![-3.0..3.0f64, -690.0..690.0f64], 1..1200),
        ) {
            let mut found = Vec::new();
            chances(&values, (0.0, &values), &mut found);
            prop_assert_eq!(found.len(), values.len());
            for (x, chance) in values.iter().zip(found) {
                prop_assert!((chance * (1.0 + (-x).exp()) - 1.0).abs() < 2e-15);
            }
            let plain: f64 = values.iter().map(|x| x.exp().ln_1p()).sum();
            prop_assert!((loss(&values) - plain).abs() < 1e-13 * (1.0 + plain));
        }
    }
}
