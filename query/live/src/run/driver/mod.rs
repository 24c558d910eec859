//! The loop that takes rows from the sources, decides the steps, and has them kept.

mod binding;
mod opening;
mod pace;
mod screening;

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use markhive_archive::Archive;
use markhive_types::{Error, Result};

pub use self::pace::wall;
use super::log::{Log, Step};
use super::machine::Machine;
use super::{Columns, WatchOptions, Watched};
use crate::archive::{ARRIVAL, Bookmark, Checkpoint, Keeper};
use crate::sources::{Kind, News, Parcel, Reader};

/// How often timers, commits and cancellation are seen to while no rows come.
const POLL: Duration = Duration::from_millis(20);
/// Many statements cost less in larger batches. So after they have run, a live source's rows gather for this many times
/// as long as that took, up to a limit.
const GATHERING: u32 = 4;
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

/// One source.
#[derive(Default)]
struct Intake {
    /// `None` once it has ended, or if this run does not read it.
    reader: Option<Reader>,
    bookmark: Bookmark,
    /// Whether this run has seen its columns, with rows to show their types.
    has_spoken: bool,
    may_gain_columns: bool,
    /// How long it has been asked for rows in vain.
    quiet: Duration,
    /// The columns of its last parcel, which need not be looked at again.
    latest: Option<Columns>,
}

impl Intake {
    fn is_live(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.kind != Kind::Finished)
    }
}

pub struct Driver<'a> {
    machine: Machine<'a>,
    options: &'a WatchOptions,
    archive: Option<&'a Archive>,
    intakes: Vec<Intake>,
    /// Columns that hold all of each source's rows so far. The rules may be bound to narrower ones.
    known: Vec<Columns>,
    /// `None` once the rules are bound.
    prelude: Option<binding::Prelude>,
    keeper: Option<Keeper>,
    /// Without an archive, every step so far, while they are few. They give the state again if a column widens.
    history: Option<Log>,
    /// Whether the last commit listed actions as pending.
    had_pending: bool,
    idle: Duration,
    /// Those of [`super::Rules`].
    timers: &'a dyn Fn() -> Vec<i64>,
    has_explained_waiting: bool,
}

