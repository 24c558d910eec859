//! A zone's offsets from UTC, remembered so that a column of times needs few look-ups.

use super::{SECOND, Tz, offset_at};

/// A stretch lasts 2^46 ns, or 19.5 hours. No zone has changed its clocks and changed them back that quickly.
const STRETCH_BITS: u32 = 46;
const SLOTS: usize = 4096;
const UNSTEADY: i32 = i32::MIN;

/// How far a zone's clocks are ahead of UTC.
pub struct Offsets {
    zone: Tz,
    /// The number of a stretch, and its offset in seconds.
    slots: Box<[(i32, i32); SLOTS]>,
}

impl Offsets {
    pub fn new(zone: Tz) -> Self {
        Self { zone, slots: Box::new([(i32::MIN, UNSTEADY); SLOTS]) }
    }

    /// The offset at `time`, in nanoseconds.
    #[inline]
    pub fn at(&mut self, time: i64) -> i64 {
        let stretch = (time >> STRETCH_BITS) as i32;
        match self.slots[stretch as usize % SLOTS] {
            (known, seconds) if known == stretch && seconds != UNSTEADY => i64::from(seconds) * SECOND,
            _ => self.look_up(stretch, time),
        }
    }

    #[cold]
    fn look_up(&mut self, stretch: i32, time: i64) -> i64 {
        let slot = &mut self.slots[stretch as usize % SLOTS];
        if slot.0 != stretch {
            let within = (1 << STRETCH_BITS) - 1;
            let [first, last] = [time & !within, time | within].map(|time| offset_at(self.zone, time));
            *slot = (stretch, if first == last { (first / SECOND) as i32 } else { UNSTEADY });
        }
        if slot.1 == UNSTEADY { offset_at(self.zone, time) } else { i64::from(slot.1) * SECOND }
    }
}
