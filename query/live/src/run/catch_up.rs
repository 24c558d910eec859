//! Running a statement over the rows that stored streams have gained since it last ran.
//!
//! Time moves as it did in the watch that stored them: with its lateness, its ticks and the end of its input.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::PoisonError;

use markhive_archive::Archive;
use markhive_engine::Rows;
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::machine::Machine;
use super::output::Output;
use super::{Aside, Columns, Print, Rules, Sequencer, State, Step, WatchOptions};
use crate::archive::{Cursor, Record, Stored, spelled};

/// How far a statement has got.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// By stream. They outlast a change to the statement, so that it takes no row twice.
    cursors: BTreeMap<String, Cursor>,
    /// `None` if nothing is open.
    open: Option<Open>,
}

impl Progress {
    /// How many rows it has had of each stream whose later segments must stay apart until it has had those too.
    pub(crate) fn taken(&self) -> impl Iterator<Item = (&String, u64)> {
        self.cursors.iter().filter(|(_, cursor)| cursor.goes_by_segments()).map(|(name, cursor)| (name, cursor.rows))
    }
}

#[derive(Serialize, Deserialize)]
struct Open {
    /// The statement's text, and the ids of its streams.
    identity: Vec<String>,
    sequencer: Sequencer,
    states: Vec<State>,
}

/// What came of a run, besides its results.
pub struct CaughtUp {
    /// The rows that came too far out of order to be taken, or were dropped first.
    pub late: u64,
    /// The event time at which the next timer is due.
    pub due: Option<i64>,
}

/// An archive's streams, each as it was when it was first asked for. Statements that share this stop at the same rows.
pub struct Moment<'a> {
    archive: &'a Archive,
    opened: BTreeMap<String, Rc<Source>>,
}

struct Source {
    name: String,
    id: String,
    stored: Stored,
    /// No earlier row is to come.
    frontier: i64,
    lateness: i64,
    has_ended: bool,
}

struct Lane {
    source: Rc<Source>,
    cursor: Cursor,
}

impl<'a> Moment<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, opened: BTreeMap::new() }
    }

    fn lane(&mut self, written: &str, progress: &Progress) -> Result<Lane> {
        let streams = self.archive.manifest()?.streams;
        let name = spelled(written, streams.keys());
        let source = match self.opened.get(&name) {
            Some(source) => source.clone(),
            None => Rc::new(Source::open(self.archive, &name, streams.get(&name).map(|stream| &stream.id))?),
        };
        let cursor = progress.cursors.get(&name).filter(|it| it.id == source.id).cloned();
        let cursor = cursor.unwrap_or_else(|| source.stored.start(&source.id));
        self.opened.insert(name, source.clone());
        Ok(Lane { source, cursor })
    }
}

impl Source {
    /// `known` is the id that the stream had a moment ago.
    fn open(archive: &Archive, name: &str, known: Option<&String>) -> Result<Self> {
        // It is read first, so that it never speaks of rows that the stream lacks.
        let record = Record::all_of(archive, &[name.to_owned()])?.pop();
        let stored = Stored::open(archive, name)?;
        let id = archive.manifest()?.streams.remove(name).map(|stream| stream.id).unwrap_or_default();
        if known != Some(&id) {
            return Err(Error::conflict(format!("`{name}` was replaced while it was being opened")));
        }
        let mut source = Self { name: name.to_owned(), id, stored, frontier: i64::MIN, lateness: 0, has_ended: false };
        if let Some(record) = record
            && let Some(place) = record.lanes.iter().position(|own| own.stream == name)
        {
            let (checkpoint, own) = (record.checkpoint()?, &record.lanes[place]);
            source.frontier = checkpoint.sequencer.lanes.get(place).map_or(i64::MIN, |own| own.frontier);
            source.lateness = checkpoint.sequencer.lateness;
            let is_latest = source.stored.last_arrival()? == own.first_arrival + own.rows as i64 - 1;
            source.has_ended = checkpoint.states.is_none() && is_latest;
        }
        Ok(source)
    }
}

impl Lane {
    fn has_new_rows(&self) -> bool {
        self.source.stored.rows() != self.cursor.rows
    }
}

