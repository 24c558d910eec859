//! Text that is likely not what was meant: numbers that would rank by the alphabet, and one key typed in two ways.

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use markhive_engine::notice_lookalikes;
use markhive_types::{Context, Error, Names};

use crate::errors::wrap;

/// The most names of a column that are compared.
const MOST_NAMES: usize = 10_000;

fn as_text(column: &ArrayRef) -> Result<Option<StringArray>> {
    let kind = match column.data_type() {
        DataType::Dictionary(_, values) => values.as_ref(),
        plain => plain,
    };
    Ok(if kind.is_string() { Some(cast(column, &DataType::Utf8)?.as_string().clone()) } else { None })
}

/// `name` is that of the column of `values`.
pub fn refuse_numbers_as_text(values: &ArrayRef, name: &str) -> Result<()> {
    let Some(values) = as_text(values)? else { return Ok(()) };
    let is_number = |text: &&str| text.trim().replace([',', '%'], "").parse().is_ok_and(f64::is_finite);
    let Some(number) = values.iter().flatten().find(is_number) else { return Ok(()) };
    let cause = format!("`{name}` is text, so numbers in it such as `{number:.60}` would be ranked alphabetically");
    let fix = format!("convert it, as in value => replace({name}, ',', '')::DOUBLE");
    Err(wrap(Error::invalid(cause).fix(fix)))
}

/// The text that has been seen in each of a key's columns.
#[derive(Default)]
pub struct KeyNames(Vec<Names>);

impl KeyNames {
    pub fn add(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.0.resize_with(columns.len(), Names::default);
        for (names, column) in self.0.iter_mut().zip(columns).filter(|(names, _)| names.list().len() < MOST_NAMES) {
            for name in as_text(column)?.iter().flatten().flatten() {
                names.intern(name);
            }
        }
        Ok(())
    }

    pub fn notice_lookalikes(&self, context: &Context) {
        self.0.iter().for_each(|names| notice_lookalikes("keys", names, context));
    }
}
