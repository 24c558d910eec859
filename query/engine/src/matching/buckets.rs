//! Rows of `entity,start,end,p_any,expected`.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::StatePattern;
use markhive_types::Result;
use markhive_types::time::Buckets;

use super::any_match::{AnyMatch, CERTAIN, Walkers};
use super::ranking::ranked;
use super::waves::{Task, Waves, Work};
use super::{LEAST_P, MatchOptions, Query, SLACK, schema, tidy};
use crate::scope::Bucket;
use crate::{Rows, columns};

struct Row {
    bucket: Bucket,
    p_any: f64,
    expected: f64,
}

struct PerBucket {
    any: AnyMatch,
    /// Absent if each entity is one bucket.
    buckets: Option<Buckets>,
}

pub fn rows(query: Arc<Query>, pattern: &StatePattern, options: &MatchOptions) -> Result<Rows> {
    let clock = query.stream.clock();
    let work = PerBucket { buckets: options.buckets(clock)?, any: AnyMatch::new(query.clone(), pattern, options)? };
    let schema = schema(columns::name_field("entity"), clock, options.per);
    let top = options.top.map(|count| (count, Arc::default()));
    let parts = ranked(Waves::new(work), top, |row| row.p_any, query.context.clone());
    Ok(Rows::new(
        schema.clone(),
        parts.map(move |rows| {
            let rows = rows?;
            let all = vec![
                columns::names(rows.iter().map(|row| row.bucket.entity as u32).collect(), query.stream.entities()),
                columns::times(rows.iter().map(|row| row.bucket.times.start).collect(), clock),
                columns::times(rows.iter().map(|row| row.bucket.times.end).collect(), clock),
                columns::numbers(rows.iter().map(|row| row.p_any).collect()),
                columns::numbers(rows.iter().map(|row| row.expected).collect()),
            ];
            Ok(columns::batch(&schema, all))
        }),
    ))
}

impl PerBucket {
    fn row(&self, walkers: &mut Walkers, task: &Task<Bucket>) -> Result<Option<Row>> {
        let query = self.query();
        // In each run, the stretch from the first step at which a match can end to the last.
        let mut stretches: Vec<Range<u64>> = Vec::new();
        let (mut expected, mut largest, mut run_end) = (0.0, 0.0_f64, 0);
        for visit in query.visits(task.positions.clone()) {
            walkers.sums.walk(query, &visit, LEAST_P, |offset, p| {
                let position = visit.position(offset);
                match stretches.last_mut() {
                    Some(stretch) if position < run_end => stretch.end = position + 1,
                    _ => {
                        run_end = query.stream.run_at(position).end;
                        stretches.push(position..position + 1);
                    }
                }
                expected += p;
                largest = p.max(largest);
            })?;
        }
        if expected < query.min_p * (1.0 - SLACK) {
            return Ok(None);
        }
        let mut p_any: f64 = 0.0;
        for stretch in stretches {
            if p_any.max(largest) < CERTAIN {
                p_any += (1.0 - p_any) * self.any.within(walkers, stretch)?;
            }
        }
        let p_any = p_any.max(largest).min(1.0);
        let p_any = if query.keeps_digits { p_any } else { tidy(p_any) };
        Ok((p_any >= query.min_p).then(|| Row { bucket: task.item.clone(), p_any, expected: tidy(expected) }))
    }
}

impl Work for PerBucket {
    type Item = Bucket;
    type Worker = Walkers;
    type Output = Vec<Row>;

    fn query(&self) -> &Query {
        &self.any.query
    }

    fn worker(&self) -> Walkers {
        self.any.walkers()
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Bucket>>> {
        let buckets = self.query().stream.buckets(positions, self.buckets);
        buckets.map(|bucket| bucket.map(|bucket| self.any.task(bucket.clone(), bucket.positions)))
    }

    fn run(&self, walkers: &mut Walkers, tasks: &[Task<Bucket>]) -> Result<Vec<Row>> {
        tasks.iter().filter_map(|task| self.row(walkers, task).transpose()).collect()
    }
}
