//! Running a statement over the rows that stored streams have gained since it last ran.
//!
//! Time moves as it did in the watch that stored them: with its lateness, its ticks and the end of its input.

use std::collections::BTreeMap;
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

#[derive(Serialize, Deserialize)]
struct Open {
    /// The statement's text, and the ids of its streams.
    identity: Vec<String>,
    sequencer: Sequencer,
    states: Vec<State>,
}

/// What came of a run, besides its results.
pub struct CaughtUp {
    /// The rows that came too far out of order to be taken.
    pub late: u64,
    /// The event time at which the next timer is due.
    pub due: Option<i64>,
}

struct Lane {
    name: String,
    stored: Stored,
    cursor: Cursor,
    /// No earlier row is to come.
    frontier: i64,
    lateness: i64,
    has_ended: bool,
}

impl Lane {
    fn open(archive: &Archive, written: &str, progress: &Progress) -> Result<Self> {
        let streams = archive.manifest()?.streams;
        let name = spelled(written, streams.keys());
        // It is read first, so that it never speaks of rows that the stream lacks.
        let record = Record::all_of(archive, std::slice::from_ref(&name))?.pop();
        let stored = Stored::open(archive, &name)?;
        let id = archive.manifest()?.streams.remove(&name).map(|stream| stream.id).unwrap_or_default();
        if streams.get(&name).is_none_or(|before| before.id != id) {
            return Err(Error::conflict(format!("`{name}` was replaced while it was being opened")));
        }
        let mut cursor = progress.cursors.get(&name).filter(|cursor| cursor.id == id).cloned().unwrap_or_default();
        cursor.id = id;
        let mut lane = Self { name, stored, cursor, frontier: i64::MIN, lateness: 0, has_ended: false };
        if let Some(record) = record
            && let Some(place) = record.lanes.iter().position(|own| own.stream == lane.name)
        {
            let (checkpoint, own) = (record.checkpoint()?, &record.lanes[place]);
            lane.frontier = checkpoint.sequencer.lanes.get(place).map_or(i64::MIN, |own| own.frontier);
            lane.lateness = checkpoint.sequencer.lateness;
            let is_latest = lane.stored.last_arrival()? == own.first_arrival + own.rows as i64 - 1;
            lane.has_ended = checkpoint.states.is_none() && is_latest;
        }
        Ok(lane)
    }

    fn has_new_rows(&self) -> bool {
        self.stored.rows() != self.cursor.rows
    }
}

/// Gives `print` the new results of the rules' one statement, and `None` if there was nothing to do. A statement that
/// `is_per_row` holds nothing from one row to the next, so no row is late for it.
pub fn catch_up(
    rules: Rules,
    is_per_row: bool,
    archive: &Archive,
    progress: &mut Progress,
    print: Print,
    context: &Context,
) -> Result<Option<CaughtUp>> {
    let lanes: Vec<_> = rules.sources.iter().map(|name| Lane::open(archive, name, progress)).collect::<Result<_>>()?;
    let has_ended = is_per_row || lanes.iter().all(|lane| lane.has_ended);
    let has_time_moved = progress.open.as_ref().is_some_and(|open| {
        has_ended || lanes.iter().zip(&open.sequencer.lanes).any(|(lane, own)| lane.frontier > own.frontier)
    });
    if !has_time_moved && !lanes.iter().any(Lane::has_new_rows) {
        return Ok(None);
    }
    let (options, names) = (WatchOptions::default(), lanes.iter().map(|lane| lane.name.clone()).collect());
    let (output, aside) = (Output::new(print, &options, false, context), Aside::new(&options, 1, false, context)?);
    let mut machine = Machine::new(rules.bind, names, output, aside, context);
    let identity = resume(&mut machine, &lanes, progress.open.take())?;

    let (mut sources, mut cursors) = (Vec::new(), Vec::new());
    for lane in &lanes {
        let (rows, cursor) = lane.stored.after(&lane.cursor, context)?;
        sources.push(rows);
        cursors.push(cursor);
    }
    let taken = feed(&mut machine, sources)?;
    let stored: u64 = lanes.iter().map(|lane| lane.stored.rows().saturating_sub(lane.cursor.rows)).sum();
    for (number, (lane, cursor)) in lanes.iter().zip(cursors).enumerate() {
        progress.cursors.insert(lane.name.clone(), cursor.lock().unwrap_or_else(PoisonError::into_inner).clone());
        machine.take(
            if has_ended { Step::Close(number) } else { Step::Tick { lane: number, time: lane.frontier } },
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
    let columns: Vec<Columns> = lanes.iter().map(|lane| lane.stored.columns.clone()).collect();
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
    machine.sequencer.lateness = lanes.iter().map(|lane| lane.lateness).max().unwrap_or(0);
    (0..lanes.len()).try_for_each(|lane| machine.take(Step::Open(lane), None))?;
    // A column has changed, so the statement goes silently over the old rows again.
    if let Some(sequencer) = outgrown {
        machine.is_silent = true;
        let old = lanes.iter().map(|lane| lane.stored.before(&lane.cursor, &machine.context)).collect::<Result<_>>()?;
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
