//! The boxes that make up the region of a field in which a condition holds.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use markhive_engine::views::Patch;

use super::{Parts, Step, in_parts};
use crate::views::model::{at_number, axis_of, positions};
use crate::views::question::{Question, Row, Views};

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
        let kinds = self.views.all[0].variable_types();
        let patches_of = move |row| {
            let (row, Self { views, question }) = (Row { arguments, row }, &*self);
            let region = views.region(question.test(&question.rule, views.dimensions(), row)?)?;
            let patches = match question.fields(views, row)? {
                Some(fields) => region.patches(&Vec::from_iter(&fields), &views.context)?,
                None => Vec::new(),
            };
            Ok(patches.into_iter().map(Ok))
        };
        in_parts(arguments[0].len(), patches_of, move |patches: &[Patch]| {
            let ends = kinds.iter().enumerate().flat_map(|(variable, kind)| {
                [false, true].map(|is_end| {
                    let side = |patch: &Patch| if is_end { patch.extent.high } else { patch.extent.low }[variable];
                    positions(kind, patches.iter().map(|patch| Some(at_number(axis_of(kind), side(patch)))))
                })
            });
            let shares: ArrayRef = Arc::new(Float64Array::from_iter_values(patches.iter().map(|patch| patch.share)));
            ends.chain([shares]).collect()
        })
    }
}
