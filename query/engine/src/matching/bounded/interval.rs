//! Bounds on a probability, and on a weighted mean of such probabilities whose weights are not known exactly.

use std::ops::AddAssign;

use crate::matching::tidy;

/// How far the original stream's own answers may be from the exact ones.
const PRECISION: f64 = 1e-5;
/// What rounding may do to a difference of sums.
const CANCELLATION: f64 = 1e-13;
/// Keeps denormals out.
const TINY: f64 = 1e-100;

/// The original's value lies from `lower` to `upper`. `p` is the approximation's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interval {
    pub lower: f64,
    pub p: f64,
    pub upper: f64,
}

impl Interval {
    pub const ZERO: Self = Self { lower: 0.0, p: 0.0, upper: 0.0 };
    pub const ONE: Self = Self { lower: 1.0, p: 1.0, upper: 1.0 };
    pub const UNKNOWN: Self = Self { lower: 0.0, p: 0.0, upper: 1.0 };

    /// `join` must not fall as either argument rises.
    #[inline]
    pub fn with(self, other: Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self { lower: join(self.lower, other.lower), p: join(self.p, other.p), upper: join(self.upper, other.upper) }
    }

    #[inline]
    pub fn at_most_one(self) -> Self {
        self.with(Self::ONE, least)
    }

    pub fn complement(self) -> Self {
        Self { lower: 1.0 - self.upper, p: 1.0 - self.p, upper: 1.0 - self.lower }
    }

    /// Narrowed by other bounds on the same value, which come of a subtraction.
    #[inline]
    pub fn within(self, other: Self) -> Self {
        let lower = greatest(self.lower, other.lower - CANCELLATION);
        Self { lower, p: self.p, upper: least(self.upper, greatest(other.upper, 0.0) + CANCELLATION) }
    }

    /// Rounded, and widened so that it also holds what a query of the original prints. Zero stays zero.
    pub fn shown(self) -> Self {
        let room = if self.upper > 0.0 { PRECISION * self.upper.max(1.0) } else { 0.0 };
        let (lower, upper) = (tidy((self.lower - room).max(0.0)), tidy(self.upper + room));
        Self { lower, p: tidy(self.p).max(lower).min(upper), upper }
    }
}

impl AddAssign for Interval {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = self.with(other, |a, b| a + b);
    }
}

/// A probability that is split into parts, such as a state's into the nodes of a deterministic automaton.
///
/// Errors that move mass from one part to another cancel when those parts merge, but their bounds add. The whole is
/// known much better, and so puts a limit to that.
#[derive(Clone, Copy)]
pub struct Whole {
    pub total: Interval,
    /// The sum of the parts' bounds.
    pub parts: Interval,
}

impl Whole {
    /// Narrows the sum of some parts to what the others leave.
    #[inline]
    pub fn narrow(&self, some: Interval) -> Interval {
        let others = self.parts.with(some, |all, some| all - some);
        some.within(Interval { lower: self.total.lower - others.upper, upper: self.total.upper - others.lower, ..some })
    }
}

/// Quicker than `f64::min`, which must mind NaN.
#[inline]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline]
fn greatest(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The original's weight is within `error` of `p`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub p: f64,
    pub error: f64,
}

/// Takes means with some weights, beside which up to `pruned` more may lie on any value from 0 to 1.
///
/// If `m` is the mean by the weights as stored, the true one is `m + Σ (true - stored) (x - m) / Σ true`. So an error in
/// a weight counts only as far as its value differs from the mean. This is why bounds do not widen along a stretch
/// in which nothing happens to a match.
pub struct Mixer<'a> {
    weights: &'a [Weight],
    pruned: f64,
    over_total: f64,
    over_least_total: f64,
    /// The largest share of the whole that can have been pruned.
    pruned_share: f64,
}

impl<'a> Mixer<'a> {
    #[inline]
    pub fn new(weights: &'a [Weight], pruned: f64) -> Self {
        let total: f64 = weights.iter().map(|weight| weight.p).sum();
        let least_total = weights.iter().map(|weight| greatest(weight.p - weight.error, 0.0)).sum::<f64>() + TINY;
        let pruned_share = pruned / (least_total + pruned);
        Self { weights, pruned, over_total: total.recip(), over_least_total: least_total.recip(), pruned_share }
    }

    /// There is a value for each weight.
    #[inline]
    pub fn mean(&self, values: &[Interval]) -> Interval {
        let (mut mean, mut lowest, mut highest) = (Interval::ZERO, 1.0, 0.0);
        for (weight, &value) in self.weights.iter().zip(values) {
            mean = mean.with(value, |sum, value| sum + value * weight.p);
            (lowest, highest) = (least(lowest, value.lower), greatest(highest, value.upper));
        }
        if highest == 0.0 && self.pruned == 0.0 {
            return Interval::ZERO;
        }
        let mean = mean.with(mean, |sum, _| sum * self.over_total).at_most_one();
        let (mut fall, mut rise) = (self.pruned * mean.lower, self.pruned * (1.0 - mean.upper));
        for (weight, value) in self.weights.iter().zip(values) {
            fall += weight.error * (value.lower - mean.lower).abs();
            rise += weight.error * (value.upper - mean.upper).abs();
        }
        // Where weights are hardly known, it is closer to say that a mean lies among its values.
        let lower = greatest(mean.lower - fall * self.over_least_total, lowest * (1.0 - self.pruned_share));
        let upper = least(mean.upper + rise * self.over_least_total, highest + (1.0 - highest) * self.pruned_share);
        let flushed = |value: f64| if value < TINY { 0.0 } else { value };
        Interval { lower: flushed(lower), p: flushed(mean.p), upper: greatest(upper, TINY) }
    }
}
