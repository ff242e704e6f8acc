//! Using the processor's wider instructions from a portable build.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The best instruction set that the processor has, or with `ZEOLITE_SIMD=off` the one that every processor has.
#[inline]
pub fn simd_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var_os("ZEOLITE_SIMD") {
        Some(value) if value == "off" => Level::baseline(),
        _ => Level::new(),
    });
    *LEVEL
}

/// Runs a loop compiled for AVX2, if the level has it. Mark the closure `#[inline(always)]`, or it is compiled only for
/// the baseline.
#[inline(always)]
pub fn simd<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd_level().as_avx2() {
        return fearless_simd::Simd::vectorize(avx2, work);
    }
    work()
}

/// Starts loading `values[index]` into the cache. An index out of range does no harm.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "Rust has no stable, safe prefetch"))]
pub fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see and never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
