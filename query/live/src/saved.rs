//! State as bytes: postcard for structures, and Arrow IPC for the rows inside them.
//!
//! [`Events`] and [`KeyTable`](crate::KeyTable) can be fields of a structure that derives serde's traits. So can a
//! `RecordBatch`, with `#[serde(with = "crate::saved::rows")]`.

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use markhive_types::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Events;

pub fn encode(state: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(state).map_err(|error| Error::limit(format!("the state cannot be saved: {error}")))
}

pub fn decode<T: DeserializeOwned>(saved: &[u8]) -> Result<T> {
    postcard::from_bytes(saved).map_err(|_| damaged())
}

/// The error for saved state that makes no sense.
pub fn damaged() -> Error {
    Error::damaged("the saved state").fix("restore the archive from a backup, or watch under another --name")
}

pub fn encode_rows(rows: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref()).map_err(Error::limit)?;
    writer.write(rows).and_then(|()| writer.into_inner()).map_err(Error::limit)
}

pub fn decode_rows(saved: &[u8]) -> Result<RecordBatch> {
    let mut reader = StreamReader::try_new(saved, None).map_err(|_| damaged())?;
    reader.next().and_then(|rows| rows.ok()).ok_or_else(damaged)
}

/// For `#[serde(with)]` on a `RecordBatch`.
pub mod rows {
    use super::*;

    pub fn serialize<S: Serializer>(rows: &RecordBatch, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&encode_rows(rows).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<RecordBatch, D::Error> {
        decode_rows(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
struct SavedEvents {
    #[serde(with = "rows")]
    rows: RecordBatch,
    times: Vec<i64>,
    /// `None` if they are the times.
    starts: Option<Vec<i64>>,
    turns: Vec<u64>,
}

impl Serialize for Events {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let starts = (self.starts != self.times).then(|| self.starts.to_vec());
        SavedEvents { rows: self.rows.clone(), times: self.times.to_vec(), starts, turns: self.turns.to_vec() }
            .serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Events {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let SavedEvents { rows, times, starts, turns } = SavedEvents::deserialize(deserializer)?;
        let mut events = Self::points(rows, times, turns);
        events.starts = starts.map_or(events.starts, Into::into);
        Ok(events)
    }
}
