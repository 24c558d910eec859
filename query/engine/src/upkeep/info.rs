//! Describing streams.

use std::collections::BTreeMap;

use arrow::array::Array;
use markhive_archive::segment::Encodings;
use markhive_archive::{Archive, Snapshot, StreamEntry};
use markhive_types::time::Clock;
use markhive_types::{Error, Result};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{chosen_with_views, for_each_stream};
use crate::catalog::AnyStream;
use crate::events::EventStream;
use crate::events::write::type_name;
use crate::stream::{Loss, MarkovStream, Method, READINGS};
use crate::views;
use crate::write::{Correlations, Layout};

pub(super) const MARKOV: &str = "markov";
pub(super) const EVENTS: &str = "events";
pub(crate) const VIEW: &str = "view";

/// What a stream holds, and how. Times and the step are numbers if the stream's times are integers, and else text.
///
/// The fields that belong to the other kind of stream keep their defaults, and are not serialized.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamInfo {
    pub name: String,
    /// `markov`, `events` or `view`. A model view's entities are its groups, when it was last fitted.
    pub kind: &'static str,
    pub entities: u64,
    /// Null if the stream has no times.
    pub first_time: Value,
    pub last_time: Value,
    /// Absent unless the times are timestamps.
    pub zone: Option<String>,
    pub segments: u64,
    /// Indexes included.
    pub bytes: u64,
    pub index_bytes: u64,

    // Markov streams.
    pub states: Vec<String>,
    pub groups: BTreeMap<String, Vec<String>>,
    pub runs: u64,
    pub steps: u64,
    /// Absent unless every gap inside every run is the same.
    pub step: Option<Value>,
    pub layout: Layout,
    /// Whether new segments are compressed, as all are after `compact --compress`.
    pub compressed: bool,
    /// Absent unless the stream is lossy.
    pub loss: Option<Loss>,
    /// How many blocks have each encoding. Those not in use are left out.
    pub encodings: BTreeMap<&'static str, u64>,
    /// Appends can bring in several kinds.
    pub correlations: Vec<Correlations>,
    /// Absent unless some steps were inferred.
    pub inference: Option<Method>,
    /// A fingerprint of the model that was used last.
    pub model: Option<String>,
    /// How often the model was fitted again, if it was.
    pub refit_every: Option<Value>,

    // Event streams.
    pub rows: u64,
    pub columns: Vec<ColumnInfo>,
    pub entity_column: Option<String>,
    pub time_column: Option<String>,
    /// The columns that are indexed word by word.
    pub text_columns: Vec<String>,
    /// As [`segment_files`] gives them.
    pub files: Vec<String>,

    // Model views.
    pub source: Option<String>,
    /// The statement that made the view.
    pub sql: Option<String>,
}

/// A column of an event stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ColumnInfo {
    pub name: String,
    /// As `--type` names it, or else as Arrow does.
    #[serde(rename = "type")]
    pub type_name: String,
}

impl Serialize for StreamInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, kind, entities, first_time, last_time, zone, segments, bytes, index_bytes, .. } = self;
        let particles = self.inference.and_then(Method::particles);
        let object = match self.kind {
            MARKOV => json!({
                "name": name, "kind": kind, "states": self.states, "groups": self.groups, "entities": entities,
                "runs": self.runs, "steps": self.steps, "first_time": first_time, "last_time": last_time, "zone": zone,
                "step": self.step, "layout": self.layout, "encodings": self.encodings,
                "correlations": self.correlations, "segments": segments, "bytes": bytes, "index_bytes": index_bytes,
                "inference": self.inference.map(Method::name), "lag": self.inference.and_then(Method::lag),
                "particles": particles, "approximate": particles.is_some() || self.loss.is_some(),
                "model": self.model,
                "refit_every": self.refit_every, "compressed": self.compressed, "loss": self.loss,
            }),
            VIEW => json!({
                "name": name, "kind": kind, "source": self.source, "sql": self.sql, "entities": entities,
                "segments": segments, "bytes": bytes,
            }),
            _ => json!({
                "name": name, "kind": kind, "columns": self.columns, "entity_column": self.entity_column,
                "time_column": self.time_column, "text_columns": self.text_columns, "entities": entities,
                "rows": self.rows, "first_time": first_time, "last_time": last_time, "zone": zone,
                "segments": segments, "bytes": bytes, "index_bytes": index_bytes, "files": self.files,
            }),
        };
        object.serialize(serializer)
    }
}

/// Describes one stream or model view, or all: the streams in order of name, and then the views.
pub fn info(archive: &Archive, stream: Option<&str>) -> Result<Vec<StreamInfo>> {
    let snapshot = archive.snapshot(stream)?;
    let (streams, views) = chosen_with_views(&snapshot, stream)?;
    let streams = for_each_stream(&streams, |name| match AnyStream::from_snapshot(&snapshot, name)? {
        AnyStream::Markov(stream) => describe_markov(&stream),
        AnyStream::Events(stream) => describe_events(&snapshot, &stream),
    })?;
    streams.into_iter().map(Ok).chain(views.iter().map(|name| views::describe(snapshot.manifest(), name))).collect()
}

