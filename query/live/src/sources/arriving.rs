//! Pipes and growing files, whose rows are taken in the order in which they come.

use std::path::Path;

use markhive_files::{Arrival, ReadOptions, read_live};
use markhive_types::{Context, Error, IoContext, Result};

use super::{Courier, Parcel, Position, notice_other_file};
use crate::run::Columns;

fn parcel(arrival: Arrival, position: Option<Position>) -> Result<Parcel> {
    let Arrival { shape, rows, bad, may_gain_columns, .. } = arrival;
    let columns = Columns::of_file(&shape)?;
    let columns = if rows.num_rows() > 0 { columns } else { columns.without_clock() };
    Ok(Parcel { columns, rows, bad, position, may_gain_columns })
}

pub fn pipe(path: &Path, options: &ReadOptions, courier: &Courier, context: &Context) -> Result<()> {
    read_live(path, false, 0, &mut Vec::new(), options, context, &mut |arrival| courier.deliver(parcel(arrival, None)?))
}

/// Where to begin following a file.
pub fn start_of(path: &Path, saved: Option<Position>, context: &Context) -> Result<Position> {
    path.metadata().for_path(path)?;
    let Some(saved) = saved.filter(|saved| saved.end > 0) else { return Ok(Position::default()) };
    if !saved.mark.begins(path, context)? {
        notice_other_file(path, context);
        return Ok(Position::default());
    }
    if saved.first + saved.taken < saved.end {
        let error = Error::invalid("the last run took this as a finished file, and stopped part of the way through");
        return Err(error.fix("run once more without --follow, and with --keep-open").in_file(path.display()));
    }
    Ok(saved)
}

/// Ends only with an error, or when it is cancelled.
pub fn follow(
    path: &Path,
    mut options: ReadOptions,
    from: Position,
    courier: &Courier,
    context: &Context,
) -> Result<()> {
    let (mut skip, mut rows, mut header) = (from.mark.bytes, from.end, Vec::new());
    loop {
        let mut latest = None;
        read_live(path, true, skip, &mut header, &options, context, &mut |arrival| {
            rows += arrival.rows.num_rows() as u64;
            if arrival.rows.num_rows() > 0 {
                latest = Some(arrival.shape.schema.clone());
            }
            let position = Position { mark: arrival.mark, first: rows, end: rows, taken: 0 };
            courier.deliver(parcel(arrival, Some(position).filter(|position| position.mark.bytes > skip))?)
        })?;
        context.notice(format_args!("{} was cut short or replaced, so it is read from its start", path.display()));
        (skip, rows, options.stored) = (0, 0, latest.or(options.stored));
    }
}
