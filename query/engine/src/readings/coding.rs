//! Turning a column's cells into numbers, or into the positions of their symbols.

use std::cmp::Ordering;

use markhive_files::{Batch, Labels};
use markhive_hmm::{Column, is_missing};
use markhive_types::{Context, Error, Result, limits};

use super::census::{Census, stray};
use super::share::Sighting;
use crate::input::BoundedNames;

/// The symbol of a step in which no sensor was seen.
pub const UNSIGHTED: &str = "none";

/// The rows of a batch that are wanted, and a way to blame one of those.
pub struct Picked<'a> {
    pub batch: &'a Batch,
    /// `None` for all.
    pub rows: Option<&'a [usize]>,
    pub blame: &'a dyn Fn(usize, Error) -> Error,
    pub context: &'a Context,
}

impl Picked<'_> {
    fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        Ok(pick(self.batch.numbers(column)?, self.rows))
    }

    /// Asks `code` once for each text that a wanted row has.
    pub fn coded(&self, column: usize, mut code: impl FnMut(&str) -> Result<f64>) -> Result<Vec<f64>> {
        let Labels { keys, names } = self.batch.labels(column)?;
        let (keys, mut used) = (pick(keys, self.rows), vec![self.rows.is_none(); names.len()]);
        if self.rows.is_some() {
            keys.iter().for_each(|&key| used[key as usize] = true);
        }
        let mut codes = vec![f64::NAN; names.len()];
        for (key, name) in names.iter().enumerate().filter(|&(key, _)| used[key]) {
            let first_row = || keys.iter().position(|&other| other as usize == key).unwrap_or(0);
            codes[key] = code(name).map_err(|error| (self.blame)(first_row(), error))?;
        }
        Ok(keys.iter().map(|&key| codes[key as usize]).collect())
    }
}

pub fn pick<T: Copy>(all: Vec<T>, rows: Option<&[usize]>) -> Vec<T> {
    match rows {
        Some(rows) => rows.iter().map(|&row| all[row]).collect(),
        None => all,
    }
}

pub enum Coding {
    /// Symbols that are still to be found, unless most cells turn out to be numbers.
    ByType,
    /// What `ByType` becomes if it begins with numbers.
    SeemingNumbers,
    Numbers,
    /// Numbers, or minus infinity.
    Logs,
    Known(Column),
    Found,
    KnownSensors(Column),
    FoundSensors,
    /// 1 where there is a value.
    Presence,
    /// 1 for on and 0 for off.
    Switch,
}

/// Reads one column, over any number of files.
pub struct Coder {
    pub name: String,
    pub coding: Coding,
    /// Whether any number so far was a float.
    pub has_floats: bool,
    found: BoundedNames,
    census: Census,
    /// With `ByType`, the number that each found text spells.
    spelt: Vec<f64>,
}

impl Coder {
    pub fn new(name: &str, coding: Coding) -> Self {
        let (found, census, spelt) = Default::default();
        Self { name: name.to_owned(), coding, has_floats: false, found, census, spelt }
    }

    pub fn read(&mut self, picked: &Picked, column: usize) -> Result<Vec<f64>> {
        if matches!(self.coding, Coding::ByType) {
            let is_floating = picked.batch.is_floating(column);
            if !is_floating || !self.found().is_empty() {
                self.census.add(picked, column, &self.name)?;
            }
            if self.found().is_empty() && (is_floating || self.census.is_of_numbers()) {
                self.coding = Coding::SeemingNumbers;
            }
        }
        let Self { name, coding, found, has_floats, spelt, .. } = self;
        let mut find = |text: &str, most: usize| match found.intern(text, "the list of symbols", picked.context)? {
            number if (number as usize) < most => Ok(number.into()),
            _ => Err(Error::limit(format!("`{name}` has more than {most} different values"))
                .fix("choose another column, or observe numbers as COLUMN:gaussian")),
        };
        let unnamed = || Error::invalid(format!("`{name}` names no sensor")).fix("fill it in, or remove the row");
        match coding {
            Coding::Numbers | Coding::SeemingNumbers | Coding::Logs => {
                let numbers = match picked.numbers(column) {
                    Err(_) if matches!(coding, Coding::SeemingNumbers) => {
                        picked.coded(column, |text| picked.batch.number(text).map_err(|_| stray(name, text)))?
                    }
                    numbers => numbers?,
                };
                *has_floats = *has_floats || picked.batch.is_floating(column) || numbers.iter().any(is_fraction);
                let allows_never = matches!(coding, Coding::Logs);
                match numbers.iter().position(|&number| number.is_infinite() && (number > 0.0 || !allows_never)) {
                    Some(row) => Err((picked.blame)(row, infinite(name))),
                    None => Ok(numbers),
                }
            }
            Coding::Known(known) => picked.coded(column, |text| known.code(text)),
            Coding::ByType | Coding::Found => {
                let code = |text: &str| if is_missing(text) { Ok(f64::NAN) } else { find(text, limits::STATES) };
                let codes = picked.coded(column, code)?;
                if matches!(coding, Coding::ByType) {
                    let new = &found.names.list()[spelt.len()..];
                    spelt.extend(new.iter().map(|text| picked.batch.number(text).unwrap_or(f64::NAN)));
                }
                Ok(codes)
            }
            Coding::KnownSensors(known) => picked.coded(column, |text| match known.symbol(text) {
                Some(sensor) => Ok(sensor as f64),
                None if text.is_empty() => Err(unnamed()),
                None => Err(Error::invalid(format!("the model has never seen the sensor `{text:.60}` in `{name}`"))
                    .fix("fit the model on rows that include this sensor, or leave its rows out")),
            }),
            Coding::FoundSensors => {
                picked.coded(column, |text| if text.is_empty() { Err(unnamed()) } else { find(text, limits::COLUMNS) })
            }
            Coding::Presence => picked.coded(column, |text| Ok(if is_missing(text) { f64::NAN } else { 1.0 })),
            Coding::Switch => picked.coded(column, |text| switch(name, text)),
        }
    }

