//! Probabilistic alerts: filters each entity's readings, and fires when a pattern has probably matched of late.

mod entity;
mod settings;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::util::display::array_value_to_string;
use markhive_engine::LiveReadings;
use markhive_hmm::{Alarm, Alert, Workspace};
use markhive_types::{Context, Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Emit, Events, KeyTable, Operator, Shape, saved};
use entity::{Entity, Place, Stepper};
pub use settings::AlertSettings;

/// Entities are handed to threads in groups of this many.
const GROUP: usize = 64;
/// Later restarts are only counted.
const NOTICED_RESTARTS: u64 = 5;

/// The operator of `CREATE ALERT`.
pub struct Alerts {
    shape: Shape,
    key: Option<usize>,
    alarm: Alarm,
    readings: LiveReadings,
    context: Context,
    rooms: Mutex<Vec<Workspace>>,
    /// Of the model, which may have changed under the same statement.
    fingerprint: u64,
    state: State,
}

#[derive(Serialize, Deserialize)]
struct State {
    keys: KeyTable,
    entities: Vec<Entity>,
    /// One for each entity that has a timer. It may be too early.
    timers: BinaryHeap<Reverse<(i64, u32)>>,
    now: i64,
    bytes: usize,
    restarts: u64,
}

/// An entity that has something to do.
struct Task<'a> {
    id: u32,
    entity: Entity,
    /// Each is the id and one of its rows.
    rows: &'a [(u32, u32)],
    alerts: Vec<(Place, Alert)>,
    restarts: Vec<i64>,
}

/// Stands for a timer in a task's rows, and sorts after them.
const TIMER: u32 = u32::MAX;

impl Alerts {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Says whose row or step an error is in.
    fn blame(&self, id: u32, time: i64, error: Error) -> Error {
        blame(&self.shape, &self.state.keys, id, time, error)
    }

    /// Does `work` for each entity in `rows`. It returns the time of any error.
    fn run(
        &mut self,
        mut rows: Vec<(u32, u32)>,
        work: impl Fn(&mut Stepper, &mut Entity, &[(u32, u32)]) -> Result<(), (i64, Error)> + Sync,
        emit: Emit,
    ) -> Result<()> {
        rows.sort_unstable();
        let State { entities, keys, bytes, .. } = &mut self.state;
        *bytes += keys.slots().saturating_sub(entities.len()) * Entity::default().bytes();
        entities.resize_with(entities.len().max(keys.slots()), Entity::default);
        let tasks = rows.chunk_by(|a, b| a.0 == b.0).map(|rows| {
            let (id, entity) = (rows[0].0, std::mem::take(&mut entities[rows[0].0 as usize]));
            *bytes = bytes.saturating_sub(entity.bytes());
            Task { id, entity, rows, alerts: Vec::new(), restarts: Vec::new() }
        });
        let mut tasks: Vec<_> = tasks.collect();
        let (alarm, readings, context, rooms) = (&self.alarm, &self.readings, &self.context, &self.rooms);
        let rooms = || rooms.lock().unwrap_or_else(PoisonError::into_inner);
        let faults = tasks.par_chunks_mut(GROUP).filter_map(|tasks| {
            let mut room = rooms().pop().unwrap_or_else(|| alarm.workspace());
            let (values, alerts, restarts) = Default::default();
            let mut stepper = Stepper { alarm, readings, context, room: &mut room, values, alerts, restarts };
            let faults = tasks.iter_mut().filter_map(|task| {
                let done = work(&mut stepper, &mut task.entity, task.rows);
                task.alerts.append(&mut stepper.alerts);
                task.restarts.append(&mut stepper.restarts);
                done.err().map(|(time, error)| (time, task.id, error))
            });
            let first = faults.min_by_key(|&(time, ..)| time);
            rooms().push(room);
            first
        });
        if let Some((time, id, error)) = faults.min_by_key(|&(time, ..)| time) {
            return Err(self.context.check_cancelled().err().unwrap_or_else(|| self.blame(id, time, error)));
        }
        let alerts = tasks.iter().flat_map(|task| task.alerts.iter().map(|&(place, alert)| (place, task.id, alert)));
        self.report(alerts.collect(), emit)?;
        tasks.into_iter().for_each(|task| self.put_back(task));
        Ok(())
    }

