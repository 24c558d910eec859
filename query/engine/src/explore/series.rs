//! A series of events, bound to a stream's columns.

use std::sync::Arc;

use markhive_types::Result;
use markhive_types::time::Clock;
use markhive_windows::{Cutter, Expr, Sliding, SlidingCutter, TupleCutter, Tuples};

use crate::{Comparison, Condition, Value};

/// Which rows count, and how each entity's are cut into events.
#[derive(Clone)]
pub struct Series {
    pub filter: Option<Arc<dyn Expr>>,
    /// What every row that passes the filter meets.
    pub condition: Condition,
    pub windows: Windows,
    /// Only rows at this time or later count, and sliding windows start here.
    pub start: Option<i64>,
    /// Only rows before this time count, and sliding windows go on until it.
    pub end: Option<i64>,
}

#[derive(Clone)]
pub enum Windows {
    Sliding { size: i64, slide: i64 },
    Tuples { opens: Arc<dyn Expr>, closes: Arc<dyn Expr>, rule: Tuples },
}

impl Series {
    /// For an entity whose first row is at `first`.
    pub(super) fn cutter(&self, clock: Clock, first: i64) -> Result<Box<dyn Cutter>> {
        let start = self.start.unwrap_or(first);
        Ok(match self.windows {
            Windows::Sliding { size, slide } => {
                Box::new(SlidingCutter::new(Sliding::new(clock, size, slide, Some(start))?, start, self.end))
            }
            Windows::Tuples { rule, .. } => Box::new(TupleCutter::new(rule)),
        })
    }

    /// The tests for the rows that open a window, and for those that close one.
    pub(super) fn edges(&self) -> Option<[&dyn Expr; 2]> {
        match &self.windows {
            Windows::Sliding { .. } => None,
            Windows::Tuples { opens, closes, .. } => Some([&**opens, &**closes]),
        }
    }

    /// All that the indexes can be told.
    pub(super) fn whole_condition(&self, time: usize) -> Condition {
        let edges = [(self.start, Comparison::GreaterOrEqual), (self.end, Comparison::Less)].into_iter();
        let edges =
            edges.filter_map(|(edge, comparison)| Some(Condition::Compare(time, comparison, Value::Integer(edge?))));
        let parts: Vec<_> = edges.chain([self.condition.clone()]).filter(|part| *part != Condition::Anything).collect();
        if parts.is_empty() { Condition::Anything } else { Condition::All(parts) }
    }
}
