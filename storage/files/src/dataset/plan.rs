//! Decides each column's name and type, from what the user said, what is stored and what was seen.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use markhive_types::time::{Clock, DAY, SECOND, TimeReader, Tz, day_or_month, name_the_order, unix_unit};
use markhive_types::{Error, Names, Result, suggestion};

use super::columns::Columns;
use super::convert::{Notation, Reading};
use super::inputs::Input;
use super::numerals::Scale;
use super::seen::{Example, Seen};
use super::stored::{in_column, zone_of};
use super::survey::Survey;
use super::time_column::{self, DateFrom};
use super::{ColumnType, ReadOptions, Shape, TimeColumn};

const ENTITY: &str = "entity";
const DAY_OR_YEAR: &str = "may put the day or the year first";

pub struct Plan {
    pub shape: Shape,
    pub columns: Columns,
    /// For each column of the shape, where its values come from and how to read them.
    pub targets: Vec<(Origin, Reading)>,
    /// Where the dates are, if the time column holds times of day.
    pub dates: Option<DateFrom>,
    /// Whether a value that does not fit is a bad row. Until then it shows that a guess was wrong.
    pub is_settled: bool,
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A place in [`Columns`].
    Column(usize),
    FileName,
    EntityInPath,
}

/// What is known of a column.
pub struct Candidate {
    pub name: String,
    pub origin: Origin,
    pub seen: Seen,
    pub declared: Option<ColumnType>,
    pub stored: Option<DataType>,
}

impl Plan {
    /// A column named `entity` is the entity only if `finds_entity`.
    pub fn new(survey: &Survey, inputs: &[Input], options: &ReadOptions, finds_entity: bool) -> Result<Self> {
        let candidates = candidates(survey, options)?;
        let zones =
            options.stored.iter().flat_map(|stored| stored.fields()).filter_map(|field| zone_of(field.data_type()));
        let zone = options.tz.or_else(|| zones.chain(survey.seen.iter().filter_map(|seen| seen.zone)).next());
        let times = time_reader(options, zone.unwrap_or(Tz::UTC));
        let entity = match &options.entity_column {
            Some(name) => Some(require(&candidates, name, "--entity-column")?),
            None => find(&candidates, ENTITY).filter(|_| finds_entity),
        };
        let named_time = match &options.time {
            TimeColumn::Named(name) => Some(require(&candidates, name, "--time-column")?),
            _ => None,
        };
        let time = (options.time != TimeColumn::None)
            .then(|| time_column::choose(&candidates, named_time, inputs, options, &times));
        let time = time.transpose().map_err(|error| match inputs {
            [only] => error.in_file(&only.name),
            _ => error,
        })?;
        let time_place = time.as_ref().map(|time| time.column);
        if let Some(both) = entity.filter(|_| entity == time_place) {
            let cause = format!("`{}` cannot be both the entity and the time", candidates[both].name);
            return Err(Error::invalid(cause).fix("name another with --entity-column or --time-column"));
        }

        let (mut fields, mut targets, mut notices) = (Vec::new(), Vec::new(), Vec::new());
        for (place, candidate) in candidates.iter().enumerate() {
            let reading = match &time {
                Some(time) if time.column == place => time.reading.clone(),
                _ => candidate.reading(entity == Some(place), &times)?,
            };
            if reading.is_guess && reading.kind == DataType::Utf8 && entity != Some(place) {
                notices.extend(candidate.why_text(&times, inputs));
            }
            if matches!(reading.kind, DataType::Date32 | DataType::Timestamp(..)) {
                notices.extend(candidate.how_short_years_are_read(&times));
            }
            fields.push(Field::new(
                &candidate.name,
                reading.kind.clone(),
                ![entity, time_place].contains(&Some(place)),
            ));
            targets.push((candidate.origin, reading));
        }
        notices.extend(survey.file_with_row_names.iter().map(|file| {
            format!(
                "{file}: each row has one cell more than the header, so its first is read as a row name, as R writes"
            )
        }));
        let entity_notice = entity.map(|entity| match candidates[entity].origin {
            Origin::EntityInPath => "entity from the file's path".to_owned(),
            _ => format!("entity from `{}`", candidates[entity].name),
        });
        let key_notice = match (&time, entity_notice) {
            (Some(time), entity) => {
                Some(format!("{}; {}", time.notice, entity.as_deref().unwrap_or("no entity column")))
            }
            (None, entity) => entity,
        };
        Ok(Self {
            shape: Shape { schema: Arc::new(Schema::new(fields)), entity, time: time_place },
            columns: survey.columns.clone(),
            targets,
            dates: time.and_then(|time| time.dates),
            is_settled: survey.is_complete,
            notices: key_notice.into_iter().chain(notices).collect(),
        })
    }
}

