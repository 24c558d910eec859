//! Timestamps as people write them.

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{NaiveDate, NaiveTime};

use super::written::days_since_1970;
use super::{DAY, DateOrder, SECOND, Tz, Written, from_local, out_of_range};
use crate::{Error, Result, suggestion};

/// Reads a time zone's IANA name, in any letter case.
pub fn parse_zone(name: &str) -> Result<Tz> {
    let zones = chrono_tz::TZ_VARIANTS;
    zones.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        Error::invalid(format!("`{name}` is not a time zone")).fix(suggestion(name, zones.map(|zone| zone.name())))
    })
}

/// The nanoseconds in a unit of the format `unix`, `unix_ms`, `unix_us` or `unix_ns`.
pub fn unix_unit(format: &str) -> Option<i64> {
    let units = [("unix", SECOND), ("unix_ms", 1_000_000), ("unix_us", 1_000), ("unix_ns", 1)];
    units.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(format)).map(|(_, unit)| unit)
}

/// Reads a count of units since 1970, keeping every digit of a fraction down to the nanosecond.
pub fn parse_unix(text: &str, unit: i64) -> Result<i64> {
    let not_a_number = || Error::invalid(format!("`{text:.60}` is not a Unix time"));
    if text.contains(['e', 'E']) {
        let number: f64 = text.replace(',', ".").parse().map_err(|_| not_a_number())?;
        return parse_unix(&number.to_string(), unit);
    }
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let whole: i128 = whole.parse().map_err(|_| not_a_number())?;
    let (mut part, mut place) = (0, unit);
    for digit in fraction.chars() {
        place /= 10;
        part += place * i64::from(digit.to_digit(10).ok_or_else(not_a_number)?);
    }
    let part = if text.starts_with('-') { -part } else { part };
    whole.saturating_mul(unit.into()).saturating_add(part.into()).try_into().map_err(|_| out_of_range())
}

/// Reads timestamps from text. Those without an offset are in its zone.
#[derive(Clone, Debug)]
pub struct TimeReader {
    zone: Tz,
    format: Option<String>,
    order: Option<DateOrder>,
}

impl TimeReader {
    /// `format` is in strftime's notation, or names a [`unix_unit`].
    pub fn new(zone: Tz, format: Option<&str>) -> Self {
        let order = format.filter(|format| !format.starts_with("%Y") && !format.starts_with("%y")).and_then(|format| {
            let place = |fields: [&str; 2]| fields.iter().find_map(|field| format.find(field));
            let is_day_first = place(["%d", "%-d"])? < place(["%m", "%-m"])?;
            Some(if is_day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst })
        });
        Self { zone, format: format.map(str::to_owned), order }
    }

    /// Settles dates such as `01/02/2024`, unless the format already has.
    #[must_use]
    pub fn with_order(&self, order: Option<DateOrder>) -> Self {
        Self { order: self.order.or(order), ..self.clone() }
    }

    pub fn zone(&self) -> Tz {
        self.zone
    }

    pub fn order(&self) -> Option<DateOrder> {
        self.order
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    /// Nanoseconds since 1970.
    pub fn read(&self, text: &str) -> Result<i64> {
        let text = text.trim();
        let written = match &self.format {
            Some(format) if let Some(unit) = unix_unit(format) => return parse_unix(text, unit),
            Some(format) => by_format(text, format)
                .ok_or_else(|| Error::invalid(format!("`{text:.60}` does not fit --time-format `{format}`")))?,
            None => Written::parse(text).ok_or_else(|| unreadable(text))?,
        };
        self.instant(self.day(&written, text)?, written.time_of_day.unwrap_or(0), written.offset)
    }

    /// By the format where the text fits it, and otherwise in any common spelling.
    pub fn take_apart(&self, text: &str) -> Option<Written> {
        self.format.as_ref().and_then(|format| by_format(text, format)).or_else(|| Written::parse(text))
    }

    /// The day since 1970 of what was `written` as `text`.
    pub fn day(&self, written: &Written, text: &str) -> Result<i32> {
        match (self.order, written.days) {
            (Some(order), days) => days[order as usize].ok_or_else(|| {
                Error::invalid(format!("`{text:.60}` has its day and month the other way round from the other dates"))
                    .fix("write all the dates in one way")
            }),
            (None, [Some(one), Some(other)]) if one != other => Err(day_or_month(text)),
            (None, [one, other]) => one.or(other).ok_or_else(|| unreadable(text)),
        }
    }

    /// Nanoseconds since 1970, from the parts of a [`Written`].
    #[inline]
    pub fn instant(&self, day: i32, time_of_day: i64, offset: Option<i32>) -> Result<i64> {
        let after_midnight = time_of_day - i64::from(offset.unwrap_or(0)) * SECOND;
        let time = i64::from(day).checked_mul(DAY).and_then(|midnight| midnight.checked_add(after_midnight));
        let time = time.ok_or_else(out_of_range)?;
        if offset.is_some() || self.zone == Tz::UTC { Ok(time) } else { from_local(self.zone, time) }
    }
}

