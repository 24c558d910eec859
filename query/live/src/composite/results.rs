//! Occurrences of a composite event, as rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch, UInt32Array};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field};
use markhive_rows::composite::{Moment, Occurrence, Part};
use markhive_types::{Error, Result};

use super::conditions::Held;
use super::{Plan, Shown};
use crate::{AFTER_ROWS, BEFORE_ROWS, Events, KeyTable};

/// The turn of absolute timers: after the windows that end at their time, and before its rows.
pub const CLOCK_TURN: u64 = 1;

/// An event's place among the detector's turns, which have room for timers of both kinds.
#[inline]
pub fn moment((time, turn): (i64, u64)) -> Moment {
    let turn = if turn == BEFORE_ROWS { 0 } else { turn.min(Moment::TIMERS - 2) + 1 };
    Moment { time, turn }
}

#[inline]
pub fn place(Moment { time, turn }: Moment) -> (i64, u64) {
    (time, if turn >= Moment::TIMERS - 1 { AFTER_ROWS } else { turn.saturating_sub(1) })
}

pub fn events(found: &[(u32, Occurrence)], plan: &Plan, keys: &KeyTable, held: &Held) -> Result<Events> {
    let starts: ScalarBuffer<i64> = found.iter().map(|(_, occurrence)| occurrence.start.time).collect();
    let times: ScalarBuffer<i64> = found.iter().map(|(_, occurrence)| occurrence.end.time).collect();
    let turns = found.iter().map(|(_, occurrence)| place(occurrence.end).1).collect();
    let mut columns = keys.columns(&found.iter().map(|&(key, _)| key).collect::<Vec<_>>())?;
    let time_type = plan.schema.field(columns.len()).data_type();
    for values in [&starts, &times] {
        columns.push(as_times(values.clone(), time_type)?);
    }
    for shown in &plan.shown {
        let (values, offsets) = parts_of(found, shown)?;
        let present = || values.iter().copied().filter(|&value| value != Part::MISSING);
        let own = match plan.leaves.iter().position(|leaf| leaf.node == shown.node) {
            Some(leaf) => {
                let (pool, place_of) = (&held.pools[leaf], |column| held.place_of(leaf, column));
                let places = pool.places(present().map(|row| row as u32));
                shown.columns.iter().map(|&column| pool.column(place_of(column), &places)).collect::<Result<_>>()?
            }
            None => vec![as_times(present().collect(), time_type)?],
        };
        let mut ranks = 0..;
        let rank = |&value: &i64| if value == Part::MISSING { None } else { ranks.next() };
        let spread = values.contains(&Part::MISSING).then(|| values.iter().map(rank).collect::<UInt32Array>());
        for mut column in own {
            if let Some(spread) = &spread {
                column = take(&column, spread, None).map_err(Error::limit)?;
            }
            if let Some(offsets) = offsets.clone() {
                let item = Arc::new(Field::new_list_field(column.data_type().clone(), true));
                column = Arc::new(ListArray::try_new(item, offsets, column, None).map_err(Error::limit)?);
            }
            columns.push(column);
        }
    }
    let rows = RecordBatch::try_new(plan.schema.clone(), columns).map_err(Error::invalid)?;
    Ok(Events { rows, times, starts, turns })
}

pub fn as_times(values: ScalarBuffer<i64>, kind: &DataType) -> Result<ArrayRef> {
    cast(&Int64Array::new(values, None), kind).map_err(Error::invalid)
}

/// A value for each occurrence, or else the lists' values and where each list ends.
fn parts_of(found: &[(u32, Occurrence)], shown: &Shown) -> Result<(Vec<i64>, Option<OffsetBuffer<i32>>)> {
    let own = |part: &Part| (part.node as usize == shown.node).then_some(part.value);
    if !shown.is_list {
        let value = |(_, occurrence): &(u32, Occurrence)| occurrence.parts().iter().find_map(own);
        return Ok((found.iter().map(|found| value(found).unwrap_or(Part::MISSING)).collect(), None));
    }
    let (mut values, mut ends) = (Vec::new(), vec![0]);
    for (_, occurrence) in found {
        values.extend(occurrence.parts().iter().filter_map(own));
        ends.push(i32::try_from(values.len()).map_err(|_| Error::limit("a composite event gathers too many rows"))?);
    }
    Ok((values, Some(OffsetBuffer::new(ends.into()))))
}
