//! Makes a model's steps of rows as they come, by the same recipe as `infer`.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use markhive_files::Table;
use markhive_hmm::{Column, Model};
use markhive_types::time::{Buckets, Clock, Duration, TimeReader, Tz};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::coding::{Coder, Picked};
use super::grid::{Gatherer, Grid, MOST_IN_A_GAP};
use super::intake::{check_ends, set_column};
use super::log::Row;
use super::runs::check_step;
use super::settings::Settings;
use super::{ReadingOptions, Wanted, gatherer};
use crate::input::Origin;
use crate::{GapRule, InputOptions, MaxGap};

/// How one source's rows become steps.
pub struct LiveReadings {
    name: String,
    clock: Clock,
    coders: Vec<Coder>,
    /// Where each coder's column is.
    places: Vec<usize>,
    end: Option<usize>,
    entity: Option<usize>,
    columns: Vec<Column>,
    step: Option<Duration>,
    max_gap: Option<MaxGap>,
    grid: Option<(Grid, Gatherer)>,
}

/// Rows as numbers.
pub struct CodedRows {
    values: Vec<f64>,
    width: usize,
    ends: Vec<i64>,
}

impl CodedRows {
    pub fn values(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// Where the row's interval ends, if it is one.
    pub fn end(&self, row: usize) -> Option<i64> {
        self.ends.get(row).copied()
    }
}

/// The step of a grid that an entity's rows are being gathered into.
#[derive(Serialize, Deserialize)]
pub struct OpenStep {
    pub span: Range<i64>,
    gatherer: Gatherer,
}

impl OpenStep {
    pub fn add(&mut self, rows: &CodedRows, row: usize, time: i64) {
        let row = Row { time, origin: Origin::default(), run: None, end: rows.end(row), values: rows.values(row) };
        self.gatherer.add(&row, &self.span);
    }
}

impl LiveReadings {
    /// For a stream of this name, columns and clock. `step` and `max_gap` are as for `infer`.
    pub fn new(
        model: &Model,
        name: &str,
        schema: &SchemaRef,
        clock: Clock,
        step: Option<Duration>,
        max_gap: Option<GapRule>,
    ) -> Result<Self> {
        let (wanted, input) = (Wanted::Model(model), InputOptions { step, max_gap, ..InputOptions::default() });
        let mut settings = Settings::new(wanted, &ReadingOptions { input, ..ReadingOptions::default() }, false)?;
        let coders = settings.coders(wanted)?;
        let Settings { input, mut recipe } = settings;
        let table = Table::from_batch(name, RecordBatch::new_empty(schema.clone()));
        let places = coders.iter().map(|coder| table.require(&coder.name)).collect::<Result<_>>()?;
        let end = recipe.pivot.as_ref().and(recipe.end_column.as_ref()).map(|name| table.require(name)).transpose()?;
        let entity = recipe.input.entity_column.as_ref().map_or(Ok(None), |name| table.find(name))?;
        let (columns, max_gap) = (model.columns().to_vec(), GapRule::settle(input.max_gap, clock)?);
        let numbers_steps = matches!((clock, input.step), (Clock::Integer, Some(Duration::Nanoseconds(_))));
        let grid = match input.step.filter(|_| recipe.needs_grid() || !numbers_steps) {
            Some(step) => {
                let (width, buckets) = (clock.span(step, "STEP")?, Buckets::new(clock, step, input.start.as_deref())?);
                Some((Grid { buckets, width, max_gap }, gatherer(&mut recipe, wanted, &coders, &columns)?))
            }
            None => None,
        };
        Ok(Self { name: name.to_owned(), clock, coders, places, end, entity, columns, step: input.step, max_gap, grid })
    }

    /// The column of entities that the model was fitted with, if it had to be named and is there.
    pub fn entity_column(&self) -> Option<usize> {
        self.entity
    }

    /// The time between steps, if it is always the same.
    pub fn step(&self) -> Option<Duration> {
        self.step
    }

    /// The longest gap within a run, if there is one.
    pub fn max_gap(&self) -> Option<i64> {
        if let Some(MaxGap::Gap(gap)) = self.max_gap { Some(gap) } else { None }
    }

    /// `blame` says which row an error is in.
    pub fn code(
        &mut self,
        rows: &RecordBatch,
        times: &[i64],
        blame: &dyn Fn(usize, Error) -> Error,
        context: &Context,
    ) -> Result<CodedRows> {
        let wanted: Vec<_> = self.places.iter().copied().chain(self.end).collect();
        let zone = if let Clock::Timestamp(zone) = self.clock { zone } else { Tz::UTC };
        let mut coded = CodedRows { values: Vec::new(), width: self.places.len(), ends: Vec::new() };
        if times.is_empty() {
            return Ok(coded);
        }
        for batch in Table::from_batch(&self.name, rows.clone()).read(&wanted)? {
            let (batch, first, mut values) = (batch?, coded.values.len() / coded.width, Vec::new());
            let blame = |row, error| blame(first + row, error);
            let picked = Picked { batch: &batch, rows: None, blame: &blame, context };
            for (position, (coder, &column)) in self.coders.iter_mut().zip(&self.places).enumerate() {
                set_column(&mut values, coded.width, position, coder.read(&picked, column)?);
            }
            coded.values.append(&mut values);
            if let Some(column) = self.end {
                let (_, mut ends) = batch.times(column, &TimeReader::new(zone, None))?;
                check_ends(&times[first..], &ends, self.clock, blame)?;
                coded.ends.append(&mut ends);
            }
        }
        Ok(coded)
    }

    /// Refuses a step's readings if an emission cannot take them.
    pub fn check(&self, readings: &[f64]) -> Result<()> {
        check_step(&self.columns, readings)
    }

    /// A run's first step, unless each row is a step of its own.
    pub fn open(&self, time: i64) -> Option<OpenStep> {
        let (grid, blank) = self.grid.as_ref()?;
        Some(OpenStep { span: grid.buckets.containing(time), gatherer: blank.clone() })
    }

    /// Gives the step's readings, and opens the next.
    pub fn close(&self, step: &mut OpenStep, readings: &mut Vec<f64>) {
        readings.clear();
        step.gatherer.close(&step.span, readings);
        if let Some((grid, _)) = &self.grid {
            step.span = grid.buckets.containing(step.span.end);
        }
        step.gatherer.open(&step.span);
    }

    /// Whether a row at `time` would start a run, after rows that reach as far as `reach`.
    pub fn breaks(&self, reach: i64, time: i64) -> bool {
        match &self.grid {
            Some((grid, _)) => grid.breaks(reach, time, None),
            None => self.max_gap().is_some_and(|gap| time.saturating_sub(reach) > gap),
        }
    }

    /// Refuses a gap that would take absurdly many steps, unless the user has said what to do with gaps.
    pub fn check_gap(&self, from: i64, to: i64) -> Result<()> {
        match &self.grid {
            Some((grid, _)) if self.max_gap.is_none() && to.saturating_sub(from) / grid.width > MOST_IN_A_GAP => {
                let (gap, width) = (self.clock.show_gap(to.saturating_sub(from)), self.clock.show_gap(grid.width));
                Err(Error::limit(format!("a gap of {gap} would take over {MOST_IN_A_GAP} steps of {width}"))
                    .fix("correct a stray time, or write MAX GAP D to end a run after so long, or MAX GAP NONE"))
            }
            _ => Ok(()),
        }
    }
}
