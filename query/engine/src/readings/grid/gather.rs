//! What one step makes of the rows so far.

use std::ops::Range;

use markhive_hmm::Column;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::sensors::Sensors;
use crate::readings::coding::UNSIGHTED;
use crate::readings::log::Row;
use crate::readings::{Gather, PivotAs};

#[derive(Clone, Serialize, Deserialize)]
pub struct Cell {
    gather: Gather,
    /// The last value, or the mean so far.
    value: f64,
    count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Gatherer {
    Columns(Vec<Cell>),
    Sensors(Sensors),
}

impl Gatherer {
    pub fn of_columns(gathers: impl Iterator<Item = Gather>) -> Self {
        Self::Columns(gathers.map(|gather| Cell { gather, value: 0.0, count: 0 }).collect())
    }

    pub fn of_sensors(mode: PivotAs, columns: &[Column]) -> Result<Self> {
        let code = |column: &Column, text: &str, number| column.symbol(text).map_or(number, |symbol| symbol as f64);
        Ok(Self::Sensors(match mode {
            PivotAs::On | PivotAs::Changed => {
                let codes = columns.iter().map(|column| [code(column, "0", 0.0), code(column, "1", 1.0)]);
                Sensors::new(mode, columns.len(), codes.collect(), None)
            }
            PivotAs::LastFired | PivotAs::Sighted => {
                let none = (mode == PivotAs::Sighted).then(|| columns[0].symbol(UNSIGHTED));
                let none = none.map(|none| {
                    none.ok_or_else(|| {
                        Error::invalid(format!("the model has no symbol `{UNSIGHTED}`, for a step without a sighting"))
                            .fix("add it, or fit the model with --pivot-as sighted")
                    })
                });
                Sensors::new(mode, columns[0].symbols.as_ref().map_or(0, Vec::len), Vec::new(), none.transpose()?)
            }
        }))
    }

    /// Begins a step, which need not be the next.
    pub fn open(&mut self, step: &Range<i64>) {
        match self {
            Self::Columns(cells) => {
                cells.iter_mut().filter(|cell| cell.gather != Gather::Last).for_each(|cell| cell.count = 0)
            }
            Self::Sensors(sensors) => sensors.open(step),
        }
    }

    pub fn add(&mut self, row: &Row, step: &Range<i64>) {
        match self {
            Self::Columns(cells) => {
                for (cell, &value) in cells.iter_mut().zip(row.values).filter(|(_, value)| !value.is_nan()) {
                    cell.count += 1;
                    let count = cell.count as f64;
                    let is_later_mean = cell.gather == Gather::Mean && cell.count > 1;
                    // Unlike a sum, this cannot overflow.
                    cell.value = if is_later_mean { cell.value + (value / count - cell.value / count) } else { value };
                }
            }
            Self::Sensors(sensors) => sensors.add(row, step),
        }
    }

    /// Adds the step's readings to `values`.
    pub fn close(&mut self, step: &Range<i64>, values: &mut Vec<f64>) {
        match self {
            Self::Columns(cells) => values.extend(cells.iter().map(|cell| match cell.gather {
                Gather::Count => cell.count as f64,
                _ if cell.count == 0 => f64::NAN,
                _ => cell.value,
            })),
            Self::Sensors(sensors) => sensors.close(step, values),
        }
    }
}
