//! A tile of `f64` values in SIMD registers.

use std::ops::{Add, Mul};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};
use markhive_types::chain::{TILE, Tile};

/// A tile of `f64` values in memory.
pub type Values = [f64; TILE];

/// The same on cache lines of its own, for a list of them.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Aligned(pub Values);

#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(f64x8<S>, f64x8<S>);

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(f64x8::splat(simd, value), f64x8::splat(simd, value))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &Values) -> Self {
        Self(f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..]))
    }

    #[inline(always)]
    pub fn widen(simd: S, tile: &Tile) -> Self {
        let (low, high) = simd.widen_f32x16(f32x16::from_slice(simd, tile));
        Self(low, high)
    }

    #[inline(always)]
    pub fn store(self, values: &mut Values) {
        self.0.store_slice(&mut values[..8]);
        self.1.store_slice(&mut values[8..]);
    }

    /// A bit for each lane that is above `floor`.
    #[inline(always)]
    pub fn lanes_above(self, floor: f64) -> u64 {
        self.0.simd_gt(floor).to_bitmask() | self.1.simd_gt(floor).to_bitmask() << 8
    }

    /// Takes `values` in the lanes that are above `floor`, and zero in the others.
    #[inline(always)]
    pub fn where_above(self, floor: f64, values: Self) -> Self {
        let zero = f64x8::splat(self.0.simd, 0.0);
        Self(self.0.simd_gt(floor).select(values.0, zero), self.1.simd_gt(floor).select(values.1, zero))
    }

    /// One over each lane, or zero for a lane that is zero.
    #[inline(always)]
    pub fn inverse(self) -> Self {
        let one = f64x8::splat(self.0.simd, 1.0);
        self.where_above(1e-300, Self(one / self.0, one / self.1))
    }

    /// One over each lane that is within 1e-7 of 1, to within 1e-14, without dividing.
    #[inline(always)]
    pub fn inverse_near_one(self) -> Self {
        let two = f64x8::splat(self.0.simd, 2.0);
        Self(two - self.0, two - self.1)
    }
}

impl<S: Simd> Add for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<S: Simd> Mul for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1)
    }
}

impl<S: Simd> Mul<f64> for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}
