//! One group's rows, to its answer.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, UInt64Array};
use arrow::compute::{CastOptions, SortOptions, cast_with_options, partition, rank, take, take_arrays};
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::array_value_to_string;
use datafusion::common::Result;
use markhive_markov::{TypicalVector, UncertainTable};
use markhive_types::Error;

use super::grid::Grid;
use super::text::refuse_numbers_as_text;
use super::{Job, Question};
use crate::errors::wrap;

/// Rows in order of key.
struct Group<'a> {
    /// Those of `by`, and then the key's own.
    key_columns: &'a [ArrayRef],
    /// The rows of each key.
    keys: Vec<Range<usize>>,
    values: ArrayRef,
    p: ArrayRef,
}

impl Job {
    /// The columns that [`Job::fields`] describes.
    pub fn answer(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.context.check_cancelled().map_err(wrap)?;
        let (key_columns, measures) = rows.columns().split_at(rows.num_columns() - 2);
        if key_columns[self.by_columns..].iter().any(|column| column.logical_null_count() > 0) {
            let error = Error::invalid(format!("a key of {} is null", self.function));
            return Err(wrap(
                error.fix("give each row the key of the rows that it excludes, or leave it out with WHERE"),
            ));
        }
        refuse_numbers_as_text(&measures[0], &self.value_name)?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let group = Group {
            key_columns,
            keys: partition(key_columns)?.ranges(),
            values: cast_with_options(&measures[0], &self.value_type(measures[0].data_type()).map_err(wrap)?, &strict)?,
            p: cast_with_options(&measures[1], &DataType::Float64, &strict)?,
        };
        let own = match self.question {
            Question::Max | Question::Min => self.extreme(&group)?,
            Question::Sum => {
                let (grid, points) = Grid::of(&group.values).map_err(wrap)?;
                let totals = group.table(&points)?.sum(&self.context).map_err(wrap)?;
                let (sums, p) = self.likely(grid.merged(totals, &group.values));
                vec![grid.numbers(sums.into_iter()), p]
            }
            Question::Count => {
                let (counts, p) = self.likely(group.table(&group.passing())?.count());
                vec![Arc::new(Int64Array::from(counts)), p]
            }
            Question::Threshold => self.of_each_key(&group, group.table(&group.passing())?.presence())?,
            Question::TopK(k) => {
                let p = group.table(&group.ranks(false)?)?.top_k(k, &self.context).map_err(wrap)?;
                self.of_each_key(&group, p)?
            }
            Question::Typical { k, c } => self.typical(&group, k, c)?,
        };
        let first_row = UInt64Array::from(vec![0; own[0].len()]);
        Ok([take_arrays(&key_columns[..self.by_columns], &first_row, None)?, own].concat())
    }

    /// The outcomes that reach `min_p`, and their probabilities.
    fn likely<T>(&self, outcomes: impl IntoIterator<Item = (T, f64)>) -> (Vec<T>, ArrayRef) {
        let outcomes = outcomes.into_iter().map(|(outcome, p)| (outcome, rounded(p)));
        let (outcomes, p): (_, Vec<_>) = outcomes.filter(|&(_, p)| p >= self.min_p).unzip();
        (outcomes, Arc::new(Float64Array::from(p)))
    }

    fn extreme(&self, group: &Group) -> Result<Vec<ArrayRef>> {
        let ranks = group.ranks(self.question == Question::Min)?;
        let mut row_of_rank = vec![0; ranks.len() + 1];
        for (row, rank) in (0..).zip(&ranks) {
            row_of_rank[rank.unwrap_or(0) as usize] = row;
        }
        let mut outcomes = group.table(&ranks)?.max();
        if self.question == Question::Max {
            outcomes.sort_by_key(|&(rank, _)| (rank.is_none(), rank));
        }
        let (ranks, p) = self.likely(outcomes);
        let rows: UInt64Array = ranks.into_iter().map(|rank| rank.map(|rank| row_of_rank[rank as usize])).collect();
        Ok(vec![take(&group.values, &rows, None)?, p])
    }

