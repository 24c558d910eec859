//! Rows of `entity,start,end,p_any,expected`.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::{Automaton, StatePattern};
use markhive_types::Result;
use markhive_types::chain::tiles_of;
use markhive_types::time::Buckets;

use super::ranking::ranked;
use super::walker::Walker;
use super::waves::{OVERHEAD, Task, Waves, Work};
use super::{LEAST_P, MatchOptions, Query, SLACK, schema, tidy};
use crate::scope::Bucket;
use crate::{Rows, columns};

/// So near to 1 that more matches cannot change the digits shown.
const CERTAIN: f64 = 1.0 - 1e-7;

struct Row {
    bucket: Bucket,
    p_any: f64,
    expected: f64,
}

struct PerBucket {
    query: Arc<Query>,
    /// Absent if each entity is one bucket.
    buckets: Option<Buckets>,
    forward: Arc<Automaton>,
    first_matches: Arc<Automaton>,
}

struct Walkers {
    /// Gives `p`, with the cheapest automaton.
    sums: Walker,
    /// Gives the forward automaton's state where a bucket's first match can end.
    whole: Walker,
    /// Goes on from there, and drops each path at its first match.
    first: Walker,
}

pub fn rows(query: Arc<Query>, pattern: &StatePattern, options: &MatchOptions) -> Result<Rows> {
    let clock = query.stream.clock();
    let buckets = options.buckets(clock)?;
    let forward = Arc::new(pattern.forward_automaton()?);
    let work = PerBucket { query: query.clone(), buckets, first_matches: Arc::new(forward.first_matches()), forward };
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
    fn task(&self, bucket: Bucket) -> Task<Bucket> {
        let positions = bucket.positions.clone();
        let restart = self.forward.warm_up.map_or(0, |steps| positions.start.saturating_sub(steps as u64));
        Task {
            item: bucket,
            restart: restart.max(self.query.stream.run_at(positions.start).start),
            cost: OVERHEAD + positions.end - positions.start,
            positions,
        }
    }

    fn row(&self, walkers: &mut Walkers, task: &Task<Bucket>) -> Result<Option<Row>> {
        let query = &*self.query;
        // In each run, the stretch from the first step at which a match can end to the last.
        let mut stretches: Vec<Range<u64>> = Vec::new();
        let (mut expected, mut largest, mut run_end) = (0.0, 0.0, 0);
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
                p_any += (1.0 - p_any) * self.any_in(walkers, stretch)?;
            }
        }
        let p_any = tidy(p_any.max(largest)).min(1.0);
        Ok((p_any >= query.min_p).then(|| Row { bucket: task.item.clone(), p_any, expected: tidy(expected) }))
    }

    /// The probability that a match ends in `stretch`, which lies in one run.
    fn any_in(&self, walkers: &mut Walkers, stretch: Range<u64>) -> Result<f64> {
        let mut p_any = 0.0;
        let mut add_up = |walker: &mut Walker, positions| {
            for window in self.query.stream.windows(positions) {
                let tiles = tiles_of(&window.steps);
                let visit = self.query.visit(walker.automaton(), window, tiles);
                walker.walk(&self.query, &visit, 0.0, |_, p| p_any += p)?;
                if p_any >= CERTAIN {
                    break;
                }
            }
            Ok(p_any)
        };
        add_up(&mut walkers.whole, stretch.start..stretch.start + 1)?;
        walkers.first.take_over(&walkers.whole);
        add_up(&mut walkers.first, stretch.start + 1..stretch.end)
    }
}

impl Work for PerBucket {
    type Item = Bucket;
    type Worker = Walkers;
    type Output = Vec<Row>;

    fn query(&self) -> &Query {
        &self.query
    }

    fn worker(&self) -> Walkers {
        let [whole, first] = [&self.forward, &self.first_matches].map(|automaton| Walker::new(&self.query, automaton));
        Walkers { sums: Walker::of(&self.query), whole, first }
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Bucket>>> {
        self.query.stream.buckets(positions, self.buckets).map(|bucket| Ok(self.task(bucket?)))
    }

    fn run(&self, walkers: &mut Walkers, tasks: &[Task<Bucket>]) -> Result<Vec<Row>> {
        tasks.iter().filter_map(|task| self.row(walkers, task).transpose()).collect()
    }
}
