//! Event streams, Markov streams and files, as sources.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use markhive_engine::partition::Reach;
use markhive_engine::{
    AnswerTable, AnyStream, Condition, EventStream, MarkovTable, Near, Plan, Rows, ScanOptions, Share,
};
use markhive_files::{Dataset, ReadOptions};
use markhive_text::TextIndex;
use markhive_types::time::Tz;
use markhive_types::{Context, Error, Result};

use super::{Access, Feed, Source};

pub fn stream(stream: AnyStream) -> Result<Arc<dyn Source>> {
    match stream {
        AnyStream::Events(stream) => Ok(Arc::new(Events { stream, near: None })),
        AnyStream::Markov(stream) => markov(MarkovTable::Long(stream)),
    }
}

/// A stream whose rows are yet to come.
pub fn unread(schema: SchemaRef) -> Arc<dyn Source> {
    Arc::new(Unread(schema))
}

struct Unread(SchemaRef);

impl Source for Unread {
    fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    fn feed(&self, _: &[usize], _: Condition, _: usize, _: &Access) -> Result<Feed> {
        Err(Error::invalid("a live stream cannot be scanned"))
    }
}

pub fn events_near(stream: Arc<EventStream>, near: Near) -> Arc<dyn Source> {
    Arc::new(Events { stream, near: Some(near) })
}

pub fn markov(table: MarkovTable) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(Markov { schema: table.schema()?, table }))
}

pub fn answer(table: AnswerTable) -> Arc<dyn Source> {
    Arc::new(table)
}

/// A file, or the files that a glob names.
pub fn files(path: &Path, tz: Option<Tz>, context: &Context) -> Result<Arc<dyn Source>> {
    let mut dataset = Dataset::open(&[path.to_owned()], &ReadOptions { tz, ..ReadOptions::default() }, context)?;
    dataset.settle()?;
    Ok(Arc::new(Files(Arc::new(dataset))))
}

/// Where the leading `keys` are among `columns`, as far as they all are.
fn positions(keys: impl IntoIterator<Item = usize>, columns: &[usize]) -> Vec<usize> {
    keys.into_iter().map_while(|key| columns.iter().position(|&column| column == key)).collect()
}

fn share(Share { read, total }: Share, of: &str) -> String {
    format!("{read} of {total} {of}")
}

struct Events {
    stream: Arc<EventStream>,
    near: Option<Near>,
}

impl Source for Events {
    fn reach(&self) -> Reach {
        self.stream.shape().entity.map_or(Reach::Shared, Reach::entity)
    }

    fn schema(&self) -> SchemaRef {
        self.stream.shape().schema.clone()
    }

    fn feed(&self, columns: &[usize], condition: Condition, partitions: usize, access: &Access) -> Result<Feed> {
        let is_whole = condition == Condition::Anything && self.near.is_none() && !self.stream.is_partition();
        let cache = Some(access.cache.clone());
        let options = ScanOptions { columns: columns.to_vec(), condition, partitions, cache };
        let scan = match &self.near {
            Some(near) => self.stream.scan_near(&options, near, &access.context)?,
            None => self.stream.scan(&options, &access.context)?,
        };
        let (shape, reading, rows) = (self.stream.shape(), scan.reading(), scan.most_rows() as usize);
        Ok(Feed {
            partitions: scan.partitions(),
            order: positions(shape.entity.into_iter().chain(shape.time), columns),
            whole_column: positions(shape.entity.filter(|_| scan.keeps_entities_whole()), columns).pop(),
            count: if is_whole { Precision::Exact(self.stream.rows() as usize) } else { Precision::Inexact(rows) },
            reading: Box::new(move || {
                let (segments, groups) = (share(reading.segments, "segments"), share(reading.row_groups, "row groups"));
                Some(format!("reads {segments}, {groups}, {}", share(reading.pages, "pages")))
            }),
            rows: Box::new(move |partition| Ok(scan.rows(partition))),
        })
    }

    fn events(&self) -> Option<&Arc<EventStream>> {
        Some(&self.stream)
    }

    fn indexes_text(&self, column: usize) -> bool {
        self.stream.text_columns().contains(&column)
    }

    fn text_indexes(&self, column: usize) -> Result<Vec<TextIndex>> {
        self.stream.text_indexes(column)
    }
}

struct Markov {
    table: MarkovTable,
    schema: SchemaRef,
}

impl Source for Markov {
    fn reach(&self) -> Reach {
        self.table.reach()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn feed(&self, columns: &[usize], condition: Condition, _: usize, access: &Access) -> Result<Feed> {
        let mut table = self.table.clone();
        if let MarkovTable::Matches { options, .. } = &mut table
            && !access.use_indexes
        {
            options.plan = Plan::Scan;
        }
        let order = if table.is_ordered() { positions([0, 1], columns) } else { Vec::new() };
        let count = Precision::Inexact(table.estimated_rows() as usize);
        let (columns, context) = (columns.to_vec(), access.context.clone());
        let counter = Arc::new(Mutex::new(None));
        let latest = counter.clone();
        Ok(Feed {
            partitions: 1,
            whole_column: order.first().copied(),
            order,
            count,
            rows: Box::new(move |_| {
                let (rows, blocks) = table.scan(&columns, &condition, &context)?;
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(blocks);
                Ok(rows)
            }),
            reading: Box::new(move || {
                let blocks = counter.lock().unwrap_or_else(PoisonError::into_inner).as_ref()?()?;
                Some(format!("reads {}", share(blocks, "blocks")))
            }),
        })
    }
}

impl Source for AnswerTable {
    fn reach(&self) -> Reach {
        self.reach
    }

    fn schema(&self) -> SchemaRef {
        self.schema()
    }

    fn feed(&self, columns: &[usize], condition: Condition, _: usize, access: &Access) -> Result<Feed> {
        let (table, columns, context) = (self.clone(), columns.to_vec(), access.context.clone());
        Ok(Feed {
            partitions: 1,
            rows: Box::new(move |_| table.scan(&columns, &condition, &context)),
            order: Vec::new(),
            whole_column: None,
            count: Precision::Absent,
            reading: Box::new(|| None),
        })
    }
}

struct Files(Arc<Dataset>);

impl Source for Files {
    fn reach(&self) -> Reach {
        Reach::Shared
    }

    fn schema(&self) -> SchemaRef {
        self.0.shape().schema.clone()
    }

    fn feed(&self, columns: &[usize], _: Condition, _: usize, _: &Access) -> Result<Feed> {
        let schema = Arc::new(self.schema().project(columns).map_err(Error::invalid)?);
        let (dataset, columns) = (self.0.clone(), columns.to_vec());
        Ok(Feed {
            partitions: 1,
            rows: Box::new(move |_| Ok(Rows::new(schema.clone(), dataset.batches(&columns)?))),
            order: Vec::new(),
            whole_column: None,
            count: Precision::Inexact(self.0.estimated_rows() as usize),
            reading: Box::new(|| None),
        })
    }
}
