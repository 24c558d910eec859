//! What a finished job says, so that the command line and Python say the same.

use std::path::Path;

use indicatif::{HumanBytes, HumanCount};

use crate::{Compacted, Copied, FitReport, Inferred, IngestOptions, Ingested, Traffic, Verified, Written};

/// `3 runs`, or `1 run`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { one } else { many })
}

/// For any job that writes a Markov stream.
pub fn written(stream: &str, written: &Written) -> String {
    let (steps, runs) = (counted(written.steps, "step", "steps"), counted(written.runs, "run", "runs"));
    let entities = counted(written.entities, "entity", "entities");
    format!("stored {steps} in {runs} of {entities} as `{stream}` ({})", HumanBytes(written.bytes))
}

/// No lines, if an append found nothing new.
pub fn inferred(stream: &str, inferred: &Inferred) -> Vec<String> {
    if inferred.written.steps == 0 {
        return Vec::new();
    }
    vec![format!("log-likelihood: {:.6}", inferred.log_likelihood), written(stream, &inferred.written)]
}

/// The rows that were set aside, if any, and those that were stored.
pub fn ingested(stream: &str, ingested: &Ingested, options: &IngestOptions) -> Vec<String> {
    let set_aside =
        |path: &Path| format!("set {} aside in {}", counted(ingested.rejected, "bad row", "bad rows"), path.display());
    let rejects = options.read.rejects.as_deref().filter(|_| ingested.rejected > 0).map(set_aside);
    let rows = counted(ingested.rows, "row", "rows");
    rejects.into_iter().chain([format!("stored {rows} as `{stream}` ({})", HumanBytes(ingested.bytes))]).collect()
}

/// `out` is where the model was written, if it was.
pub fn fitted(report: &FitReport, out: Option<&Path>) -> Vec<String> {
    let parameters = counted(report.parameters as u64, "parameter", "parameters");
    let steps = counted(report.steps, "step", "steps");
    let rounds = match report.iterations {
        0 => String::new(),
        rounds => format!(" in {}", counted(rounds as u64, "round", "rounds")),
    };
    let wrote = out.map(|out| format!(", and wrote {}", out.display())).unwrap_or_default();
    let figures = [("log-likelihood", report.log_likelihood), ("AIC", report.aic), ("BIC", report.bic)];
    let figures = figures.map(|(name, figure)| format!("{name}: {figure:.6}"));
    [format!("fitted {parameters} to {steps}{rounds}{wrote}")].into_iter().chain(figures).collect()
}

/// For [`Archive::verify`](crate::Archive::verify).
pub fn verified(verified: &Verified) -> String {
    let mut checked = counted(verified.streams, "stream", "streams");
    if verified.views > 0 {
        checked += &format!(" and {}", counted(verified.views, "view", "views"));
    }
    format!("checked {} in {checked}: no damage", HumanBytes(verified.bytes))
}

/// For each stream of [`Archive::compact`](crate::Archive::compact).
pub fn compacted(done: &Compacted) -> String {
    let Compacted { stream, segments_after, .. } = done;
    let [old, new] = [done.bytes_before, done.bytes_after].map(HumanBytes);
    let before = counted(done.segments_before, "segment", "segments");
    match &done.into {
        Some(into) => format!("stored `{into}` ({new}), a lossy copy of `{stream}` ({old})"),
        None if done.converted => format!("`{stream}` had {before} ({old}), and has {segments_after} ({new})"),
        None => format!("`{stream}` had {before}, and has {segments_after}"),
    }
}

/// For [`Archive::copy_to`](crate::Archive::copy_to).
pub fn copied(done: &Copied) -> String {
    let (files, streams) = (counted(done.files, "file", "files"), counted(done.streams, "stream", "streams"));
    let kept = Some(done.kept_bytes).filter(|&bytes| bytes > 0).map(HumanBytes);
    let kept = kept.map_or(String::new(), |bytes| format!("; {bytes} were there already"));
    format!("copied {streams}: {} in {files}{kept}", HumanBytes(done.bytes))
}

/// For [`Archive::traffic`](crate::Archive::traffic).
pub fn fetched(traffic: &Traffic) -> String {
    format!(
        "fetched: {} in {}",
        counted(traffic.fetched, "byte", "bytes"),
        counted(traffic.requests, "request", "requests")
    )
}

/// For [`Archive::drop_stream`](crate::Archive::drop_stream).
pub fn dropped(stream: &str) -> String {
    format!("dropped `{stream}`")
}
