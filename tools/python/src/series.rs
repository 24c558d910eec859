//! Columns on their way in from Python, as Arrow arrays, so that neither NumPy nor pandas needs pyarrow.

use std::sync::Arc;

use markhive::arrow::array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, Int64Array, PrimitiveArray, RecordBatch, StringArray,
    new_empty_array,
};
use markhive::arrow::buffer::NullBuffer;
use markhive::arrow::compute::{cast, concat, concat_batches, take};
use markhive::arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int64Type, UInt64Type};
use markhive::arrow::error::ArrowError;
use markhive::arrow::ipc::writer::StreamWriter;
use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3_arrow::PyRecordBatchReader;
use pyo3_arrow::input::AnyArray;

use crate::errors::invalid;

#[derive(Clone)]
#[pyclass(frozen, from_py_object, module = "markhive._markhive")]
pub struct Series(ArrayRef);

/// A table's columns, with their names.
pub type Columns = Vec<(String, Series)>;

#[derive(FromPyObject)]
enum Values<'py> {
    Int64(PyReadonlyArray1<'py, i64>),
    Float64(PyReadonlyArray1<'py, f64>),
    Float32(PyReadonlyArray1<'py, f32>),
    UInt64(PyReadonlyArray1<'py, u64>),
    Boolean(PyReadonlyArray1<'py, bool>),
}

fn primitive<T: ArrowPrimitiveType<Native: Element>>(
    values: &PyReadonlyArray1<'_, T::Native>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.as_array().to_vec().into(), nulls))
}

#[pymethods]
impl Series {
    /// `kind` is the Arrow type that the values stand for, if it is not their own.
    #[staticmethod]
    fn of_values(values: Values<'_>, valid: Option<PyReadonlyArray1<'_, bool>>, kind: Option<&str>) -> PyResult<Self> {
        let nulls = valid.map(|valid| NullBuffer::from(valid.as_array().to_vec()));
        let array = match &values {
            Values::Int64(values) => primitive::<Int64Type>(values, nulls),
            Values::Float64(values) => primitive::<Float64Type>(values, nulls),
            Values::Float32(values) => primitive::<Float32Type>(values, nulls),
            Values::UInt64(values) => primitive::<UInt64Type>(values, nulls),
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.as_array().to_vec().into(), nulls)),
        };
        let Some(kind) = kind else { return Ok(Self(array)) };
        Self(array).converted(kind)
    }

    #[staticmethod]
    fn of_texts(texts: Vec<String>) -> Self {
        Self(Arc::new(StringArray::from(texts)))
    }

    #[staticmethod]
    fn of_arrow(array: AnyArray) -> PyResult<Self> {
        let (chunks, field) = array.into_chunked_array()?.into_inner();
        if chunks.is_empty() {
            return Ok(Self(new_empty_array(field.data_type())));
        }
        concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).map(Self).map_err(invalid)
    }

    /// The values as this Arrow type.
    fn converted(&self, kind: &str) -> PyResult<Self> {
        kind.parse::<DataType>().and_then(|kind| cast(&self.0, &kind)).map(Self).map_err(invalid)
    }

    /// The values at these positions, with a null for each negative one.
    fn take(&self, positions: PyReadonlyArray1<'_, i64>) -> PyResult<Self> {
        let positions = positions.as_array().to_vec();
        let valid = NullBuffer::from_iter(positions.iter().map(|&position| position >= 0));
        let positions = Int64Array::new(positions.into(), Some(valid).filter(|valid| valid.null_count() > 0));
        let taken = match self.0.data_type() {
            DataType::Utf8 => DictionaryArray::try_new(positions, self.0.clone()).map(|array| Arc::new(array) as _),
            _ => take(&self.0, &positions, None),
        };
        taken.map(Self).map_err(invalid)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

pub fn batch_of(columns: Columns) -> PyResult<RecordBatch> {
    let fields = columns.into_iter().map(|(name, Series(array))| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(fields).map_err(invalid)
}

/// The columns of anything that has `__arrow_c_stream__`.
#[pyfunction]
pub fn read_columns(py: Python<'_>, table: PyRecordBatchReader) -> PyResult<Columns> {
    let reader = table.into_reader()?;
    let schema = reader.schema();
    // The producer's own threads may need the GIL.
    let batch = py.detach(|| concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)).map_err(invalid)?;
    let names = schema.fields().iter().map(|field| field.name().clone());
    Ok(names.zip(batch.columns().iter().cloned().map(Series)).collect())
}

/// The columns as a file in Arrow's stream format.
#[pyfunction]
pub fn arrow_file(py: Python<'_>, columns: Columns) -> PyResult<Bound<'_, PyBytes>> {
    let batch = batch_of(columns)?;
    let write = || -> Result<Vec<u8>, ArrowError> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        writer.into_inner()
    };
    Ok(PyBytes::new(py, &py.detach(write).map_err(invalid)?))
}
