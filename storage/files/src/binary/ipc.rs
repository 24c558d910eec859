//! Arrow's file (Feather) and stream formats.

use std::error::Error;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::root_as_footer;
use markhive_types::Result;

use super::{chunk_of, column_names, decode};
use crate::reader::{Chunk, Opened, Piece, Pieces, Reader};
use crate::source::Bytes;

const FORMAT: &str = "Arrow";

struct Ipc {
    batches: Box<dyn RecordBatchReader + Send>,
    /// What is left of the last stored batch, which may be of any length.
    rest: Option<RecordBatch>,
}

pub fn open_file(mut file: File) -> Result<Opened> {
    decode(FORMAT, || check_footer(&mut file))?;
    decode(FORMAT, || FileReader::try_new_buffered(file, None)).map(opened)
}

/// The library fills as much memory as the footer claims for a block, before it finds that the file is shorter.
fn check_footer(file: &mut File) -> Result<(), Box<dyn Error>> {
    let mut tail = [0; 10];
    let footer_end = file.seek(SeekFrom::End(-(tail.len() as i64)))?;
    file.read_exact(&mut tail)?;
    let footer_bytes = read_footer_length(tail)?;
    let footer_start = footer_end.checked_sub(footer_bytes as u64).ok_or("the footer is longer than the file")?;
    let mut footer = vec![0; footer_bytes];
    file.seek(SeekFrom::Start(footer_start))?;
    file.read_exact(&mut footer)?;
    let footer = root_as_footer(&footer).map_err(|_| "the footer cannot be read")?;
    let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
    let mut lengths = blocks.flat_map(|block| [block.metaDataLength().into(), block.bodyLength()]);
    if lengths.any(|length| !(0..=footer_start as i64).contains(&length)) {
        return Err("a block is longer than the file".into());
    }
    Ok(())
}

pub fn open_stream(bytes: Bytes) -> Result<Opened> {
    decode(FORMAT, || StreamReader::try_new_buffered(bytes, None)).map(opened)
}

pub fn opened(batches: impl RecordBatchReader + Send + 'static) -> Opened {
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
    fn read(mut self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Pieces {
        Box::new(
            std::iter::from_fn(move || self.next_chunk(&wanted, most_rows).transpose())
                .map(|chunk| chunk.map(Piece::Decoded)),
        )
    }
}
