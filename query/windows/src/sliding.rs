//! Windows of one size that start at even steps.
//!
//! Invariant: a window is half-open, starts at an edge of the buckets of its slide, and ends no sooner than the one
//! before it. If the size is the slide, the windows tile time.

use std::ops::Range;

use markhive_types::time::{Buckets, Clock, FIRST_MONDAY, SECOND, Tz, Width, to_local};
use markhive_types::{Error, Result};

const HOUR: i64 = 3600 * SECOND;

/// Where sliding windows start and end.
///
/// If both the size and the slide are over an hour, both edges keep their local hour, so a night may last an hour more
/// or less. Otherwise the size is elapsed time.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    size: i64,
    slide: i64,
    starts: Buckets,
    /// One of the starts, in local time.
    origin: i64,
    zone: Tz,
}

impl Sliding {
    /// One window starts at the instant `origin`. By default that is 0 for integer times, and else a Monday's midnight.
    /// From a given origin, a slide of an hour or less is elapsed time.
    pub fn new(clock: Clock, size: i64, slide: i64, origin: Option<i64>) -> Result<Self> {
        if size <= 0 || slide <= 0 {
            return Err(Error::invalid("a window's size and slide must be more than zero"));
        }
        let (zone, origin) = match (clock, origin) {
            (Clock::Integer, _) => (Tz::UTC, origin.unwrap_or(0)),
            // Short local buckets have an edge at every clock change, which would start a window out of step.
            (_, Some(origin)) if slide <= HOUR => (Tz::UTC, origin),
            (Clock::Timestamp(zone), _) => (zone, origin.map_or(FIRST_MONDAY, |origin| to_local(zone, origin))),
        };
        Ok(Self { size, slide, starts: Buckets::aligned(zone, Width::Fixed(slide), origin)?, origin, zone })
    }

    /// The window that starts at the origin, which is `time`. In a repeated hour the local clock has shown it before.
    pub(crate) fn first(&self, time: i64) -> Range<i64> {
        time..if self.size <= HOUR { time.saturating_add(self.size) } else { self.last_starting_by(time).end }
    }

    /// The last window that starts at `time` or before. It may have ended.
    pub fn last_starting_by(&self, time: i64) -> Range<i64> {
        let step = self.starts.containing(time);
        step.start..if self.size == self.slide { step.end } else { self.end_of(step.start) }
    }

    /// The first window that ends after `time`. It may not have started.
    pub fn first_ending_after(&self, time: i64) -> Range<i64> {
        let mut window = self.last_starting_by(time.saturating_sub(self.size));
        while window.end > time && window.start > i64::MIN {
            window = self.last_starting_by(window.start - 1);
        }
        while window.end <= time
            && let Some(next) = self.after(&window)
        {
            window = next;
        }
        window
    }

    /// The next window, unless time itself has run out.
    pub fn after(&self, window: &Range<i64>) -> Option<Range<i64>> {
        if self.zone == Tz::UTC && window.start > i64::MIN {
            let start = window.start.checked_add(self.slide).filter(|&start| start < i64::MAX)?;
            return Some(start..start.saturating_add(self.size));
        }
        let start = self.starts.containing(window.start).end;
        (start < i64::MAX).then(|| self.last_starting_by(start))
    }

    fn end_of(&self, start: i64) -> i64 {
        if self.zone == Tz::UTC || self.size.min(self.slide) <= HOUR {
            return start.saturating_add(self.size);
        }
        // The clocks may have skipped the time at which the window was due.
        let local = to_local(self.zone, start);
        let late = (i128::from(local) - i128::from(self.origin)).rem_euclid(self.slide.into()) as i64;
        let whole = Buckets::aligned(self.zone, Width::Fixed(self.size), local.saturating_sub(late));
        whole.map_or(i64::MAX, |whole| whole.containing(start).end)
    }
}
