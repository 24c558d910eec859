//! The rows that a composite event holds, and the conditions between them.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema, SchemaRef};
use markhive_rows::composite::Tests;
use markhive_types::{Error, Result};
use markhive_windows::Expr;

use super::Plan;
use crate::pool::Pool;

/// What is kept of one leaf's rows: some of their columns, and then the sides of comparisons.
struct Layout {
    node: u32,
    columns: Vec<usize>,
    sides: Vec<Arc<dyn Expr>>,
}

/// A leaf, and a column of its pool.
type Cell = (usize, usize);

struct Condition {
    test: Arc<dyn Expr>,
    owner: Option<u32>,
    quick: Option<([Cell; 2], [bool; 3])>,
    /// For each column of all the leaves, where it is kept if the test reads it.
    cells: Vec<Option<Cell>>,
    schema: SchemaRef,
}

pub struct Held {
    /// By leaf.
    pub pools: Vec<Pool>,
    layouts: Vec<Layout>,
    conditions: Vec<Condition>,
}

fn kept_as(side: &Arc<dyn Expr>) -> DataType {
    if let DataType::Timestamp(..) = side.data_type() { DataType::Int64 } else { side.data_type().clone() }
}

impl Held {
    pub fn new(plan: &Plan) -> Self {
        let all: Vec<_> = (plan.leaves.iter().enumerate())
            .flat_map(|(at, leaf)| (0..leaf.schema.fields().len()).map(move |column| (at, column)))
            .collect();
        let read: Vec<_> = plan.conditions.iter().flat_map(|each| each.test.columns()).map(|&at| all[at]).collect();
        let mut layouts = Vec::new();
        for (at, leaf) in plan.leaves.iter().enumerate() {
            let shown = plan.shown.iter().filter(|shown| shown.node == leaf.node).flat_map(|shown| &shown.columns);
            let mut columns: Vec<_> =
                shown.chain(read.iter().filter(|read| read.0 == at).map(|read| &read.1)).copied().collect();
            columns.sort_unstable();
            columns.dedup();
            layouts.push(Layout { node: leaf.node as u32, columns, sides: Vec::new() });
        }
        let mut conditions = Vec::new();
        for between in &plan.conditions {
            let mut keep = |(leaf, side): &(usize, Arc<dyn Expr>)| {
                let Layout { columns, sides, .. } = &mut layouts[*leaf];
                sides.push(side.clone());
                (*leaf, columns.len() + sides.len() - 1)
            };
            let quick = between.quick.as_ref().map(|quick| (quick.sides.each_ref().map(&mut keep), quick.orders));
            let (mut cells, mut fields) =
                (vec![None; all.len()], vec![Field::new("", DataType::Null, true); all.len()]);
            for &at in between.test.columns() {
                let (leaf, column) = all[at];
                cells[at] = Some((leaf, layouts[leaf].place_of(column)));
                fields[at] = plan.leaves[leaf].schema.field(column).clone().with_nullable(true);
            }
            let (owner, schema) = (between.owner.map(|leaf| layouts[leaf].node), Arc::new(Schema::new(fields)));
            conditions.push(Condition { test: between.test.clone(), owner, quick, cells, schema });
        }
        let pool = |(layout, leaf): (&Layout, &super::Leaf)| {
            let columns = layout.columns.iter().map(|&column| leaf.schema.field(column).data_type().clone());
            let fields = columns.chain(layout.sides.iter().map(kept_as)).map(|kind| Field::new("", kind, true));
            Pool::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
        };
        Self { pools: layouts.iter().zip(&plan.leaves).map(pool).collect(), layouts, conditions }
    }

    /// Keeps a leaf's rows, and gives the number of the first.
    pub fn push(&mut self, leaf: usize, rows: &RecordBatch) -> Result<u32> {
        let Layout { columns, sides, .. } = &self.layouts[leaf];
        // A null side leaves the answer to the whole condition, so an error shows only if that comes to be tested.
        let side = |side: &Arc<dyn Expr>| {
            let values = side.evaluate(rows).ok().and_then(|values| cast(&values, &kept_as(side)).ok());
            values.unwrap_or_else(|| new_null_array(&kept_as(side), rows.num_rows()))
        };
        let columns = columns.iter().map(|&column| rows.column(column).clone()).chain(sides.iter().map(side));
        self.pools[leaf].push(columns.collect(), rows.num_rows())
    }

    /// Where in a leaf's pool one of its shown columns is.
    pub fn place_of(&self, leaf: usize, column: usize) -> usize {
        self.layouts[leaf].place_of(column)
    }

    #[inline]
    fn value(&self, (leaf, column): Cell, row_of: &dyn Fn(u32) -> Option<i64>) -> Option<(&ArrayRef, usize)> {
        let (batch, row) = self.pools[leaf].find(row_of(self.layouts[leaf].node)? as u32);
        Some((batch.column(column), row))
    }

    fn compare(&self, [left, right]: [Cell; 2], row_of: &dyn Fn(u32) -> Option<i64>) -> Option<Ordering> {
        let known = |cell| self.value(cell, row_of).filter(|(values, row)| values.is_valid(*row));
        let ((left, a), (right, b)) = (known(left)?, known(right)?);
        match left.data_type() {
            DataType::Int64 => {
                Some(left.as_primitive::<Int64Type>().value(a).cmp(&right.as_primitive::<Int64Type>().value(b)))
            }
            DataType::Float64 => {
                left.as_primitive::<Float64Type>().value(a).partial_cmp(&right.as_primitive::<Float64Type>().value(b))
            }
            DataType::Utf8 => Some(left.as_string::<i32>().value(a).cmp(right.as_string::<i32>().value(b))),
            _ => None,
        }
    }
}

impl Layout {
    fn place_of(&self, column: usize) -> usize {
        self.columns.partition_point(|&own| own < column)
    }
}

impl Tests for Held {
    fn holds(&mut self, condition: usize, row_of: &dyn Fn(u32) -> Option<i64>) -> Result<bool> {
        let Condition { test, owner, quick, cells, schema } = &self.conditions[condition];
        if owner.is_some_and(|owner| row_of(owner).is_none()) {
            return Ok(true);
        }
        if let Some((sides, orders)) = quick
            && let Some(order) = self.compare(*sides, row_of)
        {
            return Ok(orders[(order as isize + 1) as usize]);
        }
        let unread: ArrayRef = Arc::new(NullArray::new(1));
        let column = |(cell, field): (&Option<Cell>, &Arc<Field>)| match cell.map(|cell| self.value(cell, row_of)) {
            None => unread.clone(),
            Some(None) => new_null_array(field.data_type(), 1),
            Some(Some((values, row))) => values.slice(row, 1),
        };
        let columns = cells.iter().zip(schema.fields()).map(column).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)?;
        Ok(test.evaluate(&row)?.as_boolean().true_count() == 1)
    }
}
