//! Tests a condition on the rows of the pages that the indexes have left.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, Scalar, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType, Float64Type, Schema};
use markhive_types::Result;

use super::Selection;
use crate::events::cache::CacheUser;
use crate::events::keys::KeyKind;
use crate::events::segment::Request;
use crate::events::segment::layout::GROUP_PAGES;
use crate::{Comparison, Condition, Value};

/// The rows that may pass `condition`, in some pages of one row group. `selection` must come from that condition.
pub(super) fn hits(
    condition: &Condition,
    selection: &Selection,
    pages: &[usize],
    schema: &Schema,
    cache: Option<&CacheUser>,
) -> Result<Vec<u32>> {
    let request = Request::of_pages(pages[0] / GROUP_PAGES, pages.iter().map(|page| page % GROUP_PAGES));
    let mut columns = BTreeMap::new();
    list_columns(condition, &mut columns);
    for (&column, arrays) in &mut columns {
        *arrays = selection.segment.read(column, schema.field(column).data_type(), &request, cache)?;
    }
    let mut hits = Vec::new();
    for (place, &page) in pages.iter().enumerate() {
        let rows = selection.segment.page_rows(page);
        let (first, passed) = (rows.start as u32, passing(condition, &|column| &columns[&column][place], rows.len()));
        match &selection.rows {
            Some(known) => {
                hits.extend(known.range(first..rows.end as u32).filter(|row| passed.value((row - first) as usize)));
            }
            None => hits.extend(passed.set_indices_u32().map(|row| first + row)),
        }
    }
    Ok(hits)
}

fn list_columns(condition: &Condition, columns: &mut BTreeMap<usize, Vec<ArrayRef>>) {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => parts.iter().for_each(|part| list_columns(part, columns)),
        Condition::Compare(column, ..) | Condition::IsNull(column) | Condition::IsNotNull(column) => {
            columns.insert(*column, Vec::new());
        }
        Condition::Anything | Condition::Text(..) => {}
    }
}

fn passing<'a>(condition: &Condition, column: &impl Fn(usize) -> &'a ArrayRef, rows: usize) -> BooleanBuffer {
    let all = || BooleanBuffer::new_set(rows);
    let valid = |place: usize| column(place).logical_nulls().map(|nulls| nulls.into_inner());
    let test = |part| passing(part, column, rows);
    match condition {
        Condition::All(parts) => parts.iter().map(test).reduce(|a, b| &a & &b).unwrap_or_else(all),
        Condition::Any(parts) => parts.iter().map(test).fold(BooleanBuffer::new_unset(rows), |a, b| &a | &b),
        Condition::Compare(place, comparison, value) => {
            let passed = compare(column(*place), *comparison, value).unwrap_or_else(all);
            valid(*place).into_iter().fold(passed, |passed, valid| &passed & &valid)
        }
        Condition::IsNull(place) => !&valid(*place).unwrap_or_else(all),
        Condition::IsNotNull(place) => valid(*place).unwrap_or_else(all),
        Condition::Anything | Condition::Text(..) => all(),
    }
}

/// `None` if the value is not of the column's kind.
fn compare(column: &ArrayRef, comparison: Comparison, value: &Value) -> Option<BooleanBuffer> {
    // Arrow tells the two zeros apart, and NaNs by their signs.
    let plain = |number: f64| if number.is_nan() { f64::NAN.abs() } else { number + 0.0 };
    let (column, value): (ArrayRef, ArrayRef) = match (KeyKind::of(column.data_type())?, value) {
        (KeyKind::Integer, Value::Integer(number)) => {
            (cast(column, &DataType::Int64).ok()?, Arc::new(Int64Array::from(vec![*number])))
        }
        (KeyKind::Float, Value::Float(number)) => {
            let numbers: Float64Array = column.as_primitive::<Float64Type>().unary(plain);
            (Arc::new(numbers), Arc::new(Float64Array::from(vec![plain(*number)])))
        }
        (KeyKind::Text, Value::Text(text)) => (column.clone(), Arc::new(StringArray::from(vec![text.as_str()]))),
        _ => return None,
    };
    let kernel = match comparison {
        Comparison::Equal => cmp::eq,
        Comparison::NotEqual => cmp::neq,
        Comparison::Less => cmp::lt,
        Comparison::LessOrEqual => cmp::lt_eq,
        Comparison::Greater => cmp::gt,
        Comparison::GreaterOrEqual => cmp::gt_eq,
    };
    Some(kernel(&column, &Scalar::new(value)).ok()?.into_parts().0)
}
