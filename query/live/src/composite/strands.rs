//! The rows that a live row pattern still needs of each partition, as lists that are threaded through one pool.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use markhive_rows::Standing;
use markhive_types::Result;
use serde::{Deserialize, Serialize};

use crate::pool::Pool;

/// One partition.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Strand {
    pub standing: Standing,
    /// The last row that is held, and how many are.
    last: u32,
    pub rows: u32,
    /// That of the attempt which waits for more rows.
    deadline: Option<i64>,
    has_timer: bool,
    #[serde(skip)]
    is_touched: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Strands {
    /// By key.
    pub all: Vec<Strand>,
    /// By row, the one before it in its partition.
    previous: Vec<u32>,
    /// At most one for each key, and not after its deadline.
    timers: BinaryHeap<Reverse<(i64, u32)>>,
    /// The keys that the next search is for.
    #[serde(skip)]
    touched: Vec<u32>,
}

/// The rows of some partitions, one partition after another.
pub struct Gathering {
    pub keys: Vec<u32>,
    pub starts: Vec<usize>,
    pub standings: Vec<Standing>,
    /// Their numbers in the pool.
    pub rows: Vec<u32>,
}

impl Strands {
    /// Adds the pool's newest rows, which have these keys.
    pub fn extend(&mut self, keys: &[u32], slots: usize) {
        self.all.resize(slots, Strand::default());
        for &key in keys {
            let strand = &mut self.all[key as usize];
            let row = self.previous.len() as u32;
            self.previous.push(std::mem::replace(&mut strand.last, row));
            strand.rows += 1;
            self.touch(key);
        }
    }

    #[inline]
    fn touch(&mut self, key: u32) {
        if !std::mem::replace(&mut self.all[key as usize].is_touched, true) {
            self.touched.push(key);
        }
    }

    pub fn touch_all(&mut self) {
        for key in 0..self.all.len() as u32 {
            if self.all[key as usize].rows > 0 {
                self.touch(key);
            }
        }
    }

    /// Adds the partitions whose deadlines are before `now` to the next search.
    pub fn touch_expired(&mut self, now: i64) {
        while self.next_timer().is_some_and(|time| time < now)
            && let Some(Reverse((_, key))) = self.timers.pop()
        {
            let strand = &mut self.all[key as usize];
            strand.has_timer = false;
            match strand.deadline {
                Some(deadline) if deadline < now => self.touch(key),
                deadline => self.set_deadline(key, deadline),
            }
        }
    }

    pub fn next_timer(&self) -> Option<i64> {
        self.timers.peek().map(|&Reverse((time, _))| time)
    }

    #[inline]
    pub fn set_deadline(&mut self, key: u32, deadline: Option<i64>) {
        let strand = &mut self.all[key as usize];
        let is_sooner = deadline < std::mem::replace(&mut strand.deadline, deadline);
        // A limit in days can fall when the clocks change.
        if let Some(deadline) = deadline.filter(|_| !strand.has_timer || is_sooner) {
            strand.has_timer = true;
            self.timers.push(Reverse((deadline, key)));
        }
    }

    /// The partitions that have been touched since the last call.
    pub fn gather(&mut self) -> Gathering {
        let keys = std::mem::take(&mut self.touched);
        let (mut starts, mut standings) = (Vec::with_capacity(keys.len()), Vec::with_capacity(keys.len()));
        let mut rows = Vec::with_capacity(2 * keys.len());
        for &key in &keys {
            let (strand, start) = (&mut self.all[key as usize], rows.len());
            strand.is_touched = false;
            starts.push(start);
            standings.push(strand.standing);
            rows.extend(backwards(strand, &self.previous));
            rows[start..].reverse();
        }
        Gathering { keys, starts, standings, rows }
    }

    /// Drops from the pool the rows that no partition holds.
    pub fn compact(&mut self, pool: &mut Pool) -> Result<()> {
        let mut wanted = vec![false; self.previous.len()];
        self.all
            .iter()
            .flat_map(|strand| backwards(strand, &self.previous))
            .for_each(|row| wanted[row as usize] = true);
        let numbers = pool.keep(&wanted)?;
        self.all.iter_mut().filter(|strand| strand.rows > 0).for_each(|strand| strand.last = numbers.of(strand.last));
        // A partition's first row keeps a link that means nothing, and is never followed.
        let link = |(&row, _): (&u32, _)| if (row as usize) < wanted.len() { numbers.of(row) } else { 0 };
        self.previous = self.previous.iter().zip(&wanted).filter(|(_, is_wanted)| **is_wanted).map(link).collect();
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.all.as_slice()) + 16 * self.timers.len()
    }
}

fn backwards(strand: &Strand, previous: &[u32]) -> impl Iterator<Item = u32> {
    let mut row = strand.last;
    (0..strand.rows).map(move |behind| {
        if behind > 0 {
            row = previous[row as usize];
        }
        row
    })
}
