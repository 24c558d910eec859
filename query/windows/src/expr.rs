//! SQL's expressions and aggregates, as the crates that know nothing of SQL see them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use markhive_types::Result;
use serde::{Deserialize, Serialize};

/// An expression that is bound to the columns of some rows.
pub trait Expr: Send + Sync {
    fn data_type(&self) -> &DataType;

    /// The places of the columns that it reads, in order.
    fn columns(&self) -> &[usize];

    /// A value for each row.
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef>;
}

/// The aggregates that have a small state, which can be updated and merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statistic {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Variance { sample: bool },
    Deviation { sample: bool },
}

/// A call of any SQL aggregate.
pub trait Aggregate: Send + Sync {
    fn data_type(&self) -> &DataType;

    /// What to evaluate for each row. `count(*)` has none.
    fn arguments(&self) -> &[Arc<dyn Expr>];

    /// The statistic that this is, if it is one, of the values of its argument that are not null. Unless it is a
    /// count, that argument is `Int64` or `Float64`, or a timestamp for a least or a greatest.
    fn statistic(&self) -> Option<Statistic>;

    /// The value for each of `count` groups, given the arguments' values, in time order, and each row's group.
    fn evaluate(&self, arguments: &[ArrayRef], groups: &[usize], count: usize) -> Result<ArrayRef>;
}
