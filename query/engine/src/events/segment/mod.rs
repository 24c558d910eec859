//! One segment of an event stream: a Parquet file, its index, and its text indexes.
//!
//! Columns are named by their places in the stream. A segment matches them to its own by name, and one that it lacks
//! is null in every row.

mod decode;
pub(super) mod layout;
mod remote;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{FieldRef, Schema};
use bytemuck::Pod;
use markhive_archive::{FileEntry, Paged, SegmentEntry, Snapshot};
use markhive_sets::pages::{KeySet, PageIndex, key_integer};
use markhive_sets::{Damaged, TileSet};
use markhive_text::{TextIndex, TextQuery};
use markhive_types::{Error, Result, Source};
use parquet::schema::types::SchemaDescPtr;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use crate::stream::INDEX;
use decode::Decoder;
pub(super) use decode::{Request, coded_text};
use layout::{GROUP_PAGES, GROUP_ROWS, Header, PAGE_ROWS, attachment, pages_of, rows_of, text_role};

struct File {
    path: String,
    bytes: Paged,
}

impl File {
    fn open(snapshot: &Snapshot, entry: &FileEntry) -> Result<Self> {
        Ok(Self { path: snapshot.path_of(entry), bytes: snapshot.paged(entry)? })
    }

    fn damaged(&self, part: &str) -> Error {
        self.bytes.blame(Error::damaged(part).in_file(&self.path))
    }
}

struct Column {
    /// Its place in the segment.
    number: u16,
    field: FieldRef,
    /// For its own type, and for text as a dictionary.
    decoders: [OnceLock<Decoder>; 2],
    text: Option<(File, OnceLock<TextIndex>)>,
}

pub(super) struct Segment {
    name: Arc<str>,
    data: File,
    index: PageIndex<Paged>,
    index_file: File,
    header: Header,
    /// The first row of each row group, and then the number of rows.
    group_starts: Vec<usize>,
    columns: Vec<Option<Column>>,
    parquet_schema: OnceLock<SchemaDescPtr>,
}

const THE_INDEX: &str = "the index";

impl Segment {
    /// Reads nothing of the Parquet file.
    pub fn open(snapshot: &Snapshot, entry: &SegmentEntry, schema: &Schema) -> Result<Self> {
        let data = File::open(snapshot, &entry.data)?;
        let index = entry.derived.get(INDEX).ok_or_else(|| data.damaged(THE_INDEX))?;
        let index_file = File::open(snapshot, index)?;
        let damaged = |Damaged| index_file.damaged(THE_INDEX);
        let index = PageIndex::open(index_file.bytes.clone()).map_err(damaged)?;
        index.request_attachments([attachment::HEADER, attachment::GROUPS, attachment::NAMES].into_iter());
        let header =
            *index.attachment(attachment::HEADER).and_then(|all| all.first().ok_or(Damaged)).map_err(damaged)?;
        let group_starts = group_starts(&index).map_err(damaged)?;
        let numbers = column_numbers(&index).map_err(damaged)?;
        let column = |field: &FieldRef| {
            let Some(&number) = numbers.get(field.name()) else { return Ok(None) };
            let text =
                entry.derived.get(&text_role(number.into())).map(|file| File::open(snapshot, file)).transpose()?;
            let text = text.map(|file| (file, OnceLock::new()));
            Ok(Some(Column { number, field: field.clone(), decoders: Default::default(), text }))
        };
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        let name = entry.data.name.as_str().into();
        Ok(Self { name, data, index, index_file, header, group_starts, columns, parquet_schema: OnceLock::new() })
    }

    pub fn rows(&self) -> usize {
        self.group_starts[self.groups()]
    }

    /// What a row takes in memory, at most about.
    pub fn row_bytes(&self) -> usize {
        self.header.row_bytes as usize
    }

    pub fn groups(&self) -> usize {
        self.group_starts.len() - 1
    }

    pub fn group_rows(&self, group: usize) -> Range<usize> {
        self.group_starts[group]..self.group_starts[group + 1]
    }

    pub fn page_rows(&self, page: usize) -> Range<usize> {
        let (group, page) = (self.group_rows(page / GROUP_PAGES), page % GROUP_PAGES);
        let rows = rows_of(page..page + 1, group.len());
        group.start + rows.start..group.start + rows.end
    }

    pub fn page_of(&self, row: usize) -> usize {
        let group = self.group_starts.partition_point(|&start| start <= row) - 1;
        group * GROUP_PAGES + (row - self.group_starts[group]) / PAGE_ROWS
    }

