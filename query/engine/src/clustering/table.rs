//! A table that has been read, checked and weighed.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::ScalarBuffer;
use markhive_clusters::Axis;
use markhive_types::{Error, Result};
use rayon::prelude::*;

use super::features::numbers;
use super::held::Held;
use super::job::Job;
use super::weights::{LARGEST, Statistics};
use crate::{Rows, columns};

pub struct Table {
    pub job: Job,
    pub held: Held,
    /// These two have an item for each feature.
    pub statistics: Vec<Statistics>,
    pub axes: Vec<Axis>,
}

impl Table {
    pub fn read(job: Job, rows: Rows) -> Result<Arc<Self>> {
        let mut statistics = vec![Statistics::default(); job.features.len()];
        let held = Held::take_in(rows, &job.context, |first, batch| {
            let add = |(statistics, &column): (&mut Statistics, &usize)| {
                let values = numbers(batch.column(column))?;
                statistics.add(first, &values, job.options.missing);
                if statistics.most.max(-statistics.least) > LARGEST
                    && let Some(place) = values.iter().position(|value| value.abs() > LARGEST)
                {
                    let (name, row) = (job.name(column), first + place + 1);
                    let cause = format!("`{name:.60}` is {:e} in row {row}, too large for a distance", values[place]);
                    return Err(
                        job.placed(Error::invalid(cause).fix("correct it, or leave the column out with --ignore"))
                    );
                }
                Ok(())
            };
            let added: Vec<_> = statistics.par_iter_mut().zip(&job.features).map(add).collect();
            added.into_iter().collect()
        })?;
        let axes = statistics.iter().map(|statistics| statistics.axis(held.len(), &job.options)).collect();
        Ok(Arc::new(Self { job, held, statistics, axes }))
    }

    /// Distances need every value.
    pub fn check_is_complete(&self) -> Result<()> {
        let gaps = self.statistics.iter().zip(&self.job.features).filter_map(|(of, &at)| Some((of.first_missing?, at)));
        let Some((row, column)) = gaps.min().filter(|_| self.job.options.missing.is_none()) else { return Ok(()) };
        let cause = format!("`{:.60}` has no value in row {}", self.job.name(column), row + 1);
        let fix = "give --missing zero or --missing mean, or leave the column out with --ignore";
        Err(self.job.placed(Error::invalid(cause).fix(fix)))
    }

    /// A column for each feature, as it came.
    pub fn numbers(&self, batch: &RecordBatch) -> Result<Vec<ScalarBuffer<f64>>> {
        self.job.features.iter().map(|&column| numbers(batch.column(column))).collect()
    }

    /// The batch's columns that the result repeats.
    pub fn shown(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let show = |&column: &usize| -> Result<ArrayRef> {
            let feature = self.job.features.binary_search(&column).ok();
            let Some(feature) = feature.filter(|_| self.job.options.changes_features()) else {
                return Ok(batch.column(column).clone());
            };
            // Adding 0 turns -0 into 0.
            let weigh = |&value: &f64| Some(self.axes[feature].place(value) + 0.0).filter(|value| !value.is_nan());
            Ok(Arc::new(numbers(batch.column(column))?.iter().map(weigh).collect::<arrow::array::Float64Array>()))
        };
        self.job.shown.iter().map(show).collect()
    }

    /// Every row's shown columns, and then those that `more` makes for a range of rows.
    pub fn rows(self: Arc<Self>, more: impl Fn(usize, usize) -> Vec<ArrayRef> + Send + 'static) -> Result<Rows> {
        let (schema, batches) = (self.job.result.clone(), self.held.pass()?);
        let extend = move |(first, batch): (usize, RecordBatch)| {
            Ok(columns::batch(&self.job.result, [self.shown(&batch)?, more(first, batch.num_rows())].concat()))
        };
        Ok(Rows::new(schema, batches.map(move |batch| batch.and_then(&extend))))
    }
}
