//! The columns of buffered rows: the query's, then one for each key of the delivery order, then the row's number.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array, new_null_array};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{Field, Schema, SchemaRef, UInt64Type};
use arrow::row::SortField;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::run::wider;
use crate::saved;

/// How one key orders the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Sorted {
        descending: bool,
        nulls_first: bool,
    },
    /// The key tells traces apart. Each one's rows go in the order of their numbers with the bits reversed: every
    /// 1024th before every 512th, and so on, so that any first part is spread evenly over the whole.
    CoarseToFine,
}

/// Each key as it was written, and its direction.
pub type Order = Vec<(String, Direction)>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Form {
    /// No rows, for the sake of their schema.
    #[serde(with = "saved::rows")]
    empty: RecordBatch,
    pub time: Option<String>,
    pub order: Order,
}

impl Form {
    /// The rows with their keys and numbers, and the form that they then have.
    pub fn attach(
        rows: &RecordBatch,
        hidden: Vec<ArrayRef>,
        time: Option<&str>,
        order: &Order,
    ) -> Result<(Self, RecordBatch)> {
        let names = rows.schema_ref().fields().iter().map(|field| field.name().clone());
        let names = names.chain((0..hidden.len()).map(|place| format!("\u{1}{place}")));
        let columns = [rows.columns(), &hidden].concat();
        let fields = names.zip(&columns).map(|(name, column)| Field::new(name, column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let form =
            Self { empty: RecordBatch::new_empty(schema.clone()), time: time.map(str::to_owned), order: order.clone() };
        Ok((form, RecordBatch::try_new(schema, columns).map_err(Error::invalid)?))
    }

    pub fn schema(&self) -> &SchemaRef {
        self.empty.schema_ref()
    }

    /// Whether it can stand for an earlier form, as when a column has been added or has become float.
    pub fn holds(&self, earlier: &Self) -> bool {
        let has = |old: &Arc<Field>| {
            let new = self.schema().field_with_name(old.name()).map(Field::data_type);
            new.is_ok_and(|new| wider(old.data_type(), new) == Some(new))
        };
        (&self.time, &self.order) == (&earlier.time, &earlier.order) && earlier.schema().fields().iter().all(has)
    }

    /// For rows of a form that it holds.
    pub fn fit(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let column = |field: &Arc<Field>| match rows.column_by_name(field.name()) {
            Some(column) => cast(column, field.data_type()),
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let columns = self.schema().fields().iter().map(column).collect::<Result<_, _>>();
        columns.and_then(|columns| RecordBatch::try_new(self.schema().clone(), columns)).map_err(Error::invalid)
    }

    /// How many columns are the query's.
    fn width(&self) -> usize {
        self.schema().fields().len() - self.order.len() - 1
    }

    pub fn visible(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        rows.project(&(0..self.width()).collect::<Vec<_>>()).map_err(Error::invalid)
    }

    /// What to sort the rows by. The last key is their number, so none tie.
    pub fn keys(&self, rows: &RecordBatch) -> Vec<(SortField, ArrayRef)> {
        let directions = self.order.iter().map(|(_, direction)| Some(*direction)).chain([None]);
        let key = |(column, direction): (&ArrayRef, Option<Direction>)| {
            let (column, options) = match direction {
                Some(Direction::Sorted { descending, nulls_first }) => {
                    (column.clone(), SortOptions { descending, nulls_first })
                }
                Some(Direction::CoarseToFine) => {
                    let reversed: UInt64Array = column.as_primitive::<UInt64Type>().unary(u64::reverse_bits);
                    (Arc::new(reversed) as ArrayRef, SortOptions::default())
                }
                None => (column.clone(), SortOptions::default()),
            };
            (SortField::new_with_options(column.data_type().clone(), options), column)
        };
        rows.columns()[self.width()..].iter().zip(directions).map(key).collect()
    }
}

/// The numbers of rows of any form.
pub(super) fn ids(rows: &RecordBatch) -> &[u64] {
    rows.column(rows.num_columns() - 1).as_primitive::<UInt64Type>().values()
}
