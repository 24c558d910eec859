//! Prepared runs, as fitting reads them.
//!
//! A column of whole numbers is prepared as symbols, since text has no type. Here it becomes numbers again.

use std::borrow::Cow;
use std::ops::Range;

use markhive_hmm::{Column, Run, Training};
use markhive_types::{Error, Result};

use crate::readings::RunView;

/// A column's position, and the number that each of its symbols spells.
pub type Numbering = (usize, Vec<f64>);

pub struct TrainingRun<'a> {
    pub view: RunView<'a>,
    pub numberings: &'a [Numbering],
}

/// Makes numbers of each chosen column whose symbols all spell one.
pub fn into_numbers(columns: &mut [Column], is_chosen: impl Fn(&str) -> bool) -> Vec<Numbering> {
    let convert = |(position, column): (usize, &mut Column)| {
        let numbers = column.symbols.as_ref()?.iter().map(|symbol| number(symbol)).collect::<Option<_>>()?;
        *column = Column::new(column.name.clone(), None);
        Some((position, numbers))
    };
    columns.iter_mut().enumerate().filter(|(_, column)| is_chosen(&column.name)).filter_map(convert).collect()
}

/// `007` is a name.
fn number(text: &str) -> Option<f64> {
    let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    text.parse().ok().filter(|number: &f64| number.is_finite() && !is_padded)
}

impl Run for TrainingRun<'_> {
    fn steps(&self) -> usize {
        self.view.steps()
    }

    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        if self.numberings.is_empty() || steps.is_empty() {
            return self.view.read(steps, buffer);
        }
        self.view.read(steps.clone(), &mut Vec::new())?.clone_into(buffer);
        let width = buffer.len() / steps.len();
        for (column, numbers) in self.numberings {
            let values = buffer[*column..].iter_mut().step_by(width).filter(|value| !value.is_nan());
            values.for_each(|value| *value = numbers[*value as usize]);
        }
        Ok(buffer)
    }
}

impl Training for TrainingRun<'_> {
    fn labels(&self, steps: Range<usize>) -> Result<Cow<'_, [u32]>> {
        self.view.labels(steps)
    }

    fn blame(&self, step: usize, error: Error) -> Error {
        self.view.blame(step, error)
    }
}

pub fn borrowed<'a>(runs: &'a [TrainingRun]) -> Vec<&'a dyn Training> {
    runs.iter().map(|run| run as &dyn Training).collect()
}