/// Reads spelled times. A format that is for numbers is left to the time column.
pub fn time_reader(options: &ReadOptions, zone: Tz) -> TimeReader {
    let is_for_numbers = |format: &str| unix_unit(format).is_some() || format.eq_ignore_ascii_case("integer");
    TimeReader::new(zone, options.time_format.as_deref().filter(|format| !is_for_numbers(format)))
}

fn candidates(survey: &Survey, options: &ReadOptions) -> Result<Vec<Candidate>> {
    let candidate =
        |name: &str, origin, seen| Candidate { name: name.to_owned(), origin, seen, declared: None, stored: None };
    let added = |name, origin| candidate(name, origin, Seen::of_text());
    let entity = options.entity_from.as_ref().map(|_| ENTITY);
    let mut all = Vec::from_iter(entity.map(|name| added(name, Origin::EntityInPath)));
    let named = survey.columns.names(entity).into_iter().zip(&survey.seen).enumerate();
    all.extend(named.map(|(column, (name, seen))| candidate(&name, Origin::Column(column), seen.clone())));
    if survey.seen.is_empty() {
        return Err(match &options.records {
            Some(path) => {
                Error::invalid(format!("there are no records at `{path}`")).fix("check the path given to --records")
            }
            None => Error::invalid("there are no columns").fix("check the step that wrote the file"),
        });
    }
    if let Some(name) = &options.filename {
        if find(&all, name).is_some() {
            return Err(
                Error::invalid(format!("there is already a column `{name}`")).fix("give --filename another name")
            );
        }
        all.push(added(name, Origin::FileName));
    }
    if let Some(stored) = &options.stored {
        let names: Names = stored.fields().iter().map(|field| field.name()).collect();
        let respelled = names.respell(&Vec::from_iter(all.iter().map(|column| column.name.clone())));
        for (column, name) in all.iter_mut().zip(respelled) {
            let kind = names.number(&name).map(|place| stored.field(place as usize).data_type().clone());
            (column.name, column.stored) = (name, kind.filter(|kind| !kind.is_null()));
        }
    }
    for (name, kind) in &options.types {
        let column = require(&all, name, "--type")?;
        all[column].declared = Some(*kind);
    }
    Ok(all)
}

/// The column with exactly this name, or else the first with this name in any letter case.
fn find(candidates: &[Candidate], name: &str) -> Option<usize> {
    let (name, folded) = (name.trim(), name.trim().to_lowercase());
    let exact = candidates.iter().position(|column| column.name == name);
    exact.or_else(|| candidates.iter().position(|column| column.name.to_lowercase() == folded))
}

fn require(candidates: &[Candidate], name: &str, option: &str) -> Result<usize> {
    find(candidates, name).ok_or_else(|| {
        let fix = suggestion(name, candidates.iter().map(|column| &column.name));
        Error::invalid(format!("there is no column `{name:.60}`")).fix(fix).in_file(option)
    })
}

impl Candidate {
    /// The type that the user or the stream gives it.
    pub fn fixed_type(&self, is_entity: bool, zone: Tz) -> Result<Option<DataType>> {
        let Some(declared) = self.declared else { return Ok(self.stored.clone()) };
        match (&self.stored, declared.data_type(zone)) {
            (Some(stored @ DataType::Timestamp(..)), DataType::Timestamp(..)) => Ok(Some(stored.clone())),
            (Some(DataType::Float64), DataType::Int64) => Ok(Some(DataType::Float64)),
            (Some(DataType::Int64), wider @ DataType::Float64) => Ok(Some(wider)),
            (Some(DataType::Int64), wider @ DataType::Utf8) if is_entity => Ok(Some(wider)),
            (Some(stored), kind) if *stored != kind => {
                Err(Error::invalid(format!("the stream's column `{}` is not of the type {declared}", self.name))
                    .fix("leave out its --type, or load the stream again with --replace"))
            }
            (_, kind) => Ok(Some(kind)),
        }
    }

    fn reading(&self, is_entity: bool, times: &TimeReader) -> Result<Reading> {
        let (seen, fixed) = (&self.seen, self.fixed_type(is_entity, times.zone())?);
        let guess = seen.guess(times);
        let kind = match fixed.clone() {
            Some(DataType::Int64 | DataType::Utf8) | None if is_entity && self.declared.is_none() => {
                let may_be_integer =
                    fixed != Some(DataType::Utf8) && (guess == DataType::Int64 || guess.is_null() && fixed.is_some());
                if may_be_integer { DataType::Int64 } else { DataType::Utf8 }
            }
            Some(kind) if is_entity && !matches!(kind, DataType::Int64 | DataType::Utf8) => {
                return Err(Error::invalid(format!("the entity `{}` can only be text or an integer", self.name))
                    .fix("change its --type"));
            }
            Some(DataType::Int64)
                if self.declared.is_none()
                    && seen.floats > 0
                    && !seen.has_big_integer
                    && seen.doubtful_point.is_none() =>
            {
                DataType::Float64
            }
            Some(kind) => kind,
            None => guess,
        };
        self.reading_as(kind, fixed.is_none() || is_entity && self.declared.is_none(), times)
    }

