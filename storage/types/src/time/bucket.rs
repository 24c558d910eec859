//! The one bucket function.
//!
//! Invariant: buckets are spans of instants that tile the time line, so `start <= t < end` for every `t`.

use std::ops::Range;

use chrono::{DateTime, Datelike, Months, NaiveTime, TimeDelta, Timelike};

use super::{Clock, DAY, Duration, Offsets, SECOND, Tz, first_instant, offset_at};
use crate::{Error, Result};

/// 1970 began on a Thursday, and weeks begin on a Monday.
pub const FIRST_MONDAY: i64 = 4 * DAY;

/// How long a bucket lasts on the local clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// Nanoseconds, or a count for integer times.
    Fixed(i64),
    Months(i32),
}

/// Cuts time into spans of one width.
#[derive(Clone, Copy, Debug)]
pub struct Buckets {
    width: Width,
    /// One of the edges. It is in local time where there is a zone.
    origin: i64,
    zone: Option<Tz>,
}

impl Buckets {
    /// `origin` is a time of day such as `12:00`, or any time at which a bucket starts.
    pub fn new(clock: Clock, width: Duration, origin: Option<&str>) -> Result<Self> {
        let width = clock.span(width, "--per")?;
        if width <= 0 {
            return Err(Error::invalid("--per must be longer than zero"));
        }
        let Clock::Timestamp(zone) = clock else {
            let origin = origin.map_or(Ok(0), |text| clock.parse(text, "--origin"))?;
            return Self::aligned(Tz::UTC, Width::Fixed(width), origin);
        };
        let text = origin.unwrap_or("00:00");
        let origin = match ["%H:%M", "%H:%M:%S"].iter().find_map(|form| NaiveTime::parse_from_str(text, form).ok()) {
            Some(time) => FIRST_MONDAY + i64::from(time.num_seconds_from_midnight()) * SECOND,
            None => clock.parse(text, "--origin").map(|time| time.saturating_add(offset_at(zone, time)))?,
        };
        Self::aligned(zone, Width::Fixed(width), origin)
    }

    /// Buckets with an edge where the zone's clocks show `origin`. Integer times count as UTC.
    pub fn aligned(zone: Tz, width: Width, origin: i64) -> Result<Self> {
        match width {
            Width::Fixed(1..) | Width::Months(1..) => {
                Ok(Self { width, origin, zone: (zone != Tz::UTC).then_some(zone) })
            }
            _ => Err(Error::invalid("a bucket's width must be more than zero")),
        }
    }

    /// The bucket that holds `time`.
    pub fn containing(&self, time: i64) -> Range<i64> {
        match self.zone {
            None => self.on_grid(time, 0),
            Some(zone) if self.is_short() => self.short(zone, time),
            Some(zone) => self.long(zone, time),
        }
    }

    /// The start of the bucket that holds each time: what [`Self::containing`] gives, but faster.
    pub fn starts(&self, times: &[i64]) -> Vec<i64> {
        let mut last = 0..0;
        let mut exact = |time: i64| {
            if !last.contains(&time) {
                last = self.containing(time);
            }
            last.start
        };
        let Width::Fixed(width) = self.width else { return times.iter().map(|&time| exact(time)).collect() };
        let grid = Grid::new(width, self.origin);
        let Some(zone) = self.zone else { return times.iter().map(|&time| grid.floor(time)).collect() };
        let (mut offsets, short) = (Offsets::new(zone), self.is_short());
        let start_of = |&time: &i64| {
            let offset = offsets.at(time);
            let start = grid.floor(time.saturating_add(offset)).saturating_sub(offset);
            let mut same = |time| offsets.at(time) == offset;
            // For up to a day after the clocks go back, they may show an edge for the second time.
            let steady = same(start) && (short || same(start.saturating_sub(DAY)) && same(time.saturating_sub(DAY)));
            if steady { start } else { exact(time) }
        };
        times.iter().map(start_of).collect()
    }

    fn is_short(&self) -> bool {
        matches!(self.width, Width::Fixed(width) if width <= 3600 * SECOND)
    }

    fn on_grid(&self, time: i64, offset: i64) -> Range<i64> {
        let width = match self.width {
            Width::Fixed(width) => width,
            Width::Months(months) => return self.on_calendar(time, months.into()),
        };
        let past = (i128::from(time) + i128::from(offset) - i128::from(self.origin)).rem_euclid(width.into()) as i64;
        time.saturating_sub(past)..time.saturating_add(width - past)
    }

    /// A month that lacks the origin's day has its edge on its last day.
    fn on_calendar(&self, local: i64, width: i64) -> Range<i64> {
        let [origin, now] = [self.origin, local].map(DateTime::from_timestamp_nanos);
        let edge = |months: i64| {
            let distance = Months::new(months.unsigned_abs() as u32);
            match months {
                ..0 => {
                    origin.checked_sub_months(distance).and_then(|edge| edge.timestamp_nanos_opt()).unwrap_or(i64::MIN)
                }
                _ => {
                    origin.checked_add_months(distance).and_then(|edge| edge.timestamp_nanos_opt()).unwrap_or(i64::MAX)
                }
            }
        };
        let months = i64::from(now.year() - origin.year()) * 12 + i64::from(now.month()) - i64::from(origin.month());
        let months = months - i64::from(edge(months) > local);
        let first = months - months.rem_euclid(width);
        edge(first)..edge(first + width)
    }

