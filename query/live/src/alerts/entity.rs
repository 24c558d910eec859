//! One entity's run, as rows come and time passes.

use markhive_engine::{CodedRows, LiveReadings, OpenStep};
use markhive_hmm::{Alarm, Alert, Impossible, Watched, Workspace};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{AFTER_ROWS, BEFORE_ROWS};

/// A time and a turn.
pub type Place = (i64, u64);

#[derive(Default, Serialize, Deserialize)]
pub struct Entity {
    watched: Watched,
    /// The latest time in any of the run's rows. `None` between runs.
    reach: Option<i64>,
    /// On a grid, during a run.
    open: Option<OpenStep>,
    pub has_timer: bool,
}

impl Entity {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.watched.bytes()
    }

    pub fn is_in_run(&self) -> bool {
        self.reach.is_some()
    }

    /// When time alone next changes anything.
    pub fn due(&self, readings: &LiveReadings) -> Option<i64> {
        let gap_ends = || Some(self.reach?.saturating_add(readings.max_gap()?).saturating_add(1));
        self.open.as_ref().map(|open| open.span.end).or_else(gap_ends)
    }
}

/// Moves entities on, and collects what they give.
pub struct Stepper<'a> {
    pub alarm: &'a Alarm,
    pub readings: &'a LiveReadings,
    pub context: &'a Context,
    pub room: &'a mut Workspace,
    pub values: Vec<f64>,
    pub alerts: Vec<(Place, Alert)>,
    /// The steps that the model could not explain, and that started a run.
    pub restarts: Vec<i64>,
}

impl Stepper<'_> {
    pub fn row(&mut self, entity: &mut Entity, rows: &CodedRows, row: usize, place: Place) -> Result<()> {
        let time = place.0;
        self.pass_time(entity, time)?;
        if entity.reach.is_some_and(|reach| self.readings.breaks(reach, time)) {
            self.end_run(entity, place);
        }
        let before = entity.reach;
        entity.reach = before.max(Some(rows.end(row).unwrap_or(time)));
        if before.is_none() {
            entity.open = self.readings.open(time);
        }
        match &mut entity.open {
            Some(open) => open.add(rows, row, time),
            None if before == Some(time) => {
                return Err(Error::invalid("there are two readings at this time")
                    .fix("remove one, or write STEP D to gather the rows of each step"));
            }
            None => self.step(&mut entity.watched, time, rows.values(row), place)?,
        }
        Ok(())
    }

    /// Closes the steps that end by `now`, and the run if it has been quiet for too long.
    pub fn pass_time(&mut self, entity: &mut Entity, now: i64) -> Result<()> {
        while let Some(due) = entity.due(self.readings).filter(|&due| due <= now && due < i64::MAX) {
            let place = if entity.open.is_some() { (due, BEFORE_ROWS) } else { (due - 1, AFTER_ROWS) };
            self.readings.check_gap(due, now)?;
            self.close_step(entity, place)?;
            if entity.reach.is_some_and(|reach| self.readings.breaks(reach, due)) {
                self.end_run(entity, place);
            }
        }
        Ok(())
    }

    /// The input has ended at `now`. As in `infer`, the run goes on until its last interval has ended.
    pub fn finish(&mut self, entity: &mut Entity, now: i64) -> Result<()> {
        self.pass_time(entity, entity.reach.unwrap_or(now))?;
        let place = entity.open.as_ref().map_or((now, AFTER_ROWS), |open| (open.span.end, BEFORE_ROWS));
        self.close_step(entity, place)?;
        self.end_run(entity, place);
        Ok(())
    }

    fn close_step(&mut self, entity: &mut Entity, place: Place) -> Result<()> {
        let Some(open) = &mut entity.open else { return Ok(()) };
        self.context.check_cancelled()?;
        let (time, mut values) = (open.span.start, std::mem::take(&mut self.values));
        self.readings.close(open, &mut values);
        self.step(&mut entity.watched, time, &values, place)?;
        self.values = values;
        Ok(())
    }

    fn step(&mut self, run: &mut Watched, time: i64, values: &[f64], place: Place) -> Result<()> {
        self.readings.check(values)?;
        let alert = self.alarm.step(run, time, values, self.room).or_else(|Impossible| {
            self.restarts.push(time);
            self.flush(run, place);
            self.alarm.step(run, time, values, self.room)
        });
        let alert = alert.map_err(|Impossible| {
            Error::invalid("the model gives this reading no chance, even at the start of a run")
                .fix("allow it a small probability in the model, or filter it out")
        })?;
        self.alerts.extend(alert.map(|alert| (place, alert)));
        Ok(())
    }

    fn end_run(&mut self, entity: &mut Entity, place: Place) {
        self.flush(&mut entity.watched, place);
        (entity.reach, entity.open) = (None, None);
    }

    fn flush(&mut self, run: &mut Watched, place: Place) {
        self.alerts.extend(self.alarm.finish(run, self.room).into_iter().map(|alert| (place, alert)));
    }
}
