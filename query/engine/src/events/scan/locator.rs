//! Finds where a row of a segment sorts, and where a position falls among its rows.

use std::cmp::Ordering;

use markhive_files::Shape;
use markhive_sets::pages::Position;
use markhive_types::{Result, gallop};

use crate::events::cache::CacheUser;
use crate::events::keys::Keys;
use crate::events::segment::layout::GROUP_PAGES;
use crate::events::segment::{Request, Segment};

/// Quickest when asked in order, since it keeps the last page that it read.
pub(super) struct Locator<'a> {
    segment: &'a Segment,
    shape: &'a Shape,
    cache: Option<&'a CacheUser>,
    /// Of the first and the last row.
    pub ends: [Position<&'a [u8]>; 2],
    /// Empty until they are needed.
    page_starts: Vec<(usize, Position<&'a [u8]>)>,
    latest: Option<(usize, Keys)>,
}

impl<'a> Locator<'a> {
    pub fn new(segment: &'a Segment, shape: &'a Shape, cache: Option<&'a CacheUser>) -> Result<Self> {
        let ends = segment.ask(|index| index.ends())?;
        Ok(Self { segment, shape, cache, ends, page_starts: Vec::new(), latest: None })
    }

    pub fn position(&mut self, row: usize) -> Result<Position> {
        let page = self.segment.page_of(row);
        let first = self.segment.page_rows(page).start;
        Ok(self.keys(page)?.position(row - first))
    }

    pub fn rows_before(&mut self, position: Position<&[u8]>, ties_are_before: bool) -> Result<usize> {
        let is_before = |own: Position<&[u8]>| match own.cmp(&position) {
            Ordering::Equal => ties_are_before,
            order => order.is_lt(),
        };
        let [first, last] = self.ends;
        if !is_before(first) || is_before(last) {
            return Ok(if is_before(first) { self.segment.rows() } else { 0 });
        }
        if self.page_starts.is_empty() {
            self.page_starts = self.segment.ask(|index| index.page_starts())?;
        }
        let (page, _) = self.page_starts[self.page_starts.partition_point(|&(_, start)| is_before(start)) - 1];
        let rows = self.segment.page_rows(page);
        let keys = self.keys(page)?;
        Ok(rows.start + gallop(0, rows.len(), |row| is_before(keys.position(row).borrowed())))
    }

    fn keys(&mut self, page: usize) -> Result<&Keys> {
        let keys = match self.latest.take() {
            Some((latest, keys)) if latest == page => keys,
            _ => {
                let request = Request::of_pages(page / GROUP_PAGES, [page % GROUP_PAGES]);
                let kind = |column: usize| self.shape.schema.field(column).data_type();
                let read = |column: Option<usize>| {
                    column.map(|column| self.segment.read(column, kind(column), &request, self.cache)).transpose()
                };
                let [entities, times] = [read(self.shape.entity)?, read(self.shape.time)?].map(|pages| pages?.pop());
                Keys::new(entities.as_ref(), times.as_ref())
            }
        };
        Ok(&self.latest.insert((page, keys)).1)
    }
}
