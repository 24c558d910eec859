//! Reading the wanted rows of files or of a stream into a log, a column at a time.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use markhive_archive::Scratch;
use markhive_files::{Batch, Table};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result, quoted_list, suggestion};

use super::coding::{Coder, Picked, pick};
use super::log::{Chunk, Log, Side};
use super::series::ABSENT;
use super::source::{Selection, Source, key_names, time_conditions};
use crate::input::{File, Input, Keys, Reader, Shape, read_ahead};
use crate::{Condition, EventStream, InputOptions, MarkovStream};

/// What to read.
#[derive(Default)]
pub struct Request<'a> {
    pub values: Vec<Coder>,
    pub label: Option<Coder>,
    pub end_column: Option<&'a str>,
    /// Whether rows may lack `end_column`, since it may be meant for the labels.
    pub may_lack_ends: bool,
    /// The entity and time columns to use where they exist, unless the options name others.
    pub usual_keys: [Option<String>; 2],
    pub selection: Selection<'a>,
    /// Whether even numbered steps go on a grid.
    pub needs_grid: bool,
}

/// Rows in order of time within each entity, and what gives them meaning.
pub struct Raw<'a> {
    pub log: Log,
    pub input: Input<'a>,
    /// The numbers of the entities that have rows, in the order of their names.
    pub entities: Vec<u32>,
    pub period: Range<i64>,
    pub is_on_grid: bool,
    /// Whether the times were step numbers.
    pub was_numbered: bool,
    /// The entity and time columns, if they had to be named.
    pub keys: [Option<String>; 2],
}

/// The positions of a table's columns.
struct Places {
    values: Vec<usize>,
    label: Option<usize>,
    end: Option<usize>,
    run: Option<usize>,
}

struct Intake<'a, 'r> {
    request: &'a mut Request<'r>,
    log: Log,
    chunk: Chunk,
    stream_keys: [Option<String>; 2],
    keys: [Option<String>; 2],
}

/// Gives `None` if no row is in the period.
pub fn read<'a>(
    source: &Source,
    request: &mut Request,
    options: &'a InputOptions,
    stored: Option<&MarkovStream>,
    scratch: &Scratch,
    context: &'a Context,
) -> Result<Option<Raw<'a>>> {
    let mut reader = Reader::of_readings(options, stored.map(MarkovStream::clock), scratch.clone(), context)?;
    let log = Log::new(request.values.len(), scratch, context);
    let mut intake = Intake { request, log, chunk: Chunk::default(), stream_keys: [None, None], keys: [None, None] };
    match source {
        Source::Files(paths) => {
            reader.each_table("Reading", paths, |reader, path, table| intake.table(reader, path, table))?
        }
        Source::Stream(stream) => intake.stream(&mut reader, stream)?,
    }
    let selection = intake.request.selection;
    if intake.log.len() == 0 && selection.entities.is_empty() && selection.since.or(selection.until).is_some() {
        return Ok(None);
    }
    let log = intake.log.in_order()?;
    let known = reader.entity_names();
    let has_rows = |name: &&String| known.number(name).is_some_and(|entity| !log.span(entity).is_empty());
    let is_elsewhere = |name: &str| matches!(source, Source::Stream(stream) if stream.leaves_out(name));
    if let Some(name) = selection.entities.iter().find(|name| !has_rows(name) && !is_elsewhere(name)) {
        let error = Error::invalid(format!("entity `{name:.60}` has no readings"));
        return Err(match (source, known.number(name)) {
            (Source::Files(_), None) => error.fix(suggestion(name, known.list())),
            _ => error.fix("check its name, and any --since and --until"),
        });
    }
    let mut entities: Vec<_> = (0..known.list().len() as u32).filter(|&entity| !log.span(entity).is_empty()).collect();
    entities.sort_by_key(|&entity| &known.list()[entity as usize]);
    let (is_on_grid, was_numbered) = (is_on_grid(&reader, intake.request), reader.is_numbering());
    let input = reader.finish()?;
    Ok(Some(Raw {
        log,
        entities,
        period: selection.period(input.clock)?,
        is_on_grid,
        was_numbered,
        keys: intake.keys,
        input,
    }))
}

