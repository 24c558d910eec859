//! Binding the rules to the sources' columns: once those are known, and again if later rows widen them.

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use markhive_engine::type_name;
use markhive_types::{Context, Error, ErrorKind, Result, quoted_list};

use super::pace::SETTLING;
use super::{Driver, Intake};
use crate::archive::Checkpoint;
use crate::row_bytes;
use crate::run::columns::Columns;
use crate::run::log::Step;
use crate::run::machine::Binding;
use crate::run::sequencer::Sequencer;
use crate::sources::News;

/// A new column that no rule can have named is not worth going over more stored rows than this.
const MOST_ROWS_FOR_NEW_COLUMN: u64 = 1_000_000;

/// What comes before the rules can be bound.
#[derive(Default)]
pub struct Prelude {
    checkpoint: Option<Checkpoint>,
    held: Vec<(usize, News)>,
    bytes: usize,
    /// Why the rules did not fit the columns, and what those were.
    failure: Option<(Error, Vec<Columns>)>,
}

impl Prelude {
    pub fn after(checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..Self::default() }
    }

    pub fn hold(&mut self, lane: usize, news: News) {
        const PARCEL_BYTES: usize = 1024;
        if let News::Rows(parcel) = &news {
            self.bytes += row_bytes(&parcel.rows) + PARCEL_BYTES;
        }
        self.held.push((lane, news));
    }

    pub fn has_room(&self, context: &Context) -> bool {
        self.bytes < context.memory() / 16
    }
}