    /// What the `rows` rows that it has read say of the column.
    pub fn sighting(&self, rows: u64) -> Sighting {
        let came_late = matches!(self.coding, Coding::ByType) && self.census.is_of_numbers();
        let are_numbers = came_late || matches!(self.coding, Coding::SeemingNumbers);
        Sighting {
            rows_of_numbers: if are_numbers { rows } else { 0 },
            rows_of_texts: if are_numbers || self.found().is_empty() { 0 } else { rows },
            has_floats: self.has_floats || came_late && self.census.has_fractions,
            texts: self.found().iter().cloned().collect(),
        }
    }

    /// Starts from what all partitions together have seen.
    pub fn adopt(&mut self, all: &Sighting, context: &Context) -> Result<()> {
        if matches!(self.coding, Coding::ByType) {
            self.coding = if all.is_of_numbers() { Coding::SeemingNumbers } else { Coding::Found };
        }
        if !matches!(self.coding, Coding::Found | Coding::FoundSensors) {
            self.has_floats = all.has_floats;
            return Ok(());
        }
        all.texts.iter().try_for_each(|text| self.found.intern(text, "the list of symbols", context).map(drop))
    }

    /// The texts that were found, in the order of their codes.
    pub fn found(&self) -> &[String] {
        self.found.names.list()
    }

    /// The column's symbols, unless it holds numbers, and what each code so far must become.
    pub fn settle(&mut self) -> Result<(Option<Vec<String>>, Vec<f64>)> {
        match &self.coding {
            Coding::Known(column) | Coding::KnownSensors(column) => return Ok((column.symbols.clone(), Vec::new())),
            Coding::Numbers | Coding::SeemingNumbers | Coding::Logs | Coding::Presence | Coding::Switch => {
                return Ok((None, Vec::new()));
            }
            // The numbers came late.
            Coding::ByType if self.census.is_of_numbers() => {
                self.has_floats = self.census.has_fractions;
                return self.census.stray.take().map_or_else(|| Ok((None, self.spelt.clone())), Err);
            }
            Coding::ByType | Coding::Found | Coding::FoundSensors => {}
        }
        let mut symbols = self.found().to_vec();
        symbols.sort_by(|a, b| by_value(a, b));
        let position = |text: &String| symbols.partition_point(|symbol| by_value(symbol, text).is_lt()) as f64;
        let positions = self.found().iter().map(position).collect();
        Ok((Some(symbols), positions))
    }
}

/// Numbers first, by value, and then other text, bytewise.
pub fn by_value(a: &str, b: &str) -> Ordering {
    let [x, y] = [a, b].map(|text| number(text).unwrap_or(f64::INFINITY));
    x.total_cmp(&y).then_with(|| a.cmp(b))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn is_fraction(number: &f64) -> bool {
    number.is_finite() && number.fract() != 0.0
}

fn is_any_of(text: &str, spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

fn infinite(column: &str) -> Error {
    Error::invalid(format!("`{column}` is infinite")).fix("correct it, or leave the cell empty")
}

fn switch(column: &str, text: &str) -> Result<f64> {
    match number(text) {
        Some(number) => Ok((number != 0.0).into()),
        None if is_any_of(text, &["on", "true", "open", "yes"]) => Ok(1.0),
        None if is_any_of(text, &["off", "false", "close", "closed", "no"]) => Ok(0.0),
        None if is_missing(text) => Ok(f64::NAN),
        None => Err(Error::invalid(format!("`{text:.60}` in `{column}` does not say whether the sensor is on"))
            .fix("write a number, with 0 for off, or on/off, true/false, open/closed or yes/no")),
    }
}
