//! Some of a table's columns.

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;

/// Where the columns that `expressions` read are in `schema`, in order. Those that it lacks are left out.
pub fn read_by<'a>(expressions: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Vec<usize> {
    let columns = expressions.into_iter().flat_map(Expr::column_refs);
    let mut columns: Vec<_> = columns.filter_map(|column| schema.maybe_index_of_column(column)).collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

pub fn project(schema: &DFSchema, columns: &[usize]) -> Result<DFSchema> {
    let fields = columns.iter().map(|&column| schema.qualified_field(column));
    let fields = fields.map(|(table, field)| (table.cloned(), field.clone()));
    DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())
}

/// There may be no columns.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}
