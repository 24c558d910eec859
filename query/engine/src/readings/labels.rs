//! Giving each step its label: that of the latest interval to start, among those that overlap the step.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use markhive_archive::{Archive, Scratch};
use markhive_types::time::{Buckets, Clock};
use markhive_types::{Error, Result, limits};

use super::coding::{Coder, Coding, by_value};
use super::intake::{self, Raw, Request};
use super::log::{Log, Side};
use super::prepared::PreparedRun;
use super::series::{ABSENT, Series};
use super::source::Source;
use super::{ReadingOptions, Unlabelled};
use crate::input::notice_lookalikes;
use crate::{AnyStream, EventStream, InputOptions};

/// Every step's label.
pub struct Labelling {
    pub names: Vec<String>,
    /// Run after run. Each is a place in `positions`.
    codes: Series,
    run_starts: Vec<usize>,
    /// In `names`. The first entry is for steps without a label.
    positions: Vec<u32>,
}

impl Labelling {
    pub fn read(&self, run: usize, steps: Range<usize>) -> Result<Vec<u32>> {
        let first = self.run_starts[run];
        let codes = self.codes.read(first + steps.start..first + steps.end)?;
        Ok(codes.into_iter().map(|code| self.positions[code as usize]).collect())
    }
}

/// Steps that need labels.
pub struct Labeller<'a> {
    pub raw: &'a Raw<'a>,
    pub steps: &'a Log,
    pub runs: &'a [PreparedRun],
    /// Without a grid a step is an instant.
    pub buckets: Option<Buckets>,
    pub options: &'a ReadingOptions,
    pub scratch: &'a Scratch,
    /// Whether these are all the steps. One partition may well have no label.
    pub is_whole: bool,
}

impl Labeller<'_> {
    /// Takes the labels from the readings' own rows.
    pub fn by_column(&self, coder: &Coder) -> Result<Labelling> {
        self.label(&self.raw.log, false, coder.found(), |run| self.raw.log.span(run.entity_number))
    }

    /// `input` is what the readings were read with.
    pub fn by_stream(&self, stream: Arc<EventStream>, column: &str, input: &InputOptions) -> Result<Labelling> {
        let name = stream.name().to_owned();
        let (end_column, has_entities) = (self.end_column(&stream)?, stream.shape().entity.is_some());
        let label = Some(Coder::new(column, Coding::Found));
        let mut request = Request { label, end_column: end_column.as_deref(), ..Request::default() };
        let options = match self.raw.was_numbered {
            true => {
                InputOptions { step: input.step, start: input.start.clone(), tz: input.tz, ..InputOptions::default() }
            }
            false => InputOptions::default(),
        };
        let labels =
            intake::read(&Source::Stream(stream), &mut request, &options, None, self.scratch, self.raw.input.context)?;
        let labels = labels.ok_or_else(intake::no_steps)?;
        if (labels.input.clock == Clock::Integer) != (self.raw.input.clock == Clock::Integer) {
            return Err(Error::invalid(format!("of stream `{name}` and the readings, only one has timestamps"))
                .fix("ingest both with the same kind of time"));
        }
        let rows_of = |run: &PreparedRun| match has_entities {
            true => labels.input.entity_number(&run.entity).map_or(0..0, |entity| labels.log.span(entity)),
            false => 0..labels.log.len(),
        };
        self.label(&labels.log, true, request.label.as_ref().map_or(&[], Coder::found), rows_of)
    }

    /// The column that `--end-column` names, or else the only other one of timestamps.
    fn end_column(&self, stream: &EventStream) -> Result<Option<String>> {
        let (shape, named) = (stream.shape(), self.options.recipe.end_column.as_ref());
        let others = shape.schema.fields().iter().enumerate().filter(|&(column, _)| Some(column) != shape.time);
        let others: Vec<_> = others.map(|(_, field)| field).collect();
        let has_named = named.is_some_and(|name| others.iter().any(|field| field.name().eq_ignore_ascii_case(name)));
        if has_named || named.is_some() && self.raw.log.side(Side::End).is_empty() {
            return Ok(named.cloned());
        }
        let is_timestamp = |kind: &_| matches!(kind, DataType::Timestamp(..));
        match others.iter().filter(|field| is_timestamp(field.data_type())).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.name().clone())),
            _ => Err(Error::invalid(format!("stream `{}` has several columns that could end a label", stream.name()))
                .fix("name one with --end-column")),
        }
    }

    fn label(
        &self,
        labels: &Log,
        uses_ends: bool,
        found: &[String],
        rows_of: impl Fn(&PreparedRun) -> Range<usize>,
    ) -> Result<Labelling> {
        let context = self.raw.input.context;
        let (mut codes, mut run_starts) = (Series::new(context.memory() / 128, self.scratch), Vec::new());
        let (mut counts, mut done, mut first_gap) = (vec![0u64; found.len() + 1], 0, None);
        for runs in self.runs.chunk_by(|a, b| a.entity_number == b.entity_number) {
            let mut timeline =
                Timeline { coming: intervals(labels, rows_of(&runs[0]), uses_ends).peekable(), begun: Vec::new() };
            for run in runs {
                run_starts.push(done);
                for steps in self.steps.chunks(run.positions()) {
                    context.check_cancelled()?;
                    let mut chunk = Vec::with_capacity(steps.len());
                    for (position, time) in steps.clone().zip(self.steps.side(Side::Time).read(steps)?) {
                        let last = self.buckets.map_or(time, |buckets| buckets.containing(time).end - 1);
                        let code = timeline.label(time, last)?.map_or(0, |label| label + 1);
                        if code == 0 {
                            first_gap.get_or_insert((run.entity_number, time, position));
                        }
                        counts[code] += 1;
                        chunk.push(code as i64);
                    }
                    codes.put(done, &chunk)?;
                    done += chunk.len();
                }
            }
        }
        if counts[0] == done as u64 && self.is_whole {
            return Err(Error::invalid("no step has a label")
                .fix("check that the labels and the readings have the same entities and times"));
        }
        let gap_name = match (&self.options.unlabelled, first_gap) {
            (None, Some((entity, time, position))) => {
                return Err(self.raw.input.blame(
                    entity,
                    time,
                    self.steps.origin(position)?,
                    undecided(counts[0], done),
                ));
            }
            (Some(Unlabelled::State(name)), _) => Some(name),
            _ => None,
        };
        let by_code: Vec<_> = [gap_name].into_iter().chain(found.iter().map(Some)).collect();
        let used = by_code.iter().zip(&counts).filter(|&(_, &count)| count > 0);
        let mut names: Vec<String> = used.filter_map(|(name, _)| name.cloned()).collect();
        names.sort_by(|a, b| by_value(a, b));
        names.dedup();
        if names.len() > limits::STATES {
            return Err(Error::limit(format!("a model may have at most {} states", limits::STATES)));
        }
        notice_lookalikes("states", &names.iter().collect(), context);
        let position = |name: &String| names.binary_search_by(|other| by_value(other, name)).ok();
        let positions = by_code.iter().map(|name| name.and_then(position).map_or(u32::MAX, |at| at as u32)).collect();
        Ok(Labelling { names, codes, run_starts, positions })
    }
}

