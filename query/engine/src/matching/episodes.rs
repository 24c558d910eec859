//! Rows of `entity,start,end,peak,p_any,expected`, for stretches of likely steps.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use markhive_automata::StatePattern;
use markhive_types::time::Clock;
use markhive_types::{Context, Result};

use super::any_match::{AnyMatch, Walkers};
use super::ranking::{Bar, ranked};
use super::waves::{Task, Waves, Work};
use super::{LEAST_P, MatchOptions, Query, SLACK, tidy};
use crate::{MarkovStream, Rows, columns};

/// Consecutive steps of one run.
pub(crate) struct Stretch {
    pub positions: Range<u64>,
    peak: u64,
    /// The peak's `p`, as it is shown.
    highest: f64,
    pub expected: f64,
}

/// Joins the steps whose `p` reaches a threshold.
pub(crate) struct Stretches {
    min_p: f64,
    pub found: Vec<Stretch>,
}

impl Stretches {
    pub fn new(min_p: f64) -> Self {
        Self { min_p, found: Vec::new() }
    }

    /// Steps come in order, and unlikely ones may be left out. `follows` says whether this one is the next, in the same
    /// run, after the step at a position.
    pub fn add(&mut self, position: u64, p: f64, follows: impl FnOnce(u64) -> bool) {
        let shown = tidy(p).min(1.0);
        if p <= LEAST_P || shown < self.min_p {
            return;
        }
        let Some(last) = self.found.last_mut().filter(|last| follows(last.positions.end - 1)) else {
            let positions = position..position + 1;
            return self.found.push(Stretch { positions, peak: position, highest: shown, expected: p });
        };
        last.positions.end = position + 1;
        last.expected += p;
        if shown > last.highest {
            (last.peak, last.highest) = (position, shown);
        }
    }
}

pub(crate) struct Episode {
    entity: u32,
    times: Range<i64>,
    peak: i64,
    p_any: f64,
    expected: f64,
}

impl Stretch {
    /// `next` is the position of the run's next step, if it has one.
    pub fn episode(&self, stream: &MarkovStream, next: Option<u64>, p_any: f64) -> Result<Episode> {
        Ok(Episode {
            entity: stream.entity_at(self.positions.start) as u32,
            times: episode_times(stream, &self.positions, next)?,
            peak: stream.time_at(self.peak)?,
            p_any: tidy(p_any).max(self.highest).min(1.0),
            expected: tidy(self.expected),
        })
    }
}

pub(super) fn episode_times(stream: &MarkovStream, positions: &Range<u64>, next: Option<u64>) -> Result<Range<i64>> {
    let end = if let Some(next) = next {
        stream.time_at(next)?
    } else {
        let last = stream.time_at(positions.end - 1)?;
        last.saturating_add(stream.last_step_duration(positions.end - 1, last)?)
    };
    Ok(stream.time_at(positions.start)?..end)
}

pub(super) fn episode_schema(entity: Field, clock: Clock) -> SchemaRef {
    let mut fields = vec![entity];
    fields.extend(["start", "end", "peak"].map(|name| columns::time_field(name, clock)));
    fields.extend(["p_any", "expected"].map(columns::number_field));
    Arc::new(Schema::new(fields))
}

/// The episodes in order or, given a `top`, the likeliest.
pub(crate) fn episode_rows(
    stream: Arc<MarkovStream>,
    parts: impl Iterator<Item = Result<Vec<Episode>>> + Send + 'static,
    top: Option<(usize, Arc<Bar>)>,
    context: &Context,
) -> Rows {
    let clock = stream.clock();
    let schema = episode_schema(columns::name_field("entity"), clock);
    let parts = ranked(parts, top, |row| row.p_any, context.clone());
    Rows::new(
        schema.clone(),
        parts.filter(|rows| !rows.as_ref().is_ok_and(Vec::is_empty)).map(move |rows| {
            let rows = rows?;
            let all = vec![
                columns::names(rows.iter().map(|row| row.entity).collect(), stream.entities()),
                columns::times(rows.iter().map(|row| row.times.start).collect(), clock),
                columns::times(rows.iter().map(|row| row.times.end).collect(), clock),
                columns::times(rows.iter().map(|row| row.peak).collect(), clock),
                columns::numbers(rows.iter().map(|row| row.p_any).collect()),
                columns::numbers(rows.iter().map(|row| row.expected).collect()),
            ];
            Ok(columns::batch(&schema, all))
        }),
    )
}

struct Episodes {
    any: AnyMatch,
    top: Option<(usize, Arc<Bar>)>,
}

pub(super) fn rows(query: Arc<Query>, pattern: &StatePattern, options: &MatchOptions) -> Result<Rows> {
    let any = AnyMatch::new(query.clone(), pattern, options)?;
    let top = options.top.map(|count| (count, Arc::default()));
    Ok(episode_rows(query.stream.clone(), Waves::new(Episodes { any, top: top.clone() }), top, &query.context))
}

impl Episodes {
    /// `positions` lie in one run.
    fn stretches(&self, walkers: &mut Walkers, positions: Range<u64>) -> Result<Vec<Stretch>> {
        let query = self.query();
        let (mut stretches, floor) = (Stretches::new(query.min_p), LEAST_P.max(query.min_p * (1.0 - SLACK)));
        for visit in query.visits(positions) {
            if query.candidates[visit.window.segment].can_reach(visit.window.block, floor) {
                walkers.sums.walk(query, &visit, floor, |offset, p| {
                    let position = visit.position(offset);
                    stretches.add(position, p, |last| last + 1 == position);
                })?;
                let bytes = stretches.found.len() * (size_of::<Stretch>() + size_of::<Episode>());
                query.context.afford(bytes, "a list of so many episodes in one run")?;
            }
        }
        Ok(stretches.found)
    }
}

impl Work for Episodes {
    type Item = ();
    type Worker = Walkers;
    type Output = Vec<Episode>;

    fn query(&self) -> &Query {
        &self.any.query
    }

    fn worker(&self) -> Walkers {
        self.any.walkers()
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<()>>> {
        self.query().stream.clone().by_run(positions).map(|positions| Ok(self.any.task((), positions)))
    }

    fn run(&self, walkers: &mut Walkers, tasks: &[Task<()>]) -> Result<Vec<Episode>> {
        let (stream, mut rows) = (&self.query().stream, Vec::new());
        for task in tasks {
            for stretch in self.stretches(walkers, task.positions.clone())? {
                if self.top.as_ref().is_some_and(|(_, bar)| stretch.expected < bar.get() * (1.0 - SLACK)) {
                    continue;
                }
                let Range { start, end } = stretch.positions;
                let p_any = if end - start == 1 { stretch.expected } else { self.any.within(walkers, start..end)? };
                rows.push(stretch.episode(stream, (end < stream.run_at(start).end).then_some(end), p_any)?);
                if let Some((count, bar)) = self.top.as_ref().filter(|&&(count, _)| rows.len() / 2 >= count) {
                    bar.keep_best(&mut rows, *count, |row| row.p_any);
                }
            }
        }
        Ok(rows)
    }
}
