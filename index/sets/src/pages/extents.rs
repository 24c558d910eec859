//! The least and greatest key of a column: in all, in each block, and in each page.
//!
//! ```text
//! extent = flags:u8 (length:u8 least length:u8 greatest)?
//! ```

use super::KeySet;
use crate::pieces::{Family, PiecesWriter, View};
use crate::{Damaged, TileSet};

/// Longer keys are cut to this many bytes.
const LONGEST: usize = 32;
const HAS_KEYS: u8 = 1;
const HAS_NULLS: u8 = 2;

/// Limits on the keys of some rows.
pub struct Extent<K = Vec<u8>> {
    /// No key is below the first or above the second. `None` if every row is null.
    pub keys: Option<(K, K)>,
    pub nulls: bool,
}

impl Extent {
    pub fn new<K: AsRef<[u8]>>(least_and_greatest: Option<(K, K)>, nulls: bool) -> Self {
        let cut = |key: &[u8]| key[..key.len().min(LONGEST)].to_vec();
        let keys = least_and_greatest.map(|(least, greatest)| {
            let mut above = cut(greatest.as_ref());
            // Only texts are this long, and no text goes on with this byte.
            above.extend((greatest.as_ref().len() > LONGEST).then_some(0xFF));
            (cut(least.as_ref()), above)
        });
        Self { keys, nulls }
    }

    fn around(parts: &[Self]) -> Self {
        let keys = || parts.iter().flat_map(|part| &part.keys);
        let (least, greatest) = (keys().map(|keys| &keys.0).min(), keys().map(|keys| &keys.1).max());
        Self { keys: least.cloned().zip(greatest.cloned()), nulls: parts.iter().any(|part| part.nulls) }
    }
}

impl<'a> Extent<&'a [u8]> {
    /// Whether one of the rows may have one of `keys`.
    pub fn meets(&self, keys: &KeySet) -> bool {
        self.nulls && keys.null || self.keys.is_some_and(|(least, greatest)| keys.meets(least, greatest))
    }

    fn take(bytes: &mut &'a [u8]) -> Result<Self, Damaged> {
        let flags = *bytes.split_off_first().ok_or(Damaged)?;
        let mut key = || {
            let length = usize::from(*bytes.split_off_first().ok_or(Damaged)?);
            bytes.split_off(..length).ok_or(Damaged)
        };
        let keys = if flags & HAS_KEYS == 0 { None } else { Some((key()?, key()?)) };
        Ok(Self { keys, nulls: flags & HAS_NULLS != 0 })
    }
}

fn encode<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for extent in extents {
        bytes.push((u8::from(extent.keys.is_some()) * HAS_KEYS) | (u8::from(extent.nulls) * HAS_NULLS));
        for key in extent.keys.iter().flat_map(|(least, greatest)| [least, greatest]) {
            bytes.push(key.len() as u8);
            bytes.extend_from_slice(key);
        }
    }
    bytes
}

fn pages_piece(column: u16, block: usize) -> u32 {
    Family::Extents.piece(u32::from(column) << 8 | block as u32)
}

/// Returns the block's extent, which serves for a lone page too.
pub fn write_pages(pieces: &mut PiecesWriter, column: u16, block: usize, pages: &[Extent]) -> Extent {
    if pages.len() > 1 {
        pieces.push(pages_piece(column, block), pages.len() as u32, &encode(pages));
    }
    Extent::around(pages)
}

pub fn write_blocks(pieces: &mut PiecesWriter, column: u16, blocks: &[Extent]) {
    let bytes = encode([&Extent::around(blocks)].into_iter().chain(blocks));
    pieces.push(Family::Bounds.piece(column.into()), blocks.len() as u32, &bytes);
}

pub fn whole(view: View<'_>, column: u16) -> Result<Extent<&[u8]>, Damaged> {
    Extent::take(&mut view.piece(Family::Bounds.piece(column.into()))?)
}

pub fn narrow(view: View<'_>, set: &mut TileSet, column: u16, keys: &KeySet) -> Result<(), Damaged> {
    let mut blocks = view.piece(Family::Bounds.piece(column.into()))?;
    if !Extent::take(&mut blocks)?.meets(keys) {
        set.blocks_mut().fill(0);
        return Ok(());
    }
    for (block, word) in set.blocks_mut().iter_mut().enumerate() {
        let extent = Extent::take(&mut blocks)?;
        if *word == 0 || !extent.meets(keys) {
            *word = 0;
        } else if let Some(entry) = view.entry(pages_piece(column, block)) {
            let mut pages = view.read(entry)?;
            for page in 0..=word.ilog2() {
                let extent = Extent::take(&mut pages)?;
                if *word >> page & 1 == 1 && !extent.meets(keys) {
                    *word &= !(1 << page);
                }
            }
        }
    }
    Ok(())
}
