//! A sorted list of keys, searched in place.
//!
//! ```text
//! list = end:u32* key*        the piece's summary is the count
//! ```

use crate::Damaged;
use crate::pieces::{Entry, PiecesWriter, View};

pub fn write<'a>(pieces: &mut PiecesWriter, piece: u32, keys: impl Iterator<Item = &'a Vec<u8>>) {
    let (mut ends, mut bytes) = (Vec::new(), Vec::new());
    for key in keys {
        bytes.extend_from_slice(key);
        ends.push((bytes.len() as u32).to_le_bytes());
    }
    pieces.push(piece, ends.len() as u32, &[ends.as_flattened(), &bytes].concat());
}

#[derive(Clone, Copy)]
pub struct KeyList<'a> {
    ends: &'a [[u8; 4]],
    bytes: &'a [u8],
}

impl<'a> KeyList<'a> {
    pub fn read(view: View<'a>, entry: &Entry) -> Result<Self, Damaged> {
        let (ends, bytes) = view.read::<u8>(entry)?.split_at_checked(entry.summary as usize * 4).ok_or(Damaged)?;
        Ok(Self { ends: ends.as_chunks().0, bytes })
    }

    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        let end = |index: usize| self.ends.get(index).map(|&end| u32::from_le_bytes(end) as usize);
        self.bytes.get(index.checked_sub(1).map_or(Some(0), end)?..end(index)?)
    }

    /// How many keys are less than `key`.
    pub fn count_below(&self, key: &[u8]) -> usize {
        let mut range = 0..self.ends.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if self.get(middle) < Some(key) { range.start = middle + 1 } else { range.end = middle }
        }
        range.start
    }
}
