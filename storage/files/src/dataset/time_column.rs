//! Finds the time column, and how its times are written.

use arrow::datatypes::DataType;
use markhive_types::time::{DateOrder, TimeReader, unix_unit};
use markhive_types::{Error, Result, quoted_list};

use super::convert::{Notation, Reading};
use super::inputs::Input;
use super::numerals::{Scale, unit_name};
use super::plan::{Candidate, Origin};
use super::stored::timestamp_type;
use super::{ColumnType, ReadOptions};
use crate::time_names::{NAMES, plain_name};

pub struct Choice {
    pub column: usize,
    pub reading: Reading,
    pub dates: Option<DateFrom>,
    pub notice: String,
}

/// What gives a time of day its date.
#[derive(Clone)]
pub enum DateFrom {
    Column(Origin, Reading),
    FileName,
}

pub fn choose(
    candidates: &[Candidate],
    named: Option<usize>,
    inputs: &[Input],
    options: &ReadOptions,
    times: &TimeReader,
) -> Result<Choice> {
    let format = options.time_format.as_deref();
    let column = named.or_else(|| find(candidates, format.is_some())).ok_or_else(|| not_found(candidates))?;
    let Candidate { name, seen, .. } = &candidates[column];
    let is_count = seen.scale() == Some(Scale::Count) && format.is_none();
    let kind = match candidates[column].fixed_type(false, times.zone())? {
        Some(kind @ (DataType::Int64 | DataType::Timestamp(..))) => kind,
        Some(DataType::Date32 | DataType::Time64(_)) => timestamp_type(times.zone()),
        Some(_) => {
            return Err(Error::invalid(format!("the time column `{name}` can only hold timestamps or integers"))
                .fix("change its --type, or name another with --time-column"));
        }
        None if is_count || format.is_some_and(|format| format.eq_ignore_ascii_case("integer")) => DataType::Int64,
        None => timestamp_type(times.zone()),
    };
    let mut reading = candidates[column].reading_as(kind, false, times)?;
    if reading.kind == DataType::Int64 {
        let is_guess = is_count && candidates[column].declared.is_none() && candidates[column].stored.is_none();
        reading.notation = Notation::Counted { is_guess };
        return Ok(Choice { column, reading, dates: None, notice: format!("time from `{name}`, as integers") });
    }

    let (mut dates, mut from) = (None, format!("`{name}`"));
    if seen.is_mostly(seen.times_of_day) {
        if let Some(date) = date_column(candidates) {
            dates = Some(DateFrom::Column(date.origin, date.reading_as(DataType::Date32, false, times)?));
            from = format!("`{}` and `{name}`", date.name);
        } else if let Some(undated) = inputs.iter().find(|input| input.date_in_name().is_none()) {
            return Err(Error::invalid(format!(
                "`{name}` holds times of day, and neither a column nor the file's name has a date"
            ))
            .fix("put a date such as 2024-03-01 in the name, choose another --time-column, or give --table")
            .in_file(&undated.name));
        } else {
            (dates, from) = (Some(DateFrom::FileName), format!("the date in the file's name and `{name}`"));
        }
    } else if let Some(unit) = format.and_then(unix_unit) {
        reading.notation = Notation::Unix { unit, is_guess: false };
    } else if times.has_format() && !seen.native.as_ref().is_some_and(DataType::is_temporal) {
        reading.notation = Notation::Formatted;
    }
    let order = match &dates {
        Some(DateFrom::Column(_, dates)) => dates.times.order(),
        _ => reading.times.order(),
    };
    let spelling = match (reading.notation, &seen.first_value) {
        (Notation::Unix { unit, .. }, _) => format!(", as Unix time in {}", unit_name(unit)),
        (_, Some(example)) => format!(", written like `{}`", example.cell),
        (_, None) => String::new(),
    };
    let order = order.map_or("", |order| if order == DateOrder::DayFirst { ", day first" } else { ", month first" });
    Ok(Choice { column, reading, dates, notice: format!("time from {from}{spelling}{order}, in {}", times.zone()) })
}

impl Candidate {
    fn plain_name(&self) -> String {
        plain_name(&self.name)
    }

