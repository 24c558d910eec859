//! Shares a query's work among threads, a wave at a time, so that results stream in order and in bounded memory.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::thread;

use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE};

use super::{Candidates, Query, Selection};

/// The cost, in steps, of looking at a block at all.
pub const OVERHEAD: u64 = 128;
/// The nanoseconds of work that repay starting a thread.
const WORTH_A_THREAD: f64 = 150e3;
/// The nanoseconds of work after which the first rows go out. Each later wave may take twice as long as the last.
const FIRST_WAVE: f64 = 100e6;
/// In nanoseconds a step, for tasks that do more than the model counts, such as buckets.
const LEAST_PACE: f64 = 0.25;
const SHARES_PER_THREAD: u64 = 24;

pub static CORES: LazyLock<usize> = LazyLock::new(crate::partition::cores);

/// A piece of work, in stream order.
pub struct Task<T> {
    pub item: T,
    /// The positions that it reports on.
    pub positions: Range<u64>,
    /// Where a pass must start for it, if no earlier task has brought one near.
    pub restart: u64,
    /// About how many steps it computes.
    pub cost: u64,
}

pub trait Work: Send + Sync + 'static {
    type Item: Sync;
    type Worker: Send;
    type Output: Send;

    fn query(&self) -> &Query;
    fn worker(&self) -> Self::Worker;
    /// The tasks that report on `positions`.
    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Self::Item>>>;
    fn run(&self, worker: &mut Self::Worker, tasks: &[Task<Self::Item>]) -> Result<Self::Output>;
}

/// The outputs of some work, in order.
pub struct Waves<W: Work> {
    work: W,
    /// The first is the one that the last wave ended with, so that a long run goes on where it was.
    workers: Vec<W::Worker>,
    /// What to report on, if not all that the query selects.
    selection: Option<Selection>,
    position: u64,
    /// About how many nanoseconds a step of a task's cost takes, and how many the next wave may.
    pace: f64,
    patience: f64,
    /// The pace by which threads are counted. A few short walks are near matches, where a loop is at its busiest.
    busy_pace: f64,
    ready: std::vec::IntoIter<Result<W::Output>>,
}

impl<W: Work> Waves<W> {
    pub fn new(work: W) -> Self {
        let pace = pace(&work.query().candidates);
        Self {
            workers: vec![work.worker()],
            selection: None,
            position: 0,
            pace,
            patience: FIRST_WAVE,
            busy_pace: work.query().candidates.iter().map(|found| found.effort.loop_pace()).fold(pace, f64::max),
            ready: Vec::new().into_iter(),
            work,
        }
    }

    pub fn over(work: W, selection: Selection) -> Self {
        Self { selection: Some(selection), ..Self::new(work) }
    }

    /// The next wave's tasks, each costed with the steps that must be walked to reach it.
    fn plan_wave(&mut self) -> Result<Vec<Task<W::Item>>> {
        let query = self.work.query();
        let most = (query.context.memory() as u64 / 256).min(4 << 20);
        let (longest, mut tasks) = ((self.patience / self.pace) as u64, Vec::new());
        self.patience *= 2.0;
        let (mut total, mut with_walks) = (0, 0);
        for task in self
            .selection
            .as_ref()
            .unwrap_or(&query.selection)
            .from(self.position)
            .flat_map(|positions| self.work.tasks(positions))
        {
            let mut task = task?;
            total += task.cost;
            let walked = task.positions.start - task.restart.max(self.position);
            task.cost += walked;
            with_walks += task.cost;
            self.position = task.positions.end;
            tasks.push(task);
            if total >= most || with_walks >= longest {
                return Ok(tasks);
            }
        }
        self.position = u64::MAX;
        Ok(tasks)
    }

    fn run_wave(&mut self, tasks: &[Task<W::Item>]) -> Vec<Result<W::Output>> {
        let total: u64 = tasks.iter().map(|task| task.cost).sum();
        // A longer walk may jump, so only its end is sure to be read.
        let read =
            |task: &Task<_>| task.restart.max(task.positions.start.saturating_sub(BLOCK as u64))..task.positions.end;
        let waiters = self.work.query().stream.announce(tasks.iter().map(read));
        let threads = CORES.min((total as f64 * self.busy_pace / WORTH_A_THREAD) as usize).max(waiters).max(1);
        let shares =
            if threads > 1 { share_out(tasks, total / (threads as u64 * SHARES_PER_THREAD)) } else { Vec::new() };
        if shares.len() < 2 {
            return vec![self.work.run(&mut self.workers[0], tasks)];
        }
        let work = &self.work;
        self.workers.resize_with(threads.min(shares.len()).max(self.workers.len()), || work.worker());
        // Those with the most tasks go first, so that the threads end together. But the first share goes on from the
        // last wave, and the next wave from the last share.
        let mut order: Vec<_> = (0..shares.len()).collect();
        let movable = 1..shares.len() - usize::from(self.position != u64::MAX);
        order[movable].sort_by_key(|&share| Reverse(shares[share].len()));
        let (next, done) = (AtomicUsize::new(1), Mutex::new(Vec::new()));
        let take_shares = |number: usize, worker: &mut W::Worker| {
            let own = (number == 0).then_some(0).into_iter();
            for turn in own.chain(std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))) {
                let Some(&share) = order.get(turn) else { break };
                let output = work.run(worker, shares[share]);
                done.lock().expect("no worker panics with the lock").push((share, number, output));
            }
        };
        // Not a pool, and the caller only waits. Linux often puts a thread on the core of the one that woke or made
        // it, and leaves it there for longer than most queries take, unless that one sleeps.
        thread::scope(|scope| {
            for (number, worker) in self.workers.iter_mut().enumerate().take(threads) {
                scope.spawn(move || take_shares(number, worker));
            }
        });
        let mut done = done.into_inner().expect("no worker panics with the lock");
        done.sort_unstable_by_key(|&(share, ..)| share);
        self.workers.swap(0, done.last().map_or(0, |&(_, number, _)| number));
        done.into_iter().map(|(.., output)| output).collect()
    }
}

/// The cost model's nanoseconds for each step that the query's tasks will count.
fn pace(candidates: &[Candidates]) -> f64 {
    let (work, steps) = candidates.iter().fold((0.0, 1.0), |(work, steps), found| {
        let tiles = found.effort.tiles(&found.load);
        (work + found.work(), steps + found.load.blocks * OVERHEAD as f64 + tiles * TILE as f64)
    });
    (work / steps).max(LEAST_PACE)
}

/// Cuts `tasks` into shares of about `size`, only where starting afresh repeats little.
fn share_out<T>(tasks: &[Task<T>], size: u64) -> Vec<&[Task<T>]> {
    let mut cost = 0;
    let same_share = |last: &Task<T>, next: &Task<T>| {
        cost += last.cost;
        let repeated = last.positions.end.saturating_sub(next.restart);
        let cuts = cost >= size && repeated <= (size / 8).max(BLOCK as u64);
        cost *= u64::from(!cuts);
        !cuts
    };
    tasks.chunk_by(same_share).collect()
}

impl<W: Work> Iterator for Waves<W> {
    type Item = Result<W::Output>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0 {
            self.ready = match self.plan_wave() {
                Ok(tasks) if tasks.is_empty() => return None,
                Ok(tasks) => self.run_wave(&tasks).into_iter(),
                Err(error) => return Some(Err(error)),
            };
        }
        self.ready.next()
    }
}
