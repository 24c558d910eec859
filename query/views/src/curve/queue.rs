//! The readings of one curve, in order, with a record of how far ahead a fit has looked.

use markhive_types::Result;

use super::At;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub at: At,
    pub value: f64,
    /// The time of the row that it came from.
    pub stamp: i64,
}

/// What a block was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taken {
    pub readings: u64,
    /// The least of their stamps.
    pub since: i64,
    /// A reading beyond this position cannot change the block. It is [`At::MAX`] if the fit saw the curve's end.
    pub reach: At,
}

/// Adds some of the next readings, or none at the end.
type Refill<'a> = &'a mut dyn FnMut(&mut Vec<Reading>) -> Result<()>;

pub struct Queue<'a> {
    refill: Refill<'a>,
    buffer: Vec<Reading>,
    front: usize,
    taken: Taken,
}

impl Taken {
    const NOTHING: Self = Self { readings: 0, since: i64::MAX, reach: At::MIN };
}

impl<'a> Queue<'a> {
    pub fn new(refill: Refill<'a>) -> Self {
        Self { refill, buffer: Vec::new(), front: 0, taken: Taken::NOTHING }
    }

    /// The reading this far from the front, for a choice that does not change the curve.
    #[inline]
    pub fn glance(&mut self, ahead: usize) -> Result<Option<Reading>> {
        while self.front + ahead >= self.buffer.len() {
            self.buffer.drain(..std::mem::take(&mut self.front));
            let held = self.buffer.len();
            (self.refill)(&mut self.buffer)?;
            if self.buffer.len() == held {
                return Ok(None);
            }
        }
        Ok(Some(self.buffer[self.front + ahead]))
    }

    #[inline]
    pub fn get(&mut self, ahead: usize) -> Result<Option<Reading>> {
        let reading = self.glance(ahead)?;
        self.taken.reach = self.taken.reach.max(reading.map_or(At::MAX, |reading| reading.at));
        Ok(reading)
    }

    /// The first readings, which must have been looked at.
    pub(super) fn front(&self, count: usize) -> &[Reading] {
        &self.buffer[self.front..][..count]
    }

    /// Removes the first readings, which must have been looked at.
    #[inline]
    pub fn take(&mut self, count: usize) {
        self.taken.since = self.front(count).iter().fold(self.taken.since, |since, own| since.min(own.stamp));
        self.taken.readings += count as u64;
        self.front += count;
    }

    /// Passes over the readings of a block that is kept.
    pub fn skip(&mut self, mut count: u64) -> Result<()> {
        while count > 0 && self.glance(0)?.is_some() {
            let now = count.min((self.buffer.len() - self.front) as u64);
            (self.front, count) = (self.front + now as usize, count - now);
        }
        Ok(())
    }

    pub(super) fn readings_taken(&self) -> u64 {
        self.taken.readings
    }

    /// What has been taken since the last call.
    pub fn end_block(&mut self) -> Taken {
        std::mem::replace(&mut self.taken, Taken::NOTHING)
    }
}
