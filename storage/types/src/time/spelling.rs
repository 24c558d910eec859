//! Timestamps as people write them.

use chrono::format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::{SECOND, Tz, from_local, out_of_range};
use crate::{Error, Result, suggestion};

/// Only spellings with one reading. `01/02/2024` needs a format from the user.
const DATES: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%B-%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d/%B/%Y"];
const TIMES: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// Reads a time zone's IANA name, in any letter case.
pub fn parse_zone(name: &str) -> Result<Tz> {
    let zones = chrono_tz::TZ_VARIANTS;
    zones.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        Error::invalid(format!("`{name}` is not a time zone")).fix(suggestion(name, zones.map(|zone| zone.name())))
    })
}

/// Reads timestamps from text. Those without an offset are in its zone.
#[derive(Clone, Debug)]
pub struct TimeReader {
    zone: Tz,
    format: Option<String>,
}

impl TimeReader {
    /// `format` is in strftime's notation.
    pub fn new(zone: Tz, format: Option<&str>) -> Self {
        Self { zone, format: format.map(str::to_owned) }
    }

    pub fn zone(&self) -> Tz {
        self.zone
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    /// Nanoseconds since 1970.
    pub fn read(&self, text: &str) -> Result<i64> {
        let text = text.trim();
        let (local, offset) = match &self.format {
            Some(format) => by_format(text, format)
                .ok_or_else(|| Error::invalid(format!("`{text:.60}` does not fit --time-format `{format}`")))?,
            None => by_common_spellings(text).ok_or_else(|| unreadable(text))?,
        };
        let local = local.and_utc().timestamp_nanos_opt().ok_or_else(out_of_range)?;
        match offset {
            Some(seconds) => local.checked_sub(i64::from(seconds) * SECOND).ok_or_else(out_of_range),
            None => from_local(self.zone, local),
        }
    }
}

fn by_format(text: &str, format: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
    if parsed.timestamp().is_none() && parsed.hour_mod_12().is_none() {
        return Some((parsed.to_naive_date().ok()?.into(), offset));
    }
    Some((parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?, offset))
}

fn by_common_spellings(text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some((time.naive_local(), Some(time.offset().local_minus_utc())));
    }
    let (date, rest) = DATES.iter().find_map(|form| {
        // A short year would let `01-02-03` pass for the year 1.
        NaiveDate::parse_and_remainder(text, form).ok().filter(|(date, _)| chrono::Datelike::year(date) >= 1000)
    })?;
    let rest = rest.trim_start_matches(['T', 't', ' ', ',', '_']);
    if rest.is_empty() {
        return Some((date.into(), None));
    }
    let (time, rest) = TIMES.iter().find_map(|form| NaiveTime::parse_and_remainder(rest, form).ok())?;
    let offset = match rest.trim() {
        "" => None,
        "UTC" | "GMT" => Some(0),
        rest => {
            let mut parsed = Parsed::new();
            let items = StrftimeItems::new("%#z").collect::<Vec<Item>>();
            parse_and_remainder(&mut parsed, rest, items.iter()).ok().filter(|rest| rest.is_empty())?;
            parsed.offset()
        }
    };
    Some((date.and_time(time), offset))
}

fn unreadable(text: &str) -> Error {
    if ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
        .iter()
        .any(|form| NaiveDate::parse_and_remainder(text, form).is_ok())
    {
        return Error::invalid(format!("dates like `{text:.60}` may put the day or the month first"))
            .fix("write the year first, or name a file's order as in --time-format '%d/%m/%Y %H:%M:%S'");
    }
    Error::invalid(format!("`{text:.60}` is not a time"))
        .fix("write it as 2024-03-01 22:00:00, or describe a file's times with --time-format")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        let reader = TimeReader::new(Tz::Europe__Berlin, None);
        for text in [
            "2024-03-01T21:30:00Z",
            "2024-03-01 22:30",
            "2024/03/01 22:30:00.000",
            "01.03.2024 22:30:00",
            "1-Mar-2024 22:30:00",
            "March 1, 2024 10:30 PM",
            "2024-03-02T03:00:00+0530",
            "2024-03-01 21:30:00 UTC",
            "2024-03-01 23:30:00+02",
        ] {
            assert_eq!(reader.read(text).unwrap(), 1_709_328_600 * SECOND, "{text}");
        }
        let day_first = TimeReader::new(Tz::UTC, Some("%d/%m/%Y %H:%M"));
        assert_eq!(day_first.read("01/03/2024 21:30").unwrap(), 1_709_328_600 * SECOND);
    }

    #[test]
    fn doubtful_times_name_their_cause() {
        let refusal = |text| TimeReader::new(Tz::Europe__Berlin, None).read(text).unwrap_err().to_string();
        assert!(refusal("01/02/2024").contains("day or the month"));
        assert!(refusal("01-02-03").contains("day or the month"));
        assert!(refusal("2025-10-26 02:30").contains("happens twice"));
        assert!(refusal("2025-03-30 02:30").contains("does not exist"));
        assert!(refusal("9999-01-01").contains("outside the years"));
    }
}
