//! What a segment's index records about its Parquet file.
//!
//! Invariant: in every column, each page of a row group but the last holds exactly [`PAGE_ROWS`] rows. To the index a
//! row group is a block, so page `p` of group `g` has the number `64 * g + p`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use markhive_archive::{Bytes, Paged};

pub const PAGE_ROWS: usize = 2048;
pub const GROUP_PAGES: usize = 64;
pub const GROUP_ROWS: usize = GROUP_PAGES * PAGE_ROWS;

/// The numbers of the index's attachments.
pub mod attachment {
    /// One [`Header`](super::Header).
    pub const HEADER: u32 = 0;
    /// The rows in each row group, as `u32`.
    pub const GROUPS: u32 = 1;
    /// The columns' names in JSON, with `null` for a column of that type.
    pub const NAMES: u32 = 2;
    /// Of the source files, as `u64`.
    pub const FINGERPRINTS: u32 = 3;

    /// For each Parquet leaf of the column, a [`Place`](super::Place) for its dictionary and one for each page.
    pub fn places(column: u16, group: usize) -> u32 {
        (u32::from(column) + 1) << 8 | group as u32
    }
}

/// The role of the derived file that indexes the words of the segment's column.
pub fn text_role(column: usize) -> String {
    format!("text-{column}")
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Header {
    pub footer: Place,
    /// Of the whole file.
    pub checksum: u32,
    /// What a row takes in memory, in the row group where that is most.
    pub row_bytes: u32,
}

/// Some bytes of the Parquet file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Place {
    offset: u64,
    bytes: u32,
    checksum: u32,
}

impl Place {
    pub fn new(offset: usize, contents: &[u8]) -> Self {
        Self { offset: offset as u64, bytes: contents.len() as u32, checksum: crc32fast::hash(contents) }
    }

    pub fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset.saturating_add(self.bytes.into()) as usize
    }

    /// `None` if the bytes are not those that were written.
    pub fn read(&self, file: &Paged) -> Option<Bytes> {
        file.checked(self.range(), self.checksum)
    }
}

/// The rows of some pages of a row group that has `rows`.
pub fn rows_of(pages: Range<usize>, rows: usize) -> Range<usize> {
    pages.start * PAGE_ROWS..rows.min(pages.end * PAGE_ROWS)
}

/// A bit for each page that holds one of a row group's `rows`.
pub fn pages_of(rows: Range<usize>) -> u64 {
    if rows.is_empty() {
        return 0;
    }
    (u64::MAX << (rows.start / PAGE_ROWS)) & (u64::MAX >> (GROUP_PAGES - rows.end.div_ceil(PAGE_ROWS)))
}
