//! `match` on a lossy stream: each answer comes with bounds that hold the original stream's.
//!
//! Invariant: a row is chosen by its upper bound. The index is built from the original's marginals, so a step that it
//! rules out could not have been a row of the original.

mod graph;
mod interval;
mod pass;
mod rows;
mod walk;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use markhive_automata::Direction;
use markhive_types::time::Buckets;
use markhive_types::{Context, Result};

use super::episodes::episode_schema;
use super::{Bar, Candidates, Explanation, MatchOptions, Plan, Report, SLACK, Search, Selection, compile, ranked};
use crate::narrowing::Narrowing;
use crate::parallel::in_order;
use crate::{MarkovStream, Rows, columns};
use graph::Graph;
use rows::{Row, Task};

/// The steps in a task, unless a cut there would repeat much work; and about the most rows that it makes at once.
const TASK_STEPS: u64 = 1 << 14;

struct Job {
    stream: Arc<MarkovStream>,
    graph: Graph,
    /// Gives `p_any`. Absent if the rows are steps.
    first_matches: Option<Graph>,
    gives_episodes: bool,
    buckets: Option<Buckets>,
    /// For each segment.
    candidates: Vec<Candidates>,
    /// What a step's `p` must be able to reach, for it to count.
    least_p: f64,
    min_p: f64,
    bar: Arc<Bar>,
    context: Context,
}

/// Whether the query's rows have bounds.
pub(crate) fn has_bounds(stream: &MarkovStream, options: &MatchOptions) -> bool {
    stream.loss().is_some()
        && matches!(options.report, Report::Matches | Report::Episodes)
        && options.joins.is_empty()
        && options.samples.is_none()
}

fn gives_steps(options: &MatchOptions) -> bool {
    options.per.is_none() && options.report == Report::Matches
}

/// The columns of such a query.
pub(crate) fn schema(entity: Field, stream: &MarkovStream, options: &MatchOptions) -> SchemaRef {
    let names = &["lower", "upper", "expected_lower", "expected_upper"][..if gives_steps(options) { 2 } else { 4 }];
    let exact = match options.report {
        Report::Episodes => episode_schema(entity, stream.clock()),
        _ => super::schema(entity, stream.clock(), options.per),
    };
    let bounds = names.iter().map(|name| Arc::new(columns::number_field(name)));
    Arc::new(Schema::new(exact.fields().iter().cloned().chain(bounds).collect::<Vec<_>>()))
}

pub(super) fn matches(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    narrowing: &Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    stream.fit_cache(context);
    let min_p = options.checked_min_p()?;
    let pattern = super::parse(stream, pattern, options)?;
    let automaton = if gives_steps(options) {
        compile::automaton(&pattern, stream, options)?
    } else {
        compile::forward_automaton(&pattern, options)?
    };
    let mut selection = Selection::new(stream, &options.entities, narrowing)?;
    if automaton.never_matches() || options.top == Some(0) {
        selection = Selection::default();
    }
    // The index knows some things that the blocks have lost, so every plan must ask it the same, to give the same rows.
    // A filter in SQL is on the approximation's `p`, which the index does not bound.
    let least_p = if options.per.is_some() { 0.0 } else { min_p * (1.0 - SLACK) };
    let search = Search::new(stream, pattern.needs(), least_p, Plan::Bitmap);
    let job = Arc::new(Job {
        stream: stream.clone(),
        first_matches: (!gives_steps(options)).then(|| Graph::new(automaton.first_matches())),
        gives_episodes: options.report == Report::Episodes,
        graph: Graph::new(automaton),
        buckets: options.buckets(stream.clock())?,
        candidates: search.run(&selection)?,
        least_p,
        min_p: min_p.max(narrowing.min_p),
        bar: Arc::default(),
        context: context.clone(),
    });
    let explanation = job.explain(&selection);
    let top = options.top.map(|count| (count, job.bar.clone()));
    let parts = ranked(job.clone().parts(selection), top, |row| row.p.upper, context.clone());
    let (schema, is_ranked) = (schema(columns::name_field("entity"), stream, options), options.top.is_some());
    let batches = parts.filter(|rows| !rows.as_ref().is_ok_and(Vec::is_empty));
    let rows = Rows::new(
        schema.clone(),
        batches.map(move |rows| {
            let mut rows = rows?;
            if is_ranked {
                rows.sort_by(|a, b| b.p.p.total_cmp(&a.p.p));
            }
            Ok(columns::batch(&schema, job.columns(&rows)))
        }),
    );
    Ok((rows, explanation))
}

impl Job {
    fn explain(&self, selection: &Selection) -> Explanation {
        let automaton = &self.graph.automaton;
        let direction = if automaton.direction == Direction::Forward { "forward" } else { "reversed" };
        let stretches = selection.from(0).flat_map(|positions| self.candidates(positions));
        let steps = stretches.map(|stretch| stretch.end - stretch.start).sum();
        Explanation::described("bitmap, with bounds", format!("{direction}, {} states", automaton.nodes.len()), steps)
    }

    /// Where the task that begins `positions` ends.
    fn task_end(&self, positions: &Range<u64>) -> u64 {
        let last = positions.end.min(positions.start + TASK_STEPS) - 1;
        let end = match self.graph.automaton.warm_up {
            _ if self.gives_episodes => self.stream.run_at(last).end,
            _ if self.first_matches.is_some() => self.stream.entity_steps(self.stream.entity_at(last)).end,
            Some(_) => last + 1,
            None => self.stream.run_at(last).end,
        };
        end.min(positions.end)
    }

    /// The rows, in order. Tasks begin in parallel, and one with many rows goes on as they are taken.
    fn parts(self: Arc<Self>, selection: Selection) -> impl Iterator<Item = Result<Vec<Row>>> + Send {
        let (job, mut position) = (self.clone(), 0);
        let tasks = iter::from_fn(move || {
            let positions = selection.from(position).next()?;
            position = job.task_end(&positions);
            Some(Ok(positions.start..position))
        });
        let job = self.clone();
        let begin = move |_: &mut (), positions| {
            let mut task = Task::new(positions);
            Ok((job.next_rows(&mut task)?, (!task.positions.is_empty()).then_some(task)))
        };
        // A wave's rows are held together, and these are wide.
        let cost = |positions: &Range<u64>| 8 * (positions.end - positions.start).min(TASK_STEPS);
        in_order(tasks, cost, begin, self.context.clone()).flat_map(move |begun| {
            let (first, mut rest) = begun.map_or_else(|error| (Err(error), None), |(rows, rest)| (Ok(rows), rest));
            let job = self.clone();
            let later = move || Some(job.next_rows(rest.as_mut().filter(|task| !task.positions.is_empty())?));
            iter::once(first).chain(iter::from_fn(later))
        })
    }
}
