//! Rows of `entity,start,end,count,p`.

use std::iter;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use markhive_markov::Tally;
use markhive_types::Result;
use markhive_types::time::Buckets;

use super::tallying::Tallying;
use super::{Selection, count_columns, tidy};
use crate::scope::Bucket;
use crate::{Rows, columns};

/// An entity's buckets are shared out in tasks of at least so many steps.
const TASK_STEPS: u64 = 1 << 14;
/// How often memory and cancellation are checked.
const CHECK_STEPS: u32 = 8;

struct Row {
    entity: u32,
    times: Range<i64>,
    count: i64,
    p: f64,
}

pub(super) fn rows(job: Arc<Tallying>, selection: Selection, buckets: Option<Buckets>) -> Rows {
    let (stream, planner) = (job.subject.stream().clone(), job.clone());
    let tasks = selection.by_entity(stream.clone()).flat_map(move |mut rest| {
        let job = planner.clone();
        iter::from_fn(move || {
            let task = (!rest.is_empty()).then(|| first_task(&job, rest.clone(), buckets))?;
            rest.start = task.as_ref().map_or(rest.end, |task| task.end);
            Some(task)
        })
    });
    let parts = job.rows(tasks, move |job, positions, sharers| count(job, positions, buckets, sharers), |row| row.p);
    columns::rows(parts, move |rows: &[Row]| {
        let entities = columns::entity_column(rows.iter().map(|row| row.entity), stream.entities());
        let counts = rows.iter().map(|row| (row.times.clone(), row.count, row.p));
        [vec![entities], count_columns(counts, stream.clock())].concat()
    })
}

/// Some whole buckets of one entity, which end where starting afresh repeats little.
fn first_task(job: &Tallying, positions: Range<u64>, buckets: Option<Buckets>) -> Result<Range<u64>> {
    let mut least = TASK_STEPS;
    while let Some(last) = job.subject.stream().buckets(positions.start + least..positions.end, buckets).next() {
        let end = last?.positions.end;
        if end == positions.end || end - job.subject.warm_start(end)? <= (end - positions.start) / 8 {
            return Ok(positions.start..end);
        }
        least = 2 * (end - positions.start);
    }
    Ok(positions)
}

fn count(job: &Tallying, positions: Range<u64>, buckets: Option<Buckets>, sharers: usize) -> Result<Vec<Row>> {
    let (mut tally, mut rows) = (Tally::new(&job.table), Vec::new());
    let close = |bucket: Option<Bucket>, tally: &Tally, rows: &mut Vec<Row>| {
        let Some(Bucket { entity, times, .. }) = bucket else { return };
        let row = |(count, p)| Row { entity: entity as u32, times: times.clone(), count, p: tidy(p).min(1.0) };
        rows.extend(tally.counts().rows().map(row).filter(|row| row.p >= job.min_p));
    };
    let mut buckets = job.subject.stream().buckets(positions.clone(), buckets);
    let (mut open, mut edge, mut unchecked) = (None, positions.start, 0);
    job.subject.read(job.subject.warm_start(positions.start)?..positions.end, &mut |position, _, layer| {
        if position >= edge {
            close(open.take(), &tally, &mut rows);
            tally.restart();
            // A join may have no step in some buckets.
            while position >= edge {
                open = buckets.next().transpose()?;
                edge = open.as_ref().map_or(u64::MAX, |bucket| bucket.positions.end);
            }
        }
        tally.push(layer);
        unchecked = (unchecked + 1) % CHECK_STEPS;
        if unchecked == 1 {
            job.check(&tally, &rows, sharers)?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    close(open, &tally, &mut rows);
    Ok(rows)
}
