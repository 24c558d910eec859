//! What has been seen in a column, and the type that holds it all. The order of the values plays no part.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit, UInt64Type};
use markhive_types::Result;
use markhive_types::time::{DAY, DateOrder, TimeReader, Tz, Written, day_if_year_first, parse_time_of_day};
use serde::{Deserialize, Serialize};

use super::numerals::{EXACT_IN_FLOAT, Mark, Scale, float_mark, plain_integer};
use super::parts::{Column, as_cells};
use super::short_years::ShortYears;
use super::stored::{stored_type, timestamp_type, zone_of};
use crate::batch::numbers::is_missing;
use crate::text::cells::Span;

/// Once this many more of a part's cells are words than not, the rest of it can change nothing.
const ENOUGH_WORDS: u64 = 200;

/// A cell to show in a message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    pub file: Arc<str>,
    pub line: u64,
    pub cell: String,
}

/// The first cell of some kind.
type First = Option<Box<Example>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Seen {
    /// Words such as `NA`.
    pub missing: u64,
    pub booleans: u64,
    pub integers: u64,
    pub floats: u64,
    pub dates: u64,
    pub timestamps: u64,
    pub times_of_day: u64,
    pub words: u64,
    /// The numbers of each [`Scale`].
    scales: [u64; 6],
    pub has_big_integer: bool,
    pub has_fraction: bool,
    /// A date that no timestamp can hold.
    has_far_date: bool,
    /// Whether some number has a point, or a comma, that can only mark decimals.
    pub has_point: bool,
    pub has_comma: bool,
    pub has_json_string: bool,
    has_cells: bool,
    /// The stored type of the column in binary files, and the zone that they name.
    #[serde(with = "super::portion::type_as_text")]
    pub native: Option<DataType>,
    pub zone: Option<Tz>,
    pub first_value: First,
    pub first_word: First,
    /// Numbers like `1.234` and `1,234`, while their mark is in doubt.
    pub doubtful_point: First,
    pub doubtful_comma: First,
    /// Dates that make sense in just one [`DateOrder`], and one that does in both.
    pub ordered_dates: [First; 2],
    pub doubtful_date: First,
    short_years: Option<ShortYears>,
}

/// Where cells come from, and how to read their times.
pub struct Source<'a> {
    pub file: &'a Arc<str>,
    pub lines: &'a [u64],
    pub times: &'a TimeReader,
}

impl Seen {
    /// For a column that is text whatever it holds.
    pub fn of_text() -> Self {
        Self { native: Some(DataType::Utf8), ..Self::default() }
    }

    /// Looks at the rows that `source` has lines for.
    pub fn of(column: &Column, source: &Source) -> Result<Self> {
        let mut seen = Self::default();
        match column {
            Column::Cells(text, cells) => {
                (seen.has_cells, seen.has_json_string) = (true, cells.has_strings);
                seen.add_cells(text, &cells.spans, source);
            }
            Column::Array(array) => seen.add_array(array, source)?,
        }
        Ok(seen)
    }

    fn add_array(&mut self, array: &ArrayRef, source: &Source) -> Result<()> {
        let is_big = |number: Option<u64>| number > Some(i64::MAX as u64);
        let is_unsigned = array.as_primitive_opt::<UInt64Type>().is_some_and(|numbers| numbers.iter().any(is_big));
        let native = if is_unsigned { DataType::UInt64 } else { stored_type(array.data_type(), Tz::UTC) };
        let values = (array.len() - array.logical_null_count()) as u64;
        match native {
            DataType::Timestamp(..) => (self.timestamps, self.zone) = (values, zone_of(array.data_type())),
            DataType::Date32 => self.dates = values,
            DataType::Time64(_) => self.times_of_day = values,
            // These may be times in disguise.
            DataType::Int64 | DataType::Float64 | DataType::Utf8 | DataType::Decimal128(..) => {
                let (text, cells) = as_cells(&array.slice(0, source.lines.len()))?;
                self.add_cells(&text, &cells.spans, source);
            }
            _ => {}
        }
        self.native = Some(native);
        Ok(())
    }

