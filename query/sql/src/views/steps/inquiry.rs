//! Puts a question to one row after another. Rows that differ only in their groups share its formulas and regions.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::partition;
use arrow::datatypes::Int64Type;
use markhive_engine::views::{Field, Formula, Surveyor, Test};
use markhive_types::{Error, Result};
use rayon::prelude::*;

use crate::views::question::{Question, Row, Views};

/// Waking the other threads takes about as long as this.
const HEAD_START: Duration = Duration::from_micros(300);
/// The rows between looks at the clock, out of at least `MANY_ROWS`.
const STRIDE: usize = 16;
const MANY_ROWS: usize = 16 * STRIDE;

/// A step's arguments.
pub struct Table<'a> {
    arguments: &'a [ArrayRef],
    /// The first of them: for each view, each row's group.
    groups: Vec<&'a [i64]>,
    /// The stretches of rows in which the others do not change.
    runs: Vec<Range<usize>>,
}

/// One thread's work on one question.
pub struct Inquiry<'a> {
    pub views: &'a Views,
    pub question: &'a Question,
    table: &'a Table<'a>,
    /// The rows that the cases are for.
    run: Range<usize>,
    /// A formula and where it applies, on curves and on fields. There are none if the formula has a null in it.
    pub cases: Vec<(Formula, Test)>,
    pub surveyors: Vec<Surveyor>,
    pub fields: Vec<Arc<Field>>,
}

impl<'a> Table<'a> {
    pub fn new(arguments: &'a [ArrayRef], views: &Views) -> Result<Self> {
        let (groups, others) = arguments.split_at(views.all.len());
        let runs = match others {
            [] => Vec::from_iter(std::iter::once(0..groups[0].len())),
            _ => partition(others).map_err(Error::invalid)?.ranges(),
        };
        let groups = groups.iter().map(|groups| &groups.as_primitive::<Int64Type>().values()[..]).collect();
        Ok(Self { arguments, groups, runs })
    }

    /// The answer for each of some rows. Many quick ones may need no other thread.
    pub fn ask<T: Send>(
        &self,
        views: &Views,
        question: &Question,
        mut rows: Range<usize>,
        answer: impl Fn(&mut Inquiry, Row) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let begin = || {
            let (cases, surveyors, fields) = Default::default();
            Inquiry { views, question, table: self, run: 0..0, cases, surveyors, fields }
        };
        let answer = |inquiry: &mut Inquiry, row| {
            let row = Row { arguments: self.arguments, row };
            views.context.check_cancelled()?;
            inquiry.turn_to(row)?;
            answer(inquiry, row)
        };
        let mut answers = Vec::with_capacity(rows.len());
        if rows.len() >= MANY_ROWS || rows.len() == 1 {
            let (mut inquiry, began) = (begin(), Instant::now());
            while !rows.is_empty() && began.elapsed() < HEAD_START {
                for row in rows.by_ref().take(STRIDE) {
                    answers.push(answer(&mut inquiry, row)?);
                }
            }
        }
        if !rows.is_empty() {
            answers.extend(rows.into_par_iter().map_init(begin, answer).collect::<Result<Vec<_>>>()?);
        }
        Ok(answers)
    }
}

impl Inquiry<'_> {
    fn turn_to(&mut self, row: Row) -> Result<()> {
        if self.run.contains(&row.row) {
            return Ok(());
        }
        let (views, runs) = (self.views, &self.table.runs);
        (self.run, self.cases) = (0..0, self.question.cases(views.dimensions(), row)?);
        if views.dimensions() > 1 {
            let surveyor = |(formula, test)| Ok(Surveyor::new(views.region(test)?, formula));
            self.surveyors = self.cases.drain(..).map(surveyor).collect::<Result<_>>()?;
        }
        self.run = runs[runs.partition_point(|run| run.end <= row.row)].clone();
        Ok(())
    }

    /// Opens the row's fields. False if one of them has no readings, or there is nothing to ask of them.
    pub fn open_fields(&mut self, row: Row) -> Result<bool> {
        if self.surveyors.is_empty() {
            return Ok(false);
        }
        self.question.check_coverage(self.views, row)?;
        self.fields.clear();
        for &(view, value) in &self.question.values {
            let group = self.table.groups[view][row.row] as usize;
            let Some(field) = self.views.all[view].field(group, value)? else { return Ok(false) };
            self.fields.push(field);
        }
        Ok(true)
    }
}
