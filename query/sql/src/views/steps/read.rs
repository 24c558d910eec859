//! A view's values at each row's point.

use std::sync::Arc;

use arrow::array::ArrayRef;
use markhive_engine::views::View;
use markhive_types::{Context, Result};

use super::{Part, Parts, Step};
use crate::views::columns::roles;
use crate::views::model::Model;
use crate::views::question::Row;

/// Its arguments are the group and the variables. It drops the rows at which the view has no value.
pub struct Read {
    pub view: Arc<View>,
    pub context: Context,
}

impl Step for Read {
    fn describe(&self) -> String {
        format!("{} at points", self.view.name())
    }

    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_> {
        Box::new(std::iter::once(self.read(arguments)))
    }
}

impl Read {
    fn read(&self, arguments: &[ArrayRef]) -> Result<Part> {
        let (count, variables) = (arguments[0].len(), 1..arguments.len());
        let rows = (0..count).map(|row| Row { arguments, row });
        let mut rows: Vec<_> = rows.filter(|row| variables.clone().all(|at| row.position(at).is_some())).collect();
        rows.sort_by_cached_key(|row| row.group(0));
        let mut samples = vec![vec![None; count]; self.view.definition().values.len()];
        for rows in rows.chunk_by(|a, b| a.group(0) == b.group(0)) {
            self.context.check_cancelled()?;
            let along = |variable| rows.iter().filter_map(|row| row.position(variable)).collect();
            let points: Vec<_> = variables.clone().map(along).collect();
            let found = Model::open(&self.view, rows[0].group(0), &self.context)?.read(&points)?;
            for (samples, found) in samples.iter_mut().zip(found) {
                rows.iter().zip(found).for_each(|(row, sample)| samples[row.row] = sample);
            }
        }
        let kept = Model::keep_defined(&mut samples);
        Ok((kept, roles(self.view.definition()).into_iter().filter_map(|role| role.column(&samples)).collect()))
    }
}
