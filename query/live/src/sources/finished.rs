//! A file that is all there. It is read to its end to settle its types, find its bad rows and see whether it is in
//! order of time, before the rules get any of it. So no result is printed that a later row would prove wrong. One that
//! is too large to keep in memory is then read again.

use std::ops::Range;
use std::path::Path;

use arrow::array::RecordBatch;
use markhive_archive::Archive;
use markhive_engine::{Rows, sort_rows};
use markhive_files::{Dataset, ReadOptions};
use markhive_types::{Context, Result};

use super::{Courier, Parcel, Position, notice_other_file};
use crate::row_bytes;
use crate::run::{Aside, Columns, integers};

pub struct Finished {
    dataset: Dataset,
    columns: Columns,
    /// All the rows, if they fit in an eighth of the memory.
    kept: Option<Vec<RecordBatch>>,
    /// The last row that is earlier than the one before it.
    last_descent: Option<u64>,
    /// What is left of the rows that the last run knew of, and then the newer ones.
    stretches: [Position; 2],
}

impl Finished {
    /// `saved` is `None` if no position is kept. A bad row is an error, unless there is somewhere to set it `aside`.
    pub fn open(
        path: &Path,
        mut options: ReadOptions,
        saved: Option<Position>,
        aside: Option<&mut Aside>,
        context: &Context,
    ) -> Result<Self> {
        let rejects = aside.is_some().then(tempfile::NamedTempFile::new).transpose()?;
        options.rejects = rejects.as_ref().map(|file| file.path().to_owned());
        let mut dataset = Dataset::open(&[path.to_owned()], &options, context)?;
        let mark = saved.map(|_| dataset.mark(u64::MAX)).transpose()?.unwrap_or_default();
        let (rows, last_descent, kept) = dataset.load(|shape, batches| {
            let (mut rows, mut latest, mut last_descent) = (0, i64::MIN, None);
            let (mut kept, mut bytes) = (Some(Vec::new()), 0);
            for batch in batches {
                let batch = batch?;
                for &time in &integers(batch.column(shape.time.unwrap_or(0))) {
                    last_descent = if time < latest { Some(rows) } else { last_descent };
                    (rows, latest) = (rows + 1, time);
                }
                bytes += row_bytes(&batch);
                kept.take_if(|_| bytes > context.memory() / 8);
                if let Some(kept) = &mut kept {
                    kept.push(batch);
                }
            }
            Ok((rows, last_descent, kept))
        })?;
        let mut old = saved.unwrap_or_default();
        if old.end > 0 && (old.end > rows || old.mark != mark && dataset.mark(old.mark.bytes)? != old.mark) {
            notice_other_file(path, context);
            old = Position::default();
        }
        if old.end > 0 && old.mark != mark && dataset.has_line_across(old.mark)? {
            context.notice(format_args!(
                "{}: the last run took a line that was half written, and its row is stored as it was then; \
                 --follow waits for line ends",
                path.display()
            ));
        }
        if let Some((aside, file)) = aside.zip(rejects).filter(|_| old.end == 0 || old.mark != mark) {
            aside.copy_bad(file.path(), dataset.rejected())?;
        }
        let columns = Columns::of_file(dataset.shape())?;
        let stretches = [old, Position { mark, first: old.end, end: rows, taken: 0 }];
        let columns = if rows > 0 { columns } else { columns.without_clock() };
        Ok(Self { dataset, columns, kept, last_descent, stretches })
    }

    fn rows_of(&mut self, Position { first, end, .. }: Position) -> Result<Rows> {
        let schema = self.dataset.shape().schema.clone();
        Ok(match self.kept.take() {
            Some(kept) => Rows::new(schema, within(kept.into_iter().map(Ok), first..end)),
            None => Rows::new(schema, within(self.dataset.reload()?, first..end)),
        })
    }

    pub fn send(mut self, courier: &Courier, context: &Context) -> Result<()> {
        let shape = self.dataset.shape().clone();
        courier.deliver(Parcel::new(&self.columns, RecordBatch::new_empty(shape.schema.clone()), None))?;
        for mut position in self.stretches.into_iter().filter(|it| it.first + it.taken < it.end) {
            let mut rows = self.rows_of(position)?;
            if self.last_descent.is_some_and(|row| row > position.first) {
                rows = sort_rows(rows, shape.time.unwrap_or(0), Archive::at(std::env::temp_dir()).scratch(), context)?;
            }
            for batch in within(rows, position.taken..u64::MAX) {
                let batch = batch?;
                position.taken += batch.num_rows() as u64;
                courier.deliver(Parcel::new(&self.columns, batch, Some(position)))?;
            }
        }
        Ok(())
    }
}

/// The rows at these places.
fn within(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    wanted: Range<u64>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let slices = batches.scan(0, move |first, batch| {
        (*first < wanted.end).then(|| {
            let batch = batch?;
            let rows = batch.num_rows() as u64;
            let [start, end] = [wanted.start, wanted.end].map(|row| row.saturating_sub(*first).min(rows) as usize);
            *first += rows;
            Ok(batch.slice(start, end - start))
        })
    });
    slices.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
}