impl Driver<'_> {
    /// Binds the rules once every source has shown its columns, or has had its chance to.
    pub(super) fn bind_if_ready(&mut self) -> Result<()> {
        let Some(prelude) = &self.prelude else { return Ok(()) };
        let patience = |lane: usize| match self.known[lane].clock() {
            Some(_) => SETTLING.min(self.idle),
            None if self.known.iter().all(|columns| columns.clock().is_none()) => Duration::MAX,
            None if self.has_present_rows(&prelude.held) => SETTLING.min(self.idle),
            None => self.idle,
        };
        let is_ready = self.intakes.iter().enumerate().all(|(lane, intake)| {
            intake.reader.is_none() || intake.has_spoken || intake.is_live() && intake.quiet >= patience(lane)
        });
        if !is_ready {
            return Ok(());
        }
        let (is_last_chance, error) = match &prelude.failure {
            Some((error, columns)) if *columns == self.known => {
                (!prelude.has_room(&self.machine.context), error.clone())
            }
            _ => match self.begin()? {
                Some(error) => (false, error),
                None => return Ok(()),
            },
        };
        // A rule may name a key that the first lines of JSON lack, or need a type that no value has shown yet.
        let is_about_columns = error.kind() != ErrorKind::Cancelled && error.to_string().contains("column");
        let may_change = |(intake, known): (&Intake, &Columns)| {
            intake.is_live()
                && (known.has_untyped() || is_about_columns && (intake.may_gain_columns || !intake.has_spoken))
        };
        if is_last_chance || !self.intakes.iter().zip(&self.known).any(may_change) {
            let is_empty = |(intake, known): (&Intake, &Columns)| intake.latest.is_none() && known.clock().is_none();
            if self.intakes.iter().zip(&self.known).all(is_empty) {
                self.machine.context.notice("the input was empty");
                return Ok(());
            }
            return Err(error);
        }
        if let Some(prelude) = &mut self.prelude
            && prelude.failure.replace((error.clone(), self.known.clone())).is_none()
        {
            self.machine.context.notice(format_args!(
                "{error}\nwaiting for rows that show more columns; --type COLUMN=TYPE declares one in advance"
            ));
        }
        Ok(())
    }

    /// Gives the reason, if the rules do not fit the columns.
    fn begin(&mut self) -> Result<Option<Error>> {
        let checkpoint = self.prelude.as_ref().and_then(|prelude| prelude.checkpoint.as_ref());
        let as_saved = checkpoint.filter(|checkpoint| checkpoint.states.is_some()).and_then(|checkpoint| {
            let clock = checkpoint.columns.first()?.clock()?;
            let added = self.known[checkpoint.columns.len()..].iter();
            let added = added.map(|columns| columns.guessed(clock, &DataType::Utf8));
            self.machine.bind_exactly(checkpoint.columns.iter().cloned().chain(added).collect()).ok()
        });
        let fits_saved = as_saved.is_some();
        let binding = match as_saved.map_or_else(|| self.machine.bind(&self.known), Ok) {
            Ok(binding) => binding,
            Err(error) => return Ok(Some(error)),
        };
        let Prelude { checkpoint, held, .. } = self.prelude.take().unwrap_or_default();
        match checkpoint {
            Some(checkpoint) => self.resume(checkpoint, binding, fits_saved)?,
            None => self.machine.install(binding)?,
        }
        self.open_lanes(&held)?;
        self.rebind()?;
        held.into_iter().try_for_each(|(lane, news)| self.act_on(lane, news)).map(|()| None)
    }

    fn resume(&mut self, checkpoint: Checkpoint, mut binding: Binding, fits: bool) -> Result<()> {
        let Checkpoint { mut sequencer, states, ordinals, .. } = checkpoint;
        let context = self.machine.context.clone();
        sequencer.widen(self.intakes.len());
        (self.machine.sequencer, self.machine.output.ordinals) = (sequencer, ordinals);
        self.resume_pace();
        match states {
            Some(states) if fits => {
                let [new, gone] = binding.graph.restore(&states, self.machine.sequencer.now)?;
                if !new.is_empty() {
                    context
                        .notice(format_args!("new or changed, and so starting with no state: {}", quoted_list(&new)));
                }
                let gone: Vec<_> = gone.into_iter().filter(|name| !new.contains(name)).collect();
                if !gone.is_empty() {
                    context.notice(format_args!("no longer in the rules: {}", quoted_list(gone)));
                }
                self.machine.install(binding)
            }
            Some(_) => self.rebuild(binding),
            None => {
                context.notice("the last run closed its windows, so new rows open new ones; --keep-open avoids that");
                self.machine.install(binding)?;
                self.machine.graph = None;
                Ok(())
            }
        }
    }

    fn open_lanes(&mut self, held: &[(usize, News)]) -> Result<()> {
        let lateness = self.options.lateness.zip(self.machine.clock()).map(|(it, clock)| clock.span(it, "--lateness"));
        let lateness = lateness.transpose()?.unwrap_or(0);
        self.check_pace()?;
        if lateness != self.machine.sequencer.lateness {
            self.take(Step::Lateness(lateness), None)?;
        }
        let mut steps = Vec::new();
        for (lane, intake) in self.intakes.iter().enumerate() {
            let is_read = intake.reader.is_some() || held.iter().any(|(own, _)| *own == lane);
            match (is_read, self.machine.sequencer.lanes[lane].is_open) {
                // Lanes are opened first, so that time does not run on without them.
                (true, false) => steps.insert(0, Step::Open(lane)),
                (false, true) => steps.push(Step::Close(lane)),
                _ => {}
            }
        }
        steps.into_iter().try_for_each(|step| self.take(step, None))
    }

    /// Follows the sources' columns, if the rules are bound to others.
    pub(super) fn rebind(&mut self) -> Result<()> {
        if self.prelude.is_some() {
            return Ok(());
        }
        self.widen_rules()?;
        self.machine.time_names = self.known.iter().map(|columns| columns.time().to_owned()).collect();
        Ok(())
    }

    fn widen_rules(&mut self) -> Result<()> {
        let (mut changed, mut are_additions) = (Vec::new(), true);
        for (known, bound) in self.known.iter().zip(&self.machine.columns) {
            for (name, kind) in known.fields().filter(|(name, kind)| !kind.is_null() && bound.kind(name) != Some(kind))
            {
                are_additions &= bound.kind(&name).is_none();
                changed.push(format!("`{name}` ({})", type_name(&kind)));
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        self.machine.flush()?;
        let (changed, context) = (changed.join(", "), self.machine.context.clone());
        let mut binding = match self.machine.bind(&self.known) {
            Ok(binding) => binding,
            Err(error) if self.machine.sequencer.now == i64::MIN => return Err(error),
            Err(error) => {
                context.notice(format_args!(
                    "the rules do not fit the column {changed}, so they go on as before: {error}"
                ));
                return Ok(());
            }
        };
        if self.machine.graph.as_ref().map_or(Ok(true), |old| binding.graph.take_over(old))? {
            let had_ended = self.machine.graph.is_none();
            self.machine.install(binding)?;
            self.machine.graph.take_if(|_| had_ended);
            return Ok(());
        }
        let stored = match &self.keeper {
            Some(keeper) if keeper.has_every_row()? => Some(keeper.lanes.iter().map(|lane| lane.rows).sum::<u64>()),
            _ => None,
        };
        if self.history.is_some() || stored.is_some_and(|rows| !are_additions || rows <= MOST_ROWS_FOR_NEW_COLUMN) {
            self.commit()?;
            return self.rebuild(binding);
        }
        context.notice(format_args!(
            "the column {changed} comes too late to change the rules' state; declare it with --type from the start"
        ));
        Ok(())
    }

    /// Takes every step again, without results, to give the statements the state that they would have had.
    fn rebuild(&mut self, binding: Binding) -> Result<()> {
        let Self { machine, keeper, history, intakes, .. } = self;
        let context = machine.context.clone();
        let sequencer = std::mem::replace(&mut machine.sequencer, Sequencer::new(intakes.len()));
        machine.install(binding)?;
        machine.is_silent = true;
        let mut take = |step, rows: Option<&RecordBatch>| machine.take(step, rows);
        match (keeper, history) {
            (Some(keeper), _) if !keeper.has_every_row()? => {
                context
                    .notice("the columns have changed and the oldest rows are gone, so the rules start with no state");
                machine.sequencer = sequencer;
            }
            (Some(keeper), _) => keeper.play(&mut take, &context)?,
            (_, Some(history)) => history.play(intakes.len(), &mut take)?,
            _ => machine.sequencer = sequencer,
        }
        machine.flush()?;
        machine.is_silent = false;
        Ok(())
    }
}