    fn add_cells(&mut self, text: &[u8], spans: &[Span], source: &Source) {
        for (looked_at, (span, &line)) in (0..).zip(spans.iter().zip(source.lines).filter(|(span, _)| !span.is_empty()))
        {
            let cell = &text[span.range()];
            let example = || {
                Box::new(Example {
                    file: source.file.clone(),
                    line,
                    cell: format!("{:.60}", String::from_utf8_lossy(cell)),
                })
            };
            if let Some(number) = plain_integer(cell) {
                self.integers += 1;
                self.scales[Scale::of(number) as usize] += 1;
                self.has_big_integer |= number.unsigned_abs() > EXACT_IN_FLOAT;
            } else if let Some(written) = Written::iso(cell) {
                self.add_date(&written, &example);
            } else {
                let cell = str::from_utf8(cell).unwrap_or_default().trim();
                if is_missing(cell) {
                    self.missing += 1;
                    continue;
                }
                self.add_other(cell, source.times, &example);
            }
            self.first_value.get_or_insert_with(example);
            if 2 * self.words > looked_at + ENOUGH_WORDS {
                break;
            }
        }
    }

    fn add_other(&mut self, cell: &str, times: &TimeReader, example: &impl Fn() -> Box<Example>) {
        if let Some(mark) = float_mark(cell) {
            let (whole, fraction) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
            let whole = plain_integer(whole.as_bytes()).filter(|_| !fraction.contains(['e', 'E']));
            let size = whole.unwrap_or_else(|| cell.parse().unwrap_or(0.0) as i64);
            self.floats += 1;
            self.scales[Scale::of(size) as usize] += 1;
            self.has_fraction |= whole.is_some() && fraction.bytes().any(|digit| digit != b'0');
            match mark {
                Mark::None => {}
                Mark::Point { may_group: false } => self.has_point = true,
                Mark::Comma { may_group: false } => self.has_comma = true,
                Mark::Point { may_group: true } => _ = self.doubtful_point.get_or_insert_with(example),
                Mark::Comma { may_group: true } => _ = self.doubtful_comma.get_or_insert_with(example),
            }
        } else if parse_boolean(cell.as_bytes()).is_some() {
            self.booleans += 1;
        } else if let Some(written) = times.take_apart(cell) {
            self.add_date(&written, example);
            if !times.has_format()
                && let Some((day_first, year_first)) = written.days[0].zip(day_if_year_first(cell))
            {
                self.short_years = ShortYears::merge(self.short_years, Some(ShortYears::of(day_first, year_first)));
            }
        } else if parse_time_of_day(cell).is_some() {
            self.times_of_day += 1;
        } else {
            self.words += 1;
            self.first_word.get_or_insert_with(example);
        }
    }

    fn add_date(&mut self, written: &Written, example: &impl Fn() -> Box<Example>) {
        *if written.time_of_day.is_some() { &mut self.timestamps } else { &mut self.dates } += 1;
        self.has_far_date |= written.days.iter().flatten().any(|day| i64::from(day.abs()) + 1 >= i64::MAX / DAY);
        if let Some(order) = written.order() {
            self.ordered_dates[order as usize].get_or_insert_with(example);
        } else if written.days[0] != written.days[1] {
            self.doubtful_date.get_or_insert_with(example);
        }
    }

    /// Adds what was seen in later rows.
    pub fn merge(&mut self, later: Self) {
        macro_rules! each {
            ($operator:tt $($field:ident)*) => { $(self.$field $operator later.$field;)* };
        }
        each!(+= missing booleans integers floats dates timestamps times_of_day words);
        each!(|= has_big_integer has_fraction has_far_date has_point has_comma has_json_string has_cells);
        self.scales.iter_mut().zip(later.scales).for_each(|(count, more)| *count += more);
        let ([day_first, month_first], [later_day_first, later_month_first]) =
            (&mut self.ordered_dates, later.ordered_dates);
        for (first, later) in [
            (&mut self.first_value, later.first_value),
            (&mut self.first_word, later.first_word),
            (&mut self.doubtful_point, later.doubtful_point),
            (&mut self.doubtful_comma, later.doubtful_comma),
            (&mut self.doubtful_date, later.doubtful_date),
            (day_first, later_day_first),
            (month_first, later_month_first),
        ] {
            *first = first.take().or(later);
        }
        self.short_years = ShortYears::merge(self.short_years, later.short_years);
        self.zone = self.zone.or(later.zone);
        self.native =
            [self.native.take(), later.native].into_iter().flatten().reduce(|one, other| self.common_type(one, other));
    }

    pub fn numbers(&self) -> u64 {
        self.integers + self.floats
    }