pub fn no_steps() -> Error {
    Error::invalid("there are no readings in this period").fix("widen it with --since and --until")
}

pub fn check_ends(starts: &[i64], ends: &[i64], clock: Clock, blame: impl Fn(usize, Error) -> Error) -> Result<()> {
    let Some(row) = ends.iter().zip(starts).position(|(end, start)| end < start) else { return Ok(()) };
    let cause = format!("this interval ends at {}, before it starts", clock.show(ends[row]));
    Err(blame(row, Error::invalid(cause).fix("correct the row, or remove it")))
}

/// Fills one position in each of `rows`, which have `width` values.
pub fn set_column(rows: &mut Vec<f64>, width: usize, position: usize, values: Vec<f64>) {
    if width == 1 {
        *rows = values;
    } else {
        rows.resize(values.len() * width, 0.0);
        rows.chunks_exact_mut(width).zip(values).for_each(|(row, value)| row[position] = value);
    }
}

/// Known once the clock is.
fn is_on_grid(reader: &Reader, request: &Request) -> bool {
    reader.options.step.is_some() && (request.needs_grid || !reader.is_numbering())
}

impl Intake<'_, '_> {
    fn stream(&mut self, reader: &mut Reader, stream: &Arc<EventStream>) -> Result<()> {
        self.stream_keys = key_names(stream);
        let shape = stream.shape();
        let mut table = reader.stream_table(stream, Condition::Anything);
        let options = self.name_keys(reader.options, &table)?;
        let keys = Keys::find(&mut table, Shape::Wide, &[], &options)?;
        let mut conditions = Vec::new();
        if let Some(column) = shape.entity.filter(|_| keys.entity == shape.entity) {
            conditions.push(self.request.selection.entity_condition(stream, column));
        }
        if let Some((column, clock)) = shape.time.zip(stream.clock())
            && keys.time == shape.time
            && reader.options.time_format.is_none()
        {
            reader.admit(clock).map_err(|error| error.in_file(table.name()))?;
            if !reader.is_numbering() {
                conditions.extend(time_conditions(&self.wanted_times(reader)?, column));
            }
        }
        if stream.rows() == 0 {
            return Err(Error::invalid("there are no rows").in_file(table.name()));
        }
        reader.context.stage("Reading", Some(stream.rows()));
        let table = reader.stream_table(stream, Condition::All(conditions));
        self.table(reader, Path::new(stream.name()), table)
    }

    /// On a grid, earlier rows make the state in which the period begins.
    fn wanted_times(&self, reader: &Reader) -> Result<Range<i64>> {
        let period = self.request.selection.period(reader.clock()?)?;
        Ok(if is_on_grid(reader, self.request) { i64::MIN..period.end } else { period })
    }

    fn name_keys(&self, options: &InputOptions, table: &Table) -> Result<InputOptions> {
        let choose = |given: &Option<String>, key: usize| -> Result<_> {
            let usual = match &self.request.usual_keys[key] {
                Some(name) if table.find(name)?.is_some() => Some(name.clone()),
                _ => None,
            };
            Ok(given.clone().or(usual).or(self.stream_keys[key].clone()))
        };
        let entity_column = if options.entity_from.is_some() { None } else { choose(&options.entity_column, 0)? };
        Ok(InputOptions { entity_column, time_column: choose(&options.time_column, 1)?, ..options.clone() })
    }

