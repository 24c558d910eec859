//! Placing the rows of files: each gets its entity, its time and its origin.

use std::path::Path;
use std::sync::Arc;

use markhive_archive::Scratch;
use markhive_files::{Batch, Labels, Table};
use markhive_types::time::{Clock, parse_zone};
use markhive_types::{Context, Error, Names, Result, quoted_list};
use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::Times;
use super::entities::{BoundedNames, Entities, name_from_path};
use super::sources::Sources;
use super::{Input, InputOptions, Keys, Origin, Record, Sorted};
use crate::stream::MarkovStream;
use crate::write::StreamWriter;
use crate::{Condition, EventStream, ScanOptions};

pub type Sorter = markhive_archive::sort::Sorter<Record>;

/// Bytes beyond which a sort only gets slower: fresh pages cost more than merging along ordered stretches does.
const LARGEST_SORT: usize = 64 << 20;

/// A file that is being read.
pub struct File {
    number: usize,
    keys: Keys,
    /// The entity of every row, if there is no column for it.
    entity: u32,
    /// Rows so far by entity, if there is no time column.
    counts: FxHashMap<u32, i64>,
}

/// Reads any number of files against one list of entities and one clock.
pub struct Reader<'a> {
    pub options: &'a InputOptions,
    pub context: &'a Context,
    stored: Option<Arc<MarkovStream>>,
    scratch: Scratch,
    entity_pattern: Option<Regex>,
    times: Times,
    files: Sources,
    entities: Entities,
    /// For each entity that is named after a file, that file.
    namesakes: FxHashMap<u32, usize>,
    run_labels: BoundedNames,
    notices: FxHashSet<String>,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a InputOptions, writer: &StreamWriter, context: &'a Context) -> Result<Self> {
        if options.entity_column.is_some() && options.entity_from.is_some() {
            return Err(Error::invalid("--entity-column and --entity-from both name the entity").fix("give only one"));
        }
        let entity_pattern = options.entity_from.as_deref().map(Regex::new).transpose();
        let stored = writer.existing();
        Ok(Self {
            options,
            context,
            scratch: writer.scratch(),
            entity_pattern: entity_pattern.map_err(|error| Error::invalid(error).in_file("--entity-from"))?,
            times: Times::new(options, stored.as_ref().map(|stream| stream.clock()))?,
            stored,
            files: Sources::default(),
            entities: Entities::default(),
            namesakes: FxHashMap::default(),
            run_labels: BoundedNames::default(),
            notices: FxHashSet::default(),
        })
    }

    pub fn sorter(&self) -> Sorter {
        Sorter::new((self.context.memory() / 4).min(LARGEST_SORT), self.scratch.clone())
    }

    /// Opens each file in turn, as one stage of the job.
    pub fn each_table(
        &mut self,
        stage: &str,
        paths: &[impl AsRef<Path>],
        mut read: impl FnMut(&mut Self, &Path, Table) -> Result<()>,
    ) -> Result<()> {
        for (number, path) in paths.iter().enumerate() {
            let table = Table::open(path.as_ref())?;
            if number == 0 {
                self.context.stage(stage, table.rows().filter(|_| paths.len() == 1));
            }
            read(self, path.as_ref(), table)?;
        }
        Ok(())
    }

    /// Opens an event stream in place of any files, as one stage of the job.
    pub fn stream_table(&mut self, stage: &str, stream: &Arc<EventStream>) -> Table {
        self.files.is_stream = true;
        self.context.stage(stage, Some(stream.rows()));
        let (name, schema) = (format!("stream `{}`", stream.name()), stream.shape().schema.clone());
        let (stream, context) = (stream.clone(), self.context.clone());
        Table::from_batches(name, &schema, move |columns| {
            let options = ScanOptions { columns, condition: Condition::Anything, partitions: 1, cache: None };
            let scan = stream.scan(&options, &context)?;
            Ok((0..scan.partitions()).flat_map(move |partition| scan.rows(partition)))
        })
    }

    /// Says something of a file, unless it has been said of another.
    pub fn notice(&mut self, file: &str, message: String) {
        if !self.notices.contains(&message) {
            self.context.notice(format_args!("{file}: {message}"));
            self.notices.insert(message);
        }
    }

    /// What names the entity of a file with no entity column.
    pub fn path_part(&self) -> &'static str {
        match self.entity_pattern {
            _ if self.files.is_stream => "the stream's name",
            Some(_) => "the file's path",
            None => "the file's name",
        }
    }

    /// Begins a file whose rows make steps.
    pub fn begin(&mut self, path: &Path, name: &str, keys: Keys) -> Result<File> {
        if keys.entity.is_some() {
            return Ok(self.file(name, keys, 0));
        }
        let entity = match &self.entity_pattern {
            None if self.files.is_stream => path.to_string_lossy().into_owned(),
            pattern => name_from_path(path, pattern.as_ref())?,
        };
        let entity = self.entity(&entity)?;
        // A pattern may gather an entity's files on purpose, provided that their times keep them apart.
        let gathered = self.entity_pattern.is_some() && keys.time.is_some();
        if let Some(other) = self.namesakes.insert(entity, self.files.names.len()).filter(|_| !gathered) {
            let (other, entity) = (&self.files.names[other], self.entities.known.name(entity));
            return Err(Error::invalid(format!("this file and {other} would both be the entity `{entity}`"))
                .fix("take distinct names from their paths with --entity-from, or name a column with --entity-column")
                .in_file(name));
        }
        Ok(self.file(name, keys, entity))
    }

    /// Begins a file that says more about the steps of earlier ones.
    pub fn begin_companion(&mut self, path: &Path, name: &str, keys: Keys) -> Result<File> {
        let known = &self.entities.known.names;
        if keys.entity.is_some() || known.list().len() == 1 {
            return Ok(self.file(name, keys, 0));
        }
        let wanted = name_from_path(path, self.entity_pattern.as_ref())?;
        let entity = known.number(&wanted).ok_or_else(|| {
            let choices = quoted_list(known.list());
            Error::invalid(format!("there is no entity column, and the name `{wanted}` is not among {choices}"))
                .fix("add an entity column, or find the same names in both files' paths with --entity-from")
                .in_file(name)
        })?;
        Ok(self.file(name, keys, entity))
    }

    fn file(&mut self, name: &str, keys: Keys, entity: u32) -> File {
        self.files.names.push(name.to_owned());
        File { number: self.files.names.len() - 1, keys, entity, counts: FxHashMap::default() }
    }

    fn entity(&mut self, name: &str) -> Result<u32> {
        self.entities.known.intern(name, "the list of entities", self.context)
    }

    /// Sets `rows` to a record for each row of the batch, with no value yet. Run labels go straight to the sorter.
    pub fn place(&mut self, file: &mut File, batch: &Batch, rows: &mut Vec<Record>, sorter: &mut Sorter) -> Result<()> {
        self.context.progress(batch.len() as u64)?;
        let blank = Record { entity: file.entity, ..Record::default() };
        rows.clear();
        rows.extend((0..batch.len()).map(|row| Record { origin: Origin::new(file.number, batch.line(row)), ..blank }));
        let Some(first) = rows.first().map(|row| row.origin) else { return Ok(()) };

        if let Some(column) = file.keys.entity {
            let labels = self.filled(batch.labels(column)?, rows, "entity")?;
            let numbers = labels.names.iter().map(|name| self.entity(name)).collect::<Result<Vec<_>>>()?;
            rows.iter_mut().zip(labels.keys).for_each(|(row, key)| row.entity = numbers[key as usize]);
        }
        let (clock, times) = match file.keys.time {
            Some(column) => batch.times(column, &self.times.reader)?,
            None => (Clock::Integer, count_rows(rows, &mut file.counts)),
        };
        self.times.admit(clock).map_err(|error| self.at(first, error))?;
        for (row, time) in rows.iter_mut().zip(times) {
            row.time = self.times.convert(time).map_err(|error| self.at(row.origin, error))?;
        }
        file.keys.run.map_or(Ok(()), |column| self.add_run_labels(batch.labels(column)?, rows, sorter))
    }

    /// Takes the zone of a batch's times from a column, as `export` writes it.
    pub fn take_zone(&mut self, file: &File, batch: &Batch, column: usize) -> Result<()> {
        let zone = match batch.labels(column)?.names.as_slice() {
            [name] => parse_zone(name),
            names => Err(Error::invalid(format!("the `tz` column names several zones: {}", quoted_list(names)))
                .fix("give each time its offset, and choose the stream's zone with --tz")),
        };
        let zone = zone.map_err(|error| self.at(Origin::new(file.number, batch.line(0)), error))?;
        self.times.name_zone(zone, self.options.time_format.as_deref());
        Ok(())
    }

    fn add_run_labels(&mut self, labels: Labels, rows: &[Record], sorter: &mut Sorter) -> Result<()> {
        let labels = self.filled(labels, rows, "run")?;
        let numbers = labels.names.iter().map(|name| self.run_labels.intern(name, "the list of runs", self.context));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let label = |(row, key): (&Record, u32)| Record {
            codes: [Record::RUN, 0],
            value: numbers[key as usize].into(),
            ..*row
        };
        let mut records: Vec<_> = rows.iter().zip(labels.keys).map(label).collect();
        records.dedup_by_key(|record| (record.entity, record.time, record.value));
        self.add(&records, sorter)
    }

    /// Refuses labels of which any is empty.
    fn filled(&self, labels: Labels, rows: &[Record], what: &str) -> Result<Labels> {
        let empty = labels.names.iter().position(String::is_empty);
        match empty.and_then(|empty| labels.keys.iter().position(|&key| key as usize == empty)) {
            Some(row) => Err(self.at(rows[row].origin, Error::invalid(format!("the {what} is empty")))),
            None => Ok(labels),
        }
    }

    pub fn add(&mut self, records: &[Record], sorter: &mut Sorter) -> Result<()> {
        sorter.extend(records, &mut self.entities)
    }

    pub fn sort(&mut self, sorter: Sorter) -> Result<Sorted> {
        sorter.finish(&mut self.entities)
    }

    pub fn at(&self, origin: Origin, error: Error) -> Error {
        self.files.at(origin, error)
    }

    /// Names a placed row's entity and time.
    pub fn step_name(&self, row: &Record) -> String {
        Input::name_step(self.entities.known.name(row.entity), self.times.clock().unwrap_or(Clock::Integer), row.time)
    }

    /// Fails if no row has been placed.
    pub fn clock(&self) -> Result<Clock> {
        self.times.clock().ok_or_else(|| match self.files.names.as_slice() {
            [only] => Error::invalid("there are no rows").in_file(only),
            _ => Error::invalid("there are no rows in any of the files"),
        })
    }

    /// Names are text and are never merged, but one typed in two ways would split a run in silence.
    pub fn notice_lookalikes(&self, what: &str, names: &Names) {
        if let Some([first, second]) = names.lookalikes() {
            self.context
                .notice(format_args!("`{first:.60}` and `{second:.60}` look alike, but are kept as two {what}"));
        }
    }

    pub fn finish(self) -> Result<Input<'a>> {
        let clock = self.clock()?;
        self.notice_lookalikes("entities", &self.entities.known.names);
        let Self { context, stored, files, entities, run_labels, .. } = self;
        Ok(Input { context, clock, stored, files, entities, run_labels })
    }
}

/// Numbers each entity's rows from 0.
fn count_rows(rows: &[Record], counts: &mut FxHashMap<u32, i64>) -> Vec<i64> {
    let mut times = Vec::with_capacity(rows.len());
    for stretch in rows.chunk_by(|a, b| a.entity == b.entity) {
        let count = counts.entry(stretch[0].entity).or_default();
        times.extend((*count..).take(stretch.len()));
        *count += stretch.len() as i64;
    }
    times
}