    /// The cells that hold something.
    pub fn values(&self) -> u64 {
        self.booleans + self.numbers() + self.dates + self.timestamps + self.times_of_day + self.words
    }

    /// Whether `count` is most of the values.
    pub fn is_mostly(&self, count: u64) -> bool {
        2 * count > self.values()
    }

    /// The scale of most of the numbers, if numbers are the most of the values.
    pub fn scale(&self) -> Option<Scale> {
        // The last of equals is taken, so that one stray 0 does not outweigh one time.
        let commonest = Scale::ALL.into_iter().max_by_key(|&scale| self.scales[scale as usize]);
        commonest.filter(|_| self.numbers() > 0 && 2 * self.numbers() >= self.values())
    }

    pub fn order(&self) -> Option<DateOrder> {
        match &self.ordered_dates {
            [Some(_), None] => Some(DateOrder::DayFirst),
            [None, Some(_)] => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// A date that neither the other dates nor `times` can settle.
    pub fn unsettled_date(&self, times: &TimeReader) -> Option<&Example> {
        let doubtful = self.doubtful_date.as_deref().filter(|_| self.order().or(times.order()).is_none());
        doubtful.or(self.first_value.as_deref().filter(|_| self.seems_year_first()))
    }

    /// Whether every date would also make sense with its year first.
    pub fn may_be_year_first(&self) -> bool {
        self.short_years.is_some_and(|short| short.count == self.dates + self.timestamps)
    }

    pub fn seems_year_first(&self) -> bool {
        self.may_be_year_first() && self.short_years.is_some_and(ShortYears::are_closer_with_year_first)
    }

    pub fn unsettled_number(&self) -> Option<&Example> {
        self.doubtful_comma.as_deref().or(self.doubtful_point.as_deref())
    }

    /// Whether the column is in a doubt that further rows might settle.
    pub fn needs_more(&self, times: &TimeReader) -> bool {
        let is_in_doubt = self.unsettled_date(times).or(self.unsettled_number()).is_some();
        self.may_be_year_first()
            || self.has_cells && self.words == 0 && (is_in_doubt || self.missing > 0 && self.values() == 0)
    }

    pub fn guess(&self, times: &TimeReader) -> DataType {
        let of_cells = self.has_cells.then(|| self.type_of_cells(times));
        let all = [self.native.clone(), of_cells].into_iter().flatten();
        stored_or_unsigned(all.fold(DataType::Null, |one, other| self.common_type(one, other)), times.zone())
    }

    fn type_of_cells(&self, times: &TimeReader) -> DataType {
        let all = |count: u64| count == self.values();
        let opposed = |order: DateOrder| self.ordered_dates[1 - order as usize].is_some();
        let is_dated = all(self.dates + self.timestamps)
            && self.unsettled_date(times).is_none()
            && !times.order().is_some_and(opposed);
        match () {
            () if all(0) && self.missing == 0 => DataType::Null,
            () if all(0) => DataType::Utf8,
            () if is_dated && self.timestamps == 0 => DataType::Date32,
            () if is_dated && !self.has_far_date => timestamp_type(Tz::UTC),
            () if all(self.times_of_day) => DataType::Time64(TimeUnit::Nanosecond),
            () if self.has_json_string => DataType::Utf8,
            () if all(self.booleans) => DataType::Boolean,
            () if all(self.integers) => DataType::Int64,
            () if all(self.numbers()) && !self.has_big_integer && self.unsettled_number().is_none() => {
                DataType::Float64
            }
            () => DataType::Utf8,
        }
    }

    fn common_type(&self, one: DataType, other: DataType) -> DataType {
        use DataType::*;
        match (one, other) {
            (one, other) if one == other => one,
            (Null, only) | (only, Null) => only,
            (Int64, UInt64) | (UInt64, Int64) => UInt64,
            (Int64, Float64) | (Float64, Int64) if !self.has_big_integer => Float64,
            (Date32, time @ Timestamp(..)) | (time @ Timestamp(..), Date32) => time,
            _ => Utf8,
        }
    }
}

fn stored_or_unsigned(kind: DataType, zone: Tz) -> DataType {
    if kind == DataType::UInt64 { kind } else { stored_type(&kind, zone) }
}

#[inline]
pub fn parse_boolean(cell: &[u8]) -> Option<bool> {
    [false, true].into_iter().find(|&value| cell.eq_ignore_ascii_case(if value { b"true" } else { b"false" }))
}
