//! Readings that are ready for a model: runs of steps, with their times and labels.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use markhive_hmm::{Column, Run};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashMap;

use super::Recipe;
use super::labels::Labelling;
use super::log::{Log, Side};
use crate::input::Sources;
use crate::write::MaxGap;

pub(crate) struct PreparedRun {
    pub entity: Arc<str>,
    pub steps: u64,
    /// From the `run` column.
    pub label: Option<String>,
    /// Whether it continues the entity's stored run. On a grid it then begins by giving the last stored step again,
    /// or several if they were made only of the end of an interval.
    pub follows_stored: bool,
    pub(super) entity_number: u32,
    /// The position of its first step in the log.
    pub(super) first: usize,
}

impl PreparedRun {
    pub(super) fn positions(&self) -> Range<usize> {
        self.first..self.first + self.steps as usize
    }
}

/// Lists runs, within the memory budget.
pub(super) struct Runs<'a> {
    pub list: Vec<PreparedRun>,
    entity: (u32, Arc<str>),
    context: &'a Context,
}

impl<'a> Runs<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { list: Vec::new(), entity: (0, "".into()), context }
    }

    pub fn begin_entity(&mut self, number: u32, name: &str) {
        self.entity = (number, name.into());
    }

    pub fn start(&mut self, steps: Range<usize>, label: Option<&str>, follows_stored: bool) -> Result<()> {
        let ((entity_number, entity), label) = (self.entity.clone(), label.map(str::to_owned));
        let (first, steps) = (steps.start, steps.len() as u64);
        self.list.push(PreparedRun { entity, steps, label, follows_stored, entity_number, first });
        self.context.afford(size_of_val(self.list.as_slice()), "the list of runs")
    }

    /// Adds steps to the last run.
    pub fn lengthen(&mut self, steps: usize) {
        if let Some(run) = self.list.last_mut() {
            run.steps += steps as u64;
        }
    }
}

/// In memory if it is small, and otherwise in scratch files.
pub(crate) struct Prepared {
    pub(super) steps: Log,
    pub(super) runs: Vec<PreparedRun>,
    pub(super) columns: Vec<Column>,
    pub(super) recipe: Recipe,
    pub(super) clock: Clock,
    pub(super) usual_gap: Option<i64>,
    pub(super) max_gap: Option<MaxGap>,
    pub(super) labelling: Option<Labelling>,
    pub(super) carries: FxHashMap<String, Vec<u8>>,
    pub(super) is_whole_history: bool,
    pub(super) sources: Sources,
}

impl Prepared {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// With every choice that was made, so that it gives such steps again.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn usual_gap(&self) -> Option<i64> {
        self.usual_gap
    }

    pub fn max_gap(&self) -> Option<MaxGap> {
        self.max_gap
    }

    /// Sorted. Each labels some step.
    pub fn label_names(&self) -> &[String] {
        self.labelling.as_ref().map_or(&[], |labelling| &labelling.names)
    }

    /// In order of entity, bytewise, and then of time. There is at least one, and none is empty.
    pub fn runs(&self) -> &[PreparedRun] {
        &self.runs
    }

    pub fn run(&self, run: usize) -> RunView<'_> {
        RunView { prepared: self, run, within: 0..self.runs[run].steps as usize }
    }

    /// What a later append needs of the grid's state.
    pub fn carry(&self, entity: &str) -> Option<&[u8]> {
        self.carries.get(entity).map(Vec::as_slice)
    }

    /// On a grid, the time of the entity's first step that later rows may still change.
    pub fn open_from(&self, entity: &str) -> Option<i64> {
        self.carry(entity).and_then(super::grid::open_from)
    }

    /// Whether the rows came from a stream, with no `--since`.
    pub fn is_whole_history(&self) -> bool {
        self.is_whole_history
    }
}

/// Some steps of a run, which it counts from 0.
#[derive(Clone)]
pub(crate) struct RunView<'a> {
    prepared: &'a Prepared,
    run: usize,
    within: Range<usize>,
}

impl<'a> RunView<'a> {
    pub fn times(&self, steps: Range<usize>) -> Result<Cow<'a, [i64]>> {
        self.prepared.steps.side(Side::Time).read(self.positions(steps)).map(Cow::Owned)
    }

    /// Positions in [`Prepared::label_names`], and `u32::MAX` where there is no label.
    pub fn labels(&self, steps: Range<usize>) -> Result<Cow<'a, [u32]>> {
        Ok(Cow::Owned(match &self.prepared.labelling {
            Some(labelling) => labelling.read(self.run, self.slice(steps).within)?,
            None => vec![u32::MAX; steps.len()],
        }))
    }

    pub fn slice(&self, steps: Range<usize>) -> RunView<'a> {
        Self { within: self.within.start + steps.start..self.within.start + steps.end, ..*self }
    }

    pub fn steps_before(&self, time: i64) -> Result<usize> {
        let mut range = 0..self.steps();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            range = if self.time(middle)? < time { middle + 1..range.end } else { range.start..middle };
        }
        Ok(range.start)
    }

    /// Names the step's entity and time, and the file and line of its last row.
    pub fn blame(&self, step: usize, error: Error) -> Error {
        let Prepared { steps, runs, clock, sources, .. } = self.prepared;
        match (self.time(step), steps.origin(self.positions(step..step + 1).start)) {
            (Ok(time), Ok(origin)) => sources.blame(&runs[self.run].entity, *clock, time, origin, error),
            _ => error,
        }
    }

    fn time(&self, step: usize) -> Result<i64> {
        Ok(self.times(step..step + 1)?[0])
    }

    fn positions(&self, steps: Range<usize>) -> Range<usize> {
        let first = self.prepared.runs[self.run].first + self.within.start;
        first + steps.start..first + steps.end
    }
}

impl Run for RunView<'_> {
    fn steps(&self) -> usize {
        self.within.len()
    }

    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        self.prepared.steps.values(self.positions(steps), buffer)
    }
}
