//! What the kernels need of the processor and that safe Rust has no word for.
#![allow(unsafe_code)]

/// Asks the processor to bring `items[index]` into its cache. An index out of range is clamped,
/// since an unmapped address is slow to turn down.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and cannot fault, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
            items.as_ptr().wrapping_add(index.min(items.len())).cast(),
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

/// Like `vectorized`, with AVX-512 as well. It is for kernels whose vectors are that wide.
macro_rules! widest {
    ($simd:pat => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if let Some(token @ $simd) = fearless_simd::Level::new().as_avx512() {
            fearless_simd::Simd::vectorize(token, #[inline(always)] || $work)
        } else {
            $crate::engine::machine::vectorized!($simd => $work)
        }
        #[cfg(not(target_arch = "x86_64"))]
        $crate::engine::machine::vectorized!($simd => $work)
    }};
}
pub(crate) use widest;

/// Collects `items` into memory that Linux is asked to back with huge pages. Events jump about in a large
/// system, and with small pages the time goes into translating addresses.
pub fn collect_large<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut vector = Vec::<T>::with_capacity(items.len());
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 1 << 21;
        let start = vector.as_mut_ptr().cast::<u8>();
        let skip = start.align_offset(HUGE);
        let length = (vector.capacity() * size_of::<T>()).saturating_sub(skip) / HUGE * HUGE;
        if length > 0 {
            // SAFETY: the range lies in the vector's allocation, and this advice does not change its contents.
            // If it is declined, the pages stay small.
            unsafe { libc::madvise(start.add(skip).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    vector.extend(items);
    vector
}
