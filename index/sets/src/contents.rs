//! The table of contents of a file of pieces. A long one is checked a page at a time, since a look-up needs few pages.
//!
//! ```text
//! contents = entry* fence* count:u32 checksum:u32
//! ```

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};

use crate::Damaged;

const PAGE: usize = 64;
/// A table with more entries than this has a fence for each page. Otherwise the last checksum covers the entries.
const LONG: usize = 8 * PAGE;
/// Set in the count of a table that has fences.
const FENCED: u32 = 1 << 31;

/// Packed, so that it can be read in place at any offset.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Entry {
    pub(crate) piece: u32,
    pub(crate) offset: u32,
    pub len: u32,
    pub(crate) checksum: u32,
    /// A figure that is known without reading the piece.
    pub summary: u32,
}

/// What is found in a damaged page. It is not empty, so it is never skipped, and reading it fails.
static UNREADABLE: Entry = Entry { piece: 0, offset: u32::MAX, len: u32::MAX, checksum: 0, summary: 1 };

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Fence {
    first_piece: u32,
    checksum: u32,
}

/// Adds the table of these entries, which are in order, to `bytes`.
pub fn write(entries: &[Entry], bytes: &mut Vec<u8>) {
    let (mut checked, mut count) = (bytes.len(), entries.len() as u32);
    bytes.extend_from_slice(bytemuck::cast_slice(entries));
    if entries.len() > LONG {
        (checked, count) = (bytes.len(), count | FENCED);
        for page in entries.chunks(PAGE) {
            let fence = Fence { first_piece: page[0].piece, checksum: crc32fast::hash(bytemuck::cast_slice(page)) };
            bytes.extend_from_slice(bytemuck::bytes_of(&fence));
        }
    }
    bytes.extend(count.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes[checked..]).to_le_bytes());
}

/// Where a file's table is, and which of its pages have passed their checks.
pub struct Layout {
    pub entries: Range<usize>,
    fences: Range<usize>,
    passed: Vec<AtomicBool>,
}

impl Layout {
    pub fn of(file: &[u8]) -> Result<Self, Damaged> {
        let (checked, checksum) = file.split_last_chunk().ok_or(Damaged)?;
        let (rest, count) = checked.split_last_chunk().ok_or(Damaged)?;
        let count = u32::from_le_bytes(*count);
        let (count, is_fenced) = ((count & !FENCED) as usize, count & FENCED != 0);
        let pages = if is_fenced { count.div_ceil(PAGE) } else { 0 };
        let fences = rest.len().checked_sub(pages * size_of::<Fence>()).ok_or(Damaged)?..rest.len();
        let entries = fences.start.checked_sub(count * size_of::<Entry>()).ok_or(Damaged)?..fences.start;
        if crc32fast::hash(&checked[if is_fenced { fences.start } else { entries.start }..])
            != u32::from_le_bytes(*checksum)
        {
            return Err(Damaged);
        }
        Ok(Self { entries, fences, passed: (0..pages).map(|_| AtomicBool::new(false)).collect() })
    }

    pub fn contents<'a>(&'a self, file: &'a [u8]) -> Contents<'a> {
        let (entries, fences) = (&file[self.entries.clone()], &file[self.fences.clone()]);
        Contents { entries: bytemuck::cast_slice(entries), fences: bytemuck::cast_slice(fences), passed: &self.passed }
    }
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    entries: &'a [Entry],
    fences: &'a [Fence],
    passed: &'a [AtomicBool],
}

impl<'a> Contents<'a> {
    /// The entries of the pieces from `first` to `last`, both included.
    pub fn between(&self, first: u32, last: u32) -> Result<&'a [Entry], Damaged> {
        let pages = self.checked(self.page_of(first), self.page_of(last))?;
        let pages = &pages[pages.partition_point(|entry| entry.piece < first)..];
        Ok(&pages[..pages.partition_point(|entry| entry.piece <= last)])
    }

    /// The entry of the highest piece from `first` to `last`.
    pub fn highest(&self, first: u32, last: u32) -> Option<&'a Entry> {
        let Ok(page) = self.checked(self.page_of(last), self.page_of(last)) else { return Some(&UNREADABLE) };
        page[..page.partition_point(|entry| entry.piece <= last)].last().filter(|entry| entry.piece >= first)
    }

    /// How much of the table has been read.
    pub fn bytes_read(&self) -> usize {
        let pages = self.passed.iter().filter(|passed| passed.load(Relaxed)).count();
        let entries = if self.fences.is_empty() { self.entries.len() } else { pages * PAGE };
        entries * size_of::<Entry>() + size_of_val(self.fences)
    }

    fn page_of(&self, piece: u32) -> usize {
        self.fences.partition_point(|fence| fence.first_piece <= piece).saturating_sub(1)
    }

    /// At least the entries of these pages.
    fn checked(&self, first: usize, last: usize) -> Result<&'a [Entry], Damaged> {
        if self.fences.is_empty() {
            return Ok(self.entries);
        }
        let entries = &self.entries[first * PAGE..self.entries.len().min((last + 1) * PAGE)];
        for (page, entries) in (first..).zip(entries.chunks(PAGE)).filter(|&(page, _)| !self.passed[page].load(Relaxed))
        {
            if crc32fast::hash(bytemuck::cast_slice(entries)) != self.fences[page].checksum {
                return Err(Damaged);
            }
            self.passed[page].store(true, Relaxed);
        }
        Ok(entries)
    }
}
