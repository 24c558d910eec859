//! Model views in an archive.

mod appends;
mod upkeep;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use markhive_engine::views::{
    self, At, Formula, Interpolation, Pieces, Sample, Term, Test, View, ViewDefinition, ViewModel,
};
use markhive_engine::{Archive, Catalog, EventStream, Rows, StoreOptions, WriteMode, store_rows};
use markhive_types::{Context, Error, Result};
use markhive_windows::Expr;

const LINEAR: ViewModel = ViewModel::Interpolate(Interpolation::Linear);

/// The only expression that these tests need.
struct Column([usize; 1], DataType);

impl Expr for Column {
    fn data_type(&self) -> &DataType {
        &self.1
    }

    fn columns(&self) -> &[usize] {
        &self.0
    }

    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        Ok(rows.column(self.0[0]).clone())
    }
}

fn bind(name: &str, stream: &EventStream) -> Result<Arc<dyn Expr>> {
    let (place, field) =
        stream.shape().schema.column_with_name(name).ok_or_else(|| Error::invalid("no such column"))?;
    Ok(Arc::new(Column([place], field.data_type().clone())))
}

/// Entity, time and value. The column `back` is the time's negative, `next` its successor, and `twice` twice the value.
type Row = (i64, i64, Option<f64>);

fn store(archive: &Archive, rows: &[Row], mode: WriteMode) {
    let integers = |cell: fn(&Row) -> i64| Arc::new(rows.iter().map(cell).collect::<Int64Array>()) as ArrayRef;
    let floats =
        |scale: f64| Arc::new(rows.iter().map(|row| Some(row.2? * scale)).collect::<Float64Array>()) as ArrayRef;
    let batch = RecordBatch::try_from_iter([
        ("entity", integers(|row| row.0)),
        ("time", integers(|row| row.1)),
        ("back", integers(|row| -row.1)),
        ("next", integers(|row| row.1 + 1)),
        ("value", floats(1.0)),
        ("twice", floats(2.0)),
    ])
    .unwrap();
    let (rows, options) =
        (Rows::new(batch.schema(), [Ok(batch)].into_iter()), StoreOptions { mode, ..Default::default() });
    store_rows(archive, "log", rows, &options, &Context::default()).unwrap();
}

fn terms(names: &[&str]) -> Vec<Term> {
    names.iter().map(|&name| Term { name: name.to_owned(), sql: name.to_owned() }).collect()
}

fn definition(model: ViewModel) -> ViewDefinition {
    ViewDefinition {
        sql: "CREATE MODEL VIEW".to_owned(),
        source: "log".to_owned(),
        filter: None,
        keys: terms(&["entity"]),
        variables: terms(&["time"]),
        values: terms(&["value"]),
        model,
        max_gap: None,
        extrapolate: false,
    }
}

fn create(archive: &Archive, name: &str, definition: ViewDefinition) -> Result<()> {
    views::create(archive, name, definition, true, &bind, &Context::default())
}

fn open(archive: &Archive, name: &str) -> Result<Arc<View>> {
    Catalog::latest(archive, None)?.view(name, &bind, &Context::default())
}

fn means(view: &Arc<View>) -> Result<BTreeMap<i64, f64>> {
    let mean = |(group, &key): (usize, &i64)| {
        let summary = view.signal(group, &[0], &Context::default()).summarize(&Formula::Value(0), &Test::always())?;
        Ok((key, summary.mean().unwrap()))
    };
    view.keys().column(0).as_primitive::<Int64Type>().values().iter().enumerate().map(mean).collect()
}

fn read(view: &Arc<View>, group: usize, value: usize, xs: impl Iterator<Item = f64>) -> Result<Vec<Option<Sample>>> {
    view.signal(group, &[value], &Context::default()).read(0, &xs.map(At::of_number).collect::<Vec<_>>())
}

/// The value is the time.
fn ramp(entity: i64, times: std::ops::Range<i64>) -> Vec<Row> {
    times.map(|time| (entity, time, Some(time as f64))).collect()
}