    fn table(&mut self, reader: &mut Reader, path: &Path, mut table: Table) -> Result<()> {
        let Request { values, label, end_column, may_lack_ends, .. } = &*self.request;
        let values = values.iter().map(|coder| table.require(&coder.name)).collect::<Result<Vec<_>>>()?;
        let label = label.as_ref().map(|coder| table.require(&coder.name)).transpose()?;
        let end = match end_column {
            Some(name) if *may_lack_ends => table.find(name)?,
            name => name.map(|name| table.require(name)).transpose()?,
        };
        let columns: Vec<_> = values.iter().copied().chain(label).chain(end).collect();
        let options = self.name_keys(reader.options, &table)?;
        let keys = Keys::find(&mut table, Shape::Wide, &columns, &options)?;
        self.keys = [options.entity_column, options.time_column];

        let mut notice = keys.describe(table.columns(), reader.path_part());
        for (what, columns) in [("ends", end.as_slice()), ("readings", &values), ("labels", label.as_slice())] {
            if !columns.is_empty() {
                notice += &format!(", {what} from {}", quoted_list(columns.iter().map(|&at| &table.columns()[at])));
            }
        }
        let mut file = reader.begin(path, table.name(), keys)?;
        reader.notice(table.name(), notice);
        self.log.reserve(table.rows().map_or(0, |rows| rows as usize));
        let places = Places { values, label, end, run: keys.run };
        read_ahead(table.read(&keys.with(&columns))?)?
            .try_for_each(|batch| self.batch(reader, &mut file, &batch?, &places))
    }

    fn batch(&mut self, reader: &mut Reader, file: &mut File, batch: &Batch, places: &Places) -> Result<()> {
        let (entities, times) = reader.locate(file, batch)?;
        let rows = self.wanted_rows(reader, &entities, &times)?;
        let rows = rows.as_deref();
        let (entities, times) = (pick(entities, rows), pick(times, rows));
        let origins = pick((0..batch.len()).map(|row| file.origin(batch, row)).collect(), rows);
        if let Some(column) = places.run {
            let runs = pick(reader.run_numbers(file, batch, column)?, rows);
            self.chunk.side(Side::Run).extend(runs.into_iter().map(i64::from));
        }
        let ends = places.end.map(|column| reader.times(file, batch, column)).transpose()?;
        let blame = |row: usize, error| reader.blame(entities[row], times[row], origins[row], error);
        if let Some(ends) = ends.map(|ends| pick(ends, rows)) {
            check_ends(&times, &ends, reader.clock()?, blame)?;
            *self.chunk.side(Side::End) = ends;
        }

        let picked = Picked { batch, rows, blame: &blame, context: reader.context };
        if let Some((coder, column)) = self.request.label.as_mut().zip(places.label) {
            let labels = coder.read(&picked, column)?.into_iter();
            self.chunk.side(Side::Label).extend(labels.map(|code| if code.is_nan() { ABSENT } else { code as i64 }));
        }
        let width = places.values.len();
        for (position, (coder, &column)) in self.request.values.iter_mut().zip(&places.values).enumerate() {
            set_column(&mut self.chunk.values, width, position, coder.read(&picked, column)?);
        }
        self.chunk.side(Side::Entity).extend(entities.into_iter().map(i64::from));
        self.chunk.side(Side::Origin).extend_from_slice(bytemuck::cast_slice(&origins));
        *self.chunk.side(Side::Time) = times;
        self.log.take(&mut self.chunk)
    }

    /// `None` if no row can be unwanted.
    fn wanted_rows(&self, reader: &Reader, entities: &[u32], times: &[i64]) -> Result<Option<Vec<usize>>> {
        let (selection, period) = (self.request.selection, self.wanted_times(reader)?);
        if selection.entities.is_empty() && period == (i64::MIN..i64::MAX) {
            return Ok(None);
        }
        let (mut rows, mut first) = (Vec::new(), 0);
        for stretch in entities.chunk_by(|a, b| a == b) {
            if selection.has_entity(&reader.entity_names().list()[stretch[0] as usize]) {
                rows.extend((first..first + stretch.len()).filter(|&row| period.contains(&times[row])));
            }
            first += stretch.len();
        }
        Ok(Some(rows))
    }
}
