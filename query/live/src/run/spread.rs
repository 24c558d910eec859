//! Deals a batch's rows out to many readers at once.
//!
//! Taking each reader's rows in turn would miss the cache at every value. This reads each column once, in order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type, TimeUnit, TimestampNanosecondType};
use markhive_types::{Error, Result};

use crate::Events;

pub struct Spread<'a> {
    /// A row and its hand, in order of row.
    pub picks: &'a [(u32, u32)],
    /// How many rows each hand gets.
    pub counts: &'a [usize],
}

impl Spread<'_> {
    fn values<T>(&self, value: impl Fn(usize) -> T) -> Vec<Vec<T>> {
        let mut hands: Vec<_> = self.counts.iter().map(|&count| Vec::with_capacity(count)).collect();
        self.picks.iter().for_each(|&(row, hand)| hands[hand as usize].push(value(row as usize)));
        hands
    }

    fn numbers<T: ArrowPrimitiveType>(&self, column: &ArrayRef) -> Vec<ArrayRef> {
        let values = &column.as_primitive::<T>().values()[..];
        let array =
            |hand: Vec<_>| PrimitiveArray::<T>::new(hand.into(), None).with_data_type(column.data_type().clone());
        self.values(|row| values[row]).into_iter().map(|hand| Arc::new(array(hand)) as _).collect()
    }

    fn texts(&self, column: &StringArray) -> Vec<ArrayRef> {
        const SHORT: usize = 16;
        let (bytes, offsets) = (column.value_data(), column.value_offsets());
        let usual = (offsets[column.len()] - offsets[0]) as usize / column.len() + 1;
        let room = |&count: &usize| (Vec::with_capacity(count * usual + SHORT), Vec::with_capacity(count + 1));
        let mut hands: Vec<(Vec<u8>, Vec<i32>)> = self.counts.iter().map(room).collect();
        hands.iter_mut().for_each(|(_, ends)| ends.push(0));
        for &(row, hand) in self.picks {
            let (start, end) = (offsets[row as usize] as usize, offsets[row as usize + 1] as usize);
            let (text, ends) = &mut hands[hand as usize];
            let length = text.len() + end - start;
            // A copy of a fixed length is one instruction.
            match bytes[start..].first_chunk::<SHORT>() {
                Some(short) if end - start <= SHORT => text.extend_from_slice(short),
                _ => text.extend_from_slice(&bytes[start..end]),
            }
            text.truncate(length);
            ends.push(length as i32);
        }
        let array =
            |(text, ends): (Vec<u8>, Vec<i32>)| StringArray::new(OffsetBuffer::new(ends.into()), text.into(), None);
        hands.into_iter().map(|hand| Arc::new(array(hand)) as _).collect()
    }

    fn column(&self, column: &ArrayRef) -> Result<Vec<ArrayRef>> {
        Ok(match (column.data_type(), column.null_count()) {
            (DataType::Int64, 0) => self.numbers::<Int64Type>(column),
            (DataType::Float64, 0) => self.numbers::<Float64Type>(column),
            (DataType::Timestamp(TimeUnit::Nanosecond, _), 0) => self.numbers::<TimestampNanosecondType>(column),
            (DataType::Utf8, 0) => self.texts(column.as_string()),
            _ => {
                let hands = self.values(|row| row as u32).into_iter();
                hands
                    .map(|rows| take(column, &UInt32Array::from(rows), None).map_err(Error::limit))
                    .collect::<Result<_>>()?
            }
        })
    }

    /// Each hand's events. There must be some.
    pub fn events(&self, events: &Events) -> Result<Vec<Events>> {
        let columns = events.rows.columns().iter().map(|column| self.column(column).map(Vec::into_iter));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let starts = (!events.starts.ptr_eq(&events.times)).then(|| self.values(|row| events.starts[row]));
        let mut starts = starts.into_iter().flatten();
        let places = self.values(|row| events.times[row]).into_iter().zip(self.values(|row| events.turns[row]));
        let hand = |(times, turns)| {
            let rows =
                RecordBatch::try_new(events.rows.schema(), columns.iter_mut().flat_map(Iterator::next).collect());
            let mut hand = Events::points(rows.map_err(Error::limit)?, times, turns);
            hand.starts = starts.next().map_or(hand.starts, Into::into);
            Ok(hand)
        };
        places.map(hand).collect()
    }
}
