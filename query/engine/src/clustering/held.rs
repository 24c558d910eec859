//! Rows that can be read again: from memory or, if they outgrow a quarter of it, from a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use markhive_archive::Archive;
use markhive_types::{Context, Error, Result};

/// The most cells in a batch, which bounds each copy that is made of one.
const BATCH_CELLS: usize = 1 << 19;

pub struct Held {
    schema: SchemaRef,
    /// The rows after those in the file.
    batches: Arc<[RecordBatch]>,
    /// It has one cursor, so a pass must end before the next begins.
    file: Option<File>,
    len: usize,
    context: Context,
}

impl Held {
    /// `look` sees each batch, with the number of rows before it.
    pub fn take_in(
        rows: crate::Rows,
        context: &Context,
        mut look: impl FnMut(usize, &RecordBatch) -> Result<()>,
    ) -> Result<Self> {
        let (schema, mut batches, mut bytes, mut len) = (rows.schema(), Vec::new(), 0, 0);
        let step = (BATCH_CELLS / schema.fields().len().max(1)).max(1);
        let mut writer: Option<StreamWriter<BufWriter<File>>> = None;
        for batch in rows {
            let batch = batch?;
            context.check_cancelled()?;
            look(len, &batch)?;
            let (count, starts) = (batch.num_rows(), (0..batch.num_rows()).step_by(step));
            batches.extend(starts.map(|start| batch.slice(start, step.min(count - start))));
            let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0));
            (len, bytes) = (len + count, bytes + sizes.sum::<usize>());
            if writer.is_none() && bytes > context.memory() / 4 {
                let file = Archive::at(std::env::temp_dir()).scratch().file()?;
                writer = Some(StreamWriter::try_new_buffered(file, &schema).map_err(spill_error)?);
            }
            if let Some(writer) = &mut writer {
                batches.drain(..).try_for_each(|batch| writer.write(&batch)).map_err(spill_error)?;
            }
        }
        let finish =
            |writer: StreamWriter<BufWriter<File>>| Ok(writer.into_inner()?.into_inner().map_err(io::Error::from)?);
        let file = writer.map(finish).transpose().map_err(spill_error)?;
        Ok(Self { schema, batches: batches.into(), file, len, context: context.clone() })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Each batch, with the number of rows before it.
    pub fn pass(&self) -> Result<impl Iterator<Item = Result<(usize, RecordBatch)>> + Send + use<>> {
        let open = |file: &File| {
            let mut file = file.try_clone()?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        };
        let spilled = self.file.as_ref().map(open).transpose().map_err(spill_error)?;
        let (batches, context, mut before) = (self.batches.clone(), self.context.clone(), 0);
        let in_memory = (0..batches.len()).map(move |number| Ok(batches[number].clone()));
        Ok(spilled.into_iter().flatten().chain(in_memory).map(move |batch| {
            context.check_cancelled()?;
            let batch = batch.map_err(spill_error)?;
            before += batch.num_rows();
            Ok((before - batch.num_rows(), batch))
        }))
    }

    /// These rows, which must be in order, a few at a time.
    pub fn some<'a>(&self, mut rows: &'a [usize]) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        let mut take = move |(first, batch): (usize, RecordBatch)| {
            let here = rows.split_off(..rows.partition_point(|&row| row < first + batch.num_rows()))?;
            if here.len() == batch.num_rows() {
                return Some(Ok(batch));
            }
            (!here.is_empty()).then(|| reordered(&batch, here.iter().map(|row| row - first)))
        };
        Ok(self.pass()?.filter_map(move |batch| batch.map_or_else(|error| Some(Err(error)), &mut take)))
    }

    /// These distinct rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Result<RecordBatch> {
        let mut sorted = rows.to_vec();
        sorted.sort_unstable();
        let parts = self.some(&sorted)?.collect::<Result<Vec<_>>>()?;
        let all = concat_batches(&self.schema, &parts).map_err(Error::limit)?;
        reordered(&all, rows.iter().map(|row| sorted.partition_point(|other| other < row)))
    }
}

fn reordered(batch: &RecordBatch, rows: impl Iterator<Item = usize>) -> Result<RecordBatch> {
    take_record_batch(batch, &UInt32Array::from_iter_values(rows.map(|row| row as u32))).map_err(Error::limit)
}

fn spill_error(error: ArrowError) -> Error {
    Error::from(io::Error::other(error))
        .fix("set TMPDIR to a directory that can hold the table")
        .in_file("a temporary file")
}
