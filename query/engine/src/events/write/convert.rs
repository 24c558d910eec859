//! Gives rows a stream's columns and types, and refuses to lose anything on the way.

use arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use arrow::util::display::array_value_to_string;
use markhive_files::Shape;
use markhive_types::{Error, Result};

use super::columns::type_name;

/// Column `n` of the batch becomes column `places[n]` of the shape. The others are null.
pub(super) fn conform(batch: &RecordBatch, places: &[usize], shape: &Shape) -> Result<RecordBatch> {
    let mut given = vec![None; shape.schema.fields().len()];
    places.iter().zip(batch.columns()).for_each(|(&place, column)| given[place] = Some(column));
    let convert = |(field, column): (&Field, Option<&ArrayRef>)| match column {
        Some(column) => cast_exactly(column, field),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns =
        shape.schema.fields().iter().map(AsRef::as_ref).zip(given).map(convert).collect::<Result<Vec<_>>>()?;
    for (key, role) in [(shape.entity, "entity"), (shape.time, "time")] {
        if let Some(key) = key.filter(|&key| columns[key].logical_null_count() > 0) {
            let name = shape.schema.field(key).name();
            return Err(Error::invalid(format!("column `{name}` is the {role}, but some rows have no value in it"))
                .fix("give every row one, or leave those rows out"));
        }
    }
    RecordBatch::try_new(shape.schema.clone(), columns).map_err(Error::invalid)
}

fn cast_exactly(column: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let (from, to) = (column.data_type(), field.data_type());
    if from == to {
        return Ok(column.clone());
    }
    if column.logical_null_count() == column.len() {
        return Ok(new_null_array(to, column.len()));
    }
    let refusal = |what: String| {
        Error::invalid(format!("column `{}` needs type {}, which cannot hold {what}", field.name(), type_name(to)))
            .fix("convert the column first, or write another stream")
    };
    let other_type = || refusal(format!("values of type {}", type_name(from)));
    // A number has no unit of time.
    if from.is_temporal() && to.is_numeric() || from.is_numeric() && to.is_temporal() {
        return Err(other_type());
    }
    let converted = cast(column, to).map_err(|_| other_type())?;
    // A time has many spellings, so it need not come back as it was written.
    let is_parsed = *from == DataType::Utf8 && matches!(to, DataType::Timestamp(..) | DataType::Time64(_));
    let lost = if is_parsed {
        (0..column.len()).find(|&row| column.is_valid(row) && converted.is_null(row))
    } else {
        let back = cast(&converted, from).map_err(|_| other_type())?;
        (back.as_ref() != column.as_ref())
            .then(|| (0..column.len()).find(|&row| back.slice(row, 1) != column.slice(row, 1)))
            .flatten()
    };
    match lost {
        Some(row) => Err(refusal(format!("`{:.60}` exactly", array_value_to_string(column, row).unwrap_or_default()))),
        None => Ok(converted),
    }
}