fn by_format(text: &str, format: &str) -> Option<Written> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
    let (date, time_of_day) = if parsed.timestamp().is_none() && parsed.hour_mod_12().is_none() {
        (parsed.to_naive_date().ok()?, None)
    } else {
        let local = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
        (local.date(), (local.time() - NaiveTime::MIN).num_nanoseconds())
    };
    Some(Written { days: [Some(days_since_1970(date)); 2], time_of_day, offset })
}

/// The day since 1970 of a date such as `25/03/14`, if its year is taken to come first.
pub fn day_if_year_first(text: &str) -> Option<i32> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, "%y/%m/%d").ok()?;
    let has_two_digits = text.as_bytes().get(2) == Some(&b'/');
    (has_two_digits && !rest.starts_with(|next: char| next.is_ascii_digit())).then(|| days_since_1970(date))
}

/// The advice for a date whose order is in doubt: a `--time-format` for each order that fits it.
pub fn name_the_order(text: &str) -> String {
    const CLOCKS: [&str; 5] = ["%H:%M", "%H:%M:%S", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];
    let mark = text.matches(['/', '-', '.']).next().unwrap_or("/");
    let last_digits = text.split(mark).nth(2).map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    let year = if last_digits > 2 { "%Y" } else { "%y" };
    let mut endings = vec![String::new()];
    for (gap, clock) in [" ", "T", ", ", " - ", "_", ":"].into_iter().flat_map(|gap| CLOCKS.map(|clock| (gap, clock))) {
        endings.extend(["", "%#z", " %#z"].map(|offset| format!("{gap}{clock}{offset}")));
    }
    let fitting = [["%d", "%m", year], ["%m", "%d", year], ["%y", "%m", "%d"]].into_iter().filter_map(|fields| {
        let mut formats = endings.iter().map(|ending| fields.join(mark) + ending);
        formats.find(|format| by_format(text, format).is_some()).map(|format| format!(" '{format}'"))
    });
    format!("name the order with --time-format{}", Vec::from_iter(fitting).join(" or"))
}

/// The error for a date such as `01/02/2024`.
pub fn day_or_month(text: &str) -> Error {
    Error::invalid(format!("dates like `{text:.60}` may put the day or the month first")).fix(name_the_order(text))
}

fn unreadable(text: &str) -> Error {
    if ["%d-%m-%y", "%m-%d-%y"]
        .iter()
        .any(|form| NaiveDate::parse_from_str(text.split(' ').next().unwrap_or(text), form).is_ok())
    {
        return day_or_month(text);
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
            "Fri Mar 01 21:30:00 +0000 2024",
            "Fri Mar  1 22:30:00 2024",
            "Fri, 01 Mar 2024 21:30:00 GMT",
            "01/Mar/2024:14:30:00 -0700",
            "March 1st, 2024 at 10:30 p.m.",
            "01-MAR-24 22:30",
            "20240301T213000Z",
            "20240301223000",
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
