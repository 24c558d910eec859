//! `match --samples`: a pattern's probabilities as shares of drawn paths.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Recognizer;
use markhive_types::time::Buckets;
use markhive_types::{Context, Error, Result};

use super::hits::{Hits, Measure, Stretch};
use super::intervals::{Estimates, Row};
use super::{Draws, TASK_STATES, Task};
use crate::matching::{Explanation, Selection, parse, ranked};
use crate::narrowing::Narrowing;
use crate::parallel::{batched, in_order_or_alone};
use crate::scope::Bucket;
use crate::{MarkovStream, MatchOptions, Plan, Report, Rows, columns};

/// The columns of the exact query, then `p_low,p_high`. The paths are those that `sample_paths` draws.
pub(crate) fn estimate(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    let (measure, samples) = (measure(options)?, options.samples.unwrap_or(0));
    let draws = Draws::new(stream, samples, options.seed, context)?;
    let memory = context.memory() / 4 / rayon::current_num_threads();
    let recognizer = Recognizer::new(&parse(stream, pattern, options)?, memory)?;
    let selection = Selection::new(stream, &options.entities, &narrowing)?;
    let plan = format!("{samples} drawn paths, with seed {}", options.seed);
    let explanation = Explanation::described(plan, "built as far as the paths need it", selection.steps());

    let job = Arc::new(Job { draws, measure, recognizer, buckets: options.buckets(stream.clock())? });
    let min_p = options.checked_min_p()?;
    let estimates = Arc::new(Estimates { stream: stream.clone(), measure, samples, min_p, context: context.clone() });
    let top = options.top.map(|count| (count, Arc::default()));
    let parts = ranked(batched(gather(job.hits(selection), estimates.clone())), top, |row| row.p, context.clone());
    Ok((columns::rows(parts, move |rows: &[Row]| estimates.columns(rows)), explanation))
}

fn measure(options: &MatchOptions) -> Result<Measure> {
    let refuse = |flag: &str| {
        Err(Error::invalid(format!("--samples cannot be used with {flag}")).fix("leave out one of the two"))
    };
    match options.report {
        _ if !options.joins.is_empty() => refuse("--join"),
        _ if matches!(options.plan, Plan::Btree | Plan::Bitmap) => refuse(&format!("--plan {}", options.plan)),
        Report::Episodes | Report::Across | Report::Pairs => refuse(options.report.flag()),
        Report::Matches if options.per.is_some() => Ok(Measure::Any),
        Report::Matches => Ok(Measure::Steps),
        Report::Counts => Ok(Measure::Counts),
        Report::First => Ok(Measure::First),
    }
}

struct Job {
    draws: Draws,
    measure: Measure,
    recognizer: Recognizer,
    buckets: Option<Buckets>,
}

/// The task's positions are the stretch's, and the steps of its first run that come before.
type Share = (Arc<Stretch>, Task);

impl Job {
    /// For each entity in turn, the hits of one share of its samples after another.
    fn hits(self: Arc<Self>, selection: Selection) -> impl Iterator<Item = Result<Hits>> + Send {
        let (job, context) = (self.clone(), self.draws.context.clone());
        let shares = iter::once_with(move || {
            job.draws.announce(&selection);
            selection.by_entity(job.draws.stream.clone()).flat_map(move |positions| job.shares(positions))
        });
        let count = move |recognizer: &mut Option<Recognizer>, share: &Share, sharers| {
            self.count(recognizer.get_or_insert_with(|| self.recognizer.fresh()), share, sharers)
        };
        in_order_or_alone(shares.flatten(), |(_, task): &Share| task.states(), count, context)
    }

    fn shares(&self, positions: Range<u64>) -> Box<dyn Iterator<Item = Result<Share>> + Send> {
        let drawn = self.draws.stream.run_at(positions.start).start..positions.end;
        let most = (TASK_STATES / (drawn.end - drawn.start) as usize).max(1);
        match self.stretch(positions).map(Arc::new) {
            Ok(stretch) => {
                Box::new(Task::cut(drawn, self.draws.count, most).map(move |task| Ok((stretch.clone(), task))))
            }
            Err(error) => Box::new(iter::once(Err(error))),
        }
    }

    fn stretch(&self, positions: Range<u64>) -> Result<Stretch> {
        let mut buckets = Vec::new();
        if self.measure.has_buckets() {
            for bucket in self.draws.stream.buckets(positions.clone(), self.buckets) {
                buckets.push(bucket?);
                self.draws.context.afford(buckets.len() * size_of::<Bucket>(), "an estimate in so many buckets")?;
            }
        }
        Ok(Stretch { positions, buckets })
    }

    fn count(&self, recognizer: &mut Recognizer, (stretch, task): &Share, sharers: usize) -> Result<Hits> {
        let Draws { stream, context, .. } = &self.draws;
        let steps = (stretch.positions.end - stretch.positions.start) as usize;
        if !self.measure.has_buckets() {
            context.afford(steps * size_of::<u32>() * sharers, "an estimate over so many steps of one entity")?;
        }
        let paths = self.draws.paths(task, sharers)?;
        let hits = Hits::count(stream, &paths, stretch.clone(), self.measure, recognizer, context)?;
        context.progress((steps * task.samples.len()) as u64).map(|()| hits)
    }
}

/// Sums each entity's shares, and makes its rows.
fn gather(
    shares: impl Iterator<Item = Result<Hits>> + Send,
    estimates: Arc<Estimates>,
) -> impl Iterator<Item = Result<Vec<Row>>> + Send {
    let mut unfinished = None::<Hits>;
    shares.map(move |share| {
        let hits = match unfinished.take() {
            Some(earlier) => earlier.with(share?),
            None => share?,
        };
        if hits.paths == estimates.samples {
            return estimates.rows(hits);
        }
        unfinished = Some(hits);
        Ok(Vec::new())
    })
}