impl Driver<'_> {
    pub fn run(mut self) -> Result<Watched> {
        let outcome = self.run_to_end();
        let watched = self.machine.report();
        outcome.map(|()| watched)
    }

    fn run_to_end(&mut self) -> Result<()> {
        let (mut first, mut looked, mut gathered) = (0, Instant::now(), Instant::now());
        let had_pipe = self.intakes.iter().any(Intake::is_live);
        while self.intakes.iter().any(|intake| intake.reader.is_some()) {
            // Time for which this thread was kept from looking says nothing about the sources.
            let waited = std::mem::replace(&mut looked, Instant::now()).elapsed().min(2 * POLL);
            let mut has_news = false;
            first = (first + 1) % self.intakes.len();
            for lane in (first..self.intakes.len()).chain(0..first) {
                match self.news(lane) {
                    Ok(News::Nothing) => self.intakes[lane].quiet += waited,
                    Ok(news) => (has_news, ()) = (true, self.hear(lane, news)?),
                    Err(error) => return self.stop(error),
                }
            }
            self.bind_if_ready()?;
            let began = Instant::now();
            let pause = if began < gathered { POLL.min(gathered - began) } else { POLL };
            if self.prelude.is_none() {
                if self.intakes.iter().any(Intake::is_live) && began >= gathered {
                    self.machine.flush()?;
                    gathered = Instant::now() + LONGEST_GATHERING.min(GATHERING * began.elapsed());
                }
                self.tick()?;
                self.commit_if_due()?;
            }
            if !has_news {
                std::thread::park_timeout(pause);
            }
        }
        if had_pipe && self.keeper.is_some() {
            // Ctrl-C also stops a pipe's writer, and must not pass for the end of the input.
            std::thread::sleep(POLL);
        }
        self.end()
    }

    fn news(&mut self, lane: usize) -> Result<News> {
        self.machine.context.check_cancelled()?;
        if let Some(reader) = self.intakes[lane].reader.as_ref() {
            if self.has_room_for(lane) {
                return reader.news();
            }
            self.intakes[lane].quiet = Duration::ZERO;
        }
        Ok(News::Nothing)
    }

    /// A source that is ahead of another waits, rather than fill the memory.
    fn has_room_for(&self, lane: usize) -> bool {
        let (intake, room) = (&self.intakes[lane], self.machine.context.memory() / 16 / self.intakes.len());
        if let Some(prelude) = &self.prelude {
            return !intake.has_spoken || intake.is_live() && prelude.has_room(&self.machine.context);
        }
        let lanes = &self.machine.sequencer.lanes;
        let mut others = lanes.iter().zip(&self.intakes).filter(|(_, intake)| intake.reader.is_some());
        others.all(|(other, _)| other.frontier >= lanes[lane].frontier)
            || intake.is_live() && lanes[lane].held.bytes() < room
    }

    fn hear(&mut self, lane: usize, news: News) -> Result<()> {
        let intake = &mut self.intakes[lane];
        match &news {
            News::Nothing => {}
            News::Ended => intake.reader = None,
            News::Rows(parcel) => {
                intake.has_spoken |= parcel.columns.clock().is_some();
                intake.may_gain_columns = parcel.may_gain_columns;
                if parcel.rows.num_rows() > 0 {
                    intake.quiet = Duration::ZERO;
                }
                self.machine.aside.add_bad(&parcel.bad)?;
                self.learn_columns(lane, &parcel.columns)?;
            }
        }
        match &mut self.prelude {
            Some(prelude) => prelude.hold(lane, news),
            None => self.act_on(lane, news)?,
        }
        Ok(())
    }

    fn learn_columns(&mut self, lane: usize, columns: &Columns) -> Result<()> {
        let is_header_alone = columns.clock().is_none() && self.known[lane].clock().is_some();
        if is_header_alone || self.intakes[lane].latest.as_ref() == Some(columns) {
            return Ok(());
        }
        self.intakes[lane].latest = Some(columns.clone());
        // The archive numbers the rows afresh.
        let own = if self.keeper.is_some() { columns.without(ARRIVAL) } else { columns.clone() };
        let united = self.known[lane].united(&own);
        if united == std::mem::replace(&mut self.known[lane], united.clone()) { Ok(()) } else { self.rebind() }
    }

    fn act_on(&mut self, lane: usize, news: News) -> Result<()> {
        match news {
            News::Nothing => Ok(()),
            News::Ended if self.options.keep_open => Ok(()),
            News::Ended => self.take(Step::Close(lane), None),
            News::Rows(parcel) => {
                let Parcel { rows, position, .. } = *parcel;
                let rows = self.screen(lane, rows)?;
                if rows.num_rows() > 0 {
                    let newest = self.machine.sequencer.lanes[lane].newest;
                    self.take(Step::Rows { lane, count: rows.num_rows() as u64 }, Some(&rows))?;
                    self.measure_lag(lane, newest);
                }
                let bookmark = &mut self.intakes[lane].bookmark;
                bookmark.position = position.unwrap_or(bookmark.position);
                Ok(())
            }
        }
    }

    fn take(&mut self, step: Step, rows: Option<&RecordBatch>) -> Result<()> {
        let logs = self.keeper.as_mut().map(|keeper| &mut keeper.backlog).into_iter().chain(&mut self.history);
        logs.into_iter().try_for_each(|log| log.add(step, rows))?;
        self.history.take_if(|history| history.bytes() > (self.machine.context.memory() / 16).min(32 << 20));
        self.machine.take(step, rows)
    }

    fn commit_if_due(&mut self) -> Result<()> {
        let backlog = self.keeper.as_ref().map_or(0, |keeper| keeper.backlog.bytes());
        let is_full = backlog + self.machine.output.appended.bytes > (self.machine.context.memory() / 16).min(64 << 20);
        let is_free = self.keeper.as_mut().map_or(Ok(false), Keeper::is_free)?;
        if is_full || is_free { self.commit() } else { Ok(()) }
    }

    /// Begins a commit, if there is anything new.
    fn commit(&mut self) -> Result<()> {
        let Self { machine, keeper, intakes, known, had_pending, .. } = self;
        let Some(keeper) = keeper else {
            return self.archive.map_or(Ok(()), |archive| machine.output.appended.store(archive, &machine.context));
        };
        if self.prelude.is_some() || !keeper.has_begun() || keeper.backlog.steps.is_empty() && !*had_pending {
            return Ok(());
        }
        machine.flush()?;
        keeper.commit(known, || {
            let checkpoint = Checkpoint {
                bookmarks: intakes.iter().map(|intake| intake.bookmark).collect(),
                sequencer: machine.sequencer.clone(),
                columns: machine.columns.clone(),
                states: machine.graph.as_ref().map(|graph| graph.save()).transpose()?,
                ordinals: machine.output.ordinals.clone(),
                pending: machine.output.outbox.pending(),
            };
            *had_pending = !checkpoint.pending.is_empty();
            Ok((checkpoint, machine.output.appended.take()?))
        })
    }

    /// Makes all that has been taken durable.
    fn save(&mut self) -> Result<()> {
        if self.keeper.is_some() {
            self.commit()?;
        }
        self.keeper.as_mut().map_or(Ok(()), Keeper::wait)
    }

    /// Gives the results of all that has been taken, and keeps it.
    fn stop(&mut self, error: Error) -> Result<()> {
        self.machine.flush()?;
        self.save().and(Err(error))
    }

    fn end(&mut self) -> Result<()> {
        if let Err(error) = self.machine.context.check_cancelled() {
            return self.stop(error);
        }
        if !self.options.keep_open && self.prelude.is_none() {
            self.take(Step::End, None)?;
        }
        self.machine.flush()?;
        self.commit()?;
        let drained = self.machine.output.outbox.drain();
        self.save().and(drained)
    }
}