    fn is_unnamed(&self) -> bool {
        self.name.strip_prefix("column").is_some_and(|number| number.parse::<usize>().is_ok())
    }

    fn has_dates(&self) -> bool {
        self.declared == Some(ColumnType::Timestamp) || self.seen.is_mostly(self.seen.dates + self.seen.timestamps)
    }

    fn has_times_of_day(&self) -> bool {
        self.seen.is_mostly(self.seen.times_of_day)
    }

    fn has_dates_as_numbers(&self) -> bool {
        self.seen.scale().is_some_and(|scale| scale != Scale::Count)
    }
}

fn find(candidates: &[Candidate], has_format: bool) -> Option<usize> {
    let may_be_time =
        |it: &Candidate| !matches!(it.declared, Some(ColumnType::Text | ColumnType::Float | ColumnType::Boolean));
    let first = |fits: &dyn Fn(&Candidate) -> bool| candidates.iter().position(|it| may_be_time(it) && fits(it));
    let named = |fits: &dyn Fn(&Candidate) -> bool| {
        NAMES.iter().find_map(|name| first(&|it| it.plain_name() == *name && fits(it)))
    };
    let has_counts = |it: &Candidate| it.seen.scale().is_some() && (has_format || !it.seen.has_fraction);
    let hints_at_time = |it: &Candidate| {
        let name = it.name.to_lowercase();
        it.is_unnamed()
            || ["time", "date", "epoch"].iter().any(|word| name.contains(word))
            || name.ends_with("_at")
            || name.ends_with("_ts")
    };
    let has_date_column = date_column(candidates).is_some();
    let column = named(&|it| it.has_dates() || it.has_dates_as_numbers() || it.has_times_of_day() && has_date_column)
        .or_else(|| named(&|it| has_counts(it) || has_format && it.seen.values() > 0))
        .or_else(|| first(&Candidate::has_dates))
        .or_else(|| first(&|it| it.has_dates_as_numbers() && hints_at_time(it)))
        .or_else(|| named(&Candidate::has_times_of_day))
        .or_else(|| first(&Candidate::has_times_of_day))
        .or_else(|| named(&|it| it.seen.values() == 0))?;
    // A date is followed by its time of day, which is not to be confused with a duration.
    let is_its_time = |next: &Candidate| {
        let is_so_named =
            ["time", "hour", "clock", "zeit", "heure", "hora"].iter().any(|word| next.plain_name().contains(word));
        next.has_times_of_day() && may_be_time(next) && (next.is_unnamed() || is_so_named)
    };
    let is_date = date_column(candidates).is_some_and(|date| date.origin == candidates[column].origin);
    Some(column + usize::from(is_date && candidates.get(column + 1).is_some_and(is_its_time)))
}

fn date_column(candidates: &[Candidate]) -> Option<&Candidate> {
    let has_dates = |it: &&Candidate| it.seen.is_mostly(it.seen.dates);
    let is_named = |it: &&Candidate| ["date", "day"].contains(&it.plain_name().as_str());
    let mut named = candidates.iter().filter(is_named);
    named
        .find(|it| has_dates(it) || it.seen.scale() == Some(Scale::Digits))
        .or_else(|| candidates.iter().find(has_dates))
}

fn not_found(candidates: &[Candidate]) -> Error {
    let mut named = NAMES.iter().filter_map(|name| candidates.iter().find(|it| it.plain_name() == *name));
    let Some((column, example)) =
        named.find_map(|it| Some((it, it.seen.first_word.as_ref().or(it.seen.first_value.as_ref())?)))
    else {
        let names = quoted_list(candidates.iter().map(|column| &column.name));
        return Error::invalid(format!("there is no time column among {names}"))
            .fix("name it with --time-column, or give --table to store rows that have no time");
    };
    let format = if column.seen.has_fraction { "--time-format unix to read seconds" } else { "their --time-format" };
    Error::invalid(format!("column `{}` has values like `{}`, which are not known as times", column.name, example.cell))
        .fix(format!("give {format}, name another column with --time-column, or give --table"))
        .at(&example.file, example.line)
}
