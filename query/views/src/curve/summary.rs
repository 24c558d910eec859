//! What a formula comes to over a set of positions.

use super::At;

/// A least or greatest value, and the first position at which it is reached or approached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extreme {
    pub value: f64,
    pub at: At,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    /// The set's total length.
    pub length: f64,
    pub integral: f64,
    /// `None` only for an empty set.
    pub least: Option<Extreme>,
    pub greatest: Option<Extreme>,
    /// The number of lone points, and the sum of their values. They matter only if there is no length.
    pub(super) points: (u64, f64),
}

impl Summary {
    /// By length or, over a set of lone points, by their number.
    pub fn mean(&self) -> Option<f64> {
        let (points, sum) = self.points;
        if self.length > 0.0 { Some(self.integral / self.length) } else { (points > 0).then(|| sum / points as f64) }
    }

    pub fn merge(&mut self, other: &Self) {
        self.length += other.length;
        self.integral += other.integral;
        self.points = (self.points.0 + other.points.0, self.points.1 + other.points.1);
        [other.least, other.greatest].into_iter().flatten().for_each(|extreme| self.reach(extreme));
    }

    #[inline]
    pub(super) fn reach(&mut self, new: Extreme) {
        if self.least.is_none_or(|old| (new.value, new.at) < (old.value, old.at)) {
            self.least = Some(new);
        }
        if self.greatest.is_none_or(|old| (-new.value, new.at) < (-old.value, old.at)) {
            self.greatest = Some(new);
        }
    }
}
