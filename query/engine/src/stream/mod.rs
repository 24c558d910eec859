//! A Markov stream as one snapshot holds it: its segments, read as one sequence of steps.
//!
//! Steps are numbered from 0 in (entity, time) order. Those numbers are called positions.

mod blocks_read;
mod details;
mod inference;
mod layers;
mod loss;
mod order;
mod pace;
mod part;
mod partition;
mod readings;
mod remote;
mod residence;
mod siblings;
mod span_file;
mod windows;
mod zoom_file;

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use arrow::array::{Array, StringArray};
use markhive_archive::segment::{MatrixPool, ReadingsFile};
use markhive_archive::{Archive, Paged, Snapshot, StreamEntry};
use markhive_automata::Groups;
use markhive_sets::Index;
use markhive_types::time::Clock;
use markhive_types::{Error, Names, Result, get_or_try};

pub(crate) use blocks_read::BlocksRead;
pub use details::{Correlations, MaxGap};
pub(crate) use details::{Details, GapRange};
pub use inference::Method;
pub(crate) use inference::{Inference, Selection};
pub use loss::Loss;
pub(crate) use markhive_archive::segment::{BlockTimes, Segment, Tail};
use order::Order;
pub(crate) use order::Span;
use pace::Pace;
pub(crate) use readings::READINGS;
use residence::Residence;
use siblings::Siblings;
pub(crate) use span_file::{LEAST_SPANNED_BLOCKS, SPANS, SpanFile};
pub(crate) use windows::Window;
pub(crate) use zoom_file::{FINEST, LEAST_ZOOMED_BLOCKS, ZOOM, ZoomBuilder, ZoomFile, stretch_lengths};

/// The role of the derived file that holds a segment's indexes.
pub(crate) const INDEX: &str = "index";

struct IndexFile {
    path: String,
    bytes: Paged,
    opened: OnceLock<Index<Paged>>,
}

/// A Markov stream, open for reading. Later commits do not change it.
pub struct MarkovStream {
    name: String,
    entry: StreamEntry,
    details: Details,
    states: Names,
    segments: Vec<Segment>,
    paces: Vec<Pace>,
    residence: Residence,
    indexes: Vec<IndexFile>,
    /// Only inferred segments have readings.
    readings: Vec<Option<ReadingsFile>>,
    span_files: Vec<Option<SpanFile>>,
    zoom_files: Vec<Option<ZoomFile>>,
    /// The only entities that it shows, if it is one partition.
    range: Option<markhive_archive::EntityRange>,
    order: Order,
    siblings: Siblings,
}

impl MarkovStream {
    /// Opens the stream as the latest commit left it.
    pub fn open(archive: &Archive, name: &str) -> Result<Self> {
        Self::from_snapshot(&archive.snapshot(Some(name))?, name)
    }

    pub(crate) fn from_snapshot(snapshot: &Snapshot, name: &str) -> Result<Self> {
        let entry = snapshot.stream(name)?;
        let details = Details::of(entry, name)?;
        let pool = MatrixPool::default();
        let opened = snapshot.archive().overlap(&entry.segments, |segment| {
            let path = snapshot.path_of(&segment.data);
            let open = |file| ReadingsFile::open(&snapshot.path_of(file), snapshot.paged(file)?);
            let data = Segment::open(&path, snapshot.paged(&segment.data)?, &pool)?;
            Ok((data, segment.derived.get(READINGS).map(open).transpose()?))
        })?;
        let (segments, readings): (Vec<_>, Vec<_>) = opened.into_iter().unzip();
        let (mut indexes, mut span_files, mut zoom_files) = (Vec::new(), Vec::new(), Vec::new());
        for segment in &entry.segments {
            let missing = || Error::damaged("the index").in_file(snapshot.path_of(&segment.data));
            let index = segment.derived.get(INDEX).ok_or_else(missing)?;
            indexes.push(IndexFile {
                path: snapshot.path_of(index),
                bytes: snapshot.paged(index)?,
                opened: OnceLock::new(),
            });
            let spans = |file| snapshot.paged(file).map(|bytes| SpanFile::new(snapshot.path_of(file), bytes));
            span_files.push(segment.derived.get(SPANS).map(spans).transpose()?);
            let zoom = |file| snapshot.paged(file).map(|bytes| ZoomFile::new(snapshot.path_of(file), bytes));
            zoom_files.push(segment.derived.get(ZOOM).map(zoom).transpose()?);
        }
        let paced = entry.segments.iter().zip(&segments);
        let mapped =
            paced.clone().map(|(entry, segment)| (snapshot.pager(&entry.data), entry.data.bytes, segment.blocks()));
        let residence = Residence::new(mapped);
        let paces = paced.map(|(entry, segment)| Pace::new(snapshot.pager(&entry.data), segment.blocks())).collect();
        let range = snapshot.archive().entity_range(name).cloned();
        let (states, order) = (details.states.iter().collect(), Order::of(&segments, &readings, range.as_ref())?);
        let (name, entry, siblings) = (name.to_owned(), entry.clone(), Siblings::of(snapshot));
        Ok(Self {
            name,
            entry,
            details,
            states,
            segments,
            paces,
            residence,
            indexes,
            readings,
            span_files,
            zoom_files,
            range,
            order,
            siblings,
        })
    }