    pub fn pages_holding(&self, rows: Range<usize>) -> TileSet {
        let pages = self
            .group_starts
            .array_windows()
            .map(|&[start, end]| pages_of(rows.start.clamp(start, end) - start..rows.end.clamp(start, end) - start));
        TileSet::from_blocks(pages.collect())
    }

    pub fn all_pages(&self) -> TileSet {
        self.pages_holding(0..self.rows())
    }

    /// Puts a question to the index.
    pub fn ask<'a, T>(&'a self, question: impl FnOnce(&'a PageIndex<Paged>) -> Result<T, Damaged>) -> Result<T> {
        question(&self.index).map_err(|Damaged| self.index_file.damaged(THE_INDEX))
    }

    fn attachment<T: Pod>(&self, number: u32) -> Result<&[T]> {
        self.ask(|index| index.attachment(number))
    }

    /// Whether an indexed column may hold one of `keys` anywhere.
    pub fn may_hold(&self, column: usize, keys: &KeySet) -> Result<bool> {
        let Some(column) = &self.columns[column] else { return Ok(keys.null) };
        Ok(self.ask(|index| index.extent(column.number))?.meets(keys))
    }

    /// Keeps the pages in which an indexed column may hold one of `keys`.
    pub fn keep_holding(&self, pages: &mut TileSet, column: usize, keys: &KeySet) -> Result<()> {
        match &self.columns[column] {
            Some(column) => self.ask(|index| index.keep_holding(pages, column.number, keys))?,
            None if keys.null => {}
            None => *pages = TileSet::empty(self.groups()),
        }
        Ok(())
    }

    /// The least and greatest value of a column with integer keys.
    pub fn integer_range(&self, column: usize) -> Result<Option<(i64, i64)>> {
        let Some(column) = &self.columns[column] else { return Ok(None) };
        let keys = self.ask(|index| index.extent(column.number))?.keys;
        Ok(keys.map(|(least, greatest)| (key_integer(least), key_integer(greatest))))
    }

    pub fn fingerprints(&self) -> Result<Vec<u64>> {
        Ok(self.attachment(attachment::FINGERPRINTS)?.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect())
    }

    pub fn text_index(&self, column: usize) -> Result<Option<TextIndex>> {
        self.ask_text(column, |index| Ok(index.clone()))
    }

    /// The rows in which a text column matches.
    pub fn matching_rows(&self, column: usize, query: &TextQuery) -> Result<RoaringBitmap> {
        if self.columns[column].is_some() {
            return self.ask_text(column, |index| index.rows(query))?.ok_or_else(|| self.index_file.damaged(THE_INDEX));
        }
        let mut rows = RoaringBitmap::new();
        if query.matches([None].into_iter())? == [true] {
            rows.insert_range(0..self.rows() as u32);
        }
        Ok(rows)
    }

    fn ask_text<T>(&self, column: usize, question: impl FnOnce(&TextIndex) -> Result<T>) -> Result<Option<T>> {
        let Some(Some(Column { text: Some((file, opened)), .. })) = self.columns.get(column) else { return Ok(None) };
        let index = match opened.get() {
            Some(index) => Ok(index),
            None => TextIndex::open(file.bytes.clone()).map(|index| opened.get_or_init(|| index)),
        };
        index.and_then(question).map(Some).map_err(|error| error.in_file(&file.path))
    }

    /// Checks every byte.
    pub fn verify(&self) -> Result<()> {
        self.ask(PageIndex::verify)?;
        if self.data.bytes.checksum(0..self.data.bytes.size()) != Some(self.header.checksum) {
            return Err(self.damaged());
        }
        (0..self.columns.len()).try_for_each(|column| self.ask_text(column, TextIndex::verify).map(drop))
    }

    fn damaged(&self) -> Error {
        self.data.damaged("the segment")
    }
}

fn group_starts(index: &PageIndex<Paged>) -> Result<Vec<usize>, Damaged> {
    let mut starts = vec![0];
    for &rows in index.attachment(attachment::GROUPS)? {
        let rows = Some(u32::from_le_bytes(rows) as usize).filter(|rows| (1..=GROUP_ROWS).contains(rows));
        starts.push(starts[starts.len() - 1] + rows.ok_or(Damaged)?);
    }
    Ok(starts)
}

fn column_numbers(index: &PageIndex<Paged>) -> Result<FxHashMap<String, u16>, Damaged> {
    let names: Vec<Option<String>> =
        serde_json::from_slice(index.attachment(attachment::NAMES)?).map_err(|_| Damaged)?;
    Ok(names.into_iter().zip(0..=u16::MAX).filter_map(|(name, number)| Some((name?, number))).collect())
}
