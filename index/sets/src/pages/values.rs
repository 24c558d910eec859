//! A roaring bitmap of pages for each key of a column that has few.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::KeySet;
use super::key_list::{self, KeyList};
use crate::bitmaps::{add_bitmap, write_bitmap};
use crate::pieces::{Family, PiecesWriter, View};
use crate::{Damaged, TileSet, members};

/// A column with more distinct keys has no bitmaps.
pub const MOST_VALUES: usize = 256;
/// Nor has one with a longer key.
const LONGEST: usize = 256;

fn bitmap_piece(column: u16, value: usize) -> u32 {
    Family::Bitmap.piece(u32::from(column) << 8 | value as u32)
}

/// `None` once the keys have proved too many.
pub struct Builder(Option<BTreeMap<Vec<u8>, RoaringBitmap>>);

impl Default for Builder {
    fn default() -> Self {
        Self(Some(BTreeMap::new()))
    }
}

impl Builder {
    pub fn push(&mut self, block: usize, values: Option<Vec<(Vec<u8>, u64)>>) {
        let values = values.filter(|values| values.iter().all(|(key, _)| key.len() <= LONGEST));
        self.0 = self.0.take().zip(values).and_then(|(mut bitmaps, values)| {
            for (key, pages) in values {
                bitmaps.entry(key).or_default().extend(members(pages).map(|page| (block * 64 + page) as u32));
            }
            (bitmaps.len() <= MOST_VALUES).then_some(bitmaps)
        });
    }

    pub fn write(self, pieces: &mut PiecesWriter, column: u16) {
        let Some(bitmaps) = self.0 else { return };
        key_list::write(pieces, Family::Values.piece(column.into()), bitmaps.keys());
        for (value, bitmap) in bitmaps.into_values().enumerate() {
            write_bitmap(pieces, bitmap_piece(column, value), bitmap);
        }
    }
}

/// Ignores nulls.
pub fn narrow(view: View<'_>, set: &mut TileSet, column: u16, keys: &KeySet) -> Result<(), Damaged> {
    let Some(entry) = view.entry(Family::Values.piece(column.into())) else { return Ok(()) };
    let values = KeyList::read(view, entry)?;
    let mut holding = TileSet::empty(set.blocks().len());
    for value in keys.ranges.iter().flat_map(|range| values.count_below(&range.start)..values.count_below(&range.end)) {
        add_bitmap(&mut holding, view.piece(bitmap_piece(column, value))?)?;
        holding.intersect(set);
        if holding == *set {
            break;
        }
    }
    *set = holding;
    Ok(())
}
