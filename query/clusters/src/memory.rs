//! Reading a large matrix again and again is bound by memory. Huge pages and prefetching hide much of the wait.

use bytemuck::Pod;
use fearless_simd::Simd;
use memmap2::MmapMut;

pub const LINE_BYTES: usize = 64;
const LEAST_MAPPED_BYTES: usize = 4 << 20;

/// Values that start at a cache line.
pub enum Lines<T> {
    /// With the place of the first.
    Heap(Vec<T>, usize),
    Mapped(MmapMut),
}

impl<T: Pod> Lines<T> {
    /// At least `len` of them.
    pub fn zeros(len: usize) -> Self {
        let (bytes, spare) = (len * size_of::<T>(), LINE_BYTES / size_of::<T>());
        if bytes >= LEAST_MAPPED_BYTES
            && let Ok(map) = MmapMut::map_anon(bytes)
        {
            // It is only a hint.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            return Self::Mapped(map);
        }
        let values: Vec<T> = bytemuck::zeroed_vec(len + spare);
        let first = values.as_ptr().align_offset(LINE_BYTES).min(spare);
        Self::Heap(values, first)
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        match self {
            Self::Heap(values, first) => &values[*first..],
            Self::Mapped(map) => bytemuck::cast_slice(map),
        }
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap(values, first) => &mut values[*first..],
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}

/// Asks for the values to be brought into the cache, without waiting for them.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn prefetch<S: Simd, T: Pod>(simd: S, values: &[T]) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline(always)]
        fn lines(sse2: Sse2, bytes: &[u8]) {
            for line in bytes.chunks_exact(LINE_BYTES) {
                _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
            }
        }
    );
    if let Some(sse2) = simd.level().as_sse2() {
        lines(sse2, bytemuck::cast_slice(values));
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch<S: Simd, T: Pod>(_: S, _: &[T]) {}
