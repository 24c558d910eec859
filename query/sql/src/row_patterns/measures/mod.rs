//! The output of a window's matches: the columns that pass through, then the measure slots.

mod aggregate;
mod width;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray, UInt16Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::execution_props::ExecutionProps;
use markhive_rows::{Matches, Output, Picks, Pointer, RowsPerMatch};

use super::columns::{batch_of, read_by};
use super::held::Rows;
use super::plan::{Recognition, Slot};
use aggregate::Aggregate;
use width::widest;

/// The most that is copied for a batch of more than one row.
const BATCH_BYTES: usize = 4 << 20;

enum Measure {
    Column(Pointer, usize),
    Classifier(Pointer),
    MatchNumber,
    Aggregate(Box<Aggregate>),
}

pub struct Measures {
    /// Each with whether it is final.
    slots: Vec<(Measure, bool)>,
    shape: RowsPerMatch,
    names: ArrayRef,
    schema: SchemaRef,
}

/// What measures read.
struct Found<'a> {
    rows: &'a RecordBatch,
    matches: &'a Matches,
    output: &'a Output<'a>,
    names: &'a ArrayRef,
}

/// An output column that is yet to be copied, since all of it may be far larger than a batch.
struct Picked {
    values: ArrayRef,
    indices: ArrayRef,
}

impl Picked {
    fn new(values: ArrayRef, indices: impl Array + 'static) -> Self {
        Self { values, indices: Arc::new(indices) }
    }
}

impl Measures {
    /// `held` describes the windows' columns, and `schema` the output.
    pub fn new(recognition: &Recognition, held: &DFSchema, schema: SchemaRef, props: &ExecutionProps) -> Result<Self> {
        let measure = |slot: &Slot| -> Result<Measure> {
            Ok(match slot {
                Slot::Value { pointer, argument } => match read_by([argument], held).pop() {
                    Some(column) => Measure::Column(pointer.clone(), column),
                    None => Measure::Classifier(pointer.clone()),
                },
                Slot::MatchNumber => Measure::MatchNumber,
                Slot::Aggregate(call) => {
                    Measure::Aggregate(Box::new(Aggregate::new(call, held, props, &recognition.context)?))
                }
            })
        };
        let slots = recognition.measure_slots.iter().map(|(slot, is_final)| Ok((measure(slot)?, *is_final)));
        Ok(Self {
            slots: slots.collect::<Result<_>>()?,
            shape: recognition.rows,
            names: Arc::new(StringArray::from_iter_values(&recognition.names)),
            schema,
        })
    }

    /// The output, in batches of at most `batch_rows`, and fewer where rows are wide.
    pub fn batches(
        &self,
        rows: &Rows,
        matches: &Matches,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let output = Output::new(matches, self.shape);
        let found = Found { rows: rows.batch, matches, output: &output, names: &self.names };
        let columns = if output.is_empty() { Vec::new() } else { self.columns(rows, &found)? };
        let row_bytes: usize = columns.iter().map(|column| widest(&column.values)).sum();
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, batch_rows);
        let (schema, end) = (self.schema.clone(), output.len());
        Ok((0..end).step_by(batch_rows).map(move |start| {
            let length = batch_rows.min(end - start);
            let copy = |column: &Picked| take(&column.values, &column.indices.slice(start, length), None);
            batch_of(schema.clone(), columns.iter().map(copy).collect::<Result<_, _>>()?, length)
        }))
    }

    fn columns(&self, rows: &Rows, found: &Found) -> Result<Vec<Picked>> {
        let output = found.output;
        let (passed, at) = match self.shape {
            RowsPerMatch::One => (rows.keys, rows.partitions(output.rows())),
            _ => (rows.batch.columns(), output.rows().to_vec().into()),
        };
        let mut columns: Vec<_> = passed.iter().map(|values| Picked::new(values.clone(), at.clone())).collect();
        for (measure, is_final) in &self.slots {
            columns.push(match measure {
                Measure::Column(pointer, column) => {
                    Picked::new(rows.batch.column(*column).clone(), indices(output.pointer(pointer, *is_final)))
                }
                Measure::Classifier(pointer) => {
                    let labels = output.labels(&output.pointer(pointer, *is_final));
                    Picked::new(self.names.clone(), UInt16Array::from(labels))
                }
                Measure::MatchNumber => {
                    let numbers = found.matches.numbers().into_iter().map(u64::cast_signed);
                    Picked::new(Arc::new(Int64Array::from_iter_values(numbers)), indices(output.owners()))
                }
                Measure::Aggregate(aggregate) => aggregate.evaluate(found, *is_final)?,
            });
        }
        Ok(columns)
    }
}

fn indices(Picks { rows, valid }: Picks) -> UInt32Array {
    let nulls = valid.map(|valid| NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(valid), 0, rows.len())));
    UInt32Array::new(rows.into(), nulls)
}
