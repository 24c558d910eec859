//! A roaring bitmap of tiles for each key and tier.

use roaring::RoaringBitmap;

use crate::pieces::{Family, PiecesWriter, View};
use crate::{Damaged, Peak, Tier, TileSet};

fn piece(key: u16, tier: Tier) -> u32 {
    Family::Bitmap.piece(u32::from(key) << 8 | u32::from(tier.0))
}

pub(crate) fn write(pieces: &mut PiecesWriter, key: u16, peaks: &[Peak]) {
    let mut members: Vec<_> = peaks.iter().map(|peak| (peak.tile, Tier::of(peak.value))).collect();
    let mut tier = Tier::POSSIBLE;
    while !members.is_empty() {
        let tiles = RoaringBitmap::from_sorted_iter(members.iter().map(|&(tile, _)| tile));
        write_bitmap(pieces, piece(key, tier), tiles.expect("each key's tiles come in order"));
        members.retain(|&(_, own)| own > tier);
        tier.0 += 1;
    }
}

/// The bitmaps of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct Bitmaps<'a>(pub(crate) View<'a>);

impl Bitmaps<'_> {
    /// In how many tiles `key` reaches `tier`. Reads no bitmap.
    pub fn count(&self, key: u16, tier: Tier) -> u64 {
        self.0.entry(piece(key, tier)).map_or(0, |entry| entry.summary.into())
    }

    /// Adds the tiles in which `key` reaches `tier`, and returns the bytes read.
    pub fn add_to(&self, set: &mut TileSet, key: u16, tier: Tier) -> Result<usize, Damaged> {
        let Some(entry) = self.0.entry(piece(key, tier)) else { return Ok(0) };
        let bytes = self.0.read(entry)?;
        add_bitmap(set, bytes).map(|()| bytes.len())
    }
}

pub(crate) fn write_bitmap(pieces: &mut PiecesWriter, piece: u32, mut tiles: RoaringBitmap) {
    tiles.optimize();
    let mut bytes = Vec::with_capacity(tiles.serialized_size());
    tiles.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    pieces.push(piece, tiles.len() as u32, &bytes);
}

pub(crate) fn add_bitmap(set: &mut TileSet, bytes: &[u8]) -> Result<(), Damaged> {
    let bitmap = RoaringBitmap::deserialize_from(bytes).map_err(|_| Damaged)?;
    let mut tiles = bitmap.iter();
    while let Some(range) = tiles.next_range() {
        set.insert(*range.start() as usize..*range.end() as usize + 1);
    }
    Ok(())
}
