//! A file of numbered pieces, each with its own checksum.
//!
//! ```text
//! file = piece* contents
//! ```

use bytemuck::Pod;
use markhive_types::Source;

use crate::Damaged;
pub use crate::contents::Entry;
use crate::contents::{self, Contents, Layout};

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

    fn last_piece(self) -> u32 {
        self.piece((1 << 24) - 1)
    }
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
        self.entries.sort_unstable_by_key(|entry| entry.piece);
        contents::write(&self.entries, &mut self.bytes);
        self.bytes
    }
}

pub struct Pieces<B> {
    bytes: B,
    layout: Layout,
}

impl<B: Source> Pieces<B> {
    pub fn open(bytes: B) -> Result<Self, Damaged> {
        Ok(Self { layout: Layout::of(&bytes)?, bytes })
    }

    pub fn view(&self) -> View<'_> {
        View { contents: self.layout.contents(&self.bytes) }
    }
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) contents: Contents<'a>,
}

impl<'a> View<'a> {
    pub fn entry(&self, piece: u32) -> Option<&'a Entry> {
        self.contents.highest(piece, piece)
    }

    /// The family's piece with the highest number.
    pub fn last(&self, family: Family) -> Option<&'a Entry> {
        self.contents.highest(family.piece(0), family.last_piece())
    }

    /// The number within the family, and the summary, of each of its pieces in order.
    pub fn summaries(&self, family: Family) -> Result<impl Iterator<Item = (u32, u32)>, Damaged> {
        let entries = self.contents.between(family.piece(0), family.last_piece())?.iter();
        Ok(entries.map(move |entry| (entry.piece - family.piece(0), entry.summary)))
    }

    /// Says that these pieces are about to be read, so that a remote file can fetch them together.
    pub fn request(&self, pieces: impl Iterator<Item = u32>) {
        self.contents.remote.inspect(|file| file.request(pieces.filter_map(|piece| Some(self.entry(piece)?.range()))));
    }

    /// Reads a piece that must exist.
    pub fn piece<T: Pod>(&self, piece: u32) -> Result<&'a [T], Damaged> {
        self.read(self.entry(piece).ok_or(Damaged)?)
    }

    pub fn read<T: Pod>(&self, entry: &Entry) -> Result<&'a [T], Damaged> {
        let bytes = self.contents.part(entry.range());
        let intact = bytes.filter(|bytes| crc32fast::hash(bytes) == entry.checksum).ok_or(Damaged)?;
        bytemuck::try_cast_slice(intact).map_err(|_| Damaged)
    }

    pub fn verify(&self) -> Result<(), Damaged> {
        let mut entries = self.contents.between(0, u32::MAX)?.to_vec();
        let Some(file) = self.contents.remote else {
            return entries.iter().try_for_each(|entry| self.read::<u8>(entry).map(drop));
        };
        // In the file's order, and without keeping them.
        entries.sort_unstable_by_key(|entry| entry.offset);
        entries.iter().try_for_each(|entry| {
            file.read_ahead(&entry.range());
            file.checked(entry.range(), entry.checksum).map(drop).ok_or(Damaged)
        })
    }
}
