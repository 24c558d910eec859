//! A bound CQL query: what the SQL crate makes, and the operator runs.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use markhive_types::Result;
use markhive_windows::{Aggregate, Expr, Leaving, Sliding};

use super::Leg;
use super::changes::batch;
use crate::KeyTable;

pub type Exprs = Vec<Arc<dyn Expr>>;

pub struct Query {
    /// One for each stream in FROM.
    pub legs: Vec<Leg>,
    /// Each joins one more leg to those before it.
    pub joins: Vec<Join>,
    pub grouping: Option<Grouping>,
    /// Tests of the groups.
    pub having: Exprs,
    pub select: Projection,
    /// A grouping by every selected column.
    pub distinct: Option<Grouping>,
    pub report: Report,
    /// The windows that the steps are of, if all the legs slide together.
    pub slides: Option<Sliding>,
    /// The selected columns, and then the step's start and its time.
    pub stepped: SchemaRef,
    /// Reads those.
    pub output: Projection,
}

/// Which of a stream's rows are in the relation.
pub enum Window {
    Unbounded,
    /// A row enters, and leaves in the next step.
    Now,
    /// A row leaves so long after its time.
    Range(i64),
    /// The last `count` events of each key, but for rows older than `range`.
    Rows {
        keys: Exprs,
        count: u64,
        range: Option<i64>,
    },
    Slides(Sliding),
    /// Each session is a relation of its own. This must be the only leg.
    Sessions {
        keys: Exprs,
        gap: i64,
        longest: Option<i64>,
    },
}

/// A join of the relation so far, on the left, with one more leg or table.
pub struct Join {
    pub is_left: bool,
    /// Values that must be equal and not null: of a left row, and of a right row. Their types are the same.
    pub keys: [Exprs; 2],
    /// What else a pair must pass in order to match.
    pub on: Exprs,
    /// Tests of the joined rows, including those with no match.
    pub filters: Exprs,
    /// The left columns and then the right ones.
    pub schema: SchemaRef,
}

pub struct Grouping {
    pub keys: Exprs,
    pub aggregates: Vec<Arc<dyn Aggregate>>,
    /// The keys and then the aggregates.
    pub schema: SchemaRef,
    pub leaving: Leaving,
    /// Whether a group still has a row once it is empty.
    pub keeps_empty: bool,
}

impl Grouping {
    pub fn has_only_statistics(&self) -> bool {
        self.aggregates.iter().all(|aggregate| aggregate.statistic().is_some())
    }
}

/// What is given at each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The rows that the result has gained.
    Inserted,
    /// Those that it has lost.
    Deleted,
    /// All its rows.
    Whole,
    /// Every row that enters. Where that is the same as one of the others, it needs no state.
    Entering,
}

pub struct Projection {
    pub columns: Exprs,
    pub schema: SchemaRef,
}

impl Projection {
    pub(super) fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        batch(&self.schema, evaluate(&self.columns, rows)?, rows.num_rows())
    }
}

pub(super) fn evaluate(exprs: &[Arc<dyn Expr>], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.evaluate(rows)).collect()
}

pub(super) fn key_table(keys: &[Arc<dyn Expr>]) -> Result<KeyTable> {
    KeyTable::new(&keys.iter().map(|key| key.data_type().clone()).collect::<Vec<_>>())
}

/// The expression that is just a column.
pub struct Column {
    pub place: usize,
    pub kind: DataType,
}

impl Expr for Column {
    fn data_type(&self) -> &DataType {
        &self.kind
    }

    fn columns(&self) -> &[usize] {
        std::slice::from_ref(&self.place)
    }

    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        Ok(rows.column(self.place).clone())
    }
}
