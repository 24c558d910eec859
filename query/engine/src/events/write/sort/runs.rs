//! Sorted runs of rows in scratch files, and their merge.

use std::fs::File;
use std::io::{self, BufReader, Seek};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use markhive_archive::Scratch;
use markhive_files::Shape;
use markhive_types::{Context, Error, Result, gallop};

use super::keyed::Keyed;
use super::weave::Weave;

/// Rows in order, as Arrow IPC. The file is read and not mapped, so that it never counts as memory.
pub(super) struct Run {
    file: File,
    /// What its largest batch takes in a merge.
    pub batch_cost: usize,
}

impl Run {
    pub fn write(
        batches: impl Iterator<Item = Result<RecordBatch>>,
        shape: &Shape,
        scratch: &Scratch,
        context: &Context,
    ) -> Result<Self> {
        let (mut file, mut batch_cost) = (scratch.file()?, 0);
        let mut writer = StreamWriter::try_new_buffered(&mut file, &shape.schema).map_err(spill_error)?;
        for batch in batches {
            context.check_cancelled()?;
            let batch = Keyed::new(batch?, shape);
            batch_cost = batch_cost.max(super::cost(&batch));
            writer.write(&batch.batch).map_err(spill_error)?;
        }
        writer.finish().and_then(|()| writer.flush()).map_err(spill_error)?;
        drop(writer);
        file.rewind()?;
        Ok(Self { file, batch_cost })
    }
}

/// A run that is being read.
struct Cursor {
    /// What is left of its current batch. Never empty.
    head: Keyed,
    rest: StreamReader<BufReader<File>>,
}

impl Cursor {
    fn next_of(mut rest: StreamReader<BufReader<File>>, shape: &Shape) -> Result<Option<Self>> {
        let batch = rest.next().transpose().map_err(spill_error)?;
        Ok(batch.map(|batch| Self { head: Keyed::new(batch, shape), rest }))
    }
}

/// The rows of some runs in order, with one batch of each in memory. Of tied rows, the earlier run's come first.
pub(super) struct Merge {
    cursors: Vec<Cursor>,
    round: Weave,
    shape: Shape,
    batch_bytes: usize,
}

impl Merge {
    pub fn new(runs: impl IntoIterator<Item = Run>, shape: &Shape, batch_bytes: usize) -> Result<Self> {
        let open =
            |run: Run| Cursor::next_of(StreamReader::try_new_buffered(run.file, None).map_err(spill_error)?, shape);
        let cursors = runs.into_iter().map(open).filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(Self { cursors, round: Weave::new(Vec::new(), batch_bytes), shape: shape.clone(), batch_bytes })
    }

    /// Takes the rows that no unread one can precede: all up to the end of the batch that ends first.
    fn take_round(&mut self) -> Result<Vec<Keyed>> {
        let heads = || self.cursors.iter().map(|cursor| &cursor.head).enumerate();
        let bound = heads().map(|(run, head)| (head.key(head.len() - 1), run)).min();
        let count = |(run, head): (usize, &Keyed)| gallop(0, head.len(), |row| Some((head.key(row), run)) <= bound);
        let counts: Vec<_> = heads().map(count).collect();
        let mut taken = Vec::new();
        for (Cursor { head, rest }, count) in std::mem::take(&mut self.cursors).into_iter().zip(counts) {
            if count == head.len() {
                taken.push(head);
                self.cursors.extend(Cursor::next_of(rest, &self.shape)?);
            } else if count == 0 {
                self.cursors.push(Cursor { head, rest });
            } else {
                taken.push(head.slice(0..count, &self.shape));
                self.cursors.push(Cursor { head: head.slice(count..head.len(), &self.shape), rest });
            }
        }
        Ok(taken)
    }
}

impl Iterator for Merge {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.round.next().or_else(|| {
            // The last round's blocks go before more are read.
            self.round = Weave::new(Vec::new(), self.batch_bytes);
            match self.take_round() {
                Ok(blocks) => self.round = Weave::new(blocks, self.batch_bytes),
                Err(error) => return Some(Err(error)),
            }
            self.round.next()
        })
    }
}

fn spill_error(error: ArrowError) -> Error {
    let error = match error {
        ArrowError::IoError(_, error) => error,
        other => io::Error::other(other),
    };
    Error::from(error).in_file("a temporary file in the archive")
}
