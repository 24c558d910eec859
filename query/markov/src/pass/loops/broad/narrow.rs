//! The steps of a tile with so few sums that all of its mass stays in one or two vectors.
//!
//! Each sum has a lane. A term is then one shuffle of the mass, times that term's weights in every sum.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u8x64, u64x8};

use super::table::{LANES, Row, TERMS};
use crate::pass::wide::Aligned;

pub const MOST_SUMS: usize = 2 * LANES;
/// The lane of a source that has no mass.
pub const NO_LANE: u8 = MOST_SUMS as u8;

/// Narrower vectors have no quick shuffle across so many lanes.
#[inline(always)]
pub fn is_quick<S: Simd>() -> bool {
    size_of::<S::f64s>() == size_of::<f64x8<S>>()
}

/// Goes on from the row of the first of `steps` through those of the others, which hold their inflow. `lanes` has each
/// term's source in each sum, and the sums fill at most so many `VECTORS`.
#[inline(always)]
pub fn propagate<S: Simd, const VECTORS: usize>(
    simd: S,
    lanes: &[[u8; MOST_SUMS]; TERMS],
    weights: &[[Aligned; TERMS]],
    rows: &mut [Row],
    steps: Range<usize>,
) {
    let (weights, zero) = (&weights[..VECTORS * LANES], f64x8::splat(simd, 0.0));
    let (mut picks, mut mass) = ([[u8x64::splat(simd, 0); TERMS]; VECTORS], [zero; 2]);
    for vector in 0..VECTORS {
        for term in 0..TERMS {
            picks[vector][term] = bytes_of_lanes(simd, &lanes[term][vector * LANES..][..LANES]);
        }
        mass[vector] = f64x8::from_slice(simd, &rows[steps.start].0[vector * LANES..][..LANES]);
    }
    for first in [0, LANES] {
        // By step.
        let mut turned = [[[zero; LANES]; TERMS]; VECTORS];
        for vector in 0..VECTORS {
            for term in 0..TERMS {
                let mut square = [zero; LANES];
                for (own, weights) in square.iter_mut().zip(&weights[vector * LANES..]) {
                    *own = f64x8::from_slice(simd, &weights[term].0[first..][..LANES]);
                }
                turned[vector][term] = riffled(riffled(riffled(square)));
            }
        }
        for step in (steps.start + 1).max(first)..steps.end.min(first + LANES) {
            let [low, high] = mass;
            for vector in 0..VECTORS {
                let (row, mut terms) = (&mut rows[step].0[vector * LANES..][..LANES], [zero; TERMS]);
                for (term, sources) in terms.iter_mut().enumerate() {
                    *sources = low.concat_swizzle_dyn_precise(high, picks[vector][term]);
                }
                let weight = |term: usize| turned[vector][term][step % LANES];
                let one = terms[0].mul_add(weight(0), f64x8::from_slice(simd, row)) + terms[1] * weight(1);
                mass[vector] = one + (terms[2] * weight(2) + terms[3] * weight(3));
                mass[vector].store_slice(row);
            }
        }
    }
}

/// The numbers of the eight bytes of each lane.
#[inline(always)]
fn bytes_of_lanes<S: Simd>(simd: S, lanes: &[u8]) -> u8x64<S> {
    let mut numbers = [0; LANES];
    for (numbers, &lane) in numbers.iter_mut().zip(lanes) {
        *numbers = u64::from(lane) * 0x0808_0808_0808_0808 + 0x0706_0504_0302_0100;
    }
    u64x8::from_slice(simd, &numbers).to_bytes()
}

/// Three of these transpose a square.
#[inline(always)]
fn riffled<S: Simd>(square: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
    let mut riffled = square;
    for row in 0..LANES / 2 {
        (riffled[2 * row], riffled[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
    }
    riffled
}
