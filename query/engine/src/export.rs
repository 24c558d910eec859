//! A stream as the tables that `import` reads.
//!
//! Invariant: importing both tables gives the same states in the same order, the same runs, and the same answers.

use std::sync::Arc;
use std::{iter, mem};

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::chain::{Move, StateId, Step, StepMoves, TILE};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Result};

use crate::filtered::refuse_if_filtered;
use crate::matching::Selection;
use crate::noise::without_noise;
use crate::stream::MarkovStream;
use crate::{Rows, columns};

/// A batch ends with the step that takes it to this many rows.
const BATCH_ROWS: usize = 1 << 16;
/// What a transition takes while it is listed, and then in its batch.
const MOVE_BYTES: usize = size_of::<Move>() + 28;

/// The stream's marginals: `entity,time,state,p`, then `run`, counted from 1, if any entity has several runs, and
/// `tz` if the zone is not UTC, since a time in text keeps only its offset.
///
/// Only possible states have rows, except at the very first step, which lists every state.
pub fn marginals(stream: &Arc<MarkovStream>, context: &Context) -> Rows {
    stream.begin_reading(context);
    marginals_of(stream, Selection::all(stream), context)
}

/// The same for some steps, among which the runs are counted.
pub(crate) fn marginals_of(stream: &Arc<MarkovStream>, selection: Selection, context: &Context) -> Rows {
    let has_runs = stream.runs() > stream.entities().len() as u64;
    let run_field = has_runs.then(|| Field::new("run", DataType::Int64, false));
    let fields = [columns::name_field("state"), columns::number_field("p")].into_iter().chain(run_field);
    let zone = match stream.clock() {
        Clock::Timestamp(zone) if zone != Tz::UTC => Some(StringArray::from_iter_values([zone.name()])),
        _ => None,
    };
    let fields = fields.chain(zone.is_some().then(|| columns::name_field("tz")));
    let unlisted = Some(stream.states().list().len());
    let table = Marginals { unlisted, zone, runs: has_runs.then(Vec::new), ..Marginals::default() };
    Export::rows(stream, selection, context, fields, table)
}

/// The stream's transitions, whatever their encoding: `entity,time,from,to,p`.
pub fn transitions(stream: &Arc<MarkovStream>, context: &Context) -> Rows {
    stream.begin_reading(context);
    let fields = [columns::name_field("from"), columns::name_field("to"), columns::number_field("p")];
    Export::rows(stream, Selection::all(stream), context, fields, Transitions::default())
        .provided(refuse_if_filtered(stream, "no transitions lead from one step's marginal to the next"))
}

/// The columns after `entity` and `time`.
trait Table: Send + 'static {
    const STAGE: &str;

    /// Adds the rows of the stream's next step, and says how many there are.
    fn push(&mut self, entity: usize, step: Step, context: &Context) -> Result<usize>;

    fn take(&mut self, states: &StringArray) -> Vec<ArrayRef>;
}

struct Export<T> {
    stream: Arc<MarkovStream>,
    context: Context,
    schema: SchemaRef,
    states: StringArray,
    selection: Selection,
    /// Where the next batch starts, once the first has been asked for.
    position: Option<u64>,
    table: T,
}

impl<T: Table> Export<T> {
    fn rows(
        stream: &Arc<MarkovStream>,
        selection: Selection,
        context: &Context,
        fields: impl IntoIterator<Item = Field>,
        table: T,
    ) -> Rows {
        let keys = [columns::name_field("entity"), columns::time_field("time", stream.clock())];
        let schema = Arc::new(Schema::new(keys.into_iter().chain(fields).collect::<Vec<_>>()));
        let states = StringArray::from_iter_values(stream.states().list());
        let mut export =
            Self { stream: stream.clone(), context: context.clone(), schema, states, selection, position: None, table };
        Rows::new(export.schema.clone(), iter::from_fn(move || export.next_batch().transpose()))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Self { stream, context, schema, states, selection, position, table } = self;
        let position = position.get_or_insert_with(|| {
            context.stage(T::STAGE, Some(selection.steps()));
            0
        });
        let (mut entities, mut times, mut steps) = (Vec::new(), Vec::new(), 0);
        while let Some(left) = selection.from(*position).next().filter(|_| times.len() < BATCH_ROWS) {
            *position = left.start;
            // A few steps at a time, since those that the batch has no room for are read again.
            stream.read_steps(left.start..left.end.min(left.start + TILE as u64), |entity, time, step| {
                if times.len() < BATCH_ROWS {
                    let rows = times.len() + table.push(entity, step, context)?;
                    entities.resize(rows, entity as u32);
                    times.resize(rows, time);
                    *position += 1;
                    steps += 1;
                }
                Ok(())
            })?;
        }
        context.progress(steps)?;
        Ok((!times.is_empty()).then(|| {
            let keys = vec![columns::names(entities, stream.entities()), columns::times(times, stream.clock())];
            columns::batch(schema, [keys, table.take(states)].concat())
        }))
    }
}

