//! A set of tiles, as one word for each block of 64.

use std::ops::Range;

/// The form in which index lookups are shifted and intersected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileSet(Vec<u64>);

/// The members of one block, in order, numbered from its start.
pub fn members(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

impl TileSet {
    pub fn empty(blocks: usize) -> Self {
        Self(vec![0; blocks])
    }

    pub fn full(blocks: usize) -> Self {
        Self(vec![u64::MAX; blocks])
    }

    /// The members in each block.
    pub fn blocks(&self) -> &[u64] {
        &self.0
    }

    pub fn from_blocks(blocks: Vec<u64>) -> Self {
        Self(blocks)
    }

    pub(crate) fn blocks_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The members, in order.
    pub fn tiles(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(block, &word)| members(word).map(move |tile| block * 64 + tile))
    }

    pub fn contains(&self, tile: usize) -> bool {
        self.0[tile / 64] >> (tile % 64) & 1 == 1
    }

    /// Tiles past the last block are ignored.
    #[inline]
    pub fn insert(&mut self, tiles: Range<usize>) {
        let (mut tile, end) = (tiles.start, tiles.end.min(self.0.len() * 64));
        while tile < end {
            let count = (end - tile).min(64 - tile % 64);
            self.0[tile / 64] |= u64::MAX >> (64 - count) << (tile % 64);
            tile += count;
        }
    }

    pub fn clear(&mut self, blocks: Range<usize>) {
        self.0[blocks].fill(0);
    }

    /// The tiles of `block` that lie just so many `tiles` after a member.
    #[inline]
    pub fn shifted(&self, block: usize, tiles: usize) -> u64 {
        let word = |back: usize| block.checked_sub(back).map_or(0, |source| u128::from(self.0[source]));
        ((word(tiles / 64) << 64 | word(tiles / 64 + 1)) << (tiles % 64) >> 64) as u64
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn unite(&mut self, other: &Self) {
        self.add_shifted(other, 0);
    }

    /// The tiles that lie from `nearest` to `farthest` tiles after some member.
    pub fn later(&self, nearest: usize, farthest: usize) -> Self {
        let mut spread = Self::empty(self.0.len());
        spread.add_shifted(self, nearest);
        let mut width = 1;
        while width <= farthest - nearest {
            let shift = width.min(farthest - nearest + 1 - width);
            spread.add_shifted(&spread.clone(), shift);
            width += shift;
        }
        spread
    }

    fn add_shifted(&mut self, source: &Self, tiles: usize) {
        let (blocks, bits) = (tiles / 64, tiles % 64);
        self.0.iter_mut().skip(blocks).zip(&source.0).for_each(|(own, word)| *own |= word << bits);
        if bits > 0 {
            self.0.iter_mut().skip(blocks + 1).zip(&source.0).for_each(|(own, word)| *own |= word >> (64 - bits));
        }
    }

    /// The last member within `tiles`.
    pub fn last_in(&self, tiles: Range<usize>) -> Option<usize> {
        let last = tiles.clone().last()?;
        let members = |block| self.0[block] & if block == last / 64 { u64::MAX >> (63 - last % 64) } else { u64::MAX };
        let block = (tiles.start / 64..=last / 64).rfind(|&block| members(block) != 0)?;
        Some(block * 64 + members(block).ilog2() as usize).filter(|tile| tiles.contains(tile))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn shifts_and_searches_agree_with_plain_loops() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        for _ in 0..300 {
            let mut set = TileSet::empty(5);
            for _ in 0..3 {
                let start = rng.random_range(0..320);
                set.insert(start..start + rng.random_range(0..9));
            }
            let nearest = rng.random_range(0..150);
            let farthest = nearest + rng.random_range(0..100);
            let later = set.later(nearest, farthest);
            for tile in 0..320 {
                let expected = (nearest..=farthest.min(tile)).any(|distance| set.contains(tile - distance));
                assert_eq!(later.contains(tile), expected);
            }
            assert!((0..5).all(|block| set.shifted(block, nearest) == set.later(nearest, nearest).blocks()[block]));
            assert_eq!(set.last_in(nearest..farthest), (nearest..farthest).rfind(|&tile| set.contains(tile)));
        }
    }
}
