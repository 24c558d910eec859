//! What an index's table of contents says of all its keys together.

use std::cmp::Reverse;

use crate::pieces::{Family, View};
use crate::{Damaged, Tier};

/// How common each key is.
#[derive(Debug, Default)]
pub struct Census {
    /// For each key, the tiles in which it is above zero.
    possible: Vec<u32>,
    /// The sum of those.
    pub all_possible: u64,
    /// The keys that reach 1, with the number of tiles in which they do, the most first.
    pub certain: Vec<(u16, u32)>,
}

impl Census {
    pub(crate) fn of(view: View<'_>) -> Result<Self, Damaged> {
        let mut census = Self::default();
        for (number, tiles) in view.summaries(Family::Bitmap)? {
            let (key, tier) = ((number >> 8) as u16, Tier(number as u8));
            if tier == Tier::POSSIBLE {
                census.possible.resize(key.into(), 0);
                census.possible.push(tiles);
                census.all_possible += u64::from(tiles);
            } else if tier == Tier::CERTAIN {
                census.certain.push((key, tiles));
            }
        }
        census.certain.sort_by_key(|&(_, tiles)| Reverse(tiles));
        Ok(census)
    }

    /// The sum, over `keys`, of the tiles in which each is above zero.
    pub fn possible(&self, keys: &[u16]) -> u64 {
        keys.iter().map(|&key| self.possible.get(usize::from(key)).map_or(0, |&tiles| u64::from(tiles))).sum()
    }
}