/// The paths of the Parquet files that hold an event stream, oldest first. A later write may replace any of them.
pub fn segment_files(archive: &Archive, stream: &str) -> Result<Vec<String>> {
    let snapshot = archive.snapshot(Some(stream))?;
    match AnyStream::from_snapshot(&snapshot, stream)? {
        AnyStream::Events(stream) => Ok(paths(&snapshot, stream.entry())),
        AnyStream::Markov(_) => {
            Err(Error::invalid(format!("`{stream}` is a Markov stream, which is not kept as Parquet"))
                .fix("write it to a Parquet file with export"))
        }
    }
}

fn paths(snapshot: &Snapshot, entry: &StreamEntry) -> Vec<String> {
    entry.segments.iter().map(|segment| snapshot.path_of(&segment.data)).collect()
}

fn describe_either(name: &str, entry: &StreamEntry, clock: Option<Clock>, times: Option<(i64, i64)>) -> StreamInfo {
    let show = |time: Option<i64>| clock.zip(time).map_or(Value::Null, |(clock, time)| shown(clock, time, Clock::show));
    let (first, last) = times.unzip();
    let derived = entry.segments.iter().flat_map(|segment| &segment.derived);
    StreamInfo {
        name: name.to_owned(),
        first_time: show(first),
        last_time: show(last),
        zone: if let Some(Clock::Timestamp(zone)) = clock { Some(zone.name().to_owned()) } else { None },
        segments: entry.segments.len() as u64,
        bytes: entry.bytes(),
        index_bytes: derived.filter(|(role, _)| *role != READINGS).map(|(_, file)| file.bytes).sum(),
        ..StreamInfo::default()
    }
}

fn shown(clock: Clock, value: i64, show: fn(Clock, i64) -> String) -> Value {
    match clock {
        Clock::Integer => Value::from(value),
        Clock::Timestamp(_) => Value::from(show(clock, value)),
    }
}

fn describe_events(snapshot: &Snapshot, stream: &EventStream) -> Result<StreamInfo> {
    let shape = stream.shape();
    let name = |column: usize| shape.schema.field(column).name().clone();
    let describe =
        |column| ColumnInfo { name: name(column), type_name: type_name(shape.schema.field(column).data_type()) };
    Ok(StreamInfo {
        kind: EVENTS,
        entities: stream.count_entities()?,
        rows: stream.rows(),
        columns: (0..shape.schema.fields().len()).map(describe).collect(),
        entity_column: shape.entity.map(name),
        time_column: shape.time.map(name),
        text_columns: stream.text_columns().iter().copied().map(name).collect(),
        files: paths(snapshot, stream.entry()),
        ..describe_either(stream.name(), stream.entry(), stream.clock(), stream.time_range()?)
    })
}

fn describe_markov(stream: &MarkovStream) -> Result<StreamInfo> {
    let (details, clock) = (stream.details(), stream.clock());
    let inference = details.inference.as_ref();
    let named = |members: &[u16]| members.iter().map(|&state| details.states[usize::from(state)].clone()).collect();
    Ok(StreamInfo {
        kind: MARKOV,
        states: details.states.clone(),
        groups: details.groups.iter().map(|(name, members)| (name.clone(), named(members))).collect(),
        entities: stream.entities().len() as u64,
        runs: stream.runs(),
        steps: stream.steps(),
        step: stream.even_step().map(|step| shown(clock, step, Clock::show_gap)),
        layout: details.layout,
        compressed: details.compressed,
        loss: details.loss.clone(),
        encodings: encodings(stream)?,
        correlations: details.correlations.iter().copied().collect(),
        inference: details.correlations.contains(&Correlations::Inferred).then(|| details.method()),
        model: inference.map(|inference| inference.model.clone()),
        refit_every: inference.and_then(|inference| Some(shown(clock, inference.refit_every?, Clock::show_gap))),
        ..describe_either(stream.name(), stream.entry(), Some(clock), Some(first_and_last_time(stream)?))
    })
}

fn first_and_last_time(stream: &MarkovStream) -> Result<(i64, i64)> {
    let ends = (0..stream.entities().len()).map(|entity| stream.entity_steps(entity));
    stream.announce(ends.flat_map(|steps| [steps.start..steps.start + 1, steps.end - 1..steps.end]));
    (0..stream.entities().len()).try_fold((i64::MAX, i64::MIN), |(first, last), entity| {
        let steps = stream.entity_steps(entity);
        Ok((first.min(stream.time_at(steps.start)?), last.max(stream.time_at(steps.end - 1)?)))
    })
}

fn encodings(stream: &MarkovStream) -> Result<BTreeMap<&'static str, u64>> {
    let mut totals = BTreeMap::new();
    for counts in stream.archive().overlap(stream.segments(), |segment| segment.encodings())? {
        let Encodings { explicit, factored, independent } = counts;
        for (name, blocks) in [("explicit", explicit), ("factored", factored), ("independent", independent)] {
            *totals.entry(name).or_default() += blocks;
        }
    }
    totals.retain(|_, blocks| *blocks > 0);
    Ok(totals)
}
