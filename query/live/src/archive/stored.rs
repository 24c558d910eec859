//! Reading stored streams back, in order of time or as they arrived.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray};
use arrow::compute::filter_record_batch;
use markhive_archive::Archive;
use markhive_engine::{EventStream, Rows, sort_rows};
use markhive_types::{Context, Error, Result};

use super::record::{Lane, Record};
use super::{ARRIVAL, manifest};
use crate::run::{Batches, Columns, Player, integers, play, share_of};
use crate::saved;

/// An event stream, as a source.
pub struct Stored {
    pub(super) archive: Archive,
    pub(super) stream: Arc<EventStream>,
    pub columns: Columns,
    /// The earliest rows, which it no longer has.
    pub(super) dropped: u64,
}

/// The stream that a name stands for, in any letter case, or else the name itself.
pub fn spelled<'a>(name: &str, streams: impl Iterator<Item = &'a String>) -> String {
    let alike = streams.filter(|stream| stream.to_lowercase() == name.to_lowercase());
    alike.min_by_key(|stream| *stream != name).map_or(name, String::as_str).to_owned()
}

impl Stored {
    pub fn open(archive: &Archive, name: &str) -> Result<Self> {
        let stream = Arc::new(EventStream::open(archive, name)?);
        let columns =
            Columns::of_file(stream.shape()).map_err(|error| error.in_file(format_args!("stream `{name}`")))?;
        let columns = if stream.rows() > 0 { columns } else { columns.without_clock() }.without(ARRIVAL);
        Ok(Self { archive: archive.clone(), dropped: stream.dropped_rows()?, stream, columns })
    }

    pub fn open_if_there(archive: &Archive, name: &str) -> Result<Option<Self>> {
        manifest(archive)?.streams.contains_key(name).then(|| Self::open(archive, name)).transpose()
    }

    /// All that it has had.
    pub fn rows(&self) -> u64 {
        self.dropped + self.stream.rows()
    }

    pub(super) fn arrival_column(&self) -> Option<usize> {
        self.stream.arrival_column()
    }

    pub fn lacks_rows_of(&self, lane: &Lane) -> bool {
        self.dropped as i64 >= lane.first_arrival
    }

    pub fn last_arrival(&self) -> Result<i64> {
        let range = self.arrival_column().map(|column| self.stream.integer_range(column)).transpose()?;
        Ok(range.flatten().map_or(0, |(_, last)| last))
    }

    /// Whether it has rows that this lane's watch did not store, before or since the record was read.
    pub fn has_rows_besides(&self, lane: &Lane) -> Result<bool> {
        Ok(self.stream.rows() as i64 != self.last_arrival()? - lane.first_arrival + 1)
    }

    /// Ties are in order of entity.
    pub fn by_time(&self, context: &Context) -> Result<Rows> {
        let (rows, shape) = (self.stream.all_rows(context)?, self.stream.shape());
        match shape.entity.and(shape.time) {
            Some(time) => sort_rows(rows, time, self.archive.scratch(), context),
            None => Ok(rows),
        }
    }

    fn by_arrival(&self, lane: &Lane, context: &Context) -> Result<Rows> {
        if self.lacks_rows_of(lane) {
            let cause = format!("the oldest rows of `{}` were dropped just as they were needed", lane.stream);
            return Err(Error::conflict(cause).fix("run the command again"));
        }
        let (rows, column) = (self.stream.all_rows(context)?, self.arrival_column().ok_or_else(saved::damaged)?);
        let (schema, own) = (rows.schema(), lane.first_arrival..lane.first_arrival + lane.rows as i64);
        let rows = rows.map(move |batch| {
            let batch = batch?;
            let (arrivals, numbers) = (batch.column(column), integers(batch.column(column)));
            let is_own = (0..batch.num_rows()).map(|row| arrivals.is_valid(row) && own.contains(&numbers[row]));
            filter_record_batch(&batch, &BooleanArray::from(is_own.collect::<Vec<_>>())).map_err(Error::limit)
        });
        sort_rows(Rows::new(schema, rows), column, self.archive.scratch(), context)
    }
}

impl Record {
    /// Gives `player` every step that the watch took.
    pub fn play(&self, archive: &Archive, player: Player, context: &Context) -> Result<()> {
        let share = share_of(context, self.lanes.len())?;
        let rows = |lane: &Lane| -> Result<Batches> {
            if lane.rows == 0 {
                return Ok(Box::new(std::iter::empty()));
            }
            Ok(Box::new(Stored::open(archive, &lane.stream)?.by_arrival(lane, &share)?))
        };
        let lanes = self.lanes.iter().map(rows).collect::<Result<_>>()?;
        play(self.steps(), lanes, &mut |step, rows| context.check_cancelled().and_then(|()| player(step, rows)))
    }
}
