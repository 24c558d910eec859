//! Judging whether a column of no stated type holds numbers, since text has no type.

use markhive_types::{Error, Result};

use super::coding::{Picked, is_fraction};

/// What the column's cells have been so far. Missing ones count for nothing.
#[derive(Default)]
pub struct Census {
    numbers: usize,
    others: usize,
    pub has_fractions: bool,
    has_padding: bool,
    /// The refusal of the first cell that was no number.
    pub stray: Option<Error>,
}

impl Census {
    pub fn add(&mut self, picked: &Picked, column: usize, name: &str) -> Result<()> {
        let mut first_text = None;
        let is_number = picked.coded(column, |text| match picked.batch.number(text) {
            Ok(number) if number.is_finite() => {
                self.has_fractions |= is_fraction(&number);
                self.has_padding |= matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
                Ok(1.0)
            }
            Ok(_) => Ok(f64::NAN),
            Err(_) => {
                first_text.get_or_insert_with(|| text.to_owned());
                Ok(0.0)
            }
        })?;
        self.numbers += is_number.iter().filter(|&&cell| cell == 1.0).count();
        self.others += is_number.iter().filter(|&&cell| cell == 0.0).count();
        if let Some(first) = first_text.filter(|_| self.stray.is_none()) {
            self.stray =
                picked.coded(column, |text| if text == first { Err(stray(name, text)) } else { Ok(0.0) }).err();
        }
        Ok(())
    }

    /// Among whole numbers, `007` shows that they are names.
    pub fn is_of_numbers(&self) -> bool {
        self.numbers > self.others && (self.has_fractions || !self.has_padding)
    }
}

pub fn stray(column: &str, text: &str) -> Error {
    Error::invalid(format!("`{column}` holds numbers, but `{text:.60}` cannot be read as one"))
        .fix(format!("correct it, leave the cell empty, or observe `{column}:categorical`"))
}
