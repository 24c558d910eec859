//! An Arrow column in a form that NumPy can take, so that neither it nor pandas needs pyarrow.

use markhive::arrow::array::{Array, ArrayRef, AsArray};
use markhive::arrow::compute::cast;
use markhive::arrow::datatypes::{DataType, TimeUnit};
use markhive::arrow::util::display::{ArrayFormatter, FormatOptions};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};

use crate::errors::invalid;

/// It reaches Python as a dictionary.
#[derive(IntoPyObject)]
pub struct Column<'py> {
    /// NumPy's name for the type of `values`.
    dtype: String,
    /// A bytearray, or a list if `dtype` is `object`.
    values: Bound<'py, PyAny>,
    /// A byte for each row, if some row is null.
    nulls: Option<Bound<'py, PyByteArray>>,
    zone: Option<String>,
    /// What the values are positions in, if the column is a dictionary of text.
    labels: Option<Bound<'py, PyAny>>,
    /// For a column of lists, their items. The values are then the offsets between the lists.
    items: Option<Bound<'py, PyAny>>,
}

pub fn column<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Column<'py>> {
    let plain = |dtype: &str, values| {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let nulls =
            nulls.map(|nulls| PyByteArray::new(py, &nulls.iter().map(|valid| u8::from(!valid)).collect::<Vec<_>>()));
        Column { dtype: dtype.to_owned(), values, nulls, zone: None, labels: None, items: None }
    };
    let fixed = |dtype: &str| plain(dtype, raw(py, array));
    let through = |kind: DataType| column(py, converted(array, &kind)?.as_ref());
    Ok(match array.data_type() {
        // Arrow's `UInt32` is NumPy's `uint32`, and so on.
        kind if kind.is_integer() || kind.is_floating() => fixed(&kind.to_string().to_lowercase()),
        kind if kind.is_numeric() => through(DataType::Float64)?,
        DataType::Boolean => plain("bool", raw(py, converted(array, &DataType::UInt8)?.as_ref())),
        DataType::Timestamp(unit, zone) => {
            Column { zone: zone.as_deref().map(str::to_owned), ..fixed(&format!("datetime64[{}]", abbreviated(*unit))) }
        }
        DataType::Date32 => plain("datetime64[D]", raw(py, converted(array, &DataType::Int64)?.as_ref())),
        DataType::Duration(unit) => fixed(&format!("timedelta64[{}]", abbreviated(*unit))),
        DataType::Dictionary(_, values) if **values == DataType::Utf8 => {
            let dictionary = array.as_any_dictionary();
            let labels = Some(texts(py, dictionary.values().as_ref())?);
            Column { labels, ..column(py, dictionary.keys())? }
        }
        DataType::Dictionary(_, values) => through(values.as_ref().clone())?,
        DataType::List(item) | DataType::FixedSizeList(item, _) => through(DataType::LargeList(item.clone()))?,
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            let items = Some(column(py, lists.values().as_ref())?.into_pyobject(py)?.into_any());
            Column { items, ..plain("int64", PyByteArray::new(py, lists.offsets().inner().inner()).into_any()) }
        }
        _ => plain("object", texts(py, array)?),
    })
}

fn converted(array: &dyn Array, kind: &DataType) -> PyResult<ArrayRef> {
    cast(array, kind).map_err(invalid)
}

fn abbreviated(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    }
}

/// The bytes of a primitive array's values.
fn raw<'py>(py: Python<'py>, array: &dyn Array) -> Bound<'py, PyAny> {
    let (data, width) = (array.to_data(), array.data_type().primitive_width().expect("the array is primitive"));
    PyByteArray::new(py, &data.buffers()[0][data.offset() * width..][..data.len() * width]).into_any()
}

fn texts<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Bound<'py, PyAny>> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::default()).map_err(invalid)?;
    let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    let texts = (0..array.len()).map(text).collect::<Result<Vec<_>, _>>().map_err(invalid)?;
    Ok(PyList::new(py, texts)?.into_any())
}
