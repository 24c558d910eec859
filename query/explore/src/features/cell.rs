//! Where a row lies among the leaves of all the hierarchies.

use std::ops::{Add, AddAssign};

/// The sum of a part from each hierarchy. Unless a part says otherwise, that is the number of a leaf feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell(pub(super) u32);

impl Cell {
    /// The row is in its event, and in no feature.
    pub(super) const OUTSIDE: Self = Self(1 << 16);
    /// The row has been sliced away.
    pub(super) const DROPPED: Self = Self(1 << 24);

    /// Whether the row is still in its event.
    #[inline]
    pub fn is_kept(self) -> bool {
        self.0 < Self::DROPPED.0
    }

    /// The number of its leaf feature.
    #[inline]
    pub fn leaf(self) -> Option<usize> {
        (self.0 < Self::OUTSIDE.0).then_some(self.0 as usize)
    }
}

impl Add for Cell {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Cell {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}
