//! Tests a condition on the rows of the pages that the indexes have left.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::Schema;
use markhive_types::Result;

use super::Selection;
use crate::events::cache::CacheUser;
use crate::events::extents::{float_order, preload_extents, search};
use crate::events::keys::KeyKind;
use crate::events::segment::Request;
use crate::events::segment::layout::GROUP_PAGES;
use crate::{Comparison, Condition, Value};

/// The pages of one column, and their extents if it holds numbers.
#[derive(Default)]
struct Pages {
    values: Vec<ArrayRef>,
    extents: Vec<ArrayRef>,
}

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
    for (&column, Pages { values, extents }) in &mut columns {
        let kind = schema.field(column).data_type();
        *values = selection.segment.read(column, kind, &request, cache)?;
        if matches!(KeyKind::of(kind), Some(KeyKind::Integer | KeyKind::Float)) {
            *extents = selection.segment.extents(column, &request, values, cache)?;
            preload_extents(extents);
        }
    }
    let mut hits = Vec::new();
    for (place, &page) in pages.iter().enumerate() {
        let rows = selection.segment.page_rows(page);
        let (first, passed) = (rows.start as u32, passing(condition, &columns, place, rows.len()));
        match &selection.rows {
            Some(known) => {
                hits.extend(known.range(first..rows.end as u32).filter(|row| passed.value((row - first) as usize)));
            }
            None => hits.extend(passed.set_indices_u32().map(|row| first + row)),
        }
    }
    Ok(hits)
}

fn list_columns(condition: &Condition, columns: &mut BTreeMap<usize, Pages>) {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => parts.iter().for_each(|part| list_columns(part, columns)),
        Condition::Compare(column, ..) | Condition::IsNull(column) | Condition::IsNotNull(column) => {
            columns.insert(*column, Pages::default());
        }
        Condition::Anything | Condition::Text(..) => {}
    }
}

fn passing(condition: &Condition, columns: &BTreeMap<usize, Pages>, page: usize, rows: usize) -> BooleanBuffer {
    let all = || BooleanBuffer::new_set(rows);
    let valid = |place: usize| columns[&place].values[page].logical_nulls().map(|nulls| nulls.into_inner());
    let test = |part| passing(part, columns, page, rows);
    match condition {
        Condition::All(parts) => parts.iter().map(test).reduce(|a, b| &a & &b).unwrap_or_else(all),
        Condition::Any(parts) => parts.iter().map(test).fold(BooleanBuffer::new_unset(rows), |a, b| &a | &b),
        Condition::Compare(place, comparison, value) => {
            let passed = compare(&columns[place], page, *comparison, value).unwrap_or_else(all);
            valid(*place).into_iter().fold(passed, |passed, valid| &passed & &valid)
        }
        Condition::IsNull(place) => !&valid(*place).unwrap_or_else(all),
        Condition::IsNotNull(place) => valid(*place).unwrap_or_else(all),
        Condition::Anything | Condition::Text(..) => all(),
    }
}

/// `None` if the value is not of the column's kind.
fn compare(column: &Pages, page: usize, comparison: Comparison, value: &Value) -> Option<BooleanBuffer> {
    let values = &column.values[page];
    let key = match (KeyKind::of(values.data_type())?, value) {
        (KeyKind::Integer, Value::Integer(number)) => *number,
        (KeyKind::Float, Value::Float(number)) => float_order(*number),
        (KeyKind::Text, Value::Text(text)) => return compare_text(values, comparison, text),
        _ => return None,
    };
    Some(search(values, &column.extents[page], comparison, key))
}

fn compare_text(values: &ArrayRef, comparison: Comparison, text: &str) -> Option<BooleanBuffer> {
    let kernel = match comparison {
        Comparison::Equal => cmp::eq,
        Comparison::NotEqual => cmp::neq,
        Comparison::Less => cmp::lt,
        Comparison::LessOrEqual => cmp::lt_eq,
        Comparison::Greater => cmp::gt,
        Comparison::GreaterOrEqual => cmp::gt_eq,
    };
    Some(kernel(values, &StringArray::new_scalar(text)).ok()?.into_parts().0)
}
