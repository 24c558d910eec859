//! Inferring a Markov stream from readings and a hidden Markov model, by smoothing each run.
//!
//! A record's codes are the number of an emission and the symbol that was read for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use markhive_archive::Archive;
use markhive_files::{Batch, Table};
use markhive_hmm::{Categorical, MISSING, Model, SmoothError, Symbol, smooth};
use markhive_markov::OPEN_HORIZON;
use markhive_types::{Context, Error, ErrorKind, IoContext, Result, quoted_list, suggestion};

use crate::input::{Gaps, Input, InputOptions, InputStep, Keys, Reader, Record, Shape, Sorted, read_ahead};
use crate::write::{Correlations, Description, StreamWriter, WriteOptions, Written};
use crate::{AnyStream, EventStream};

/// What to infer from, and how.
#[derive(Clone, Debug, Default)]
pub struct InferOptions {
    /// Files with a row for each step, and a column for each of the model's emissions. A single name that is no
    /// file may be an event stream of the archive.
    pub from: Vec<PathBuf>,
    /// The model, as JSON.
    pub model: PathBuf,
    pub input: InputOptions,
    pub write: WriteOptions,
}

/// What [`infer`] did.
#[derive(Debug)]
pub struct Inferred {
    pub written: Written,
    /// The natural logarithm of the probability of all the readings.
    pub log_likelihood: f64,
}

/// Writes the posterior over the model's states to `stream`, in one commit.
pub fn infer(archive: &Archive, stream: &str, options: &InferOptions, context: &Context) -> Result<Inferred> {
    if options.from.is_empty() {
        return Err(Error::invalid("there are no readings").fix("name a file or an event stream with --from"));
    }
    let model = read_model(&options.model, context)?;
    let mut writer = StreamWriter::begin(archive, stream, &options.write, context)?;
    if let Some(stored) = writer.existing().filter(|stored| stored.states().list() != model.states()) {
        let (ours, theirs) = (quoted_list(model.states()), quoted_list(stored.states().list()));
        return Err(Error::invalid(format!("the model's states are {ours}, but the stream's are {theirs}"))
            .fix("append with a model of the same states in the same order, or write another stream")
            .in_file(options.model.display()));
    }
    let events = named_stream(archive, &options.from)?;
    let input = events.as_ref().map_or_else(|| options.input.clone(), |events| with_keys_of(events, &options.input));
    let mut reader = Reader::new(&input, &writer, context)?;
    let readings = read(&mut reader, &model, &options.from, events.as_ref())?;
    let input = reader.finish()?;
    let gaps = Gaps::survey(&input, &readings, &options.input)?;
    writer.describe(Description {
        states: model.states().iter().collect(),
        clock: input.clock,
        correlations: Correlations::Inferred,
        usual_gap: gaps.usual,
        max_gap: gaps.max,
    })?;

    context.stage("Smoothing", Some(gaps.steps));
    // Appends have no end, so they share one allowance for pruning, as the first write has one.
    let horizon = if input.stored.is_some() { OPEN_HORIZON } else { gaps.longest_entity };
    let (mut run, mut log_likelihood) = (Run { horizon, ..Run::default() }, 0.0);
    input.walk(&readings, |step| {
        if gaps.starts_run(&input, step)? {
            log_likelihood += run.write(&input, &model, &mut writer)?;
            run.label = step.run.map(str::to_owned);
        } else if step.before.is_some_and(|before| before.tail.is_some()) {
            return Err(continues_stored_run(&input, step));
        }
        run.push(&input, &model, step)
    })?;
    log_likelihood += run.write(&input, &model, &mut writer)?;
    Ok(Inferred { written: writer.commit()?, log_likelihood })
}

fn read_model(path: &Path, context: &Context) -> Result<Model> {
    let bytes = fs::metadata(path).for_path(path)?.len().try_into().unwrap_or(usize::MAX);
    let text = context.afford(bytes, "the model").and_then(|()| fs::read_to_string(path).for_path(path));
    text.and_then(|text| Model::from_json(&text)).map_err(|error| error.in_file(path.display()))
}

