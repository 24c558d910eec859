//! The boxes that make up the region of a field in which a condition holds.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use markhive_engine::views::{Axis, Patch, Region};
use markhive_types::Result;

use super::inquiry::{Inquiry, Table};
use super::{Parts, Step, in_parts};
use crate::views::model::{at_number, axis_of, positions};
use crate::views::question::{Question, Row, Views};

/// The most rows whose boxes are found together.
const WAVE_ROWS: usize = 128;

/// It gives each box's two ends along each variable, and then its share.
pub struct FindPatches {
    pub views: Views,
    pub question: Question,
}

impl Step for FindPatches {
    fn describe(&self) -> String {
        format!("boxes of {}, by subdivision", self.views.names())
    }

    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_> {
        let (kinds, rows) = (self.views.all[0].variable_types(), arguments[0].len());
        let table = Table::new(arguments, &self.views);
        let (wave, mut found) = (self.wave_rows(), Vec::new().into_iter());
        let patches_of = move |row: usize| {
            if row.is_multiple_of(wave) {
                let table = table.as_ref().map_err(Clone::clone)?;
                found = table.ask(&self.views, &self.question, row..rows.min(row + wave), patches)?.into_iter();
            }
            Ok(found.next().unwrap_or_default().into_iter().map(Ok))
        };
        in_parts(rows, patches_of, move |patches: &[Patch]| {
            let ends = kinds.iter().enumerate().flat_map(|(variable, kind)| {
                [false, true].map(|is_end| {
                    let side = |patch: &Patch| if is_end { &patch.extent.high } else { &patch.extent.low }[variable];
                    match axis_of(kind) {
                        // Adding zero makes one position of -0 and 0.
                        Axis::Number => numbers(patches.iter().map(|patch| side(patch) + 0.0)),
                        axis => positions(kind, patches.iter().map(|patch| Some(at_number(axis, side(patch))))),
                    }
                })
            });
            ends.chain([numbers(patches.iter().map(|patch| patch.share))]).collect()
        })
    }
}

impl FindPatches {
    /// So many rows fit in a small part of the memory, whatever their regions are.
    fn wave_rows(&self) -> usize {
        let most = Region::most_patches(self.views.dimensions(), self.views.tolerance);
        (self.views.context.memory() / 16 / size_of::<Patch>() / most).clamp(1, WAVE_ROWS)
    }
}

fn patches(inquiry: &mut Inquiry, row: Row) -> Result<Vec<Patch>> {
    match inquiry.open_fields(row)? {
        true => inquiry.surveyors[0].patches(&inquiry.fields, &inquiry.views.context),
        false => Ok(Vec::new()),
    }
}

fn numbers(all: impl Iterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from(Vec::from_iter(all)))
}
