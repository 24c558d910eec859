//! The table of contents of a file of pieces. A long one is checked a page at a time, since a look-up needs few pages.
//!
//! ```text
//! contents = entry* fence* count:u32 checksum:u32
//! ```

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use markhive_types::{Paged, Source};

use crate::Damaged;

const PAGE: usize = 64;
/// A table with more entries than this has a fence for each page. Otherwise the last checksum covers the entries.
const LONG: usize = 8 * PAGE;
/// Set in the count of a table that has fences.
const FENCED: u32 = 1 << 31;
/// The count and the checksum.
const TRAILER: usize = 8;
/// How much of a remote file's end comes with the trailer, which is often the whole table.
const LIKELY_END: usize = 2 << 10;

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

impl Entry {
    pub(crate) fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.len as usize
    }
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
    entries: Range<usize>,
    fences: Vec<Fence>,
    passed: Vec<AtomicBool>,
}

impl Layout {
    pub fn of(file: &impl Source) -> Result<Self, Damaged> {
        let size = file.size();
        file.paged().inspect(|file| file.request(std::iter::once(size.saturating_sub(LIKELY_END)..size)));
        let end = size.checked_sub(TRAILER).ok_or(Damaged)?;
        let [count, checksum]: [u32; 2] = bytemuck::pod_read_unaligned(file.keep(end..size).ok_or(Damaged)?);
        let (count, is_fenced) = ((count & !FENCED) as usize, count & FENCED != 0);
        let pages = if is_fenced { count.div_ceil(PAGE) } else { 0 };
        let fences = end.checked_sub(pages * size_of::<Fence>()).ok_or(Damaged)?..end;
        let entries = fences.start.checked_sub(count * size_of::<Entry>()).ok_or(Damaged)?..fences.start;
        let checked = file.keep(if is_fenced { fences.start } else { entries.start }..size - size_of::<u32>());
        let checked = checked.filter(|checked| crc32fast::hash(checked) == checksum).ok_or(Damaged)?;
        let fences = bytemuck::cast_slice(&checked[..fences.len()]).to_vec();
        Ok(Self { entries, fences, passed: (0..pages).map(|_| AtomicBool::new(false)).collect() })
    }

    #[inline]
    pub fn contents<'a>(&'a self, file: &'a impl Source) -> Contents<'a> {
        Contents { near: file.near(), remote: file.paged().filter(|file| file.is_remote()), layout: self }
    }
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    near: &'a [u8],
    pub remote: Option<&'a Paged>,
    layout: &'a Layout,
}

impl<'a> Contents<'a> {
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Option<&'a [u8]> {
        self.near.get(range.clone()).or_else(|| self.remote?.keep(range))
    }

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
        let Layout { entries, fences, passed } = self.layout;
        let pages = passed.iter().filter(|passed| passed.load(Relaxed)).count();
        let entries = if fences.is_empty() { entries.len() } else { pages * PAGE * size_of::<Entry>() };
        entries + size_of_val(fences.as_slice())
    }

    fn page_of(&self, piece: u32) -> usize {
        self.layout.fences.partition_point(|fence| fence.first_piece <= piece).saturating_sub(1)
    }

    /// At least the entries of these pages.
    fn checked(&self, first: usize, last: usize) -> Result<&'a [Entry], Damaged> {
        let Layout { entries: table, fences, passed } = self.layout;
        let read = |range| self.part(range).map(bytemuck::cast_slice::<u8, Entry>).ok_or(Damaged);
        if fences.is_empty() {
            return read(table.clone());
        }
        let start_of = |page: usize| table.end.min(table.start + page * PAGE * size_of::<Entry>());
        let entries = read(start_of(first)..start_of(last + 1))?;
        // Each read of a remote file has its own copy.
        let is_unchecked = |page: usize| self.remote.is_some() || !passed[page].load(Relaxed);
        for (page, entries) in (first..).zip(entries.chunks(PAGE)).filter(|&(page, _)| is_unchecked(page)) {
            if crc32fast::hash(bytemuck::cast_slice(entries)) != fences[page].checksum {
                return Err(Damaged);
            }
            passed[page].store(true, Relaxed);
        }
        Ok(entries)
    }
}
