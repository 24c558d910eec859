//! Hands a stream's events to the statements that read it, and to each only those with the keys that it wants.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Schema};
use markhive_engine::Value;
use markhive_types::Result;

use crate::{Events, KeyTable};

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
    /// Each with its rows of the current batch.
    readers: Vec<(Reader, Vec<u32>)>,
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
    pub fn add(&mut self, reader: Reader, only: Option<&(usize, Vec<Value>)>, schema: &Schema) -> Result<()> {
        let only =
            only.and_then(|(column, values)| Some((*column, as_column(values, schema.field(*column).data_type())?)));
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
        readers.push((reader, Vec::new()));
        Ok(())
    }

    pub fn has_readers(&self) -> bool {
        !self.unfiltered.is_empty() || !self.by_key.is_empty()
    }

    /// Calls `give` for each reader that gets any of the events.
    pub fn send(&mut self, events: &Events, mut give: impl FnMut(Reader, Events)) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.unfiltered.iter().for_each(|&reader| give(reader, events.clone()));
        for ByKey { column, keys, wanted_by, readers } in &mut self.by_key {
            let ids = keys.find(&events.rows.columns()[*column..=*column], events.len())?;
            for (row, id) in (0..).zip(ids) {
                for &reader in wanted_by.get(id as usize).into_iter().flatten() {
                    readers[reader as usize].1.push(row);
                }
            }
            for (reader, rows) in readers.iter_mut().filter(|(_, rows)| !rows.is_empty()) {
                give(*reader, if rows.len() == events.len() { events.clone() } else { events.take(rows)? });
                rows.clear();
                // One busy key after another would otherwise leave every reader with room for a whole batch.
                rows.shrink_to(1024);
            }
        }
        Ok(())
    }
}
