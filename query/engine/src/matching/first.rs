//! Rows of `entity,time,p`, for each run's first match.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use markhive_markov::{LEAST_SHOWN, Tally};
use markhive_types::Result;

use super::tallying::Tallying;
use super::{Selection, first_columns, tidy};
use crate::{Rows, columns};

struct Row {
    entity: u32,
    /// `None` is for never.
    time: Option<i64>,
    p: f64,
    run_start: i64,
}

pub(super) fn rows(job: Arc<Tallying>, selection: Selection) -> Rows {
    let stream = job.subject.stream().clone();
    let (runs, has_whole_runs) = (stream.clone(), job.subject.has_whole_runs());
    let tasks = selection.0.into_iter().flat_map(move |positions| runs.clone().by_run(positions)).map(Ok);
    columns::rows(job.rows(tasks, first_matches, |row| row.p), move |rows: &[Row]| {
        let entities = columns::entity_column(rows.iter().map(|row| row.entity), stream.entities());
        let firsts = rows.iter().map(|row| (row.time, row.p, row.run_start));
        [vec![entities], first_columns(firsts, &stream, has_whole_runs)].concat()
    })
}

/// `positions` lie in one of the stream's runs, which may hold several of a join's.
fn first_matches(job: &Tallying, positions: Range<u64>, sharers: usize) -> Result<Vec<Row>> {
    let (subject, stream) = (&job.subject, job.subject.stream());
    let (entity, run) = (stream.entity_at(positions.start) as u32, stream.run_at(positions.start));
    // Only reading finds where a join's run starts.
    let start = if subject.has_whole_runs() { subject.warm_start(positions.start)? } else { run.start };
    let (mut tally, mut rows, mut run_start) = (Tally::new(&job.table), Vec::new(), stream.time_at(run.start)?);
    let never = |left: f64, run_start| Row {
        entity,
        time: None,
        p: if left < LEAST_SHOWN { 0.0 } else { tidy(left).min(1.0) },
        run_start,
    };
    // The mass without a match, once the run has reached `positions`.
    let mut unmatched: Option<f64> = None;
    subject.read(start..positions.end, &mut |position, time, mut layer| {
        if layer.starts_run {
            // Each run is asked about on its own, even if a join's is linked to the one before.
            layer.edges = &[];
            rows.extend(unmatched.take().map(|left| never(left, run_start)));
            run_start = time;
        }
        if position < positions.start {
            tally.push(layer);
            tally.restart();
        } else if unmatched.is_none_or(|left| left >= LEAST_SHOWN && !tally.is_settled()) {
            let (p, left) = tally.push_until_accepted(layer);
            let row = (p >= LEAST_SHOWN).then(|| Row { entity, time: Some(time), p: tidy(p).min(1.0), run_start });
            rows.extend(row.filter(|row| row.p >= job.min_p));
            unmatched = Some(left);
        } else if subject.has_whole_runs() {
            return Ok(ControlFlow::Break(()));
        }
        job.check(&tally, &rows, sharers).map(ControlFlow::Continue)
    })?;
    rows.extend(unmatched.map(|left| never(left, run_start)));
    Ok(rows)
}
