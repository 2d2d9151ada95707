//! Single instructions that safe Rust has no word for.
#![allow(unsafe_code)]

/// Asks the processor to bring a value into its cache.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
            std::ptr::from_ref(value).cast(),
        );
    }
}

/// `value as i64` for a value in range, without the fix-ups that x86 needs for any other.
#[inline(always)]
pub fn truncate(value: f64) -> i64 {
    debug_assert!(value.abs() < 2f64.powi(63));
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction is defined for every input, and SSE2 is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_cvttsd_si64(std::arch::x86_64::_mm_set_sd(value))
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        value as i64
    }
}

/// `&items[index]`, checked in test builds only.
///
/// # Safety
/// `index` must be in range.
#[inline(always)]
pub unsafe fn at<T>(items: &[T], index: usize) -> &T {
    debug_assert!(index < items.len());
    // SAFETY: the caller's promise.
    unsafe { items.get_unchecked(index) }
}

/// Evaluates `$work` with `$simd` bound to the best instruction set for which kernels are compiled: AVX2 where
/// an x86 processor has it, and otherwise the target's baseline. What `$work` calls must be inlined.
macro_rules! vectorized {
    ($simd:pat => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            use fearless_simd::{Level, Simd};
            if let Some(token @ $simd) = Level::new().as_avx2() {
                token.vectorize(#[inline(always)] || $work)
            } else {
                let token @ $simd = Level::baseline().as_sse2().expect("SSE2 is part of x86-64");
                token.vectorize(#[inline(always)] || $work)
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $work)
    }};
}
pub(crate) use vectorized;
