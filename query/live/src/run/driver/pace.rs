//! Moving event time on while a source is quiet.
//!
//! A tick makes any earlier row late, so none goes further than something is waiting for. Each is a step, which an
//! archive keeps.

use std::time::{Duration, SystemTime};

use markhive_types::time::{Clock, SECOND};
use markhive_types::{Error, Result};

use super::Driver;
use crate::run::log::Step;
use crate::run::{Pace, integers};
use crate::sources::{Kind, News};

/// A source that has said nothing for this long has nothing on its way.
pub const SETTLING: Duration = Duration::from_millis(200);
/// A row that is no older than this when it comes is of the present.
pub const PRESENT: i64 = 60 * SECOND;
/// How far event time stays behind the wall clock, for times that are cut to whole seconds and for rows in transit.
const GRACE: i64 = SECOND;
/// With more timers due than this, time goes as far as it may at once.
const MOST_TICKS: usize = 64;

pub fn wall() -> i64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl Driver<'_> {
    pub(super) fn check_pace(&self) -> Result<()> {
        if self.options.clock == Pace::Wall && self.machine.clock() == Some(Clock::Integer) {
            return Err(Error::invalid("--clock wall needs timestamps, but the times are integers")
                .fix("say what they count with --time-format unix or unix_ms"));
        }
        Ok(())
    }

    fn lag_of(&self, time: i64, clock: Option<Clock>) -> Option<i64> {
        let lag = wall().saturating_sub(time);
        match self.options.clock {
            _ if !matches!(clock, Some(Clock::Timestamp(_))) => None,
            Pace::Auto => (lag.saturating_abs() <= PRESENT).then_some(lag.max(0)),
            Pace::Wall => Some(lag),
            Pace::Rows => None,
        }
    }

    /// Whether the latest of these rows keep pace with the wall clock.
    pub(super) fn has_present_rows(&self, held: &[(usize, News)]) -> bool {
        let Some((_, News::Rows(parcel))) = held.last() else { return false };
        let times = parcel.rows.column_by_name(parcel.columns.time()).filter(|times| !times.is_empty());
        let newest = times.and_then(|times| integers(times).last().copied());
        newest.is_some_and(|time| self.lag_of(time, parcel.columns.clock()).is_some())
    }

    /// For a lane that has taken rows, and whose newest was `before` until then.
    pub(super) fn measure_lag(&mut self, lane: usize, before: i64) {
        let newest = self.machine.sequencer.lanes[lane].newest;
        if newest > before && self.intakes[lane].is_live() {
            self.intakes[lane].bookmark.lag = self.lag_of(newest, self.machine.clock());
        }
    }

    /// A pipe's writer may yet send what happened while the watch was down, so its time goes on from where it stopped.
    pub(super) fn resume_pace(&mut self) {
        for (intake, lane) in self.intakes.iter_mut().zip(&self.machine.sequencer.lanes) {
            let is_pipe = intake.reader.as_ref().is_some_and(|reader| reader.kind == Kind::Pipe);
            intake.bookmark.lag = match intake.bookmark.lag {
                Some(_) if self.options.clock == Pace::Rows => None,
                Some(_) if is_pipe => Some(wall().saturating_sub(lane.newest.max(lane.frontier))),
                lag => lag,
            };
        }
    }

    /// For each quiet lane that goes by the wall clock, the time that it may be moved on to.
    fn limits(&self) -> Vec<(usize, i64)> {
        let latest = wall().saturating_sub(GRACE).saturating_sub(self.machine.sequencer.lateness);
        let live = || self.intakes.iter().enumerate().filter(|(_, intake)| intake.is_live());
        let slowest = live().filter_map(|(_, intake)| intake.bookmark.lag).max();
        let limit = |(lane, intake): (usize, &super::Intake)| {
            let has_no_pace = self.machine.sequencer.lanes[lane].newest == i64::MIN || intake.quiet >= self.idle;
            let lag = intake.bookmark.lag.or(slowest.filter(|_| has_no_pace))?;
            (intake.quiet >= SETTLING).then_some((lane, latest.saturating_sub(lag)))
        };
        live().filter_map(limit).collect()
    }

    pub(super) fn tick(&mut self) -> Result<()> {
        if self.intakes.iter().all(|intake| !intake.is_live()) {
            return Ok(());
        }
        let limits = self.limits();
        self.pass_idle_lanes(&limits)?;
        for round in (0..=MOST_TICKS).filter(|_| !limits.is_empty()) {
            let others = (self.timers)().into_iter().filter(|&due| due > self.machine.sequencer.now);
            let Some(due) = others.chain(self.machine.next_due()).min() else { break };
            let (due, mut has_ticked) = (due.max(self.machine.sequencer.now.saturating_add(1)), false);
            for &(lane, limit) in &limits {
                if self.machine.sequencer.lanes[lane].frontier < due && due <= limit {
                    self.take(Step::Tick { lane, time: if round < MOST_TICKS { due } else { limit } }, None)?;
                    has_ticked = true;
                }
            }
            if !has_ticked {
                break;
            }
            self.machine.flush()?;
        }
        Ok(())
    }

    /// Lets the other sources go on without those that have been quiet for long, and that no wall clock speaks for.
    fn pass_idle_lanes(&mut self, limits: &[(usize, i64)]) -> Result<()> {
        let is_idle = |lane: usize| {
            let intake = &self.intakes[lane];
            let has_pace = intake.bookmark.lag.is_some() || limits.iter().any(|&(own, _)| own == lane);
            self.machine.sequencer.lanes[lane].is_open
                && (intake.reader.is_none() || intake.is_live() && !has_pace && intake.quiet >= self.idle)
        };
        let (idle, busy): (Vec<_>, Vec<_>) = (0..self.intakes.len()).partition(|&lane| is_idle(lane));
        let lanes = &self.machine.sequencer.lanes;
        let slowest = busy.iter().filter(|&&lane| lanes[lane].is_open).map(|&lane| lanes[lane].frontier).min();
        let furthest = lanes.iter().map(|lane| if lane.is_open { lane.frontier } else { lane.newest }).max();
        let Some(time) = slowest.or(furthest) else { return Ok(()) };
        for &lane in &idle {
            let own = &self.machine.sequencer.lanes[lane];
            let holds_up_ties = !own.is_ticked && self.machine.sequencer.first_held() == Some(own.frontier);
            if own.frontier < time || holds_up_ties {
                if !own.is_ticked && self.intakes[lane].reader.is_some() {
                    let name = &self.machine.names[lane];
                    self.explain_once(format!(
                        "`{name}` is quiet, so time goes on without it; --idle says how long to wait"
                    ));
                }
                self.take(Step::Tick { lane, time }, None)?;
                self.machine.flush()?;
            }
        }
        let is_dated = matches!(self.machine.clock(), Some(Clock::Timestamp(_))) && self.options.clock == Pace::Auto;
        if is_dated && slowest.is_none() && !idle.is_empty() && self.machine.next_due().is_some() {
            self.explain_once(
                "the rows' times are not of the present, so timers wait for later rows; --clock wall runs them anyway"
                    .into(),
            );
        }
        Ok(())
    }

    fn explain_once(&mut self, message: String) {
        if !std::mem::replace(&mut self.has_explained_waiting, true) {
            self.machine.context.notice(message);
        }
    }
}
