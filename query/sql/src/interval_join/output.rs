//! What each kind of join gives, and the gathering of its columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_plan::joins::utils::ColumnIndex;

/// Which rows of an input are given on their own, once it is known whether they match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alone {
    Matched,
    Unmatched,
    /// All of them, with a column that says whether they match.
    Marked,
}

impl Alone {
    pub fn of(kind: JoinType, side: JoinSide) -> Option<Self> {
        match if side == JoinSide::Left { kind } else { kind.swap() } {
            JoinType::LeftSemi => Some(Self::Matched),
            JoinType::Left | JoinType::Full | JoinType::LeftAnti => Some(Self::Unmatched),
            JoinType::LeftMark => Some(Self::Marked),
            _ => None,
        }
    }
}

pub(super) fn gives_pairs(kind: JoinType) -> bool {
    kind == JoinType::Inner || kind.is_outer()
}

/// Some rows of a batch.
pub(super) type Picked<'a> = (&'a RecordBatch, &'a UInt32Array);

/// A schema, and the input columns that fill it.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub schema: SchemaRef,
    pub columns: Vec<ColumnIndex>,
}

impl Layout {
    pub fn pairs(&self, held: Picked, probe: Picked) -> Result<RecordBatch> {
        let columns = self.columns.iter().map(|column| {
            let (batch, rows) = if column.side == JoinSide::Left { held } else { probe };
            Ok(take(batch.column(column.index), rows, None)?)
        });
        self.batch(columns.collect::<Result<_>>()?, held.1.len())
    }

    /// The other input's columns are null.
    pub fn alone(
        &self,
        which: Alone,
        side: JoinSide,
        batch: &RecordBatch,
        matched: BooleanBuffer,
    ) -> Result<RecordBatch> {
        let rows = UInt32Array::from_iter_values(
            match which {
                Alone::Matched => matched.clone(),
                Alone::Unmatched => !&matched,
                Alone::Marked => BooleanBuffer::new_set(matched.len()),
            }
            .set_indices_u32(),
        );
        let columns = self.columns.iter().zip(self.schema.fields()).map(|(column, field)| match column.side {
            JoinSide::None => Ok(Arc::new(BooleanArray::new(matched.clone(), None)) as ArrayRef),
            source if source == side => Ok(take(batch.column(column.index), &rows, None)?),
            _ => Ok(new_null_array(field.data_type(), rows.len())),
        });
        self.batch(columns.collect::<Result<_>>()?, rows.len())
    }

    fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
    }
}
