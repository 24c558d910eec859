//! The last few events of each key.

use std::collections::{BTreeMap, VecDeque};

use markhive_types::Result;
use serde::{Deserialize, Serialize};

use crate::KeyTable;

/// When a row expires, and its number among all rows.
type Expiry = (i64, u64);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seated {
    tag: u32,
    /// The number of its event in its lane.
    event: u64,
    expiry: Expiry,
}

/// An event that has no rows, as it failed a filter, still takes a place.
#[derive(Default, Serialize, Deserialize)]
struct Lane {
    events: u64,
    rows: VecDeque<Seated>,
}

#[derive(Serialize, Deserialize)]
pub struct Lanes {
    pub keys: KeyTable,
    lanes: Vec<Lane>,
    /// The lane of each row that expires.
    expiries: BTreeMap<Expiry, u32>,
    rows_seen: u64,
    /// Lanes that have been empty since the last [`Self::tidy`].
    idle: Vec<u32>,
}

impl Lanes {
    pub fn new(keys: KeyTable) -> Self {
        Self { keys, lanes: Vec::new(), expiries: BTreeMap::new(), rows_seen: 0, idle: Vec::new() }
    }

    /// Counts an event, and gives `leave` the tags of rows that are no longer among the last `count` events'.
    pub fn make_room(&mut self, id: u32, count: u64, mut leave: impl FnMut(u32)) {
        if self.lanes.len() <= id as usize {
            self.lanes.resize_with(self.keys.slots(), Lane::default);
        }
        let Lane { events, rows } = &mut self.lanes[id as usize];
        *events += 1;
        while let Some(row) = rows.pop_front_if(|row| *events - row.event >= count) {
            self.expiries.remove(&row.expiry);
            leave(row.tag);
        }
        if rows.is_empty() {
            self.idle.push(id);
        }
    }

    /// Adds a row of the lane's last event.
    pub fn seat(&mut self, id: u32, tag: u32, expires: Option<i64>) {
        self.rows_seen += 1;
        let (lane, expiry) = (&mut self.lanes[id as usize], (expires.unwrap_or(i64::MAX), self.rows_seen));
        lane.rows.push_back(Seated { tag, event: lane.events, expiry });
        if expires.is_some() {
            self.expiries.insert(expiry, id);
        }
    }

    pub fn due(&self) -> Option<i64> {
        self.expiries.first_key_value().map(|(&(time, _), _)| time)
    }

    pub fn expire(&mut self, time: i64, mut leave: impl FnMut(u32)) {
        while let Some(first) = self.expiries.first_entry().filter(|first| first.key().0 <= time) {
            let id = first.remove();
            self.lanes[id as usize].rows.pop_front().into_iter().for_each(|row| leave(row.tag));
            self.idle.push(id);
        }
    }

    /// Forgets the keys that have no rows.
    pub fn tidy(&mut self) {
        for id in self.idle.drain(..) {
            if self.lanes[id as usize].rows.is_empty() {
                self.lanes[id as usize] = Lane::default();
                self.keys.free(id);
            }
        }
    }

    /// The memory that it takes, if it holds so many rows.
    pub fn bytes(&self, rows: usize) -> usize {
        // A lane has room for at least four rows.
        let seats = (rows * 3 / 2).max(4 * self.keys.len());
        self.keys.bytes() + size_of_val(&self.lanes[..]) + seats * size_of::<Seated>() + 40 * self.expiries.len()
    }

    pub fn restore(&mut self, mut saved: Self) -> Result<()> {
        self.keys.restore(saved.keys)?;
        std::mem::swap(&mut self.lanes, &mut saved.lanes);
        (self.expiries, self.rows_seen) = (saved.expiries, saved.rows_seen);
        Ok(())
    }
}
