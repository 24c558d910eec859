//! Random numbers that are a hash of a path's key and a step's number, so that they can be made in any order.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

/// Every number is below this.
pub const RANGE: f64 = (1u32 << 31) as f64;

#[derive(Clone, Copy, Debug)]
pub struct Noise {
    key: u64,
}

impl Noise {
    /// The key is SplitMix64's output number `sample`.
    pub fn new(seed: u64, sample: u64) -> Self {
        let mut key = seed.wrapping_add(sample.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        key = (key ^ key >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        key = (key ^ key >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self { key: key ^ key >> 31 }
    }

    /// The numbers of a tile of steps, from `first` on.
    #[inline(always)]
    pub fn tile<S: Simd>(self, simd: S, first: u32) -> u32x16<S> {
        let steps = u32x16::from_fn(simd, |lane| lane as u32) + first;
        scramble(scramble(steps + self.key as u32) ^ (self.key >> 32) as u32) >> 1
    }
}

/// The middle of the slice of (0, 1) that a number stands for.
#[inline(always)]
pub fn share(number: u32) -> f64 {
    (f64::from(number) + 0.5) / RANGE
}

/// MurmurHash3's finalizer.
#[inline(always)]
fn scramble<S: Simd>(bits: u32x16<S>) -> u32x16<S> {
    let bits = (bits ^ (bits >> 16)) * 0x85EB_CA6B;
    let bits = (bits ^ (bits >> 13)) * 0xC2B2_AE35;
    bits ^ (bits >> 16)
}
