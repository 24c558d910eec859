//! Many files as one typed table.
//!
//! The types are guessed from a sample, and the rows read once. A value that would have changed the guess stops that
//! pass; a survey of every row then settles the types, and the pass begins again. So the types never depend on where
//! in the files a value is.

mod ahead;
mod columns;
mod convert;
mod inputs;
mod live;
mod numerals;
mod options;
mod parts;
mod pass;
mod plan;
mod portion;
mod rejects;
mod seen;
mod short_years;
mod stored;
mod survey;
mod time_column;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use markhive_types::time::{TimeReader, Tz};
use markhive_types::{Context, Error, Result};
use rayon::prelude::*;

use inputs::Input;
pub use inputs::entity_in_path;
pub use live::{Arrival, BadLine, Mark, read_live};
pub use options::{ColumnType, ReadOptions, TimeColumn};
use pass::{Outcome, Pass};
use plan::{Plan, time_reader};
pub use portion::{Leftovers, Portion};
use rejects::Rejects;
pub use rejects::{RejectLog, identity as file_identity};
pub use stored::{stored_schema, to_stored_types};
use survey::Survey;
use time_column::DateFrom;

/// A table's columns, and which of them order its rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub schema: SchemaRef,
    pub entity: Option<usize>,
    pub time: Option<usize>,
}

/// Files, globs and standard input, as one table whose columns unite by name.
pub struct Dataset {
    inputs: Vec<Input>,
    options: ReadOptions,
    context: Context,
    survey: Survey,
    plan: Arc<Plan>,
    rejected: u64,
}

/// What one pass over the rows came to.
struct Loaded<T> {
    consumed: Result<T>,
    rejects: Option<Rejects>,
    /// Where a last line was a summary.
    footer: Option<String>,
}

impl Dataset {
    /// Guesses the types from the start of each file. `-` is standard input, which is copied to a temporary file.
    pub fn open(paths: &[PathBuf], options: &ReadOptions, context: &Context) -> Result<Self> {
        if options.entity_column.is_some() && options.entity_from.is_some() {
            return Err(Error::invalid("--entity-column and --entity-from both name the entity").fix("give only one"));
        }
        let (mut inputs, times) = (inputs::gather(paths, options, context)?, survey_times(options));
        if let Some(path) = &options.rejects {
            Rejects::check(path, &inputs)?;
        }
        let mut survey = Survey::of_samples(&mut inputs, &times, context)?;
        let mut plan = Plan::new(&survey, &inputs, options, true);
        let is_in_doubt = survey.lacks_decimal_mark || survey.seen.iter().any(|seen| seen.needs_more(&times));
        if !survey.is_complete && (plan.is_err() || is_in_doubt) {
            survey = survey.complete(&mut inputs, &times, context)?;
            plan = Plan::new(&survey, &inputs, options, true);
        }
        Ok(Self { inputs, options: options.clone(), context: context.clone(), survey, plan: plan?.into(), rejected: 0 })
    }

    /// What messages call each file.
    pub fn files(&self) -> Vec<&str> {
        self.inputs.iter().map(|input| &*input.name).collect()
    }

    /// A hash for each file, of its contents and of whatever its rows take from its name or from `records`.
    pub fn fingerprints(&self) -> Result<Vec<u64>> {
        let is_dated_by_name = matches!(self.plan.dates, Some(DateFrom::FileName));
        let fingerprint = |input: &Input| {
            let name = self.options.filename.as_ref().map(|_| &*input.name);
            let date = is_dated_by_name.then(|| input.date_in_name()).flatten().map(|day| day.to_string());
            let other = [name, input.entity.as_deref(), date.as_deref(), self.options.records.as_deref()];
            input.fingerprint(&other, &self.context)
        };
        self.inputs.par_iter().map(fingerprint).collect()
    }

    /// Leaves out the files whose places in `skip` are true.
    pub fn skip_files(&mut self, skip: &[bool]) {
        let mut skip = skip.iter();
        self.inputs.retain(|_| skip.next() != Some(&true));
    }

    /// A rough count from the files' sizes, which is enough to tell a large table from a small one.
    pub fn estimated_rows(&self) -> u64 {
        const CELL_BYTES: u64 = 8;
        let bytes: u64 = self.inputs.iter().map(Input::bytes).sum();
        bytes.div_ceil(CELL_BYTES * self.plan.targets.len().max(1) as u64)
    }

    /// A guess, until the dataset has been loaded or settled.
    pub fn shape(&self) -> &Shape {
        &self.plan.shape
    }

    /// Streams all the rows to `consume`, in the order of the files. If a guess proves wrong, the rows end with an
    /// error, and `consume` is called afresh with the settled shape. Then writes the rejects and gives notices.
    pub fn load<T>(
        &mut self,
        mut consume: impl FnMut(&Shape, &mut (dyn Iterator<Item = Result<RecordBatch>> + Send)) -> Result<T>,
    ) -> Result<T> {
        loop {
            if let Some(Loaded { consumed, rejects, footer }) = self.try_load(&mut consume)? {
                return self.conclude(consumed, rejects, footer);
            }
            self.complete_survey()?;
            self.plan = Plan::new(&self.survey, &self.inputs, &self.options, true)?.into();
        }
    }