    fn of_each_key(&self, group: &Group, p: Vec<f64>) -> Result<Vec<ArrayRef>> {
        let (keys, p) = self.likely(p.into_iter().enumerate());
        Ok([self.key_columns(group, keys.into_iter())?, vec![p]].concat())
    }

    fn key_columns(&self, group: &Group, keys: impl Iterator<Item = usize>) -> Result<Vec<ArrayRef>> {
        let rows = UInt64Array::from_iter_values(keys.map(|key| group.keys[key].start as u64));
        Ok(take_arrays(&group.key_columns[self.by_columns..], &rows, None)?)
    }

    fn typical(&self, group: &Group, k: usize, c: usize) -> Result<Vec<ArrayRef>> {
        let (grid, points) = Grid::of(&group.values).map_err(wrap)?;
        let vectors = group.table(&points)?.typical_top_k(k, c, &self.context).map_err(wrap)?;
        let likely = || (1..).zip(&vectors).filter(|(_, vector)| rounded(vector.p) >= self.min_p);
        let members = || likely().flat_map(|(_, vector)| &vector.members);
        let repeated = || likely().flat_map(|numbered| std::iter::repeat_n(numbered, k));
        let probabilities = |p: fn(&TypicalVector) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(repeated().map(|(_, vector)| rounded(p(vector)))))
        };
        let mut columns = vec![
            Grid::Integers.numbers(repeated().map(|(number, _)| number)),
            grid.numbers(repeated().map(|(_, vector)| vector.score)),
            probabilities(|vector| vector.p_score),
            probabilities(|vector| vector.p),
            Grid::Integers.numbers(likely().flat_map(|_| 1..=k as i64)),
        ];
        columns.extend(self.key_columns(group, members().map(|member| member.key))?);
        columns.push(grid.numbers(members().map(|member| member.value)));
        Ok(columns)
    }
}

impl Group<'_> {
    /// A value for the rows whose own is true.
    fn passing(&self) -> Vec<Option<i64>> {
        self.values.as_boolean().iter().map(|passes| (passes == Some(true)).then_some(1)).collect()
    }

    /// Numbers from 1 that rise with the values, or fall.
    fn ranks(&self, descending: bool) -> Result<Vec<Option<i64>>> {
        let ranks = rank(&self.values, Some(SortOptions { descending, nulls_first: false }))?.into_iter();
        Ok(ranks.enumerate().map(|(row, rank)| self.values.is_valid(row).then_some(rank.into())).collect())
    }

    /// The table in which the rows have these values.
    fn table(&self, values: &[Option<i64>]) -> Result<UncertainTable> {
        let p = self.p.as_primitive::<Float64Type>();
        let (mut table, mut alternatives) = (UncertainTable::default(), Vec::new());
        for rows in &self.keys {
            alternatives.clear();
            for row in rows.clone() {
                if p.is_null(row) || p.value(row) < 0.0 || p.value(row).is_nan() {
                    let given = if p.is_null(row) { "null".to_owned() } else { p.value(row).to_string() };
                    let cause = format!("key {} has a probability of {given}", self.key_at(row));
                    return Err(wrap(Error::invalid(cause).fix("give each row one from 0 to 1")));
                }
                alternatives.push((values[row], p.value(row)));
            }
            table.push_key(&mut alternatives).map_err(|sum| {
                let cause = format!("the probabilities of key {} sum to {}", self.key_at(rows.start), rounded(sum));
                let fix = "a key's rows exclude each other, so name all of its columns, as in key => (sensor, time)";
                wrap(Error::invalid(cause).fix(fix))
            })?;
        }
        Ok(table)
    }

    fn key_at(&self, row: usize) -> String {
        let parts = self.key_columns.iter().map(|column| array_value_to_string(column, row).unwrap_or_default());
        format!("`{:.200}`", parts.collect::<Vec<_>>().join(", "))
    }
}

/// Rounds a probability to twelve digits, which hides the noise of its arithmetic.
fn rounded(p: f64) -> f64 {
    format!("{p:.11e}").parse().unwrap_or(p)
}
