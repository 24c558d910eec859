//! markhive's own joins, aggregates and time functions, each beside a plain twin.

mod exploring;
mod interval_join;
mod row_conditions;
mod row_patterns;
mod row_skipping;
mod sorted_aggregate;
mod time_functions;
mod uncertain;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use markhive_engine::{Archive, Rows, StoreOptions, store_rows};
use markhive_sql::Session;
use markhive_types::Context;
use tempfile::TempDir;

type Row = Vec<Option<i64>>;

struct Database {
    session: Session,
    folder: TempDir,
}

impl Database {
    fn new() -> Self {
        Self::within(&Context::default())
    }

    fn within(context: &Context) -> Self {
        let folder = TempDir::new().unwrap();
        Self { session: Session::new(Some(Archive::at(folder.path())), context).unwrap(), folder }
    }

    /// Stores a stream if there is a column named `time`, and otherwise a table.
    fn store(&self, name: &str, columns: Vec<(&str, ArrayRef)>) {
        let options = StoreOptions { table: columns.iter().all(|(name, _)| *name != "time"), ..Default::default() };
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let rows = Rows::new(batch.schema(), [Ok(batch)].into_iter());
        store_rows(&Archive::at(self.folder.path()), name, rows, &options, &Context::default()).unwrap();
    }

    fn store_integers(&self, name: &str, names: &[&str], rows: &[Row]) {
        let column = |number: usize| Arc::new(rows.iter().map(|row| row[number]).collect::<Int64Array>()) as ArrayRef;
        self.store(name, names.iter().enumerate().map(|(number, &name)| (name, column(number))).collect());
    }

    fn batch(&self, query: &str) -> RecordBatch {
        self.session.query(query).and_then(Rows::into_batch).unwrap_or_else(|error| panic!("{query}: {error}"))
    }

    /// The result, with every value as an integer.
    fn rows(&self, query: &str) -> Vec<Row> {
        let batch = self.batch(query);
        let columns: Vec<_> = batch.columns().iter().map(|column| cast(column, &DataType::Int64).unwrap()).collect();
        let value =
            |column: &ArrayRef, row| column.is_valid(row).then(|| column.as_primitive::<Int64Type>().value(row));
        (0..batch.num_rows()).map(|row| columns.iter().map(|column| value(column, row)).collect()).collect()
    }

    /// The result's text, column after column.
    fn text(&self, query: &str) -> String {
        let batch = self.batch(query);
        let columns: Vec<_> = batch.columns().iter().map(|column| cast(column, &DataType::Utf8).unwrap()).collect();
        let values = columns.iter().flat_map(|column| column.as_string::<i32>().iter());
        values.map(|value| value.unwrap_or("NULL")).collect::<Vec<_>>().join("\n")
    }

    fn plan(&self, query: &str) -> String {
        self.text(&format!("EXPLAIN {query}"))
    }

    /// Checks that `operator` is in the plan, and that the query gives the rows in some order.
    #[track_caller]
    fn check(&self, query: &str, operator: &str, mut expected: Vec<Row>) {
        let plan = self.plan(query);
        assert!(plan.contains(operator), "{query}\n{plan}");
        let mut rows = self.rows(query);
        rows.sort();
        expected.sort();
        let difference = rows.iter().zip(&expected).find(|(row, expected)| row != expected);
        assert_eq!((rows.len(), difference), (expected.len(), None), "{query}\n{plan}");
    }

    fn error(&self, query: &str) -> String {
        self.session.query(query).and_then(Rows::into_batch).unwrap_err().to_string()
    }
}

fn known<const N: usize>(values: [i64; N]) -> Row {
    values.map(Some).to_vec()
}
