//! What follows the grouping: HAVING, the select list, DISTINCT and the report.

use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::changes::{Changes, Step};
use super::grouper::Grouper;
use super::output::Output;
use super::query::Query;
use super::results::Results;

#[derive(Serialize, Deserialize)]
pub struct Tail {
    distinct: Option<Grouper>,
    output: Output,
}

impl Tail {
    pub fn new(query: &Query) -> Result<Self> {
        Ok(Self { distinct: query.distinct.as_ref().map(Grouper::new).transpose()?, output: Output::new(query) })
    }

    pub fn apply(&mut self, query: &Query, changes: Changes, steps: &mut [Step], results: &mut Results) -> Result<()> {
        let mut changes = changes.filter(&query.having)?;
        changes.rows = query.select.apply(&changes.rows)?;
        if let Some((grouper, grouping)) = self.distinct.as_mut().zip(query.distinct.as_ref()) {
            changes = grouper.apply(grouping, &changes, steps)?;
        }
        self.output.apply(query, &changes, steps, results)
    }

    /// Reports the windows that end by `now`, and in which nothing changed.
    pub fn catch_up(&mut self, query: &Query, now: i64, results: &mut Results) -> Result<()> {
        self.output.catch_up(query, now, results)
    }

    pub fn next_timer(&self, query: &Query) -> Option<i64> {
        self.output.next_window(query).map(|window| window.end)
    }

    pub fn bytes(&self) -> usize {
        self.distinct.as_ref().map_or(0, Grouper::bytes) + self.output.bytes()
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        self.distinct.iter_mut().zip(saved.distinct).try_for_each(|(grouper, saved)| grouper.restore(saved))?;
        self.output.restore(saved.output)
    }
}
