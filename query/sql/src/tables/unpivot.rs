//! `unpivot`: a table with a column for each thing, as a table with a row for each.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt32Array};
use arrow::compute::{cast, interleave, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use markhive_engine::partition::Reach;
use markhive_engine::{Condition, Rows};
use markhive_types::{Error, Result};

use super::{Access, Feed, Source};

const BATCH_ROWS: usize = 32 << 10;

#[derive(Clone)]
pub struct Unpivot {
    inner: Arc<dyn Source>,
    /// The columns that each new row repeats.
    kept: Vec<usize>,
    /// The columns that become rows, and their names.
    folded: Vec<usize>,
    names: StringArray,
    schema: SchemaRef,
}

impl Unpivot {
    /// Every numeric column but the `keys` becomes rows of `name` and `value`.
    pub fn new(inner: Arc<dyn Source>, keys: &[usize], name: &str, value: &str) -> Result<Self> {
        let wide = inner.schema();
        let kind = |column: &usize| wide.field(*column).data_type();
        let (folded, kept): (Vec<_>, Vec<_>) = (0..wide.fields().len()).partition(|column| {
            !keys.contains(column) && matches!(kind(column), DataType::Int64 | DataType::Float64 | DataType::Null)
        });
        if folded.is_empty() {
            return Err(Error::invalid("unpivot finds no numeric column"));
        }
        let mut fields: Vec<_> = kept.iter().map(|&column| wide.field(column).clone()).collect();
        let has_fractions = folded.iter().any(|column| *kind(column) == DataType::Float64);
        for (new, kind) in
            [(name, DataType::Utf8), (value, if has_fractions { DataType::Float64 } else { DataType::Int64 })]
        {
            if fields.iter().any(|field| field.name().to_lowercase() == new.to_lowercase()) {
                return Err(Error::invalid(format!("the table already has a column `{new}`"))
                    .fix("name the new columns, as in unpivot('bikes', name => 'station', value => 'available')"));
            }
            fields.push(Field::new(new, kind, true));
        }
        let names = StringArray::from_iter_values(folded.iter().map(|&column| wide.field(column).name()));
        Ok(Self { inner, kept, folded, names, schema: Arc::new(Schema::new(fields)) })
    }

    /// `wide` has the kept columns, and then the folded ones.
    fn fold(&self, wide: &RecordBatch, columns: &[usize], schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
        let (kept, folded) = wide.columns().split_at(self.kept.len());
        let cells: Vec<_> = (0..wide.num_rows()).flat_map(|row| (0..folded.len()).map(move |of| (of, row))).collect();
        let build = |&column: &usize| -> Result<ArrayRef, ArrowError> {
            if let Some(kept) = kept.get(column) {
                take(kept, &UInt32Array::from_iter_values(cells.iter().map(|&(_, row)| row as u32)), None)
            } else if column == kept.len() {
                take(&self.names, &UInt32Array::from_iter_values(cells.iter().map(|&(of, _)| of as u32)), None)
            } else {
                let kind = self.schema.field(column).data_type();
                let values = folded.iter().map(|values| cast(values, kind)).collect::<Result<Vec<_>, _>>()?;
                interleave(&values.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &cells)
            }
        };
        let options = RecordBatchOptions::new().with_row_count(Some(cells.len()));
        RecordBatch::try_new_with_options(
            schema.clone(),
            columns.iter().map(build).collect::<Result<_, _>>()?,
            &options,
        )
    }
}

impl Source for Unpivot {
    fn reach(&self) -> Reach {
        match self.inner.reach() {
            Reach::Entity { column, .. } => Reach::entity(self.kept.partition_point(|&kept| kept < column)),
            other => other,
        }
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn feed(&self, columns: &[usize], _: Condition, partitions: usize, access: &Access) -> Result<Feed> {
        let wide =
            self.inner.feed(&[&self.kept[..], &self.folded].concat(), Condition::Anything, partitions, access)?;
        let schema = Arc::new(self.schema.project(columns).map_err(Error::invalid)?);
        let position = |kept: usize| columns.iter().position(|&column| column == kept);
        let (order, whole_column) =
            (wide.order.iter().copied().map_while(position).collect(), wide.whole_column.and_then(position));
        let shared = Arc::new((self.clone(), columns.to_vec(), schema.clone()));
        let step = BATCH_ROWS.div_ceil(self.folded.len());
        let rows = move |partition| {
            let slices = (wide.rows)(partition)?.flat_map(move |batch| match batch {
                Ok(batch) => {
                    let slice = |first| Ok(batch.slice(first, step.min(batch.num_rows() - first)));
                    (0..batch.num_rows()).step_by(step).map(slice).collect()
                }
                Err(error) => vec![Err(error)],
            });
            let shared = shared.clone();
            let fold = move |slice: Result<RecordBatch>| {
                let (unpivot, columns, schema) = shared.as_ref();
                unpivot.fold(&slice?, columns, schema).map_err(Error::limit)
            };
            Ok(Rows::new(schema.clone(), slices.map(fold)))
        };
        let count = wide.count.map(|rows| rows * self.folded.len());
        Ok(Feed {
            partitions: wide.partitions,
            rows: Box::new(rows),
            order,
            whole_column,
            count,
            reading: wide.reading,
        })
    }
}