pub fn open_stream(archive: &Archive, name: &str) -> Result<Arc<EventStream>> {
    match AnyStream::open(archive, name)? {
        AnyStream::Events(stream) if stream.clock().is_some() => Ok(stream),
        _ => Err(Error::invalid(format!("`{name}` is not an event stream with times, so it holds no labels"))
            .fix("ingest the labels, and name that stream with --labels")),
    }
}

fn undecided(unlabelled: u64, steps: usize) -> Error {
    let share = 100.0 * unlabelled as f64 / steps as f64;
    Error::invalid(format!("this step has no label, and {unlabelled} of {steps} ({share:.1}%) have none")).fix(
        "give --unlabelled NAME if they are a state of their own, such as `idle`, or --unlabelled hidden if each is in \
         one of the labelled states and it is not known which",
    )
}

#[derive(Clone, Copy)]
struct Interval {
    start: i64,
    /// The last instant inside it.
    last: i64,
    label: Option<usize>,
}

/// A row without an end lasts for ever, though later ones hide it.
fn intervals(log: &Log, rows: Range<usize>, uses_ends: bool) -> impl Iterator<Item = Result<Interval>> {
    let read = move |rows: Range<usize>| -> Result<Vec<_>> {
        let [starts, ends, labels] = [Side::Time, Side::End, Side::Label].map(|side| log.side(side).read(rows.clone()));
        let interval = |((start, end), label): ((i64, i64), i64)| {
            let last = if uses_ends && end != ABSENT { start.max(end - 1) } else { i64::MAX };
            Ok(Interval { start, last, label: label.try_into().ok() })
        };
        Ok(starts?.into_iter().zip(ends?).zip(labels?).map(interval).collect())
    };
    log.chunks(rows).flat_map(move |rows| read(rows).unwrap_or_else(|error| vec![Err(error)]))
}

struct Timeline<I: Iterator> {
    coming: Peekable<I>,
    /// Each starts after the one below it, and ends before it.
    begun: Vec<Interval>,
}

impl<I: Iterator<Item = Result<Interval>>> Timeline<I> {
    /// The label of the instants from `first` to `last`, which never go back.
    fn label(&mut self, first: i64, last: i64) -> Result<Option<usize>> {
        while let Some(next) = self.coming.next_if(|next| !next.as_ref().is_ok_and(|next| next.start > last)) {
            let next = next?;
            while self.begun.pop_if(|hidden| hidden.last <= next.last).is_some() {}
            self.begun.push(next);
        }
        while self.begun.pop_if(|ended| ended.last < first).is_some() {}
        Ok(self.begun.last().and_then(|interval| interval.label))
    }
}
