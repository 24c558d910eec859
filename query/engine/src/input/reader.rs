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

pub fn sort_memory(context: &Context) -> usize {
    (context.memory() / 4).min(LARGEST_SORT)
}

/// A file that is being read.
pub struct File {
    number: usize,
    keys: Keys,
    /// The entity of every row, if there is no column for it.
    entity: u32,
    /// Rows so far by entity, if there is no time column.
    counts: FxHashMap<u32, i64>,
}

impl File {
    #[inline]
    pub fn origin(&self, batch: &Batch, row: usize) -> Origin {
        Origin::new(self.number, batch.line(row))
    }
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
        let stored = writer.existing();
        let reader = Self::on_clock(options, stored.as_ref().map(|stream| stream.clock()), writer.scratch(), context)?;
        Ok(Self { stored, ..reader })
    }

    /// A reader for which `--step` may mean a grid. `stored` is the clock of the stream that is being appended to.
    pub fn of_readings(
        options: &'a InputOptions,
        stored: Option<Clock>,
        scratch: Scratch,
        context: &'a Context,
    ) -> Result<Self> {
        let mut reader = Self::on_clock(options, stored, scratch, context)?;
        reader.times.allows_grid = true;
        Ok(reader)
    }

    fn on_clock(
        options: &'a InputOptions,
        stored: Option<Clock>,
        scratch: Scratch,
        context: &'a Context,
    ) -> Result<Self> {
        if options.entity_column.is_some() && options.entity_from.is_some() {
            return Err(Error::invalid("--entity-column and --entity-from both name the entity").fix("give only one"));
        }
        let entity_pattern = options.entity_from.as_deref().map(Regex::new).transpose();
        Ok(Self {
            options,
            context,
            scratch,
            entity_pattern: entity_pattern.map_err(|error| Error::invalid(error).in_file("--entity-from"))?,
            times: Times::new(options, stored)?,
            stored: None,
            files: Sources::default(),
            entities: Entities::default(),
            namesakes: FxHashMap::default(),
            run_labels: BoundedNames::default(),
            notices: FxHashSet::default(),
        })
    }

    pub fn sorter(&self) -> Sorter {
        Sorter::new(sort_memory(self.context), self.scratch.clone())
    }

    /// Opens each file in turn, as one stage of the job.
    pub fn each_table(
        &mut self,
        stage: &str,
        paths: &[impl AsRef<Path>],
        mut read: impl FnMut(&mut Self, &Path, Table) -> Result<()>,
    ) -> Result<()> {
        for (number, path) in paths.iter().enumerate() {
            let table = Table::open_in(path.as_ref(), self.context)?;
            if number == 0 {
                self.context.stage(stage, table.rows().filter(|_| paths.len() == 1));
            }
            read(self, path.as_ref(), table)?;
        }
        Ok(())
    }

    /// Opens an event stream in place of any files. Some rows that fail the condition may be left out.
    pub fn stream_table(&mut self, stream: &Arc<EventStream>, condition: Condition) -> Table {
        self.files.is_stream = true;
        let (name, schema) = (format!("stream `{}`", stream.name()), stream.shape().schema.clone());
        let (stream, context) = (stream.clone(), self.context.clone());
        Table::from_batches(name, &schema, move |columns| {
            let options = ScanOptions { columns, condition, partitions: 1, cache: None };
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
        let (entities, times) = self.locate(file, batch)?;
        let record =
            |(row, (entity, time))| Record { entity, time, origin: file.origin(batch, row), ..Record::default() };
        rows.clear();
        rows.extend(entities.into_iter().zip(times).enumerate().map(record));
        let Some(column) = file.keys.run else { return Ok(()) };
        let label = |(row, number): (&Record, u32)| Record { codes: [Record::RUN, 0], value: number.into(), ..*row };
        let mut records: Vec<_> = rows.iter().zip(self.run_numbers(file, batch, column)?).map(label).collect();
        records.dedup_by_key(|record| (record.entity, record.time, record.value));
        self.add(&records, sorter)
    }

    /// The entity and the time of each row.
    pub fn locate(&mut self, file: &mut File, batch: &Batch) -> Result<(Vec<u32>, Vec<i64>)> {
        self.context.progress(batch.len() as u64)?;
        let entities = match file.keys.entity {
            Some(column) => numbered(self.filled(file, batch, column, "entity")?, |name| self.entity(name))?,
            None => vec![file.entity; batch.len()],
        };
        let times = match file.keys.time {
            Some(column) => self.times(file, batch, column)?,
            None => {
                let counts = count_rows(&entities, &mut file.counts);
                self.convert(file, batch, Clock::Integer, counts)?
            }
        };
        Ok((entities, times))
    }

    /// A column of times, on the one clock.
    pub fn times(&mut self, file: &File, batch: &Batch, column: usize) -> Result<Vec<i64>> {
        let (clock, times) = batch.times(column, &self.times.reader)?;
        self.convert(file, batch, clock, times)
    }

    fn convert(&mut self, file: &File, batch: &Batch, clock: Clock, mut times: Vec<i64>) -> Result<Vec<i64>> {
        self.admit(clock).map_err(|error| self.at(file.origin(batch, 0), error))?;
        if self.is_numbering() {
            for (row, time) in times.iter_mut().enumerate() {
                *time = self.times.convert(*time).map_err(|error| self.at(file.origin(batch, row), error))?;
            }
        }
        Ok(times)
    }

    /// Takes note of the clock that some times are on.
    pub fn admit(&mut self, clock: Clock) -> Result<()> {
        self.times.admit(clock)
    }

    /// Whether `--step` is turning step numbers into times.
    pub fn is_numbering(&self) -> bool {
        self.times.is_numbering()
    }

    /// Takes the zone of a batch's times from a column, as `export` writes it.
    pub fn take_zone(&mut self, file: &File, batch: &Batch, column: usize) -> Result<()> {
        let zone = match batch.labels(column)?.names.as_slice() {
            [name] => parse_zone(name),
            names => Err(Error::invalid(format!("the `tz` column names several zones: {}", quoted_list(names)))
                .fix("give each time its offset, and choose the stream's zone with --tz")),
        };
        let zone = zone.map_err(|error| self.at(file.origin(batch, 0), error))?;
        self.times.name_zone(zone, self.options.time_format.as_deref());
        Ok(())
    }

    /// The number of each row's label in the `run` column.
    pub fn run_numbers(&mut self, file: &File, batch: &Batch, column: usize) -> Result<Vec<u32>> {
        let labels = self.filled(file, batch, column, "run")?;
        numbered(labels, |name| self.run_labels.intern(name, "the list of runs", self.context))
    }

    /// Refuses labels of which any is empty.
    fn filled(&self, file: &File, batch: &Batch, column: usize, what: &str) -> Result<Labels> {
        let labels = batch.labels(column)?;
        let empty = labels.names.iter().position(String::is_empty);
        match empty.and_then(|empty| labels.keys.iter().position(|&key| key as usize == empty)) {
            Some(row) => Err(self.at(file.origin(batch, row), Error::invalid(format!("the {what} is empty")))),
            None => Ok(labels),
        }
    }

    pub fn entity_names(&self) -> &Names {
        &self.entities.known.names
    }

    /// Adds a located row's file, line, entity and time to an error.
    pub fn blame(&self, entity: u32, time: i64, origin: Origin, error: Error) -> Error {
        let clock = self.times.clock().unwrap_or(Clock::Integer);
        self.files.blame(self.entities.known.name(entity), clock, time, origin, error)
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

    /// Fails if no row has been placed.
    pub fn clock(&self) -> Result<Clock> {
        self.times.clock().ok_or_else(|| match self.files.names.as_slice() {
            [only] => Error::invalid("there are no rows").in_file(only),
            _ => Error::invalid("there are no rows in any of the files"),
        })
    }

    pub fn finish(self) -> Result<Input<'a>> {
        let clock = self.clock()?;
        notice_lookalikes("entities", &self.entities.known.names, self.context);
        let Self { context, stored, files, entities, run_labels, .. } = self;
        Ok(Input { context, clock, stored, files, entities, run_labels })
    }
}

/// Names are text and are never merged, but one typed in two ways would be split in silence.
pub fn notice_lookalikes(what: &str, names: &Names, context: &Context) {
    if let Some([first, second]) = names.lookalikes() {
        context.notice(format_args!("`{first:.60}` and `{second:.60}` look alike, but are kept as two {what}"));
    }
}

/// Each row's label as a number.
fn numbered(Labels { mut keys, names }: Labels, mut number: impl FnMut(&str) -> Result<u32>) -> Result<Vec<u32>> {
    let numbers = names.iter().map(|name| number(name)).collect::<Result<Vec<_>>>()?;
    keys.iter_mut().for_each(|key| *key = numbers[*key as usize]);
    Ok(keys)
}

/// Numbers each entity's rows from 0.
fn count_rows(rows: &[u32], counts: &mut FxHashMap<u32, i64>) -> Vec<i64> {
    let mut times = Vec::with_capacity(rows.len());
    for stretch in rows.chunk_by(|a, b| a == b) {
        let count = counts.entry(stretch[0]).or_default();
        times.extend((*count..).take(stretch.len()));
        *count += stretch.len() as i64;
    }
    times
}
