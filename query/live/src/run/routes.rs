//! Hands a stream's events to the statements that read it, and to each only those with the keys that it wants.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema};
use markhive_engine::Value;
use markhive_types::Result;

use super::spread::Spread;
use crate::{Events, Input, KeyTable, Within};

/// A statement, and one of its inputs.
pub type Reader = (usize, usize);

#[derive(Default)]
pub struct Routes {
    unfiltered: Vec<Reader>,
    by_key: Vec<ByKey>,
}

/// The readers that choose their rows by one column.
struct ByKey {
    column: usize,
    keys: KeyTable,
    /// For each key, places in `readers`.
    wanted_by: Vec<Vec<u32>>,
    readers: Vec<(Reader, Option<Within>)>,
}

/// A column of numbers.
enum Numbers<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Other,
}

impl<'a> Numbers<'a> {
    fn of(column: &'a ArrayRef) -> Self {
        match column.data_type() {
            DataType::Int64 => Self::Integers(column.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Self::Floats(column.as_primitive::<Float64Type>().values()),
            _ => Self::Other,
        }
    }

    /// Rounding keeps the order, so it can only let in a row too many.
    #[inline]
    fn is_outside(&self, row: usize, within: &Within) -> bool {
        let value = match self {
            Self::Integers(values) => values[row] as f64,
            Self::Floats(values) => values[row],
            Self::Other => return false,
        };
        (value < within.least) | (value > within.most)
    }
}

impl ByKey {
    /// Each row with each of the readers that want it.
    fn picks(&self, events: &Events) -> Result<Vec<(u32, u32)>> {
        let ids = self.keys.find(&events.rows.columns()[self.column..=self.column], events.len())?;
        let (numbers, mut picks): (Vec<_>, _) = (events.rows.columns().iter().map(Numbers::of).collect(), Vec::new());
        for (row, id) in ids.into_iter().enumerate() {
            for &reader in self.wanted_by.get(id as usize).into_iter().flatten() {
                let within = self.readers[reader as usize].1.as_ref();
                if !within.is_some_and(|within| numbers[within.column].is_outside(row, within)) {
                    picks.push((row as u32, reader));
                }
            }
        }
        Ok(picks)
    }

    fn send(&self, events: &Events, give: &mut impl FnMut(Reader, Events)) -> Result<()> {
        let mut picks = self.picks(events)?;
        if picks.is_empty() {
            return Ok(());
        }
        let (mut hands, mut takers, mut counts) = (vec![None; self.readers.len()], Vec::new(), Vec::new());
        for (_, reader) in &mut picks {
            *reader = *hands[*reader as usize].get_or_insert_with(|| {
                takers.push(self.readers[*reader as usize].0);
                counts.push(0);
                counts.len() as u32 - 1
            });
            counts[*reader as usize] += 1;
        }
        if counts.iter().all(|&count| count == events.len()) {
            takers.into_iter().for_each(|reader| give(reader, events.clone()));
            return Ok(());
        }
        let dealt = Spread { picks: &picks, counts: &counts }.events(events)?;
        takers.into_iter().zip(dealt).for_each(|(reader, events)| give(reader, events));
        Ok(())
    }
}

/// `None` if rows of this type cannot be routed by these values.
fn as_column(values: &[Value], kind: &DataType) -> Option<ArrayRef> {
    let values = values.iter();
    Some(match kind {
        DataType::Int64 => {
            let integers = values.map(|value| if let Value::Integer(it) = value { Some(*it) } else { None });
            Arc::new(Int64Array::from(integers.collect::<Option<Vec<_>>>()?))
        }
        DataType::Float64 => {
            let floats = values.map(|value| if let Value::Float(it) = value { Some(*it) } else { None });
            Arc::new(Float64Array::from(floats.collect::<Option<Vec<_>>>()?))
        }
        DataType::Utf8 => {
            let texts = values.map(|value| if let Value::Text(it) = value { Some(it.as_str()) } else { None });
            Arc::new(StringArray::from(texts.collect::<Option<Vec<_>>>()?))
        }
        _ => return None,
    })
}

impl Routes {
    pub fn add(&mut self, reader: Reader, input: &Input, schema: &Schema) -> Result<()> {
        let only = input
            .only
            .as_ref()
            .and_then(|(column, values)| Some((*column, as_column(values, schema.field(*column).data_type())?)));
        let Some((column, values)) = only else {
            self.unfiltered.push(reader);
            return Ok(());
        };
        let place = self.by_key.iter().position(|route| route.column == column).unwrap_or(self.by_key.len());
        if place == self.by_key.len() {
            let keys = KeyTable::new(&[values.data_type().clone()])?;
            self.by_key.push(ByKey { column, keys, wanted_by: Vec::new(), readers: Vec::new() });
        }
        let ByKey { keys, wanted_by, readers, .. } = &mut self.by_key[place];
        let (count, number) = (values.len(), readers.len() as u32);
        let ids = keys.ids(&[values], count)?;
        wanted_by.resize_with(keys.slots(), Vec::new);
        for id in ids {
            if wanted_by[id as usize].last() != Some(&number) {
                wanted_by[id as usize].push(number);
            }
        }
        readers.push((reader, input.within));
        Ok(())
    }

    pub fn has_readers(&self) -> bool {
        !self.unfiltered.is_empty() || !self.by_key.is_empty()
    }

    /// Leaves out the events that no reader wants, if those are most of them.
    pub fn sift(&self, events: Events) -> Result<Events> {
        if !self.unfiltered.is_empty() {
            return Ok(events);
        }
        let mut wanted = Vec::new();
        for route in &self.by_key {
            wanted.extend(route.picks(&events)?.into_iter().map(|(row, _)| row));
        }
        wanted.sort_unstable();
        wanted.dedup();
        if wanted.len() > events.len() / 2 { Ok(events) } else { events.take(&wanted) }
    }

    /// Calls `give` for each reader that gets any of the events.
    pub fn send(&self, events: &Events, mut give: impl FnMut(Reader, Events)) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.unfiltered.iter().for_each(|&reader| give(reader, events.clone()));
        self.by_key.iter().try_for_each(|route| route.send(events, &mut give))
    }
}
