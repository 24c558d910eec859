//! A column of readings, and the values that a model lets it hold.

use std::collections::HashMap;
use std::hash::Hash;

use markhive_types::{Error, Result, suggestion};

/// Beyond this, different whole numbers can be the same `f64`.
const EXACT_NUMBERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Beyond this, a square may not fit in an `f64`.
pub(crate) const LARGEST_READING: f64 = 1e150;

/// Which numbers a column may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Domain {
    #[default]
    Any,
    NotNegative,
    Counts,
    /// Any number, or minus infinity.
    Logs,
}

/// A column of readings.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// `None` for a column of numbers.
    pub symbols: Option<Vec<String>>,
    domain: Domain,
    /// Each symbol's spellings. `None` marks one that several symbols share.
    by_text: HashMap<String, Option<usize>>,
    by_number: HashMap<u64, Option<usize>>,
    by_lowercase: HashMap<String, Option<usize>>,
}

impl Column {
    /// A column of these symbols, or else of numbers.
    pub fn new(name: String, symbols: Option<Vec<String>>) -> Self {
        let list = symbols.as_deref().unwrap_or_default();
        Self {
            name,
            domain: Domain::Any,
            by_text: spellings(list, |text| Some(text.to_owned())),
            by_number: spellings(list, number),
            by_lowercase: spellings(list, |text| Some(text.to_lowercase())),
            symbols,
        }
    }

    pub(crate) fn numbers(name: String, domain: Domain) -> Self {
        Self { name, domain, ..Self::default() }
    }

    /// The position of the symbol with exactly this text, else of the only one that is the same number (`1.0` is `1`),
    /// else of the only one that differs just in letter case.
    pub fn symbol(&self, text: &str) -> Option<usize> {
        let exact = self.by_text.get(text).copied().flatten();
        exact
            .or_else(|| *self.by_number.get(&number(text)?)?)
            .or_else(|| *self.by_lowercase.get(&text.to_lowercase())?)
    }

    /// A symbol as a reading: its position, or NaN if the text stands for a missing one.
    pub fn code(&self, text: &str) -> Result<f64> {
        match self.symbol(text) {
            Some(symbol) => Ok(symbol as f64),
            None if is_missing(text) => Ok(f64::NAN),
            None => Err(self.unknown(text)),
        }
    }

    #[cold]
    fn unknown(&self, text: &str) -> Error {
        Error::invalid(format!("`{text:.60}` is not one of the model's symbols for `{}`", self.name))
            .fix(suggestion(text, self.symbols.iter().flatten()))
    }

    /// As [`check`](Self::check), for a value that may be a symbol's position.
    #[inline]
    pub(crate) fn check_coded(&self, value: f64) -> Result<()> {
        let Some(symbols) = &self.symbols else { return self.check(value) };
        let position = value as u32;
        let is_known = f64::from(position) == value && (position as usize) < symbols.len();
        if is_known || value.is_nan() { Ok(()) } else { Err(self.unknown(&value.to_string())) }
    }

    /// Refuses a number that the column's emission is not defined for. NaN is a missing reading, and passes.
    #[inline]
    pub fn check(&self, value: f64) -> Result<()> {
        if value.abs() > LARGEST_READING && (self.domain != Domain::Logs || value != f64::NEG_INFINITY) {
            Err(self.refuse(value, "too large"))
        } else if matches!(self.domain, Domain::NotNegative | Domain::Counts) && value < 0.0 {
            Err(self.refuse(value, "negative"))
        } else if self.domain == Domain::Counts && value.fract() > 0.0 {
            Err(self.refuse(value, "not a whole number"))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn refuse(&self, value: f64, fault: &str) -> Error {
        Error::invalid(format!(
            "{value:?} in `{:.60}` is {fault}, which the column's emission does not allow",
            self.name
        ))
        .fix("correct it, or leave the cell empty")
    }
}

/// Whether a cell's text stands for no reading.
pub fn is_missing(text: &str) -> bool {
    ["", "NA", "NaN"].iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

fn number(text: &str) -> Option<u64> {
    // Adding zero turns -0 into 0.
    text.parse().ok().filter(|number: &f64| number.abs() < EXACT_NUMBERS).map(|number| (number + 0.0).to_bits())
}

fn spellings<K: Eq + Hash>(symbols: &[String], spell: impl Fn(&str) -> Option<K>) -> HashMap<K, Option<usize>> {
    let mut found = HashMap::new();
    for (symbol, text) in symbols.iter().enumerate() {
        if let Some(spelling) = spell(text) {
            found.entry(spelling).and_modify(|shared| *shared = None).or_insert(Some(symbol));
        }
    }
    found
}
