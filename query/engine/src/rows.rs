//! A job's result.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result};

/// A stream of Arrow batches, computed as they are taken. It ends after its first error.
pub struct Rows {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl Rows {
    /// Every batch must have this schema.
    pub fn new(schema: SchemaRef, batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self { schema, batches: Box::new(batches) }
    }

    /// These rows, or else only the error.
    pub(crate) fn provided(self, check: Result<()>) -> Self {
        match check {
            Ok(()) => self,
            Err(error) => Self::new(self.schema, std::iter::once(Err(error))),
        }
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Runs the job to its end, and joins all its rows.
    pub fn into_batch(self) -> Result<RecordBatch> {
        let schema = self.schema();
        concat_batches(&schema, &self.collect::<Result<Vec<_>>>()?).map_err(Error::limit)
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.batches.next()?;
        if batch.is_err() {
            self.batches = Box::new(std::iter::empty());
        }
        Some(batch)
    }
}