/// Gives `print` the new results of the rules' one statement, and `None` if there was nothing to do. A statement that
/// `is_per_row` holds nothing from one row to the next, so no row is late for it.
pub fn catch_up(
    rules: Rules,
    is_per_row: bool,
    moment: &mut Moment,
    progress: &mut Progress,
    print: Print,
    context: &Context,
) -> Result<Option<CaughtUp>> {
    let lanes: Vec<_> = rules.sources.iter().map(|name| moment.lane(name, progress)).collect::<Result<_>>()?;
    let has_ended = is_per_row || lanes.iter().all(|lane| lane.source.has_ended);
    let has_time_moved = progress.open.as_ref().is_some_and(|open| {
        has_ended || lanes.iter().zip(&open.sequencer.lanes).any(|(lane, own)| lane.source.frontier > own.frontier)
    });
    if !has_time_moved && !lanes.iter().any(Lane::has_new_rows) {
        return Ok(None);
    }
    let (options, names) = (WatchOptions::default(), lanes.iter().map(|lane| lane.source.name.clone()).collect());
    let (output, aside) = (Output::new(print, &options, false, context), Aside::new(&options, 1, false, context)?);
    let mut machine = Machine::new(rules.bind, names, output, aside, context);
    let identity = resume(&mut machine, &lanes, progress.open.take())?;

    let (mut sources, mut cursors) = (Vec::new(), Vec::new());
    for lane in &lanes {
        let (rows, cursor) = lane.source.stored.after(&lane.cursor, context)?;
        sources.push(rows);
        cursors.push(cursor);
    }
    let taken = feed(&mut machine, sources)?;
    let stored: u64 = lanes.iter().map(|lane| lane.source.stored.rows().saturating_sub(lane.cursor.rows)).sum();
    for (number, (lane, cursor)) in lanes.iter().zip(cursors).enumerate() {
        progress
            .cursors
            .insert(lane.source.name.clone(), cursor.lock().unwrap_or_else(PoisonError::into_inner).clone());
        machine.take(
            if has_ended { Step::Close(number) } else { Step::Tick { lane: number, time: lane.source.frontier } },
            None,
        )?;
    }
    if has_ended { machine.take(Step::End, None) } else { machine.flush() }?;
    if let Some(graph) = &machine.graph {
        progress.open = Some(Open { identity, sequencer: machine.sequencer.clone(), states: graph.save()? });
    }
    Ok(Some(CaughtUp { late: machine.aside.late + stored.saturating_sub(taken), due: machine.next_due() }))
}

/// Binds the statement, and gives it the state that it had. Gives what that state belongs to.
fn resume(machine: &mut Machine, lanes: &[Lane], open: Option<Open>) -> Result<Vec<String>> {
    let columns: Vec<Columns> = lanes.iter().map(|lane| lane.source.stored.columns.clone()).collect();
    let mut binding = machine.bind(&columns)?;
    let texts = binding.graph.statements().map(|statement| statement.text.clone());
    let identity: Vec<_> = texts.chain(lanes.iter().map(|lane| lane.cursor.id.clone())).collect();
    let mut outgrown = None;
    if let Some(Open { sequencer, states, .. }) = open.filter(|open| open.identity == identity) {
        let [stateless, _] = binding.graph.restore(&states, sequencer.now)?;
        if stateless.is_empty() {
            machine.sequencer = sequencer;
        } else {
            (binding, outgrown) = (machine.bind(&columns)?, Some(sequencer));
        }
    }
    machine.install(binding)?;
    machine.sequencer.lateness = lanes.iter().map(|lane| lane.source.lateness).max().unwrap_or(0);
    (0..lanes.len()).try_for_each(|lane| machine.take(Step::Open(lane), None))?;
    // A column has changed, so the statement goes silently over the old rows again.
    if let Some(sequencer) = outgrown {
        machine.is_silent = true;
        let old = lanes
            .iter()
            .map(|lane| lane.source.stored.before(&lane.cursor, &machine.context))
            .collect::<Result<_>>()?;
        feed(machine, old)?;
        for (lane, own) in sequencer.lanes.iter().enumerate() {
            machine.take(Step::Tick { lane, time: own.frontier }, None)?;
        }
        machine.flush()?;
        machine.is_silent = false;
    }
    Ok(identity)
}

/// Takes from whichever source is furthest behind, and counts the rows.
fn feed(machine: &mut Machine, sources: Vec<Rows>) -> Result<u64> {
    let (mut sources, mut taken) = (sources.into_iter().enumerate().collect::<BTreeMap<_, _>>(), 0);
    while let Some((&lane, source)) =
        sources.iter_mut().min_by_key(|(lane, _)| machine.sequencer.lanes[**lane].frontier)
    {
        machine.context.check_cancelled()?;
        match source.next().transpose()? {
            None => drop(sources.remove(&lane)),
            Some(rows) if rows.num_rows() == 0 => {}
            Some(rows) => {
                let count = rows.num_rows() as u64;
                machine.take(Step::Rows { lane, count }, Some(&rows))?;
                taken += count;
            }
        }
    }
    Ok(taken)
}
