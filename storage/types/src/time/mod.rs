//! Time: an integer, or a zoned timestamp held as nanoseconds since 1970.

mod bucket;
mod duration;
mod offsets;
mod spelling;
mod written;

pub use bucket::{Buckets, FIRST_MONDAY, Width};
pub use chrono_tz::Tz;
pub use duration::Duration;
pub use offsets::Offsets;
pub use spelling::{TimeReader, day_if_year_first, day_or_month, name_the_order, parse_unix, parse_zone, unix_unit};
pub use written::{DateOrder, Written, parse_time_of_day};

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, SecondsFormat, TimeDelta, TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Nanoseconds in a second.
pub const SECOND: i64 = 1_000_000_000;
/// Nanoseconds in a day on which the clocks do not change.
pub const DAY: i64 = 86_400 * SECOND;

/// What a stream's times mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    Integer,
    Timestamp(Tz),
}

impl Clock {
    /// Writes a time as an integer, or in ISO 8601.
    pub fn show(self, time: i64) -> String {
        match self {
            Self::Integer => time.to_string(),
            Self::Timestamp(zone) => zone.timestamp_nanos(time).to_rfc3339_opts(SecondsFormat::AutoSi, true),
        }
    }

    /// Writes the distance between two times, in a form that [`Duration`] reads.
    pub fn show_gap(self, gap: i64) -> String {
        match self {
            Self::Integer => Duration::Count(gap),
            Self::Timestamp(_) => Duration::Nanoseconds(gap),
        }
        .to_string()
    }

    /// Reads the value of `option` as a time on this clock.
    pub fn parse(self, text: &str, option: &str) -> Result<i64> {
        match self {
            Self::Integer => text.trim().parse().map_err(|_| {
                Error::invalid(format!("`{text}` is not an integer, as this stream's times are")).in_file(option)
            }),
            Self::Timestamp(zone) => TimeReader::new(zone, None).read(text).map_err(|error| error.in_file(option)),
        }
    }

    /// The value of `option` in this clock's units.
    pub fn span(self, duration: Duration, option: &str) -> Result<i64> {
        let refusal = match (self, duration) {
            (Self::Integer, Duration::Count(span)) | (Self::Timestamp(_), Duration::Nanoseconds(span)) => {
                return Ok(span);
            }
            (Self::Integer, _) => Error::invalid(format!("`{duration}` has a unit, but the times are integers"))
                .fix("give a plain number, or import with --step"),
            (Self::Timestamp(_), _) => {
                Error::invalid(format!("`{duration}` has no unit, but the times are timestamps"))
                    .fix("write it as 30s, 5m, 2h or 1d")
            }
        };
        Err(refusal.in_file(option))
    }
}

/// The first instant at which the zone's clocks show `local` or later.
fn first_instant(zone: Tz, local: NaiveDateTime) -> Option<i64> {
    match zone.from_local_datetime(&local) {
        LocalResult::Single(time) | LocalResult::Ambiguous(time, _) => time.timestamp_nanos_opt(),
        LocalResult::None => chrono_tz::GapInfo::new(&local, &zone)?.end?.timestamp_nanos_opt(),
    }
}

/// Nanoseconds by which the zone's clocks are ahead of UTC at `time`.
fn offset_at(zone: Tz, time: i64) -> i64 {
    i64::from(zone.timestamp_nanos(time).offset().fix().local_minus_utc()) * SECOND
}

/// What the zone's clocks show at `time`, in nanoseconds since 1970.
pub fn to_local(zone: Tz, time: i64) -> i64 {
    time.saturating_add(offset_at(zone, time))
}

/// The instant that a clock in `zone` means by `local` nanoseconds since 1970. Refuses a skipped or repeated one.
pub fn from_local(zone: Tz, local: i64) -> Result<i64> {
    let local = DateTime::UNIX_EPOCH.naive_utc() + TimeDelta::nanoseconds(local);
    let trouble = match zone.from_local_datetime(&local) {
        LocalResult::Single(time) => return time.timestamp_nanos_opt().ok_or_else(out_of_range),
        LocalResult::Ambiguous(..) => "happens twice",
        LocalResult::None => "does not exist",
    };
    Err(Error::invalid(format!("{local} {trouble} in {zone}, where the clocks change"))
        .fix("give the times with their offsets, as in 2025-10-26T02:30:00+02:00, or use a fixed zone"))
}

/// The error for a timestamp that nanoseconds cannot hold.
pub fn out_of_range() -> Error {
    Error::limit("the time is outside the years 1678 to 2261")
}
