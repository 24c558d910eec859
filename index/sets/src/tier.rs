//! Probability tiers.

/// Each floor lies just under a round number, so that a round threshold still gets its tier after rounding errors.
const FLOORS: [f32; 10] = [0.0, 0.00099, 0.0099, 0.0245, 0.0495, 0.099, 0.2475, 0.495, 0.891, 1.0];

/// Stands for the values at or above a floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tier(pub(crate) u8);

impl Tier {
    /// Any value above zero.
    pub const POSSIBLE: Self = Self(0);
    /// A hundredth or more.
    pub const LIKELY: Self = Self(2);
    /// The value 1.
    pub const CERTAIN: Self = Self(FLOORS.len() as u8 - 1);

    /// The narrowest tier that holds every value of `least` or more.
    pub fn covering(least: f64) -> Self {
        Self(FLOORS[1..].iter().filter(|&&floor| f64::from(floor) <= least).count() as u8)
    }

    /// The least value that it holds.
    pub const fn floor(self) -> f32 {
        FLOORS[self.0 as usize]
    }

    pub(crate) fn of(value: f32) -> Self {
        Self::covering(value.into())
    }
}
