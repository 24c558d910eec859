//! A join's rows for steps, buckets and episodes.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use markhive_markov::Routes;
use markhive_types::Result;
use markhive_types::time::Buckets;

use super::Join;
use super::walk::{Walk, Walkers};
use crate::matching::{Bar, Episode, SLACK, Selection, Stretch, Stretches, episode_rows, ranked, schema, tidy};
use crate::parallel::in_order;
use crate::scope::Bucket;
use crate::{MarkovStream, MatchOptions, Report, Rows, columns};

/// About how many of the subject's steps one task covers, where a pass can start anywhere.
const TASK_STEPS: u64 = 1 << 15;

/// The values of a row's columns of each type, in order. A schema may use only the first of them.
pub(super) struct Row {
    pub entities: [u32; 2],
    pub times: [i64; 2],
    pub numbers: [f64; 2],
}

impl Row {
    pub fn of_bucket(bucket: &Bucket, numbers: [f64; 2]) -> Self {
        Self { entities: [bucket.entity as u32, 0], times: [bucket.times.start, bucket.times.end], numbers }
    }

    pub fn p(&self) -> f64 {
        self.numbers[0]
    }
}

pub(super) fn to_rows(
    schema: SchemaRef,
    stream: Arc<MarkovStream>,
    parts: impl Iterator<Item = Result<Vec<Row>>> + Send + 'static,
) -> Rows {
    let parts = parts.filter(|rows| !rows.as_ref().is_ok_and(Vec::is_empty));
    Rows::new(
        schema.clone(),
        parts.map(move |rows| {
            let (rows, fields) = (rows?, schema.fields());
            let column = |place: usize| {
                let kind = fields[place].data_type();
                let nth = fields[..place].iter().filter(|earlier| earlier.data_type() == kind).count();
                match kind {
                    DataType::Dictionary(..) => {
                        columns::names(rows.iter().map(|row| row.entities[nth]).collect(), stream.entities())
                    }
                    DataType::Float64 => columns::numbers(rows.iter().map(|row| row.numbers[nth]).collect()),
                    _ => columns::times(rows.iter().map(|row| row.times[nth]).collect(), stream.clock()),
                }
            };
            Ok(columns::batch(&schema, (0..fields.len()).map(column).collect()))
        }),
    )
}

#[derive(Clone)]
struct Query {
    join: Arc<Join>,
    min_p: f64,
    top: Option<(usize, Arc<Bar>)>,
}

/// Where one task may end and the next begin.
#[derive(Clone, Copy)]
enum Cuts {
    Steps,
    Runs,
    Buckets(Option<Buckets>),
}

/// The rows of [`Report::Matches`] or [`Report::Episodes`].
pub(crate) fn rows(join: Arc<Join>, selection: Selection, options: &MatchOptions, min_p: f64) -> Result<Rows> {
    let (stream, context) = (join.streams[0].clone(), join.context.clone());
    let selection = if options.top == Some(0) { Selection::default() } else { selection };
    let top = options.top.map(|count| (count, Arc::default()));
    let forward =
        (options.report == Report::Episodes || options.per.is_some()).then(|| join.forward(options)).transpose()?;
    let (query, buckets) = (Query { join, min_p, top: top.clone() }, options.buckets(stream.clock())?);
    let parts = match forward {
        None => ranked(query.parts(selection, Cuts::Steps, Query::steps), top, Row::p, context),
        Some(forward) if options.per.is_some() => {
            let run = move |query: &Query, walk: Walk, own| query.buckets(walk, own, &forward, buckets);
            ranked(query.parts(selection, Cuts::Buckets(buckets), run), top, Row::p, context)
        }
        Some(forward) => {
            let run = move |query: &Query, walk: Walk, own| query.episodes(walk, own, &forward);
            return Ok(episode_rows(stream, query.parts(selection, Cuts::Runs, run), top, &context));
        }
    };
    Ok(to_rows(schema(columns::name_field("entity"), stream.clock(), options.per), stream, parts))
}

