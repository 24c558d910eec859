//! A composite event, bound to its streams.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use markhive_rows::composite::Event;
use markhive_windows::Expr;

use super::Schedule;

pub struct Plan {
    pub event: Event,
    /// Each reads the input of the same place. Any further inputs only tell the absolute timers when time begins.
    pub leaves: Vec<Leaf>,
    /// The leaves that are absolute timers, by node.
    pub clocks: Vec<(usize, Schedule)>,
    /// By the numbers that the event has for them.
    pub conditions: Vec<Between>,
    pub key_types: Vec<DataType>,
    /// The keys, the start, the end, and then the columns of each of `shown`.
    pub schema: SchemaRef,
    pub shown: Vec<Shown>,
}

/// A part that is a stream's rows.
pub struct Leaf {
    pub node: usize,
    pub schema: SchemaRef,
    pub filter: Option<Arc<dyn Expr>>,
    pub keys: Vec<Arc<dyn Expr>>,
}

/// A condition between parts.
pub struct Between {
    /// Over the columns of all the leaves, in turn.
    pub test: Arc<dyn Expr>,
    /// The leaf on which it was written. Occurrences without that leaf need not meet it.
    pub owner: Option<usize>,
    pub quick: Option<Quick>,
}

/// The same condition as a comparison whose sides read one leaf each, and so can be evaluated for whole batches.
pub struct Quick {
    /// Each with its leaf. Both are `Int64`, `Float64`, `Utf8` or one type of timestamp.
    pub sides: [(usize, Arc<dyn Expr>); 2],
    /// Whether it holds if the first is less than the second, equal to it, and greater.
    pub orders: [bool; 3],
}

/// What results show of one node.
pub struct Shown {
    pub node: usize,
    pub is_list: bool,
    /// Those of its leaf. A timer has none, and shows its time.
    pub columns: Vec<usize>,
}
