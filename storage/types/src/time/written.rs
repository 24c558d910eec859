//! The common spellings of dates and times of day, taken apart before a zone or an order of day and month is known.

use chrono::{Datelike, NaiveDate};

use super::SECOND;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAYS_BEFORE_1970: i32 = 719_163;

/// Which number comes first in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A date, perhaps with a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    /// Days since 1970 in each [`DateOrder`]. At least one is there, and most spellings give the same in both.
    pub days: [Option<i32>; 2],
    /// Nanoseconds since midnight.
    pub time_of_day: Option<i64>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        Self::iso(text.as_bytes()).or_else(|| Scanner(text.as_bytes()).date_and_time())
    }

    /// The quick way through `2024-03-01` and `2024-03-01 22:00:00`, with any fraction and offset.
    #[inline]
    pub fn iso(text: &[u8]) -> Option<Self> {
        let pair = |tens: u8, ones: u8| {
            let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
            (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
        };
        let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk()? else { return None };
        let days = [Some(day(pair(y0, y1)? * 100 + pair(y2, y3)?, pair(m0, m1)?, pair(d0, d1)?)?); 2];
        if rest.is_empty() {
            return Some(Self { days, time_of_day: None, offset: None });
        }
        let (&[b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1], rest) = rest.split_first_chunk()? else { return None };
        let time = since_midnight(pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?)?;
        if rest.is_empty() {
            return Some(Self { days, time_of_day: Some(time), offset: None });
        }
        let mut rest = Scanner(rest);
        let written = Self { days, time_of_day: Some(time + rest.fraction()), offset: rest.attempt(Scanner::offset) };
        rest.0.is_empty().then_some(written)
    }

    /// The order that this date shows, by making sense in no other.
    pub fn order(&self) -> Option<DateOrder> {
        match self.days {
            [Some(_), None] => Some(DateOrder::DayFirst),
            [None, Some(_)] => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

/// Nanoseconds since midnight, from `22:00`, `22:00:05.5` or `10:00 PM`.
pub fn parse_time_of_day(text: &str) -> Option<i64> {
    let mut scanner = Scanner(text.as_bytes());
    scanner.time_of_day().filter(|_| scanner.0.is_empty())
}

#[inline]
pub(super) fn days_since_1970(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - DAYS_BEFORE_1970
}

#[inline]
fn day(year: u32, month: u32, day: u32) -> Option<i32> {
    NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year >= 1000).map(days_since_1970)
}

/// A leap second runs into the next minute.
#[inline]
fn since_midnight(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    /// Reads nothing unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    fn run(&mut self, most: usize, fits: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take(most).take_while(|byte| fits(byte)).count());
        self.0 = rest;
        run
    }

    fn skip(&mut self, marks: &[u8]) {
        self.run(usize::MAX, |byte| marks.contains(byte));
    }

    fn mark(&mut self, marks: &[u8]) -> Option<u8> {
        self.run(1, |byte| marks.contains(byte)).first().copied()
    }

    fn word(&mut self, words: &[&str]) -> Option<usize> {
        let starts = |word: &&str| self.0.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        let found = words.iter().position(starts)?;
        self.0 = &self.0[words[found].len()..];
        Some(found)
    }

    /// The place from 1 of one of `names`, which may be cut down to three letters.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        self.attempt(|text| {
            let word = Some(text.run(usize::MAX, u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
            let fits = |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
            Some(names.iter().position(fits)? as u32 + 1)
        })
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        self.attempt(|text| {
            let digits = Some(text.run(most, u8::is_ascii_digit)).filter(|digits| digits.len() >= least)?;
            Some(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
        })
    }

    fn date_and_time(mut self) -> Option<Written> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip(b" ,.");
        }
        if let Some(written) = self.attempt(Self::year_last).or_else(|| self.attempt(Self::compact)) {
            return Some(written);
        }
        let known = self.attempt(Self::year_first).or_else(|| self.attempt(Self::with_month_name));
        let days = known.map(|day| [Some(day); 2]).or_else(|| self.day_and_month())?;
        if self.0.is_empty() {
            return Some(Written { days, time_of_day: None, offset: None });
        }
        self.mark(b"Tt ,_:")?;
        self.skip(b" -");
        self.word(&["at "]);
        let written = Written { days, time_of_day: Some(self.time_of_day()?), offset: self.attempt(Self::offset) };
        self.0.is_empty().then_some(written)
    }

    /// `Apr 09 01:31:50 +0000 2015`
    fn year_last(&mut self) -> Option<Written> {
        let month = self.name(&MONTHS)?;
        let day_of_month = self.day_of_month()?;
        let (time_of_day, offset) = (Some(self.time_of_day()?), self.attempt(Self::offset));
        self.skip(b" ");
        let days = [Some(day(self.number(4, 4)?, month, day_of_month)?); 2];
        self.0.is_empty().then_some(Written { days, time_of_day, offset })
    }

    /// `20080225`, `20080225002014` and `20080225T002014Z`
    fn compact(&mut self) -> Option<Written> {
        let days = [Some(day(self.number(4, 4)?, self.number(2, 2)?, self.number(2, 2)?)?); 2];
        if self.0.is_empty() {
            return Some(Written { days, time_of_day: None, offset: None });
        }
        self.mark(b"Tt _-");
        let time = self.attempt(Self::time_of_day).or_else(|| {
            let time = since_midnight(self.number(2, 2)?, self.number(2, 2)?, self.number(2, 2).unwrap_or(0))?;
            Some(time + self.fraction())
        })?;
        let offset = self.attempt(Self::offset);
        self.0.is_empty().then_some(Written { days, time_of_day: Some(time), offset })
    }

    fn year_first(&mut self) -> Option<i32> {
        let (year, mark) = (self.number(4, 4)?, self.mark(b"-/.")?);
        let month = self.number(1, 2).or_else(|| self.name(&MONTHS))?;
        self.mark(&[mark])?;
        day(year, month, self.number(1, 2)?)
    }

    /// `25-Feb-2008` and `February 25th, 2008`
    fn with_month_name(&mut self) -> Option<i32> {
        let (day_of_month, month) = match self.name(&MONTHS) {
            Some(month) => (self.day_of_month()?, month),
            None => (self.day_of_month()?, self.name(&MONTHS)?),
        };
        self.skip(b" ,-/.");
        day(self.number(4, 4).or_else(|| self.short_year())?, month, day_of_month)
    }

    fn day_of_month(&mut self) -> Option<u32> {
        self.skip(b" -/.");
        let day = self.number(1, 2).filter(|_| !self.0.first().is_some_and(u8::is_ascii_digit))?;
        self.word(&["st", "nd", "rd", "th"]);
        self.skip(b" ,-/.");
        Some(day)
    }

    /// As strftime's `%y`.
    fn short_year(&mut self) -> Option<u32> {
        let year = self.number(2, 2).filter(|_| !self.0.starts_with(b":"))?;
        Some(year + if year < 69 { 2000 } else { 1900 })
    }

    /// `2/25/2008` and `25.02.2008`. With dots the day always comes first.
    fn day_and_month(&mut self) -> Option<[Option<i32>; 2]> {
        let (first, mark, second) = (self.number(1, 2)?, self.mark(b"-/.")?, self.number(1, 2)?);
        self.mark(&[mark])?;
        // `01-02-03` may well begin with its year, and `1.2.10` be a version.
        let may_be_short = mark == b'/' || mark == b'.' && self.0.len() > 2;
        let year = self.number(4, 4).or_else(|| self.short_year().filter(|_| may_be_short))?;
        let day_first = day(year, second, first);
        Some([day_first, if mark == b'.' { day_first } else { day(year, first, second) }]).filter(|&it| it != [None; 2])
    }

    fn time_of_day(&mut self) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.mark(b":")?;
        let with_seconds = |text: &mut Self| {
            Some((text.number(1, 2)?, text.mark(b":").and_then(|_| text.number(1, 2))?, text.fraction()))
        };
        let (minute, second, fraction) = self.attempt(with_seconds).or_else(|| Some((self.number(2, 2)?, 0, 0)))?;
        let half_of_day = self.attempt(|text| {
            text.word(&[" ", "\u{202f}", "\u{a0}"]);
            text.word(&["am", "pm", "a.m.", "p.m."])
        });
        if let Some(half) = half_of_day {
            hour = (hour <= 12).then_some(hour % 12 + half as u32 % 2 * 12)?;
        }
        Some(since_midnight(hour, minute, second)? + fraction)
    }

    /// In nanoseconds.
    fn fraction(&mut self) -> i64 {
        let read = |text: &mut Self| {
            text.mark(b".,")?;
            let digits = Some(text.run(usize::MAX, u8::is_ascii_digit)).filter(|digits| !digits.is_empty())?;
            Some((0..9).fold(0, |sum, place| sum * 10 + digits.get(place).map_or(0, |digit| i64::from(digit - b'0'))))
        };
        self.attempt(read).unwrap_or(0)
    }

    fn offset(&mut self) -> Option<i32> {
        self.skip(b" ");
        let is_named = self.word(&["Z", "UTC", "GMT"]).is_some();
        let Some(sign) = self.mark(b"+-") else { return is_named.then_some(0) };
        let hours = self.number(1, 2)?;
        let minutes = if self.mark(b":").is_some() { self.number(2, 2)? } else { self.number(2, 2).unwrap_or(0) };
        self.word(&[" UTC"]);
        let seconds = (since_midnight(hours, minutes, 0)? / SECOND) as i32;
        Some(if sign == b'-' { -seconds } else { seconds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_scanner() {
        let whole = *b"2024-02-29T23:59:07.125-05:30";
        for length in 0..=whole.len() {
            for (place, byte) in (0..length).flat_map(|place| b"0369 :-TZ".map(|byte| (place, byte))) {
                let mut text = whole[..length].to_vec();
                text[place] = byte;
                let quick = Written::iso(&text);
                assert!(quick.is_none() || quick == Scanner(&text).date_and_time(), "{}", text.escape_ascii());
            }
        }
    }
}