    /// Fails if the type is for dates, and their order is in doubt.
    pub fn reading_as(&self, kind: DataType, is_guess: bool, times: &TimeReader) -> Result<Reading> {
        let is_dated = matches!(kind, DataType::Date32 | DataType::Timestamp(..));
        if let Some(Example { file, line, cell }) = self.seen.unsettled_date(times).filter(|_| is_dated) {
            let error = match &self.seen.ordered_dates {
                [Some(day), Some(month)] => Error::invalid(format!(
                    "`{}` ({}:{}) has the day first, but `{}` ({}:{}) has the month first",
                    day.cell, day.file, day.line, month.cell, month.file, month.line
                ))
                .fix("load each kind with its own --time-format, such as '%d/%m/%Y'"),
                _ if self.seen.seems_year_first() => {
                    Error::invalid(format!("dates like `{cell}` {DAY_OR_YEAR}")).fix(name_the_order(cell))
                }
                _ => day_or_month(cell),
            };
            return Err(in_column(&self.name, &error).at(file, *line));
        }
        let notation = match self.seen.scale().filter(|_| matches!(kind, DataType::Timestamp(..))) {
            Some(_) if times.has_format() && self.seen.scale().and_then(Scale::unit).is_none() => Notation::Usual,
            Some(Scale::Count) if self.declared.is_some() => Notation::Unix { unit: SECOND, is_guess: true },
            scale => {
                scale.and_then(Scale::unit).map_or(Notation::Usual, |unit| Notation::Unix { unit, is_guess: true })
            }
        };
        let (is_declared, times) = (self.declared.is_some(), times.with_order(self.seen.order()));
        Ok(Reading { kind, notation, is_guess, is_declared, times })
    }

    fn how_short_years_are_read(&self, times: &TimeReader) -> Option<String> {
        let Example { file, line, cell } =
            self.seen.first_value.as_deref().filter(|_| self.seen.may_be_year_first())?;
        let midnight = Clock::Timestamp(Tz::UTC).show(i64::from(times.take_apart(cell)?.days[0]?) * DAY);
        Some(format!(
            "{file}:{line}: `{cell}` is read as {midnight:.10}; if its year is first, {}",
            name_the_order(cell)
        ))
    }

    /// Explains a column of text that a user may have expected to have another type.
    fn why_text(&self, times: &TimeReader, inputs: &[Input]) -> Option<String> {
        let (name, seen) = (&self.name, &self.seen);
        let has_decimal_commas = inputs.iter().any(|input| !input.decimal_commas.is_empty());
        let (usual, kind) = [
            (seen.integers, "integer"),
            (seen.numbers(), "float"),
            (seen.dates, "date"),
            (seen.dates + seen.timestamps, "timestamp"),
        ]
        .into_iter()
        .rev()
        .max_by_key(|&(count, _)| count)
        .filter(|&(count, _)| {
            seen.is_mostly(count) && seen.native.is_none() && !(seen.has_json_string && seen.numbers() > 0)
        })?;
        let (Example { file, line, cell }, cause, fix) =
            match (seen.unsettled_date(times), seen.unsettled_number(), &seen.first_word) {
                (_, _, Some(word)) if usual < seen.values() => (
                    &**word,
                    "is unlike its other values",
                    format!("give --type '{name}={kind}' to insist, and --rejects FILE to set such rows aside"),
                ),
                (Some(date), ..) if seen.seems_year_first() => (date, DAY_OR_YEAR, name_the_order(&date.cell)),
                (Some(date), ..) => (date, "may put the day or the month first", name_the_order(&date.cell)),
                (_, Some(number), _) if seen.doubtful_comma.is_none() && !has_decimal_commas => (
                    number,
                    "may mark decimals or thousands",
                    format!(
                        "write nothing between thousands, or give --type '{name}=float' if the points mark decimals"
                    ),
                ),
                (_, Some(number), _) => (
                    number,
                    "may mark decimals or thousands",
                    "write numbers with a decimal point, and nothing between thousands".to_owned(),
                ),
                _ => return None,
            };
        Some(format!("{file}:{line}: column `{name}` is read as text, since `{cell}` {cause}; {fix}"))
    }
}
