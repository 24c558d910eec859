//! The one duration parser.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DAY, SECOND};
use crate::{Error, Result};

/// A length of time as a user writes it: `30s`, `1h30m`, or a plain number for integer times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duration {
    Count(i64),
    Nanoseconds(i64),
}

const UNITS: [(i64, &[&str]); 8] = [
    (7 * DAY, &["w", "week", "weeks"]),
    (DAY, &["d", "day", "days"]),
    (3600 * SECOND, &["h", "hr", "hour", "hours"]),
    (60 * SECOND, &["m", "min", "mins", "minute", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms"]),
    (1_000, &["us", "µs"]),
    (1, &["ns"]),
];

fn nanoseconds(mut rest: &str) -> Option<i64> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i64;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        // `1M` could be a month, so it is not taken for a minute.
        let unit = if unit == "M" { return None } else { unit.trim().to_lowercase() };
        let &(size, _) = UNITS.iter().find(|(_, names)| names.contains(&unit.as_str()))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let part = digits.checked_mul(size.into())? / 10i128.checked_pow(fraction.len() as u32)?;
        total = total.checked_add(part.try_into().ok()?)?;
        rest = after;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let count = text.parse().ok().filter(|&count| count >= 0).map(Self::Count);
        count.or_else(|| nanoseconds(text).map(Self::Nanoseconds)).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a duration"))
                .fix("write it as 500ms, 30s, 5m, 1h30m, 1d or 1w, or as a whole number for integer times")
        })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Nanoseconds(0) => f.write_str("0s"),
            Self::Nanoseconds(mut rest) => UNITS[1..].iter().try_for_each(|&(size, names)| {
                let count = rest / size;
                rest %= size;
                if count == 0 { Ok(()) } else { write!(f, "{count}{}", names[0]) }
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_durations() {
        for (text, shown) in [("90s", "1m30s"), ("1.5h", "1h30m"), ("1h 30 min", "1h30m"), ("1w", "7d"), ("12", "12")] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), shown);
        }
        for text in ["", "-5", "5x", "s", "1M", "1.2.3s", "999999w", "1h30"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
