//! The indexes of rows that are sorted by (entity, time) and cut into pages.
//!
//! A page is a tile, and a block holds up to 64 of them. Values are *keys*: bytes that sort as the values do.

mod extents;
mod key_list;
mod keys;
mod order;
mod values;

use bytemuck::Pod;
use markhive_types::Source;

pub use extents::Extent;
pub use keys::{KeySet, float_key, integer_key, key_integer};
pub use order::{PageStart, Position};
pub use values::MOST_VALUES;

use crate::pieces::{Family, Pieces, PiecesWriter};
use crate::{Damaged, TileSet};

/// Blocks in one index. A piece's number has one byte for the block.
pub const MOST_BLOCKS: usize = 256;

/// What one column holds in one block.
pub struct Summary {
    /// For each page.
    pub extents: Vec<Extent>,
    /// Each distinct key and the pages that hold it, if they are few.
    pub values: Option<Vec<(Vec<u8>, u64)>>,
}

#[derive(Default)]
struct Column {
    blocks: Vec<Extent>,
    values: values::Builder,
}

/// Collects what pages hold, and writes the indexes as one file.
#[derive(Default)]
pub struct PageIndexBuilder {
    pieces: PiecesWriter,
    order: order::Builder,
    columns: Vec<Column>,
}

impl PageIndexBuilder {
    /// Records where a page's first and last rows sort. Pages must come in order.
    pub fn push_page(&mut self, page: usize, first: Position<&[u8]>, last: Position<&[u8]>) {
        self.order.push(page, first, last);
    }

    /// Records a column's next block. A column has either every block or none.
    pub fn push_summary(&mut self, column: u16, summary: Summary) {
        if self.columns.len() <= column.into() {
            self.columns.resize_with(usize::from(column) + 1, Column::default);
        }
        let Column { blocks, values } = &mut self.columns[usize::from(column)];
        values.push(blocks.len(), summary.values);
        blocks.push(extents::write_pages(&mut self.pieces, column, blocks.len(), &summary.extents));
    }

    /// Keeps the caller's own records under a number below 2^24, with a checksum.
    pub fn attach<T: Pod>(&mut self, number: u32, records: &[T]) {
        self.pieces.push(Family::Attachment.piece(number), 0, bytemuck::cast_slice(records));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let has_one_page = self.order.pages() == 1;
        for (number, column) in (0..=u16::MAX).zip(self.columns).filter(|(_, column)| !column.blocks.is_empty()) {
            extents::write_blocks(&mut self.pieces, number, &column.blocks);
            // Bitmaps of a single page would cost more than they could save.
            if !has_one_page {
                column.values.write(&mut self.pieces, number);
            }
        }
        self.order.write(&mut self.pieces);
        self.pieces.finish()
    }
}

/// An index file whose table of contents has been checked. Each other piece is checked when it is read.
pub struct PageIndex<B>(Pieces<B>);

impl<B: Source> PageIndex<B> {
    pub fn open(bytes: B) -> Result<Self, Damaged> {
        Pieces::open(bytes).map(Self)
    }

    /// Records must be packed, as they are read in place.
    pub fn attachment<T: Pod>(&self, number: u32) -> Result<&[T], Damaged> {
        self.0.view().piece(Family::Attachment.piece(number))
    }

    /// Says that these attachments are about to be read.
    pub fn request_attachments(&self, numbers: impl Iterator<Item = u32>) {
        self.0.view().request(numbers.map(|number| Family::Attachment.piece(number)));
    }

    /// The extent of a column that has summaries, over all its pages.
    pub fn extent(&self, column: u16) -> Result<Extent<&[u8]>, Damaged> {
        extents::whole(self.0.view(), column)
    }

    /// Keeps the pages in which a column that has summaries may hold one of `keys`.
    pub fn keep_holding(&self, pages: &mut TileSet, column: u16, keys: &KeySet) -> Result<(), Damaged> {
        extents::narrow(self.0.view(), pages, column, keys)?;
        if keys.null || pages.is_empty() { Ok(()) } else { values::narrow(self.0.view(), pages, column, keys) }
    }

    /// Keeps the pages that may hold a row with one of `entities` at one of `times`.
    pub fn keep_positions(&self, pages: &mut TileSet, entities: &KeySet, times: &KeySet) -> Result<(), Damaged> {
        order::narrow(self.0.view(), pages, entities, times)
    }

    /// In order.
    pub fn page_starts(&self) -> Result<Vec<PageStart<'_>>, Damaged> {
        order::page_starts(self.0.view())
    }

    /// The positions of the very first and the very last row.
    pub fn ends(&self) -> Result<[Position<&[u8]>; 2], Damaged> {
        order::ends(self.0.view())
    }

    /// Checks every byte.
    pub fn verify(&self) -> Result<(), Damaged> {
        self.0.view().verify()
    }
}
