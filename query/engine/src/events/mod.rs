//! An event stream as one snapshot holds it: its segments, read as one sequence of rows.
//!
//! Invariant: rows come in (entity, time) order, and tied rows in the order of their segments.

mod cache;
mod details;
mod encode;
mod entities;
mod extents;
mod history;
mod keys;
mod preload;
mod scan;
mod segment;
pub(crate) mod write;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use markhive_archive::{Archive, Snapshot, StreamEntry};
use markhive_files::Shape;
use markhive_text::TextIndex;
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Result};

pub use cache::ColumnCache;
pub(crate) use details::EventDetails;
pub(crate) use encode::write_segments;
pub use history::{ARRIVAL, Surplus, TAKEN};
use keys::Keys;
pub use scan::{Reading, Scan, ScanOptions, Share};
use segment::Segment;

use crate::matching::RowGaps;
use crate::{Condition, Near, Rows};

/// An event stream, open for reading. Later commits do not change it.
pub struct EventStream {
    name: String,
    entry: StreamEntry,
    details: EventDetails,
    shape: Shape,
    segments: Vec<Arc<Segment>>,
    /// The only entities that scans give, if it is one partition.
    range: Option<markhive_archive::EntityRange>,
    /// Those of the whole stream, once they are known.
    pub(crate) gaps: OnceLock<RowGaps>,
}

impl EventStream {
    /// Opens the stream as the latest commit left it.
    pub fn open(archive: &Archive, name: &str) -> Result<Self> {
        Self::from_snapshot(&archive.snapshot(Some(name))?, name)
    }

    pub(crate) fn from_snapshot(snapshot: &Snapshot, name: &str) -> Result<Self> {
        let entry = snapshot.stream(name)?;
        let details = EventDetails::of(entry, name)?;
        let shape = details.shape();
        let open = |segment: &_| Segment::open(snapshot, segment, &shape.schema).map(Arc::new);
        let segments = snapshot.archive().overlap(&entry.segments, open)?;
        let (range, gaps) = (snapshot.archive().entity_range(name).cloned(), RowGaps::noted_in(entry));
        Ok(Self { name: name.to_owned(), entry: entry.clone(), details, shape, segments, range, gaps })
    }

    /// The stream as it would be with only these segments.
    pub(crate) fn part(&self, segments: Range<usize>) -> Self {
        let entry = StreamEntry {
            id: self.entry.id.clone(),
            details: self.entry.details.clone(),
            segments: self.entry.segments[segments.clone()].to_vec(),
        };
        let (details, shape) = (self.details.clone(), self.shape.clone());
        let (segments, range) = (self.segments[segments].to_vec(), self.range.clone());
        Self { name: self.name.clone(), entry, details, shape, segments, range, gaps: OnceLock::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// `None` for a table.
    pub fn clock(&self) -> Option<Clock> {
        Some(match self.shape.schema.field(self.shape.time?).data_type() {
            DataType::Timestamp(_, zone) => {
                Clock::Timestamp(zone.as_ref().and_then(|zone| zone.parse().ok()).unwrap_or(Tz::UTC))
            }
            _ => Clock::Integer,
        })
    }

    /// In a partition, those of its segments, which may hold other entities too.
    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| segment.rows() as u64).sum()
    }

    /// The columns that are indexed word by word.
    pub fn text_columns(&self) -> &[usize] {
        self.details.text()
    }

    /// The indexes of a text column: one for each segment that has the column.
    pub fn text_indexes(&self, column: usize) -> Result<Vec<TextIndex>> {
        self.segments.iter().filter_map(|segment| segment.text_index(column).transpose()).collect()
    }

    /// Asks the indexes which pages may hold wanted rows. No page is read until rows are taken.
    pub fn scan(self: &Arc<Self>, options: &ScanOptions, context: &Context) -> Result<Scan> {
        Scan::plan(self, options, None, context)
    }

    /// As [`Self::scan`], but no entity is in two partitions, of which at most `readers` are read at once. Text other
    /// than the entity may come as a dictionary, which is quicker to decode, to keep and to test.
    pub(crate) fn scan_entities(&self, options: &ScanOptions, readers: usize, context: &Context) -> Result<Scan> {
        Scan::plan_for(self, options, None, Some(readers), context)
    }

    /// As [`Self::scan`], less the rows that are far from every hit, if hits are rare. It reads pages to find them.
    pub fn scan_near(self: &Arc<Self>, options: &ScanOptions, near: &Near, context: &Context) -> Result<Scan> {
        Scan::plan(self, options, Some(near), context)
    }

    /// Every row and column, in order.
    pub fn all_rows(self: &Arc<Self>, context: &Context) -> Result<Rows> {
        self.read_columns((0..self.shape.schema.fields().len()).collect(), context)
    }

    fn read_columns(&self, columns: Vec<usize>, context: &Context) -> Result<Rows> {
        let options = ScanOptions { columns, condition: Condition::Anything, partitions: 1, cache: None };
        Ok(Scan::plan(self, &options, None, context)?.rows(0))
    }

    pub(crate) fn entry(&self) -> &StreamEntry {
        &self.entry
    }

    pub(crate) fn details(&self) -> &EventDetails {
        &self.details
    }

    /// Of the files that the rows were loaded from.
    pub(crate) fn fingerprints(&self) -> Result<Vec<u64>> {
        let each = self.segments.iter().map(|segment| segment.fingerprints());
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The earliest and the latest time.
    pub(crate) fn time_range(&self) -> Result<Option<(i64, i64)>> {
        self.shape.time.map_or(Ok(None), |time| self.integer_range(time))
    }

    /// The least and the greatest value in a column of integers or timestamps.
    pub fn integer_range(&self, column: usize) -> Result<Option<(i64, i64)>> {
        let each: Vec<_> = self.segments.iter().map(|segment| segment.integer_range(column)).collect::<Result<_>>()?;
        Ok(each.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))))
    }

    /// Reads the entity column. A stream without one has no entities.
    pub(crate) fn count_entities(&self) -> Result<u64> {
        let Some(entity) = self.shape.entity else { return Ok(0) };
        let (mut count, mut latest) = (0, None);
        for batch in self.read_columns(vec![entity], &Context::default())? {
            let batch = batch?;
            let (keys, rows) = (Keys::new(Some(batch.column(0)), None), batch.num_rows());
            count += u64::from(latest.replace(keys.position(rows - 1)) != Some(keys.position(0)));
            count += (1..rows).filter(|&row| keys.at(row) != keys.at(row - 1)).count() as u64;
        }
        Ok(count)
    }

    /// Checks every byte.
    pub(crate) fn verify(&self, context: &Context) -> Result<()> {
        self.segments.iter().try_for_each(|segment| context.check_cancelled().and_then(|()| segment.verify()))
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").field("name", &self.name).field("rows", &self.rows()).finish_non_exhaustive()
    }
}