    /// An hour or less: a repeated hour gets buckets of its own, and a clock change is always an edge.
    fn short(&self, zone: Tz, time: i64) -> Range<i64> {
        let offset = offset_at(zone, time);
        let Range { start, end } = self.on_grid(time, offset);
        let same = |time| offset_at(zone, time) == offset;
        let start = if same(start) { start } else { first_where(start, time, same) };
        let end = if same(end - 1) { end } else { first_where(time, end - 1, |time| !same(time)) };
        start..end
    }

    /// Longer: edges keep their local hour, so a day may last 23 or 25 hours.
    fn long(&self, zone: Tz, time: i64) -> Range<i64> {
        let edge = |local: i64| {
            first_instant(zone, DateTime::UNIX_EPOCH.naive_utc() + TimeDelta::nanoseconds(local)).unwrap_or(local)
        };
        let mut local = self.on_grid(time.saturating_add(offset_at(zone, time)), 0);
        // In a repeated hour the clocks may already have passed the next edge once.
        while local.end < i64::MAX && edge(local.end) <= time {
            local = self.on_grid(local.end, 0);
        }
        edge(local.start).min(time)..edge(local.end).max(time.saturating_add(1))
    }
}

/// Evenly spaced edges, found by multiplying, which is several times faster than dividing.
struct Grid {
    width: u64,
    reciprocal: u64,
    first_edge: i64,
}

impl Grid {
    fn new(width: i64, origin: i64) -> Self {
        let width = width.unsigned_abs();
        let first_edge = i64::MIN.wrapping_add_unsigned(origin.abs_diff(i64::MIN) % width);
        Self { width, reciprocal: u64::MAX / width, first_edge }
    }

    fn floor(&self, time: i64) -> i64 {
        let distance = time.wrapping_sub(self.first_edge) as u64;
        // This quotient is right, or one too small.
        let quotient = ((u128::from(distance) * u128::from(self.reciprocal)) >> 64) as u64;
        let past = distance - quotient * self.width;
        let past = past.min(past.wrapping_sub(self.width));
        if time < self.first_edge { i64::MIN } else { time.wrapping_sub_unsigned(past) }
    }
}

/// The first time in `low + 1..=high` that passes, given that `low` fails and `high` passes.
fn first_where(mut low: i64, mut high: i64, passes: impl Fn(i64) -> bool) -> i64 {
    while high - low > 1 {
        let middle = low.midpoint(high);
        if passes(middle) { high = middle } else { low = middle }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    const BERLIN: Clock = Clock::Timestamp(Tz::Europe__Berlin);

    fn bucket(width: &str, origin: Option<&str>, time: &str) -> [String; 2] {
        let span =
            Buckets::new(BERLIN, width.parse().unwrap(), origin).unwrap().containing(BERLIN.parse(time, "").unwrap());
        [span.start, span.end].map(|edge| BERLIN.show(edge))
    }

    #[test]
    fn the_repeated_hour_is_two_buckets() {
        assert_eq!(
            bucket("1h", None, "2025-10-26T00:30:00Z"),
            ["2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00"]
        );
        assert_eq!(
            bucket("1h", None, "2025-10-26T01:30:00Z"),
            ["2025-10-26T02:00:00+01:00", "2025-10-26T03:00:00+01:00"]
        );
    }

    #[test]
    fn days_keep_their_local_hour_and_weeks_start_on_monday() {
        let night = bucket("1d", Some("12:00"), "2025-10-26 05:00");
        assert_eq!(night, ["2025-10-25T12:00:00+02:00", "2025-10-26T12:00:00+01:00"]);
        assert_eq!(bucket("1w", None, "2025-10-26 05:00")[0], "2025-10-20T00:00:00+02:00");
    }

    #[test]
    fn times_before_the_origin_round_down() {
        let buckets = Buckets::new(Clock::Integer, Duration::Count(10), Some("3")).unwrap();
        assert_eq!([-8, -7, -1, 2, 3].map(|time| buckets.containing(time).start), [-17, -7, -7, -7, 3]);
    }

    #[test]
    fn buckets_tile_time_across_clock_changes() {
        for zone in [Tz::Europe__Berlin, Tz::Australia__Lord_Howe, Tz::America__Santiago] {
            for (width, origin) in
                [("25m", "00:00"), ("1h", "00:10"), ("90m", "02:15"), ("1d", "02:30"), ("1d", "00:00")]
            {
                let clock = Clock::Timestamp(zone);
                let buckets = Buckets::new(clock, width.parse().unwrap(), Some(origin)).unwrap();
                let start = clock.parse("2025-03-01", "").unwrap();
                let mut current = buckets.containing(start);
                for time in (0..250 * 144).map(|tick| start + tick * 600 * SECOND) {
                    while current.end <= time {
                        let next = buckets.containing(current.end);
                        assert_eq!(next.start, current.end, "{zone} {width}");
                        current = next;
                    }
                    assert_eq!(buckets.containing(time), current, "{zone} {width}");
                }
            }
        }
    }
}