#[derive(Default)]
struct Marginals {
    /// The number of states, until the first step has listed them.
    unlisted: Option<usize>,
    entity: usize,
    run: i64,
    states: Vec<u32>,
    p: Vec<f64>,
    runs: Option<Vec<i64>>,
    zone: Option<StringArray>,
}

impl Table for Marginals {
    const STAGE: &str = "Exporting marginals";

    fn push(&mut self, entity: usize, step: Step, _: &Context) -> Result<usize> {
        let before = self.p.len();
        if let Some(states) = self.unlisted.take() {
            self.states.extend(0..states as u32);
            self.p.resize(states, 0.0);
            step.marginal.iter().for_each(|&(state, p)| self.p[usize::from(state)] = without_noise(p));
        } else {
            self.states.extend(step.marginal.iter().map(|&(state, _)| u32::from(state)));
            self.p.extend(step.marginal.iter().map(|&(_, p)| without_noise(p)));
        }
        let same_entity = mem::replace(&mut self.entity, entity) == entity;
        self.run = if same_entity { (self.run + i64::from(step.starts_run())).max(1) } else { 1 };
        if let Some(runs) = &mut self.runs {
            runs.resize(self.p.len(), self.run);
        }
        Ok(self.p.len() - before)
    }

    fn take(&mut self, states: &StringArray) -> Vec<ArrayRef> {
        let runs = self.runs.as_mut().map(|runs| Arc::new(Int64Array::from(mem::take(runs))) as ArrayRef);
        let zone = self.zone.as_ref().map(|zone| columns::names(vec![0; self.p.len()], zone));
        let values = [columns::names(mem::take(&mut self.states), states), columns::numbers(mem::take(&mut self.p))];
        values.into_iter().chain(runs).chain(zone).collect()
    }
}

#[derive(Default)]
struct Transitions {
    previous: Vec<(StateId, f64)>,
    marginal: Vec<(StateId, f64)>,
    stored: Vec<Move>,
    listed: Vec<Move>,
    from: Vec<u32>,
    to: Vec<u32>,
    p: Vec<f64>,
}

impl Table for Transitions {
    const STAGE: &str = "Exporting transitions";

    fn push(&mut self, _: usize, step: Step, context: &Context) -> Result<usize> {
        self.marginal.clear();
        self.marginal.extend_from_slice(step.marginal);
        // Noise goes before the rows are rescaled, which would turn a stored 0.9 and 0.1 into 0.899999996.
        let moves = match step.moves {
            StepMoves::Explicit(moves) => {
                self.stored.clear();
                self.stored.extend(moves.iter().map(|&stored| Move { p: without_noise(stored.p), ..stored }));
                StepMoves::Explicit(&self.stored)
            }
            StepMoves::Independent => {
                context.afford(self.previous.len() * step.marginal.len() * MOVE_BYTES, "one step's transitions")?;
                self.marginal.iter_mut().for_each(|(_, p)| *p = without_noise(*p));
                StepMoves::Independent
            }
            other => other,
        };
        Step { marginal: &self.marginal, moves }.list_moves(&self.previous, &mut self.listed);
        mem::swap(&mut self.previous, &mut self.marginal);
        self.from.extend(self.listed.iter().map(|listed| u32::from(listed.from)));
        self.to.extend(self.listed.iter().map(|listed| u32::from(listed.to)));
        self.p.extend(self.listed.iter().map(|listed| nine_digits(listed.p)));
        Ok(self.listed.len())
    }

    fn take(&mut self, states: &StringArray) -> Vec<ArrayRef> {
        let [from, to] = [&mut self.from, &mut self.to].map(|keys| columns::names(mem::take(keys), states));
        vec![from, to, columns::numbers(mem::take(&mut self.p))]
    }
}

/// Enough significant digits to keep a stay of 1 - 3e-8.
fn nine_digits(p: f64) -> f64 {
    let decimals = 8.0 - p.log10().floor();
    // Powers of ten are exact up to 1e22.
    if decimals > 22.0 {
        return format!("{p:.8e}").parse().unwrap_or(p);
    }
    let scale = 10f64.powi(decimals as i32);
    (p * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_printing() {
        for exponent in 0..300 {
            for digits in [1.0, 0.999_999_97, 0.999_999_999_9, 0.123_456_789_123, 1.0 / 3.0] {
                let p = digits * 10f64.powi(-exponent);
                assert_eq!(nine_digits(p), format!("{p:.8e}").parse::<f64>().unwrap());
            }
        }
    }
}
