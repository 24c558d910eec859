//! A file of numbered pieces, each with its own checksum.
//!
//! ```text
//! file = piece* entry* count:u32 checksum:u32
//! ```

use bytemuck::{Pod, Zeroable};

use crate::Damaged;

/// The top byte of a piece's number says which index it belongs to.
#[derive(Clone, Copy)]
pub enum Family {
    Bitmap = 0,
    Bounds = 1,
    Node = 2,
    Fences = 3,
    Extents = 4,
    Values = 5,
    Attachment = 6,
    MoveKeys = 16,
    MoveBitmap = 17,
    MoveBounds = 18,
}

impl Family {
    pub fn piece(self, number: u32) -> u32 {
        (self as u32) << 24 | number
    }
}

/// Packed, so that it can be read in place at any offset.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Entry {
    piece: u32,
    offset: u32,
    pub len: u32,
    checksum: u32,
    /// A figure that is known without reading the piece.
    pub summary: u32,
}

#[derive(Default)]
pub struct PiecesWriter {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

impl PiecesWriter {
    pub fn push(&mut self, piece: u32, summary: u32, bytes: &[u8]) {
        let (offset, len) = (self.bytes.len() as u32, bytes.len() as u32);
        self.entries.push(Entry { piece, offset, len, checksum: crc32fast::hash(bytes), summary });
        self.bytes.extend_from_slice(bytes);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let table = self.bytes.len();
        self.entries.sort_unstable_by_key(|entry| entry.piece);
        self.bytes.extend_from_slice(bytemuck::cast_slice(&self.entries));
        self.bytes.extend((self.entries.len() as u32).to_le_bytes());
        self.bytes.extend(crc32fast::hash(&self.bytes[table..]).to_le_bytes());
        self.bytes
    }
}

pub struct Pieces<B> {
    bytes: B,
    table: usize,
}

impl<B: AsRef<[u8]>> Pieces<B> {
    pub fn open(bytes: B) -> Result<Self, Damaged> {
        let (checked, checksum) = bytes.as_ref().split_last_chunk().ok_or(Damaged)?;
        let (rest, count) = checked.split_last_chunk().ok_or(Damaged)?;
        let table = rest.len().checked_sub(u32::from_le_bytes(*count) as usize * size_of::<Entry>()).ok_or(Damaged)?;
        if crc32fast::hash(&checked[table..]) != u32::from_le_bytes(*checksum) {
            return Err(Damaged);
        }
        Ok(Self { bytes, table })
    }

    pub fn view(&self) -> View<'_> {
        let (bytes, table) = self.bytes.as_ref().split_at(self.table);
        View { bytes, entries: bytemuck::cast_slice(&table[..table.len() - 8]) }
    }
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    bytes: &'a [u8],
    entries: &'a [Entry],
}

impl<'a> View<'a> {
    pub fn entry(&self, piece: u32) -> Option<&'a Entry> {
        self.entries.binary_search_by_key(&piece, |entry| entry.piece).ok().map(|found| &self.entries[found])
    }

    /// The family's piece with the highest number.
    pub fn last(&self, family: Family) -> Option<&'a Entry> {
        let end = self.entries.partition_point(|entry| entry.piece >> 24 <= family as u32);
        self.entries[..end].last().filter(|entry| entry.piece >> 24 == family as u32)
    }

    /// The number within the family, and the summary, of each of its pieces in order.
    pub fn summaries(&self, family: Family) -> impl Iterator<Item = (u32, u32)> {
        let first = family.piece(0);
        let from_first = self.entries[self.entries.partition_point(|entry| entry.piece < first)..].iter();
        from_first.map(move |entry| (entry.piece - first, entry.summary)).take_while(|&(number, _)| number < 1 << 24)
    }

    /// Reads a piece that must exist.
    pub fn piece<T: Pod>(&self, piece: u32) -> Result<&'a [T], Damaged> {
        self.read(self.entry(piece).ok_or(Damaged)?)
    }

    pub fn read<T: Pod>(&self, entry: &Entry) -> Result<&'a [T], Damaged> {
        let bytes = self.bytes.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.len as usize));
        let intact = bytes.filter(|bytes| crc32fast::hash(bytes) == entry.checksum).ok_or(Damaged)?;
        bytemuck::try_cast_slice(intact).map_err(|_| Damaged)
    }

    pub fn verify(&self) -> Result<(), Damaged> {
        self.entries.iter().try_for_each(|entry| self.read::<u8>(entry).map(drop))
    }
}
