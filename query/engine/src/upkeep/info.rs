//! Describing streams.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use markhive_archive::Archive;
use markhive_archive::segment::Encodings;
use markhive_types::Result;
use markhive_types::time::Clock;
use serde::Serialize;
use serde_json::Value;

use super::{chosen, for_each_stream};
use crate::Rows;
use crate::stream::MarkovStream;
use crate::write::{Correlations, Layout};

/// What a stream holds, and how. Times and the step are numbers if the stream's times are integers, and else text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StreamInfo {
    pub name: String,
    /// `markov`.
    pub kind: &'static str,
    pub states: Vec<String>,
    pub groups: BTreeMap<String, Vec<String>>,
    pub entities: u64,
    pub runs: u64,
    pub steps: u64,
    pub first_time: Value,
    pub last_time: Value,
    /// Absent if the times are integers.
    pub zone: Option<String>,
    /// Absent unless every gap inside every run is the same.
    pub step: Option<Value>,
    pub layout: Layout,
    /// How many blocks have each encoding. Those not in use are left out.
    pub encodings: BTreeMap<&'static str, u64>,
    /// Appends can bring in several kinds.
    pub correlations: Vec<Correlations>,
    pub segments: u64,
    /// Indexes included.
    pub bytes: u64,
    pub index_bytes: u64,
}

/// Describes one stream, or all, in order of name.
pub fn info(archive: &Archive, stream: Option<&str>) -> Result<Vec<StreamInfo>> {
    let snapshot = archive.snapshot(stream)?;
    for_each_stream(&chosen(&snapshot, stream)?, |name| describe(&MarkovStream::from_snapshot(&snapshot, name)?))
}

fn describe(stream: &MarkovStream) -> Result<StreamInfo> {
    let (details, entry, clock) = (stream.details(), stream.entry(), stream.clock());
    let shown = |value: i64, show: fn(Clock, i64) -> String| match clock {
        Clock::Integer => Value::from(value),
        Clock::Timestamp(_) => Value::from(show(clock, value)),
    };
    let named = |members: &[u16]| members.iter().map(|&state| details.states[usize::from(state)].clone()).collect();
    let (first, last) = first_and_last_time(stream)?;
    Ok(StreamInfo {
        name: stream.name().to_owned(),
        kind: "markov",
        states: details.states.clone(),
        groups: details.groups.iter().map(|(name, members)| (name.clone(), named(members))).collect(),
        entities: stream.entities().len() as u64,
        runs: stream.runs(),
        steps: stream.steps(),
        first_time: shown(first, Clock::show),
        last_time: shown(last, Clock::show),
        zone: if let Clock::Timestamp(zone) = clock { Some(zone.name().to_owned()) } else { None },
        step: stream.even_step().map(|step| shown(step, Clock::show_gap)),
        layout: details.layout,
        encodings: encodings(stream)?,
        correlations: details.correlations.iter().copied().collect(),
        segments: entry.segments.len() as u64,
        bytes: entry.files().map(|file| file.bytes).sum(),
        index_bytes: entry.segments.iter().flat_map(|segment| segment.derived.values()).map(|file| file.bytes).sum(),
    })
}

fn first_and_last_time(stream: &MarkovStream) -> Result<(i64, i64)> {
    (0..stream.entities().len()).try_fold((i64::MAX, i64::MIN), |(first, last), entity| {
        let steps = stream.entity_steps(entity);
        Ok((first.min(stream.time_at(steps.start)?), last.max(stream.time_at(steps.end - 1)?)))
    })
}

fn encodings(stream: &MarkovStream) -> Result<BTreeMap<&'static str, u64>> {
    let mut totals = BTreeMap::new();
    for segment in stream.segments() {
        let Encodings { explicit, factored, independent } = segment.encodings()?;
        for (name, blocks) in [("explicit", explicit), ("factored", factored), ("independent", independent)] {
            *totals.entry(name).or_default() += blocks;
        }
    }
    totals.retain(|_, blocks| *blocks > 0);
    Ok(totals)
}

/// The main facts, as one row for each stream.
pub fn info_rows(streams: &[StreamInfo]) -> Rows {
    let text = |cell: fn(&StreamInfo) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(streams.iter().map(cell)))
    };
    let count = |cell: fn(&StreamInfo) -> u64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(streams.iter().map(|stream| cell(stream) as i64)))
    };
    let columns = [
        ("name", text(|stream| stream.name.clone())),
        ("kind", text(|stream| stream.kind.to_owned())),
        ("states", count(|stream| stream.states.len() as u64)),
        ("entities", count(|stream| stream.entities)),
        ("runs", count(|stream| stream.runs)),
        ("steps", count(|stream| stream.steps)),
        ("first_time", text(|stream| unquoted(&stream.first_time))),
        ("last_time", text(|stream| unquoted(&stream.last_time))),
        ("correlations", text(|stream| joined(&stream.correlations))),
        ("segments", count(|stream| stream.segments)),
        ("bytes", count(|stream| stream.bytes)),
    ];
    let batch = RecordBatch::try_from_iter(columns).expect("each column has a cell for each stream");
    Rows::new(batch.schema(), std::iter::once(Ok(batch)))
}

fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn joined(correlations: &[Correlations]) -> String {
    correlations.iter().map(Correlations::to_string).collect::<Vec<_>>().join("+")
}
