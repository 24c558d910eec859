//! Lp distances between padded rows.
//!
//! They are sums over differences. The usual shortcut, |x|² − 2x·c + |c|², cancels to noise far from the origin.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::matrix::{Matrix, Real};

/// The rows that a thread takes at a time.
pub(crate) const TASK_ROWS: usize = 512;

/// The largest whole p whose powers are taken by multiplying.
const MOST_MULTIPLIED: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Euclidean,
    Manhattan,
    Chebyshev,
    Power(f64),
}

impl Metric {
    /// The Lp distance. There is none for a p below 1.
    pub fn lp(p: f64) -> Option<Self> {
        match p {
            1.0 => Some(Self::Manhattan),
            2.0 => Some(Self::Euclidean),
            f64::INFINITY => Some(Self::Chebyshev),
            _ => (p > 1.0).then_some(Self::Power(p)),
        }
    }

    /// From one row to each of the others. A distance does not depend on `N`, so equal rows tie exactly.
    #[inline(always)]
    pub(crate) fn measure<S: Simd, T: Real, const N: usize>(self, simd: S, row: &[T], others: [&[T]; N]) -> [f64; N] {
        let mut distances = [0.0; N];
        match self {
            Self::Euclidean => return euclidean(simd, row, others),
            Self::Manhattan => {
                let sums = fold(
                    simd,
                    row,
                    others,
                    #[inline(always)]
                    |sum, gap| sum + gap.abs(),
                );
                for place in 0..N {
                    distances[place] = sums[place].reduce_sum().into();
                }
            }
            Self::Chebyshev | Self::Power(_) => {
                let largest = fold(
                    simd,
                    row,
                    others,
                    #[inline(always)]
                    |largest, gap| largest.max(gap.abs()),
                );
                for place in 0..N {
                    distances[place] = largest[place].reduce_max().into();
                    if let Self::Power(p) = self
                        && distances[place] > 0.0
                    {
                        distances[place] *=
                            sum_of_powers(simd, row, others[place], distances[place], p).powf(p.recip());
                    }
                }
            }
        }
        distances
    }

    /// Calls `take` with each of `others` and the distance to it, in order.
    #[inline(always)]
    pub(crate) fn measure_all<S: Simd, T: Real>(
        self,
        simd: S,
        row: &[T],
        others: &Matrix<T>,
        mut take: impl FnMut(usize, f64),
    ) {
        let last = others.len().saturating_sub(1);
        for first in (0..others.len()).step_by(4) {
            let four = [0, 1, 2, 3].map(|step| others.row(last.min(first + step)));
            for (other, distance) in (first..others.len()).zip(self.measure(simd, row, four)) {
                take(other, distance);
            }
        }
    }

    /// For each point, the first of the nearest centres, and the distance to it.
    pub(crate) fn nearest<T: Real>(self, points: &Matrix<T>, centres: &Matrix<T>) -> Vec<(u32, f64)> {
        let (mut nearest, level) = (vec![(0, f64::INFINITY); points.len()], Level::new());
        nearest.par_chunks_mut(TASK_ROWS).enumerate().for_each(|(task, nearest)| {
            dispatch!(level, simd => {
                for (row, best) in (task * TASK_ROWS..).zip(nearest) {
                    self.measure_all(simd, points.row(row), centres, #[inline(always)] |centre, distance| {
                        if distance < best.1 {
                            *best = (centre as u32, distance);
                        }
                    });
                }
            })
        });
        nearest
    }
}

#[inline(always)]
pub(crate) fn euclidean<S: Simd, T: Real, const N: usize>(simd: S, row: &[T], others: [&[T]; N]) -> [f64; N] {
    let sums = fold(
        simd,
        row,
        others,
        #[inline(always)]
        |sum, gap| gap.mul_add(gap, sum),
    );
    let mut distances = [0.0; N];
    for place in 0..N {
        distances[place] = f64::sqrt(sums[place].reduce_sum().into());
    }
    distances
}

/// The gaps are divided by the `largest`, so that no power overflows.
#[inline(always)]
fn sum_of_powers<S: Simd, T: Real>(simd: S, row: &[T], other: &[T], largest: f64, p: f64) -> f64 {
    if p.fract() != 0.0 || p > MOST_MULTIPLIED {
        let gaps = row.iter().zip(other).filter(|(a, b)| a != b).map(|(&a, &b)| f64::abs((a - b).into()));
        return gaps.map(|gap| (gap / largest).powf(p)).sum();
    }
    let largest = T::Native::<S>::splat(simd, T::of(largest));
    let [sum] = fold(
        simd,
        row,
        [other],
        #[inline(always)]
        |sum, gap| {
            let share = gap.abs() / largest;
            let mut power = share;
            for _ in 1..p as u32 {
                power *= share;
            }
            sum + power
        },
    );
    sum.reduce_sum().into()
}

/// Folds the differences between `row` and each of the others, a vector at a time.
#[inline(always)]
fn fold<S: Simd, T: Real, const N: usize>(
    simd: S,
    row: &[T],
    others: [&[T]; N],
    add: impl Fn(T::Native<S>, T::Native<S>) -> T::Native<S>,
) -> [T::Native<S>; N] {
    let (lanes, mut others) = (T::Native::<S>::LEN, others);
    for other in &mut others {
        *other = &other[..row.len()];
    }
    let mut totals = [T::Native::<S>::splat(simd, T::default()); N];
    let mut end = lanes;
    while end <= row.len() {
        let values = T::Native::<S>::from_slice(simd, &row[end - lanes..end]);
        for place in 0..N {
            let gaps = values - T::Native::<S>::from_slice(simd, &others[place][end - lanes..end]);
            totals[place] = add(totals[place], gaps);
        }
        end += lanes;
    }
    totals
}
