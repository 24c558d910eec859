//! A roaring bitmap of tiles for each key and tier.

use std::ops::Range;

use roaring::RoaringBitmap;

use crate::pieces::{Entry, Family, PiecesWriter, View};
use crate::portable::add_members;
use crate::{Damaged, Peak, Tier, TileSet};

pub(crate) fn piece(key: u16, tier: Tier) -> u32 {
    Family::Bitmap.piece(u32::from(key) << 8 | u32::from(tier.0))
}

/// Writes a bitmap for each of `tiers`, which rise, that any peak reaches.
pub(crate) fn write(
    pieces: &mut PiecesWriter,
    piece: impl Fn(Tier) -> u32,
    tiers: impl IntoIterator<Item = Tier>,
    peaks: &[Peak],
) {
    let mut members: Vec<_> = peaks.iter().map(|peak| (peak.tile, Tier::of(peak.value))).collect();
    for tier in tiers {
        members.retain(|&(_, own)| own >= tier);
        if members.is_empty() {
            break;
        }
        let tiles = RoaringBitmap::from_sorted_iter(members.iter().map(|&(tile, _)| tile));
        write_bitmap(pieces, piece(tier), tiles.expect("each key's tiles come in order"));
    }
}

/// The bitmaps of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct Bitmaps<'a>(pub(crate) View<'a>);

impl<'a> Bitmaps<'a> {
    /// The tiles in which `key` reaches `tier`.
    pub fn get(&self, key: u16, tier: Tier) -> Bitmap<'a> {
        Bitmap { view: self.0, entry: self.0.entry(piece(key, tier)) }
    }

    /// In how many tiles `key` reaches `tier`. Reads no bitmap.
    pub fn count(&self, key: u16, tier: Tier) -> u64 {
        self.get(key, tier).count()
    }

    /// Adds the tiles in which `key` reaches `tier`, and returns the bytes read.
    pub fn add_to(&self, set: &mut TileSet, key: u16, tier: Tier) -> Result<usize, Damaged> {
        self.get(key, tier).add_to(set, &(0..usize::MAX))
    }
}

/// A bitmap that has been found, and not yet read.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    pub(crate) view: View<'a>,
    /// An empty bitmap is not stored.
    pub(crate) entry: Option<&'a Entry>,
}

impl Bitmap<'_> {
    /// How many tiles it holds.
    pub fn count(&self) -> u64 {
        self.entry.map_or(0, |entry| entry.summary.into())
    }

    pub fn bytes(&self) -> usize {
        self.entry.map_or(0, |entry| entry.len as usize)
    }

    /// Adds at least its tiles in `blocks`, and returns the bytes read.
    pub fn add_to(&self, set: &mut TileSet, blocks: &Range<usize>) -> Result<usize, Damaged> {
        let Some(entry) = self.entry else { return Ok(0) };
        add_members(set, self.view.read(entry)?, blocks).map(|()| self.bytes())
    }
}

pub(crate) fn write_bitmap(pieces: &mut PiecesWriter, piece: u32, mut tiles: RoaringBitmap) {
    tiles.optimize();
    let mut bytes = Vec::with_capacity(tiles.serialized_size());
    tiles.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    pieces.push(piece, tiles.len() as u32, &bytes);
}

pub(crate) fn add_bitmap(set: &mut TileSet, bytes: &[u8]) -> Result<(), Damaged> {
    add_members(set, bytes, &(0..usize::MAX))
}
