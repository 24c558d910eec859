//! Arrow's file (Feather) and stream formats.

use std::fs::File;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::ipc::reader::{FileReader, StreamReader};
use markhive_types::Result;

use super::{chunk_of, column_names, decode};
use crate::source::Bytes;
use crate::table::{Chunk, Chunks, Opened, Reader};

const FORMAT: &str = "Arrow";

struct Ipc {
    batches: Box<dyn RecordBatchReader + Send>,
    /// What is left of the last stored batch, which may be of any length.
    rest: Option<RecordBatch>,
}

pub fn open_file(file: File) -> Result<Opened> {
    decode(FORMAT, || FileReader::try_new_buffered(file, None)).map(opened)
}

pub fn open_stream(bytes: Bytes) -> Result<Opened> {
    decode(FORMAT, || StreamReader::try_new_buffered(bytes, None)).map(opened)
}

fn opened(batches: impl RecordBatchReader + Send + 'static) -> Opened {
    Opened::new(column_names(&batches.schema()), Ipc { batches: Box::new(batches), rest: None })
}

impl Ipc {
    fn next_chunk(&mut self, wanted: &[usize], most_rows: usize) -> Result<Option<Chunk>> {
        loop {
            if let Some(rest) = self.rest.take().filter(|rest| rest.num_rows() > 0) {
                let rows = rest.num_rows().min(most_rows);
                self.rest = Some(rest.slice(rows, rest.num_rows() - rows));
                return Ok(Some(chunk_of(&rest.slice(0, rows))));
            }
            self.rest = decode(FORMAT, || self.batches.next().map(|batch| batch?.project(wanted)).transpose())?;
            if self.rest.is_none() {
                return Ok(None);
            }
        }
    }
}

impl Reader for Ipc {
    fn read(mut self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Chunks {
        Box::new(std::iter::from_fn(move || self.next_chunk(&wanted, most_rows).transpose()))
    }
}
