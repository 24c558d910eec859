//! An expression over one row.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr as Planned, ExprSchemable};
use markhive_windows::Expr;

use crate::errors::unwrap;
use crate::row_patterns::Formula;

pub struct Scalar {
    formula: Formula,
    columns: Vec<usize>,
    kind: DataType,
}

impl Scalar {
    pub fn new(planned: &Planned, schema: &DFSchema, properties: &ExecutionProps) -> Result<Self> {
        let formula = Formula::new(planned, schema, properties)?;
        let mut columns = formula.inputs.clone();
        columns.sort_unstable();
        Ok(Self { formula, columns, kind: planned.get_type(schema)? })
    }
}

impl Expr for Scalar {
    fn data_type(&self) -> &DataType {
        &self.kind
    }

    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, rows: &RecordBatch) -> markhive_types::Result<ArrayRef> {
        self.formula.evaluate(rows.num_rows(), |column| Ok(rows.column(column).clone())).map_err(unwrap)
    }
}