    /// One pass, which gives `None` if a guess proves wrong.
    fn try_load<T>(
        &self,
        consume: impl FnOnce(&Shape, &mut (dyn Iterator<Item = Result<RecordBatch>> + Send)) -> Result<T>,
    ) -> Result<Option<Loaded<T>>> {
        let pass = Pass::new(self.plan.clone(), self.inputs.clone(), (0..self.plan.targets.len()).collect())?;
        let mut rejects = self.options.rejects.as_ref().map(|_| Rejects::new()).transpose()?;
        let mut footer = None;
        self.context.stage("reading rows", None);
        let consumed = {
            let batches = pass.clone().run(&self.context).map(|outcome| {
                let outcome = outcome?;
                footer = footer.take().or(outcome.footer.map(|line| format!("{}:{line}", outcome.file)));
                self.context.progress(outcome.batch.num_rows() as u64)?;
                good_rows(outcome, rejects.as_mut())
            });
            consume(&self.plan.shape, &mut batches.filter(has_rows))
        };
        Ok((!pass.has_wrong_guess.load(Ordering::Relaxed)).then_some(Loaded { consumed, rejects, footer }))
    }

    fn conclude<T>(&mut self, consumed: Result<T>, rejects: Option<Rejects>, footer: Option<String>) -> Result<T> {
        // A load that fails because every row was bad still shows why.
        if let Some((rejects, path)) = rejects.zip(self.options.rejects.as_ref())
            && (consumed.is_ok() || rejects.count > 0)
        {
            self.rejected = rejects.count;
            rejects.write(path)?;
        }
        consumed.inspect(|_| {
            self.give_notices();
            if let Some(place) = footer {
                self.context.notice(format_args!("{place}: the last line is a summary, and not a row"));
            }
        })
    }

    /// The bad rows that [`Dataset::load`] set aside.
    pub fn rejected(&self) -> u64 {
        self.rejected
    }

    /// The rows that [`Dataset::load`] gave, once more.
    pub fn reload(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let pass = Pass::new(self.plan.clone(), self.inputs.clone(), (0..self.plan.targets.len()).collect())?;
        Ok(Box::new(pass.run(&self.context).map(|outcome| Ok(outcome?.batch)).filter(has_rows)))
    }

    /// Identifies the files' contents, one after another, up to so many bytes.
    pub fn mark(&self, most_bytes: u64) -> Result<Mark> {
        Mark::of(&self.inputs, most_bytes, &self.context)
    }

    /// Whether it is one file, and one of its lines goes on past the mark.
    pub fn has_line_across(&self, mark: Mark) -> Result<bool> {
        let ([input], Some(before)) = (&self.inputs[..], mark.bytes.checked_sub(1)) else { return Ok(false) };
        let (mut text, mut pair) = (input.text()?, Vec::new());
        io::copy(&mut text.by_ref().take(before), &mut io::sink())?;
        text.take(2).read_to_end(&mut pair)?;
        Ok(pair.len() == 2 && !pair.contains(&b'\n') && pair[1] != b'\r')
    }

    /// Makes the types certain, for reading in place. A column named `entity` is then a column like any other.
    pub fn settle(&mut self) -> Result<()> {
        if !self.survey.are_types_stated {
            self.complete_survey()?;
        }
        let plan = Plan::new(&self.survey, &self.inputs, &self.options, false)?;
        self.plan = Arc::new(Plan { is_settled: true, ..plan });
        self.give_notices();
        Ok(())
    }

    /// These columns of all the rows, in this order, after [`Dataset::settle`]. A bad row is an error.
    pub fn batches(&self, columns: &[usize]) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let outcomes = Pass::new(self.plan.clone(), self.inputs.clone(), columns.to_vec())?.run(&self.context);
        let batches = outcomes.map(|outcome| {
            let Outcome { file, batch, bad_rows, .. } = outcome?;
            bad_rows.into_iter().next().map_or(Ok(batch), |bad| Err(bad.error.at(file, bad.line)))
        });
        Ok(Box::new(batches.filter(has_rows)))
    }

    fn complete_survey(&mut self) -> Result<()> {
        if !self.survey.is_complete {
            self.survey = self.survey.complete(&mut self.inputs, &survey_times(&self.options), &self.context)?;
        }
        Ok(())
    }

    fn give_notices(&self) {
        self.plan.notices.iter().for_each(|notice| self.context.notice(notice));
    }
}

/// A survey only takes times apart, so their zone plays no part in it.
fn survey_times(options: &ReadOptions) -> TimeReader {
    time_reader(options, Tz::UTC)
}

fn has_rows(batch: &Result<RecordBatch>) -> bool {
    !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)
}

fn good_rows(Outcome { file, batch, bad_rows, .. }: Outcome, rejects: Option<&mut Rejects>) -> Result<RecordBatch> {
    match (rejects, bad_rows.first()) {
        (Some(rejects), _) => bad_rows.iter().try_for_each(|bad| rejects.add(&file, bad)).map(|()| batch),
        (None, Some(bad)) => {
            Err(Error::new(bad.error.kind(), &bad.error).fix("--rejects FILE sets such rows aside").at(file, bad.line))
        }
        (None, None) => Ok(batch),
    }
}
