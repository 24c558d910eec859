//! Indexes that say where to look: a B+-tree, roaring bitmaps and bounds.
//!
//! An [`Index`] is built from the peak value of every key in every tile (a short stretch of steps), and a
//! [`PageIndex`](pages::PageIndex) from the values in every page of sorted rows. Neither knows of archives: bytes go in
//! and sets of tiles come out. They only narrow a search. They may name a tile in which nothing is found, and never
//! miss one.

mod bitmaps;
mod bounds;
mod btree;
mod census;
mod contents;
mod moves;
pub mod pages;
mod pieces;
mod portable;
mod stretches;
mod tier;
mod tile_set;

use std::collections::BTreeMap;

pub use bitmaps::{Bitmap, Bitmaps};
pub use bounds::Bounds;
pub use census::Census;
pub use moves::Moves;
pub use pieces::{Pieces, PiecesWriter};
pub use stretches::BTree;
pub use tier::Tier;
pub use tile_set::{TileSet, members};

use markhive_types::Source;
use pieces::Family;

/// The bytes fail a checksum, or are not an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

/// The largest value of one key in one tile.
#[derive(Clone, Copy, Debug)]
struct Peak {
    tile: u32,
    value: f32,
}

/// Collects peaks, and writes all the indexes as one file.
#[derive(Default)]
pub struct IndexBuilder {
    by_key: Vec<Vec<Peak>>,
    by_move: BTreeMap<u32, Vec<Peak>>,
    lacks_moves: bool,
}

impl IndexBuilder {
    /// Records a value above zero. Each key's tiles must come in order.
    pub fn push(&mut self, key: u16, tile: u32, value: f32) {
        if self.by_key.len() <= key.into() {
            self.by_key.resize_with(usize::from(key) + 1, Vec::new);
        }
        self.by_key[usize::from(key)].push(Peak { tile, value });
    }

    /// Records those of a move's tiles and values that reach [`Tier::LIKELY`]. Each move's tiles must come in order.
    pub fn push_move(&mut self, key: u32, peaks: impl Iterator<Item = (u32, f32)>) {
        let mut likely = peaks.filter(|&(_, value)| value >= Tier::LIKELY.floor()).peekable();
        if !self.lacks_moves && likely.peek().is_some() {
            self.by_move.entry(key).or_default().extend(likely.map(|(tile, value)| Peak { tile, value }));
        }
    }

    /// Says that some tiles' moves will not be recorded, so that the index must have none.
    pub fn forget_moves(&mut self) {
        self.lacks_moves = true;
        self.by_move.clear();
    }

    pub fn finish(self) -> Vec<u8> {
        let mut pieces = PiecesWriter::default();
        let keys = || (0..=u16::MAX).zip(&self.by_key).filter(|(_, peaks)| !peaks.is_empty());
        for (key, peaks) in keys() {
            bitmaps::write(&mut pieces, |tier| bitmaps::piece(key, tier), (0..=Tier::CERTAIN.0).map(Tier), peaks);
        }
        keys().for_each(|(key, peaks)| bounds::write(&mut pieces, Family::Bounds.piece(key.into()), peaks));
        moves::write(&mut pieces, &self.by_move);
        stretches::write(&mut pieces, keys().map(|(key, peaks)| (key, peaks.as_slice())));
        pieces.finish()
    }
}

/// An index file whose census has been taken. Each piece is checked when it is read.
pub struct Index<B>(Pieces<B>, Census);

impl<B: Source> Index<B> {
    pub fn open(bytes: B) -> Result<Self, Damaged> {
        let pieces = Pieces::open(bytes)?;
        let census = Census::of(pieces.view())?;
        Ok(Self(pieces, census))
    }

    pub fn census(&self) -> &Census {
        &self.1
    }

    /// How much of its table of contents has been read.
    pub fn contents_read(&self) -> usize {
        self.0.view().contents.bytes_read()
    }

    /// `None` if it was built without them.
    pub fn moves(&self) -> Result<Option<Moves<'_>>, Damaged> {
        Moves::of(self.0.view())
    }

    pub fn bitmaps(&self) -> Bitmaps<'_> {
        Bitmaps(self.0.view())
    }

    pub fn bounds(&self) -> Bounds<'_> {
        Bounds(self.0.view())
    }

    pub fn btree(&self) -> BTree<'_> {
        BTree(self.0.view())
    }

    /// Checks every byte.
    pub fn verify(&self) -> Result<(), Damaged> {
        self.0.view().verify()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    const BLOCKS: usize = 3000;

    #[test]
    fn every_index_agrees_with_a_scan_of_the_peaks() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut builder = IndexBuilder::default();
        let mut peaks = vec![vec![0f32; BLOCKS * 64]; 4];
        for (key, density) in [(0, 0.9), (1, 0.001), (3, 0.7)] {
            for (tile, peak) in (0..).zip(&mut peaks[key]) {
                if rng.random_bool(density) {
                    *peak = if tile < 900 { 1.0 } else { rng.random::<f32>().powi(4) + 1e-30 };
                    builder.push(key as u16, tile, *peak);
                }
            }
        }
        let index = Index::open(builder.finish()).unwrap();
        index.verify().unwrap();
        for _ in 0..100 {
            let (key, tier) = (rng.random_range(0..4u16), Tier::covering(rng.random::<f64>().powi(3)));
            let peaks = &peaks[usize::from(key)];
            let start = rng.random_range(0..peaks.len() as u32);
            let range = start..rng.random_range(start..=peaks.len() as u32);
            let (mut from_bitmap, mut from_tree) = (TileSet::empty(BLOCKS), TileSet::empty(BLOCKS));
            index.bitmaps().add_to(&mut from_bitmap, key, tier).unwrap();
            index.btree().add_to(&mut from_tree, key, tier, range.clone()).unwrap();
            let mut count = 0;
            for (tile, &peak) in peaks.iter().enumerate() {
                let expected = peak > 0.0 && Tier::of(peak) >= tier;
                count += u64::from(expected);
                assert_eq!(from_bitmap.contains(tile), expected);
                assert!(!range.contains(&(tile as u32)) || from_tree.contains(tile) == expected);
            }
            assert_eq!(index.bitmaps().count(key, tier), count);

            let mut bounds = vec![0.0; BLOCKS];
            index.bounds().add_to(&mut bounds, key).unwrap();
            let largest = peaks.chunks(64).map(|block| block.iter().copied().fold(0.0, f32::max));
            assert!(largest.eq(bounds));
        }
    }

    #[test]
    fn any_damaged_byte_is_found() {
        let mut builder = IndexBuilder::default();
        (0..50).for_each(|tile| builder.push(2, tile * 3, 0.3));
        let bytes = builder.finish();
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 4;
            assert_eq!(Index::open(damaged).and_then(|index| index.verify()), Err(Damaged), "byte {position}");
        }
    }
}
