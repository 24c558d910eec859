//! A scan: the pages that may hold wanted rows, in partitions that are each read in order.

mod cursor;
mod filter;
mod gather;
mod hits;
mod locator;
mod merge;
mod near;
mod partition;
mod runs;
mod threads;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use markhive_files::Shape;
use markhive_sets::TileSet;
use markhive_types::{Context, Error, Result};
use roaring::RoaringBitmap;

use super::cache::CacheUser;
use super::segment::layout::{GROUP_PAGES, PAGE_ROWS};
use super::segment::{Segment, coded_text};
use super::{ColumnCache, EventStream};
use crate::{Condition, Near, Rows};
use filter::Selector;
use merge::Merge;
use near::Narrower;
use partition::Partitions;

/// So few rows near hits are not worth a second partition.
const FEW_ROWS: u64 = 1 << 14;

/// What to read of an event stream.
#[derive(Clone)]
pub struct ScanOptions {
    /// In any order, and maybe none.
    pub columns: Vec<usize>,
    /// Rows that fail it may be kept, except by a [`Condition::Text`] on an indexed column that is the condition
    /// itself or one of its [`Condition::All`].
    pub condition: Condition,
    /// At most.
    pub partitions: usize,
    pub cache: Option<ColumnCache>,
}

/// How many of something are read, and how many there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub read: u64,
    pub total: u64,
}

/// What the indexes have left for a scan to read. A page counts once, however many columns are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub segments: Share,
    pub row_groups: Share,
    pub pages: Share,
}

/// A planned scan. Its partitions are consecutive stretches of the stream's order.
pub struct Scan(Arc<Plan>);

struct Plan {
    shape: Shape,
    columns: Vec<usize>,
    schema: SchemaRef,
    /// In the order of their segments, which breaks ties.
    selections: Vec<Selection>,
    /// Lists of selections that follow one another, so that only the lists need merging.
    chains: Vec<Vec<usize>>,
    partitions: Partitions,
    /// The first entity to read and the first not to, if the stream is only a part of the stored one.
    edges: [Option<Vec<u8>>; 2],
    /// How many partitions may be read at once.
    readers: usize,
    /// What a row takes in memory, in the segment where that is most.
    row_bytes: usize,
    reading: Reading,
    cache: Option<CacheUser>,
    context: Context,
}

/// What is read of one segment.
struct Selection {
    segment: Arc<Segment>,
    pages: TileSet,
    /// The only rows to keep, if the indexes know them.
    rows: Option<RoaringBitmap>,
}

impl Scan {
    pub(crate) fn plan(
        stream: &EventStream,
        options: &ScanOptions,
        near: Option<&Near>,
        context: &Context,
    ) -> Result<Self> {
        Self::plan_for(stream, options, near, None, context)
    }

    /// With `entity_readers`, it is the scan of [`EventStream::scan_entities`].
    pub(super) fn plan_for(
        stream: &EventStream,
        options: &ScanOptions,
        near: Option<&Near>,
        entity_readers: Option<usize>,
        context: &Context,
    ) -> Result<Self> {
        let cache = options.cache.as_ref().map(ColumnCache::begin_scan);
        let mut selections =
            Selector::new(&stream.within_partition(&options.condition), stream)?.select_all(stream, context)?;
        if let Some(near) = near {
            Narrower { stream, cache: cache.as_ref(), context }.narrow(near, &options.condition, &mut selections)?;
        }
        let mut reading = Reading::default();
        selections.iter().for_each(|selection| reading.add(&selection.pages, &selection.segment.all_pages()));
        selections.retain(|selection| !selection.pages.is_empty());
        let kept: Option<u64> = selections.iter().map(|own| own.rows.as_ref().map(RoaringBitmap::len)).sum();
        let most = if near.and(kept).is_some_and(|rows| rows <= FEW_ROWS) { 1 } else { options.partitions };
        // Rows without columns have no order, and cost next to nothing.
        let (chains, partitions) = match options.columns.is_empty() {
            true => (vec![(0..selections.len()).collect()], Partitions::single()),
            false => {
                let partitions = Partitions::new(&selections, &stream.shape, most, entity_readers.is_some())?;
                (merge::chains(&selections)?, partitions)
            }
        };
        // A merge would copy whole dictionaries, over and over.
        let is_coded = entity_readers.is_some() && chains.len() == 1;
        let shape = if is_coded { with_coded_text(stream) } else { stream.shape.clone() };
        let schema = Arc::new(shape.schema.project(&options.columns).map_err(Error::invalid)?);
        Ok(Self(Arc::new(Plan {
            shape,
            readers: partitions.count().min(entity_readers.unwrap_or(usize::MAX)),
            columns: options.columns.clone(),
            schema,
            row_bytes: selections.iter().map(|selection| selection.segment.row_bytes()).fold(1, usize::max),
            selections,
            chains,
            partitions,
            edges: stream.edge_keys(),
            reading,
            cache,
            context: context.clone(),
        })))
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    pub fn partitions(&self) -> usize {
        self.0.partitions.count()
    }

    /// One partition's rows, in order. Each call reads them afresh.
    pub fn rows(&self, partition: usize) -> Rows {
        let mut merge = Merge::new(self.0.clone(), partition);
        Rows::new(self.schema(), std::iter::from_fn(move || merge.next_batch().transpose()))
    }

    /// Whether it is sure that no entity is in two partitions.
    pub fn keeps_entities_whole(&self) -> bool {
        self.0.partitions.keep_entities_whole()
    }

    /// The rows in all partitions together.
    pub fn most_rows(&self) -> u64 {
        let rows = |Selection { segment, pages, rows }: &Selection| -> u64 {
            let kept = |page: Range<usize>| match rows {
                Some(rows) => rows.range_cardinality(page.start as u32..page.end as u32),
                None => page.len() as u64,
            };
            pages.tiles().map(|page| kept(segment.page_rows(page))).sum()
        };
        self.0.selections.iter().map(rows).sum()
    }

    pub fn reading(&self) -> Reading {
        self.0.reading
    }
}

/// The stream's shape, with a dictionary for each column of text but the entity and those that are indexed by word.
fn with_coded_text(stream: &EventStream) -> Shape {
    let coded = |(column, field): (usize, &FieldRef)| {
        let stays = Some(column) == stream.shape.entity || stream.text_columns().contains(&column);
        match field.data_type() {
            DataType::Utf8 if !stays => Arc::new(field.as_ref().clone().with_data_type(coded_text())),
            _ => field.clone(),
        }
    };
    let fields: Vec<_> = stream.shape.schema.fields().iter().enumerate().map(coded).collect();
    Shape { schema: Arc::new(Schema::new(fields)), ..stream.shape.clone() }
}

impl Plan {
    /// How many pages each chain of each partition may hold decoded.
    fn pages_at_once(&self) -> usize {
        let share = self.context.memory() / 4 / (self.chains.len() * self.readers).max(1);
        (share / self.row_bytes / PAGE_ROWS).clamp(1, GROUP_PAGES)
    }

    fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
            .map_err(|_| Error::damaged("a segment"))
    }
}

impl Reading {
    fn add(&mut self, read: &TileSet, all: &TileSet) {
        let add = |share: &mut Share, count: fn(&TileSet) -> usize| {
            *share = Share { read: share.read + count(read) as u64, total: share.total + count(all) as u64 };
        };
        add(&mut self.segments, |pages| usize::from(!pages.is_empty()));
        add(&mut self.row_groups, |pages| pages.blocks().iter().filter(|&&group| group != 0).count());
        add(&mut self.pages, TileSet::len);
    }
}
