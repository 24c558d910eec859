//! Finds runs of rows with equal keys, by comparing neighbours.

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::take_arrays;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::physical_expr::PhysicalExprRef;

/// The runs of one batch. Nulls equal each other.
pub(crate) struct Runs {
    /// The keys of each run.
    pub keys: Vec<ArrayRef>,
    /// For each row but the first, whether it starts a run.
    changes: BooleanBuffer,
}

impl Runs {
    pub fn compares(key: &DataType) -> bool {
        key.is_primitive() || key.is_string() || key == &DataType::Boolean
    }

    /// The batch must have a row.
    pub fn find<'a>(keys: impl IntoIterator<Item = &'a PhysicalExprRef>, batch: &RecordBatch) -> Result<Self> {
        let pairs = batch.num_rows() - 1;
        let mut changes = BooleanBuffer::new_unset(pairs);
        let mut columns = Vec::new();
        for key in keys {
            let column = normalize_floats(&key.evaluate(batch)?.into_array(batch.num_rows())?);
            changes = &changes | distinct(&column.slice(0, pairs), &column.slice(1, pairs))?.values();
            columns.push(column);
        }
        let mut starts = Vec::with_capacity(changes.count_set_bits() + 1);
        starts.push(0);
        starts.extend(changes.set_indices_u32().map(|before| before + 1));
        Ok(Self { keys: take_arrays(&columns, &UInt32Array::from(starts), None)?, changes })
    }

    /// Gives each row the number of its run, counting from `first`.
    pub fn number_rows(&self, first: usize, numbers: &mut Vec<usize>) {
        numbers.resize(self.changes.len() + 1, 0);
        numbers[0] = first;
        let mut run = first;
        for (numbers, mut word) in numbers[1..].chunks_mut(64).zip(self.changes.bit_chunks().iter_padded()) {
            for number in numbers {
                run += (word & 1) as usize;
                word >>= 1;
                *number = run;
            }
        }
    }
}
