//! A job's rows, held whole.

use std::path::PathBuf;
use std::sync::Arc;

use markhive::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchIterator, new_empty_array};
use markhive::arrow::compute::{concat, concat_batches};
use markhive::arrow::datatypes::{Field, Schema, SchemaRef};
use markhive::arrow::error::ArrowError;
use markhive::arrow::ffi_stream::FFI_ArrowArrayStream;
use markhive::arrow::ipc::reader::StreamReader;
use markhive::arrow::ipc::writer::StreamWriter;
use markhive::{Context, Error, Format, Result, Rows};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::column::{Column, column};
use crate::errors::{exception, invalid};
use crate::job;
use crate::keywords::Keywords;

/// `markhive.Table` wraps one.
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// It holds a user's own values, which must not be shown rounded as probabilities are.
    is_exact: bool,
}

impl Table {
    /// Takes all the rows, if they fit in the memory budget.
    pub fn collect(rows: Rows, context: &Context) -> Result<Self> {
        let (schema, mut batches, mut bytes) = (rows.schema(), Vec::new(), 0);
        for batch in rows {
            let batch = batch?;
            context.check_cancelled()?;
            bytes += batch.columns().iter().map(own_bytes).sum::<usize>();
            if bytes > context.memory() {
                let budget = context.memory() >> 20;
                return Err(Error::limit(format!("the result does not fit in the memory budget of {budget} MiB"))
                    .fix("ask for fewer rows, write them with export or COPY, or give markhive.open more memory"));
            }
            batches.push(batch);
        }
        Ok(Self { schema, batches, is_exact: false })
    }

    pub fn to_rows(&self) -> Rows {
        Rows::new(self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }

    pub fn end_to_end(tables: &[&Self]) -> Result<Self> {
        let first = tables.first().filter(|first| tables.iter().all(|table| table.schema == first.schema));
        let first = first.ok_or_else(|| Error::invalid("these are not the rows of one query's units"))?;
        let batches = tables.iter().flat_map(|table| table.batches.clone()).collect();
        Ok(Self { schema: first.schema.clone(), batches, is_exact: first.is_exact })
    }

    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    fn table_format(&self) -> Format {
        if self.is_exact { Format::ExactTable } else { Format::Table }
    }

    fn aligned(&self, batch: RecordBatch) -> PyResult<String> {
        let (schema, mut text) = (batch.schema(), Vec::new());
        markhive::write(std::iter::once(Ok(batch)), schema, self.table_format(), &mut text).map_err(exception)?;
        Ok(String::from_utf8_lossy(&text).trim_end_matches('\n').to_owned())
    }

    fn joined(&self) -> PyResult<RecordBatch> {
        concat_batches(&self.schema, &self.batches).map_err(invalid)
    }
}

/// Batches share their dictionaries.
fn own_bytes(column: &ArrayRef) -> usize {
    let own = column.as_any_dictionary_opt().map_or(column.as_ref(), |dictionary| dictionary.keys());
    own.to_data().get_slice_memory_size().unwrap_or(0)
}

#[pymethods]
impl Table {
    /// From what `state` gave.
    #[new]
    fn new(ipc: &[u8], is_exact: bool) -> PyResult<Self> {
        let reader = StreamReader::try_new(ipc, None).map_err(invalid)?;
        Ok(Self { schema: reader.schema(), batches: reader.collect::<Result<_, _>>().map_err(invalid)?, is_exact })
    }

    fn state(&self) -> PyResult<(Vec<u8>, bool)> {
        let encode = || -> Result<_, ArrowError> {
            let mut writer = StreamWriter::try_new(Vec::new(), &self.schema)?;
            self.batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.into_inner()
        };
        Ok((encode().map_err(invalid)?, self.is_exact))
    }

    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn head(&self, mut rows: usize) -> Self {
        let cut = |batch: &RecordBatch| {
            let taken = (rows > 0).then(|| rows.min(batch.num_rows()))?;
            rows -= taken;
            Some(batch.slice(0, taken))
        };
        let batches = self.batches.iter().map_while(cut).collect();
        Self { schema: self.schema.clone(), batches, is_exact: self.is_exact }
    }

    fn column<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Column<'py>> {
        let field = self.schema.fields().get(position).ok_or_else(|| invalid("there is no such column"))?;
        let pieces: Vec<&dyn Array> = self.batches.iter().map(|batch| batch.column(position).as_ref()).collect();
        let whole = if pieces.is_empty() { Ok(new_empty_array(field.data_type())) } else { concat(&pieces) };
        column(py, whole.map_err(invalid)?.as_ref())
    }

    /// As the command line prints it.
    fn text(&self) -> PyResult<String> {
        self.aligned(self.joined()?)
    }

    /// Each column's cells, spelt as in `text`.
    fn cells(&self) -> PyResult<Vec<Vec<String>>> {
        let batch = self.joined()?;
        let cell = |column: &ArrayRef, row: usize| {
            let field = Field::new("_", column.data_type().clone(), true);
            let alone = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![column.slice(row, 1)]);
            let text = self.aligned(alone.map_err(invalid)?)?;
            Ok(text.split_once('\n').map_or("", |(_header, cell)| cell).to_owned())
        };
        batch.columns().iter().map(|column| (0..batch.num_rows()).map(|row| cell(column, row)).collect()).collect()
    }

    fn write(&self, path: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<u64> {
        let format = Keywords(options).parsed::<Format>("format")?;
        let format = format.map(|format| if format == Format::Table { self.table_format() } else { format });
        job::run(options.py(), &Context::default(), |job| {
            let batches = self.batches.iter().map(|batch| job.check_cancelled().map(|()| batch.clone()));
            markhive::write_file(batches, self.schema.clone(), format, &path)
        })
    }

    /// An Arrow C stream over the same buffers.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}
