//! The descriptions of streams as a table.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use serde_json::Value;

use super::info::{EVENTS, MARKOV, StreamInfo};
use crate::Rows;
use crate::write::Correlations;

/// The main facts, as one row for each stream. Those that belong to the other kind of stream are null.
pub fn info_rows(streams: &[StreamInfo]) -> Rows {
    let text = |cell: fn(&StreamInfo) -> Option<String>| -> ArrayRef {
        Arc::new(streams.iter().map(cell).collect::<StringArray>())
    };
    let count = |kind: Option<&str>, cell: fn(&StreamInfo) -> u64| -> ArrayRef {
        let cell = |stream: &StreamInfo| kind.is_none_or(|kind| kind == stream.kind).then(|| cell(stream) as i64);
        Arc::new(streams.iter().map(cell).collect::<Int64Array>())
    };
    let columns = [
        ("name", text(|stream| Some(stream.name.clone()))),
        ("kind", text(|stream| Some(stream.kind.to_owned()))),
        ("states", count(Some(MARKOV), |stream| stream.states.len() as u64)),
        ("entities", count(None, |stream| stream.entities)),
        ("runs", count(Some(MARKOV), |stream| stream.runs)),
        ("steps", count(Some(MARKOV), |stream| stream.steps)),
        ("first_time", text(|stream| unquoted(&stream.first_time))),
        ("last_time", text(|stream| unquoted(&stream.last_time))),
        ("correlations", text(|stream| joined(&stream.correlations))),
        ("segments", count(None, |stream| stream.segments)),
        ("bytes", count(None, |stream| stream.bytes)),
        ("rows", count(Some(EVENTS), |stream| stream.rows)),
        ("columns", count(Some(EVENTS), |stream| stream.columns.len() as u64)),
        ("inference", text(|stream| stream.inference.map(|method| method.to_string()))),
        ("compression", text(compression)),
    ];
    let batch = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, cells)| (name, cells, true)))
        .expect("each column has a cell for each stream");
    Rows::new(batch.schema(), std::iter::once(Ok(batch)))
}

fn compression(stream: &StreamInfo) -> Option<String> {
    let lossy = stream.loss.as_ref().map(|loss| format!("lossy, {loss}"));
    lossy.or_else(|| stream.compressed.then(|| "zstd".to_owned()))
}

fn unquoted(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn joined(correlations: &[Correlations]) -> Option<String> {
    correlations.iter().map(Correlations::to_string).reduce(|all, next| format!("{all}+{next}"))
}