/// The stream that `from` names, unless it names files.
fn named_stream(archive: &Archive, from: &[PathBuf]) -> Result<Option<Arc<EventStream>>> {
    let [path] = from else { return Ok(None) };
    let is_file = path == Path::new("-") || fs::metadata(path).is_ok_and(|found| !found.is_dir());
    let Some(name) = path.to_str().filter(|_| !is_file) else { return Ok(None) };
    match AnyStream::open(archive, name) {
        Ok(AnyStream::Events(stream)) => Ok(Some(stream)),
        Ok(AnyStream::Markov(_)) => {
            Err(Error::invalid(format!("`{name}` is a Markov stream, which holds no readings"))
                .fix("name a file or an event stream with --from"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The options, with the stream's own entity and time columns wherever they name none.
fn with_keys_of(stream: &EventStream, options: &InputOptions) -> InputOptions {
    let shape = stream.shape();
    let name = |column: Option<usize>| column.map(|column| shape.schema.field(column).name().clone());
    let own_entity = name(shape.entity.filter(|_| options.entity_from.is_none()));
    InputOptions {
        entity_column: options.entity_column.clone().or(own_entity),
        time_column: options.time_column.clone().or(name(shape.time)),
        ..options.clone()
    }
}

fn read(reader: &mut Reader, model: &Model, paths: &[PathBuf], events: Option<&Arc<EventStream>>) -> Result<Sorted> {
    let (mut sorter, mut rows) = (reader.sorter(), Vec::new());
    let mut read_table = |reader: &mut Reader, path: &Path, mut table: Table| {
        let columns = model.emissions().iter().map(|emission| table.require(emission.column()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let keys = Keys::find(&mut table, Shape::Wide, &columns, reader.options)?;
        let (name, places) = (table.name().to_owned(), keys.describe(table.columns(), reader.path_part()));
        let mut file = reader.begin(path, &name, keys)?;
        let names = quoted_list(columns.iter().map(|&column| &table.columns()[column]));
        reader.notice(&name, format!("{places}, readings from {names}"));
        for batch in read_ahead(table.read(&keys.with(&columns))?)? {
            let batch = batch?;
            reader.place(&mut file, &batch, &mut rows, &mut sorter)?;
            for ((number, emission), &column) in (0..Record::RUN).zip(model.emissions()).zip(&columns) {
                let symbols = symbols(reader, &batch, column, emission, &rows)?;
                rows.iter_mut().zip(symbols).for_each(|(row, symbol)| row.codes = [number, symbol]);
                reader.add(&rows, &mut sorter)?;
            }
        }
        Ok(())
    };
    match events {
        Some(stream) => {
            let table = reader.stream_table("Reading", stream);
            read_table(reader, &paths[0], table)?;
        }
        None => reader.each_table("Reading", paths, read_table)?,
    }
    reader.sort(sorter)
}

/// The symbol in each row of a column.
fn symbols(
    reader: &Reader,
    batch: &Batch,
    column: usize,
    emission: &Categorical,
    rows: &[Record],
) -> Result<Vec<Symbol>> {
    let labels = batch.labels(column)?;
    let known: Vec<_> = labels.names.iter().map(|text| symbol(emission, text)).collect();
    let lookup = |(&key, row): (&u32, &Record)| {
        known[key as usize].ok_or_else(|| {
            let (step, text, column) = (reader.step_name(row), &labels.names[key as usize], emission.column());
            let error =
                Error::invalid(format!("{step}: `{text:.60}` is not one of the model's symbols for `{column}`"));
            reader.at(row.origin, error.fix(suggestion(text, emission.symbols())))
        })
    };
    labels.keys.iter().zip(rows).map(lookup).collect()
}

fn symbol(emission: &Categorical, text: &str) -> Option<Symbol> {
    let is_missing = || ["", "NA", "NaN"].iter().any(|spelling| spelling.eq_ignore_ascii_case(text));
    emission.symbol(text).or_else(|| is_missing().then_some(MISSING))
}

fn continues_stored_run(input: &Input, step: &InputStep) -> Error {
    let cause = "these readings would continue a stored run, and smoothing them would change its stored steps";
    let new_run = if step.run.is_some() { "a new `run` label" } else { "a --max-gap shorter than the gap" };
    let fix = format!("infer from all the readings with --replace, or start a new run here with {new_run}");
    input.error(&step.head, cause).fix(fix)
}

/// The readings of one run, which smoothing needs all at once.
#[derive(Default)]
struct Run {
    heads: Vec<Record>,
    readings: Vec<Symbol>,
    label: Option<String>,
    horizon: u64,
}

impl Run {
    fn push(&mut self, input: &Input, model: &Model, step: &InputStep) -> Result<()> {
        if let [first, second, ..] = step.records
            && step.records.len() > model.emissions().len()
        {
            return Err(input.duplicate("the step", first, second));
        }
        self.heads.push(step.head);
        self.readings.extend(step.records.iter().map(|record| record.codes[1]));
        let bytes = size_of_val(self.heads.as_slice()) + size_of_val(self.readings.as_slice());
        input.context.afford(bytes, "one run's readings").map_err(|error| {
            input.at(step.head.origin, error.fix("raise --memory, or cut the run with --max-gap or a `run` column"))
        })
    }

    /// Smooths and writes the steps so far, forgets them, and returns their log-likelihood.
    fn write(&mut self, input: &Input, model: &Model, writer: &mut StreamWriter) -> Result<f64> {
        let Some(entity) = self.heads.first().map(|head| input.entity(head)) else { return Ok(0.0) };
        let smoothed = smooth(model, &self.readings, self.horizon, |position, step| {
            input.context.check_cancelled()?;
            writer.push(entity, self.heads[position].time, step)
        });
        let log_likelihood = smoothed.map_err(|error| match error {
            SmoothError::Emit(error) => error,
            SmoothError::Impossible { step } => input
                .error(&self.heads[step], "the model gives this reading no chance, after those before it")
                .fix("allow it a small probability in the model, or leave the cell empty"),
        })?;
        if let Some(label) = &self.label {
            writer.label_run(label);
        }
        self.heads.clear();
        self.readings.clear();
        Ok(log_likelihood)
    }
}
