//! The rows most like a given one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use markhive_clusters::Centres;
use markhive_types::time::Clock;
use markhive_types::{Error, Result};

use super::features::column;
use super::keys::{texts, zone_of};
use super::space::Space;
use super::table::Table;
use crate::Rows;
use crate::columns::{numbers, times};

const ROWS: usize = 10;
/// What is kept for each row: its number, its distance, and the one centre.
const ROW_BYTES: usize = 20;

/// The nearest first, without the row itself.
pub fn similar(table: &Arc<Table>, like: &str) -> Result<Rows> {
    let job = &table.job;
    let own = named_row(table, like).map_err(|error| error.in_file("--like"))?;
    job.context.afford(table.held.len() * ROW_BYTES, "a distance for each row")?;
    let (space, mut rows) = (Space::of(table)?, (0..table.held.len()).collect::<Vec<_>>());
    let centre = Centres::at(&space.exact(&table.held.take(&[own])?)?, job.options.search()?.metric);
    let (_, distances) = space.nearest(&centre, &rows)?;
    rows.remove(own);
    let (top, order) = (job.options.top.unwrap_or(ROWS), |a: &usize, b: &usize| {
        distances[*a].total_cmp(&distances[*b]).then(a.cmp(b))
    });
    if top < rows.len() {
        rows.select_nth_unstable_by(top, order);
        rows.truncate(top);
    }
    rows.sort_unstable_by(order);
    job.context.afford(rows.len() * job.input.fields().len() * 3 * size_of::<f64>(), "so many similar rows")?;
    let mut columns = table.shown(&table.held.take(&rows)?)?;
    columns.push(numbers(rows.iter().map(|&row| distances[row]).collect()));
    Ok(job.one_batch(columns))
}

/// A column, and the text that it must have.
struct Wanted {
    column: usize,
    by_date: bool,
    text: String,
}

fn named_row(table: &Table, like: &str) -> Result<usize> {
    let len = table.held.len();
    if let Ok(number) = like.trim().parse::<usize>() {
        let refusal = || Error::invalid(format!("there is no row {number} among {len}")).fix("rows count from 1");
        return (1..=len).contains(&number).then(|| number - 1).ok_or_else(refusal);
    }
    let wanted = like.split(',').map(|pair| wanted(table, pair)).collect::<Result<Vec<_>>>()?;
    let (mut found, mut count) = (None, 0);
    for batch in table.held.pass()? {
        let (first, batch) = batch?;
        let columns =
            wanted.iter().map(|one| texts(batch.column(one.column), one.by_date)).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            if wanted.iter().zip(&columns).all(|(one, column)| column.is_valid(row) && column.value(row) == one.text) {
                (found, count) = (Some(first + row), count + 1);
            }
        }
    }
    match (found, count) {
        (Some(row), 1) => Ok(row),
        (None, _) => Err(Error::invalid(format!("no row has {like:.100}"))),
        _ => {
            Err(Error::invalid(format!("{count} rows have {like:.100}")).fix("name another column too, after a comma"))
        }
    }
}

fn wanted(table: &Table, pair: &str) -> Result<Wanted> {
    let (name, value) = pair.split_once('=').ok_or_else(|| {
        Error::invalid(format!("`{pair:.60}` names no row"))
            .fix("give a row's number, or values as in entity=2,start=2010-02-03")
    })?;
    let (column, value) = (column(&table.job.input, name, "--like")?, value.trim());
    let kind = table.job.input.field(column).data_type();
    let (array, by_date): (ArrayRef, _) = match zone_of(kind).map(Clock::Timestamp) {
        Some(clock) => {
            let is_date = !value.contains([':', 'T', ' ']) && value.matches(['-', '/']).count() == 2;
            (times(vec![clock.parse(value, "--like")?], clock), is_date)
        }
        None => (Arc::new(arrow::array::StringArray::from(vec![value])), false),
    };
    // Through the column's own type, so that 2 finds 2.0.
    let array = if kind.is_floating() { cast(&array, &DataType::Float64).map_err(Error::invalid)? } else { array };
    Ok(Wanted { column, by_date, text: texts(&array, by_date)?.iter().flatten().collect() })
}