    fn put_back(&mut self, Task { id, mut entity, restarts, .. }: Task) {
        for time in restarts {
            self.state.restarts += 1;
            if self.state.restarts <= NOTICED_RESTARTS {
                let cause = "the model gives this reading no chance after those before it, so a new run starts here";
                let blamed = self.blame(id, time, Error::invalid(cause));
                self.context.notice(format_args!("alert `{}`: {blamed}", self.shape.name));
            }
        }
        if let Some(due) = entity.due(&self.readings).filter(|_| !entity.has_timer) {
            entity.has_timer = true;
            self.state.timers.push(Reverse((due, id)));
        }
        if !entity.is_in_run() && !entity.has_timer {
            self.state.keys.free(id);
        }
        self.state.bytes += entity.bytes();
        self.state.entities[id as usize] = entity;
    }

    fn report(&self, mut alerts: Vec<(Place, u32, Alert)>, emit: Emit) -> Result<()> {
        if alerts.is_empty() {
            return Ok(());
        }
        let keys = &self.state.keys;
        alerts.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| keys.compare(a.1, b.1)));
        let (times, turns): (Vec<_>, Vec<_>) = alerts.iter().map(|&(place, ..)| place).unzip();
        let as_times = |times: Vec<i64>| -> Result<ArrayRef> {
            cast(&Int64Array::from(times), self.shape.schema.field(self.shape.time).data_type()).map_err(Error::limit)
        };
        let mut columns = keys.columns(&alerts.iter().map(|&(_, id, _)| id).collect::<Vec<_>>())?;
        columns.push(as_times(times.clone())?);
        columns.push(as_times(alerts.iter().map(|(.., alert)| alert.step).collect())?);
        columns.push(Arc::new(Float64Array::from_iter_values(alerts.iter().map(|(.., alert)| alert.p))));
        let rows = RecordBatch::try_new(self.shape.schema.clone(), columns).map_err(Error::limit)?;
        emit(Events::points(rows, times, turns))
    }
}

fn blame(shape: &Shape, keys: &KeyTable, id: u32, time: i64, error: Error) -> Error {
    let name = keys.columns(&[id]).ok().and_then(|columns| array_value_to_string(columns.first()?, 0).ok());
    let entity = name.map_or(String::new(), |name| format!("entity `{name:.60}` "));
    Error::new(error.kind(), format!("{entity}at time {}: {error}", shape.clock.show(time)))
}

impl Operator for Alerts {
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()> {
        let (events, State { keys, entities, timers, .. }) = (&inputs[0], &mut self.state);
        let key = self.key.map(|column| events.rows.column(column).clone());
        let ids = keys.ids(key.as_slice(), events.len())?;
        let blame_row = |row: usize, error| blame(&self.shape, keys, ids[row], events.times[row], error);
        let coded = self.readings.code(&events.rows, &events.times, &blame_row, &self.context)?;
        let mut rows: Vec<_> = ids.into_iter().zip(0..).collect();
        while let Some(&Reverse((_, id))) = timers.peek().filter(|Reverse((due, _))| *due <= now) {
            timers.pop();
            entities[id as usize].has_timer = false;
            rows.push((id, TIMER));
        }
        self.state.now = now;
        let work = |stepper: &mut Stepper, entity: &mut Entity, rows: &[(u32, u32)]| {
            for row in rows.iter().filter(|&&(_, row)| row != TIMER).map(|&(_, row)| row as usize) {
                stepper.row(entity, &coded, row, events.place(row)).map_err(|error| (events.times[row], error))?;
            }
            stepper.pass_time(entity, now).map_err(|error| (now, error))
        };
        self.run(rows, work, emit)
    }

    fn next_timer(&self) -> Option<i64> {
        self.state.timers.peek().map(|&Reverse((due, _))| due)
    }

    fn finish(&mut self, emit: Emit) -> Result<()> {
        let State { entities, now, .. } = &self.state;
        let running = (0..).zip(entities).filter(|(_, entity)| entity.is_in_run());
        let (rows, now) = (running.map(|(id, _)| (id, TIMER)).collect(), *now);
        self.run(rows, |stepper, entity, _| stepper.finish(entity, now).map_err(|error| (now, error)), emit)?;
        if self.state.restarts > NOTICED_RESTARTS {
            let (name, restarts) = (&self.shape.name, self.state.restarts);
            self.context.notice(format!("alert `{name}`: {restarts} readings in all had no chance, and started a run"));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.state.bytes + self.state.keys.bytes()
    }

    fn save(&self) -> Result<Vec<u8>> {
        saved::encode(&(self.fingerprint, &self.state))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (fingerprint, state): (u64, State) = saved::decode(saved)?;
        if fingerprint != self.fingerprint {
            return Err(Error::invalid(format!("the model of alert `{}` has changed", self.shape.name))
                .fix("put the old model back, or give the new one another file name"));
        }
        self.state = state;
        Ok(())
    }
}