    /// Whether no commit has changed the stream since it was opened.
    pub fn is_latest(&self, archive: &Archive) -> Result<bool> {
        Ok(archive.manifest()?.streams.get(&self.name) == Some(&self.entry))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn states(&self) -> &Names {
        &self.states
    }

    /// The groups of states that are stored with the stream.
    pub fn groups(&self) -> &Groups {
        &self.details.groups
    }

    pub fn clock(&self) -> Clock {
        self.details.clock
    }

    /// The gap between steps, if it is the same inside every run.
    pub fn even_step(&self) -> Option<i64> {
        self.details.gaps.filter(|gaps| gaps.smallest == gaps.largest).map(|gaps| gaps.smallest)
    }

    /// The median gap, as the writers reported it.
    pub fn usual_gap(&self) -> Option<i64> {
        self.details.usual_gap
    }

    /// What the stream was written with, and so the default for appends.
    pub fn max_gap(&self) -> Option<MaxGap> {
        self.details.max_gap
    }

    /// On a filtered stream, how many later readings each step has seen. Its moves are then backward conditionals.
    pub fn lag(&self) -> Option<usize> {
        self.details.method().lag()
    }

    /// On an approximate stream, how many particles it was inferred with.
    pub fn particles(&self) -> Option<usize> {
        self.details.method().particles()
    }

    pub fn steps(&self) -> u64 {
        self.order.entities.end()
    }

    pub fn runs(&self) -> u64 {
        self.order.runs.parts() as u64
    }

    /// The entities' names, sorted bytewise.
    pub fn entities(&self) -> &StringArray {
        &self.order.names
    }

    /// The place of a name in [`Self::entities`].
    pub fn find_entity(&self, name: &str) -> Option<usize> {
        let names = self.entities();
        let mut range = 0..names.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match names.value(middle).cmp(name) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => range.end = middle,
            }
        }
        None
    }

    /// Whether such an entity would be in another partition.
    pub(crate) fn leaves_out(&self, entity: &str) -> bool {
        self.range.as_ref().is_some_and(|range| !range.holds(entity))
    }

    pub(crate) fn details(&self) -> &Details {
        &self.details
    }

    pub(crate) fn entry(&self) -> &StreamEntry {
        &self.entry
    }

    #[inline]
    pub(crate) fn entity_steps(&self, entity: usize) -> Range<u64> {
        self.order.entities.range(entity)
    }

    #[inline]
    pub(crate) fn entity_at(&self, position: u64) -> usize {
        self.order.entities.find(position)
    }

    /// The whole run, across segments.
    #[inline]
    pub(crate) fn run_at(&self, position: u64) -> Range<u64> {
        self.order.runs.range(self.order.runs.find(position))
    }

    /// In order of position.
    pub(crate) fn spans(&self) -> &[Span] {
        &self.order.spans
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub(crate) fn index(&self, segment: usize) -> Result<&Index<Paged>> {
        let file = &self.indexes[segment];
        get_or_try(&file.opened, || Index::open(file.bytes.clone()).ok()).ok_or_else(|| self.damaged_index(segment))
    }

    /// How much of the indexes' tables of contents has been read.
    pub(crate) fn index_contents_read(&self) -> usize {
        self.indexes.iter().filter_map(|file| file.opened.get()).map(Index::contents_read).sum()
    }

    /// The error for a [`markhive_sets::Damaged`] from a segment's index.
    pub(crate) fn damaged_index(&self, segment: usize) -> Error {
        let IndexFile { path, bytes, .. } = &self.indexes[segment];
        bytes.blame(Error::damaged("the index").in_file(path))
    }

    pub(crate) fn tail(&self, entity: usize) -> Result<Tail> {
        let stored = self.order.tails[entity];
        self.segments[stored.segment].tail(stored.entity)
    }

    /// `None` if the stream has no such entity.
    pub(crate) fn tail_of(&self, entity: &str) -> Result<Option<Tail>> {
        self.find_entity(entity).map(|entity| self.tail(entity)).transpose()
    }
}

impl fmt::Debug for MarkovStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MarkovStream").field("name", &self.name).field("steps", &self.steps()).finish_non_exhaustive()
    }
}
