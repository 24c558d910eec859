//! Positions along a curve's variable. They are exact, and only distances between them are rounded.

use markhive_types::time::SECOND;

/// A position: nanoseconds since 1970 on [`Axis::Time`], and a float's bits, put in order, on [`Axis::Number`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct At(pub i64);

/// Distances are in seconds, or in the number's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Time,
    Number,
}

/// Just before a position or just after it, so that a range of edges can be open or closed at either end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub at: At,
    pub is_after: bool,
}

impl At {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    #[inline]
    pub fn of_number(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self(flip_negatives((number + 0.0).to_bits() as i64))
    }

    #[inline]
    pub fn before(self) -> Edge {
        Edge { at: self, is_after: false }
    }

    #[inline]
    pub fn after(self) -> Edge {
        Edge { at: self, is_after: true }
    }
}

#[inline]
fn flip_negatives(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Edge {
    pub const MIN: Self = Self { at: At::MIN, is_after: false };
    pub const MAX: Self = Self { at: At::MAX, is_after: true };
}

impl Axis {
    /// Seconds since 1970, or the number.
    #[inline]
    pub fn number(self, at: At) -> f64 {
        match self {
            Self::Time => (at.0 / SECOND) as f64 + (at.0 % SECOND) as f64 / SECOND as f64,
            Self::Number => f64::from_bits(flip_negatives(at.0) as u64),
        }
    }

    #[inline]
    pub fn distance(self, from: At, to: At) -> f64 {
        match self {
            Self::Time => to.0.checked_sub(from.0).map_or(to.0 as f64 - from.0 as f64, |n| n as f64) / SECOND as f64,
            Self::Number => self.number(to) - self.number(from),
        }
    }

    #[inline]
    pub fn offset(self, from: At, distance: f64) -> At {
        match self {
            Self::Time => At(from.0.saturating_add((distance * SECOND as f64).round() as i64)),
            Self::Number => At::of_number(self.number(from) + distance),
        }
    }

    /// Whether this is a real position, and not one that stands for no limit.
    pub(super) fn is_finite(self, at: At) -> bool {
        at != At::MIN && at != At::MAX && self.number(at).is_finite()
    }
}