impl Query {
    /// What `run` gives for each task, which is some positions of one subject.
    fn parts<R: Send + 'static>(
        self,
        selection: Selection,
        cuts: Cuts,
        run: impl Fn(&Self, Walk, Range<u64>) -> Result<Vec<R>> + Send + Sync + 'static,
    ) -> impl Iterator<Item = Result<Vec<R>>> + Send + 'static {
        let (join, context) = (self.join.clone(), self.join.context.clone());
        let tasks = selection.by_entity(join.streams[0].clone()).flat_map(move |mut rest| {
            let join = join.clone();
            std::iter::from_fn(move || {
                let task = (!rest.is_empty()).then(|| cuts.first_task(&join, rest.clone()))?;
                rest.start = task.as_ref().map_or(rest.end, |task| task.end);
                Some(task)
            })
        });
        let run = move |walkers: &mut Walkers, positions: Range<u64>| {
            let timeline = self.join.timeline(self.join.streams[0].entity_at(positions.start))?;
            run(&self, Walk::new(&self.join, &timeline, walkers), positions)
        };
        in_order(tasks, |positions: &Range<u64>| positions.end - positions.start, run, context)
    }

    /// The probability that a row must reach, as far as is known yet.
    fn least(&self) -> f64 {
        self.top.as_ref().map_or(0.0, |(_, bar)| bar.get()).max(self.min_p)
    }

    fn add(&self, rows: &mut Vec<Row>, row: Row) -> Result<()> {
        rows.push(row);
        if let Some((count, bar)) = self.top.as_ref().filter(|&&(count, _)| rows.len() / 2 >= count) {
            bar.keep_best(rows, *count, Row::p);
        }
        self.join.context.afford(size_of_val(rows.as_slice()), "a join with so many rows in one run")
    }

    fn steps(&self, mut walk: Walk, positions: Range<u64>) -> Result<Vec<Row>> {
        let entities = [self.join.streams[0].entity_at(positions.start) as u32, 0];
        let (timeline, least, mut rows) = (walk.timeline(), self.least(), Vec::new());
        walk.matches(timeline.steps_in(&positions), least, |step, p| match tidy(p).min(1.0) {
            p if p < least => Ok(()),
            p => self.add(&mut rows, Row { entities, times: [self.join.time(timeline, step)?, 0], numbers: [p, 0.0] }),
        })?;
        Ok(rows)
    }

    fn buckets(&self, mut walk: Walk, own: Range<u64>, forward: &Routes, buckets: Option<Buckets>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for bucket in self.join.streams[0].buckets(own, buckets) {
            let bucket = bucket?;
            if let Some(numbers) = walk.bucket(forward, &bucket.positions, self.least())? {
                self.add(&mut rows, Row::of_bucket(&bucket, numbers))?;
            }
        }
        Ok(rows)
    }

    fn episodes(&self, mut walk: Walk, positions: Range<u64>, forward: &Routes) -> Result<Vec<Episode>> {
        let (timeline, mut stretches) = (walk.timeline(), Stretches::new(self.min_p));
        walk.matches(timeline.steps_in(&positions), self.min_p, |step, p| {
            let follows = |last| step > timeline.run_at(step).start && timeline.position(0, step - 1) == last;
            stretches.add(timeline.position(0, step), p, follows);
            let bytes = stretches.found.len() * (size_of::<Stretch>() + size_of::<Episode>());
            self.join.context.afford(bytes, "a list of so many episodes in one run")
        })?;
        let episode = |stretch: &Stretch| {
            let steps = timeline.steps_in(&stretch.positions);
            let next = (steps.end < timeline.run_at(steps.start).end).then(|| timeline.position(0, steps.end));
            stretch.episode(&self.join.streams[0], next, walk.p_any(forward, &[steps])?)
        };
        let can_rank = |stretch: &&Stretch| stretch.expected >= self.least() * (1.0 - SLACK);
        stretches.found.iter().filter(can_rank).map(episode).collect()
    }
}

impl Cuts {
    /// The first of one subject's positions, up to where starting afresh splits no row and repeats little work.
    fn first_task(self, join: &Join, positions: Range<u64>) -> Result<Range<u64>> {
        let stream = &join.streams[0];
        let enough = (positions.start + TASK_STEPS.max(8 * join.reach.unwrap_or(0))).min(positions.end);
        let run_end = stream.run_at(enough - 1).end.min(positions.end);
        let cut = if join.reach.is_some() { enough } else { run_end };
        let end = match self {
            Self::Steps => cut,
            Self::Runs => run_end,
            Self::Buckets(buckets) => {
                let last = stream.buckets(cut - 1..positions.end, buckets).next().transpose()?;
                last.map_or(positions.end, |bucket| bucket.positions.end)
            }
        };
        Ok(positions.start..end)
    }
}
