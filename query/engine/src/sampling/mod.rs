//! Seeded draws of whole paths, and the estimates that are made from them.

mod estimate;
mod hits;
mod intervals;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use markhive_markov::{Draw, Sampler};
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result, limits};
use twox_hash::XxHash64;

pub(crate) use estimate::estimate;

use crate::filtered::refuse_if_filtered;
use crate::matching::Selection;
use crate::narrowing::Narrowing;
use crate::parallel::in_order_or_alone;
use crate::path_rows::{Paths, path_rows};
use crate::{MarkovStream, Rows, Scope};

/// About how many states a task draws.
const TASK_STATES: usize = 1 << 18;

/// Some of the samples at some positions of one entity.
struct Task {
    positions: Range<u64>,
    samples: Range<usize>,
}

impl Task {
    /// Shares out `count` samples.
    fn cut(positions: Range<u64>, count: usize, most: usize) -> impl Iterator<Item = Self> {
        (0..count)
            .step_by(most)
            .map(move |first| Self { positions: positions.clone(), samples: first..count.min(first + most) })
    }

    fn states(&self) -> u64 {
        (self.positions.end - self.positions.start).saturating_mul(self.samples.len() as u64)
    }
}

/// The draws of one job.
struct Draws {
    stream: Arc<MarkovStream>,
    count: usize,
    seed: u64,
    context: Context,
}

impl Draws {
    fn new(stream: &Arc<MarkovStream>, count: usize, seed: u64, context: &Context) -> Result<Self> {
        refuse_if_filtered(stream, "it has no paths to draw")?;
        if !(1..=limits::SAMPLES).contains(&count) {
            let cause = format!("the number of samples is {count}");
            return Err(Error::invalid(cause).fix(format!("give a number from 1 to {}", limits::SAMPLES)));
        }
        Ok(Self { stream: stream.clone(), count, seed, context: context.clone() })
    }

    /// Begins the stage in which paths are drawn over the selection.
    fn announce(&self, selection: &Selection) {
        self.context.stage("Drawing paths", Some(selection.steps().saturating_mul(self.count as u64)));
    }

    /// `sharers` tasks may be at work at once.
    fn paths(&self, Task { positions, samples }: &Task, sharers: usize) -> Result<Paths> {
        let (stream, steps) = (&self.stream, (positions.end - positions.start) as usize);
        let bytes = samples.len() * (steps * size_of::<StateId>() + size_of::<Draw>());
        self.context.afford(bytes * sharers, "a path through so long a run")?;
        let mut states = vec![0; steps * samples.len()];
        for part in stream.clone().by_run(positions.clone()) {
            let start = stream.run_at(part.start).start;
            let seed = self.seed_of_run(start)?;
            let mut draws: Vec<_> = samples.clone().map(|sample| Draw::new(seed, sample as u64)).collect();
            for window in stream.windows(start..part.start).chain(stream.windows(part)) {
                let held = stream.chain(&window)?;
                let mut sampler = Sampler::new(held.view());
                for (draw, path) in draws.iter_mut().zip(states.chunks_exact_mut(steps)) {
                    let drawn =
                        sampler.extend(draw).map_err(|error| stream.segments()[window.segment].locate(error))?;
                    if let Some(step) = window.first.checked_sub(positions.start) {
                        path[step as usize..][..drawn.len()].copy_from_slice(drawn);
                    }
                }
                self.context.check_cancelled()?;
            }
        }
        Ok(Paths { positions: positions.clone(), first_sample: samples.start, states })
    }

    /// Names and times, unlike positions, do not depend on what else the stream holds.
    fn seed_of_run(&self, start: u64) -> Result<u64> {
        let entity = self.stream.entities().value(self.stream.entity_at(start));
        Ok(XxHash64::oneshot(
            XxHash64::oneshot(self.seed, entity.as_bytes()),
            &self.stream.time_at(start)?.to_le_bytes(),
        ))
    }

    /// The tasks whose paths are one entity's rows, in order.
    fn row_tasks(&self, positions: Range<u64>) -> Box<dyn Iterator<Item = Task> + Send> {
        let steps = (positions.end - positions.start) as usize;
        if steps <= TASK_STATES {
            return Box::new(Task::cut(positions, self.count, TASK_STATES / steps));
        }
        let stream = self.stream.clone();
        Box::new((0..self.count).flat_map(move |sample| {
            stream
                .clone()
                .by_run(positions.clone())
                .map(move |positions| Task { positions, samples: sample..sample + 1 })
        }))
    }
}

/// `entity,sample,time,state`: `count` independent draws of each entity's path.
pub(crate) fn sample_paths(
    stream: &Arc<MarkovStream>,
    count: usize,
    seed: u64,
    scope: &Scope,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    let draws = Arc::new(Draws::new(stream, count, seed, context)?);
    let (selection, planner) = (scope.select(stream, narrowing)?, draws.clone());
    let tasks = iter::once_with(move || {
        planner.announce(&selection);
        selection.by_entity(planner.stream.clone()).flat_map(move |positions| planner.row_tasks(positions)).map(Ok)
    });
    let draw = move |(): &mut (), task: &Task, sharers| {
        let paths = draws.paths(task, sharers)?;
        draws.context.progress(task.states()).map(|()| paths)
    };
    Ok(path_rows(stream, in_order_or_alone(tasks.flatten(), Task::states, draw, context.clone()), true, context))
}
