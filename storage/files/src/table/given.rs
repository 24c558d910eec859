//! A table whose rows come from the caller, and not from a file.

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::Schema;
use markhive_types::Result;

use super::Table;
use crate::binary::{chunk_of, column_names, ipc};
use crate::reader::{Opened, Piece, Pieces, Reader};

struct Given(Box<dyn FnOnce(Vec<usize>) -> Result<Pieces> + Send>);

impl Reader for Given {
    fn read(self: Box<Self>, wanted: Vec<usize>, _: usize) -> Pieces {
        (self.0)(wanted).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }
}

impl Table {
    /// The rows of one batch, of any length.
    pub fn from_batch(name: &str, batch: RecordBatch) -> Self {
        let schema = batch.schema();
        Self { name: name.to_owned(), opened: ipc::opened(RecordBatchIterator::new([Ok(batch)], schema)) }
    }

    /// `read` is told which columns are wanted, and gives just those, in batches of a bounded size.
    pub fn from_batches<B: Iterator<Item = Result<RecordBatch>> + Send + 'static>(
        name: String,
        schema: &Schema,
        read: impl FnOnce(Vec<usize>) -> Result<B> + Send + 'static,
    ) -> Self {
        let reader = Given(Box::new(|wanted| {
            let batches = read(wanted)?.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
            Ok(Box::new(batches.map(|batch| Ok(Piece::Decoded(chunk_of(&batch?))))))
        }));
        Self { name, opened: Opened::new(column_names(schema), reader) }
    }
}
