//! Shares a query's work among threads, a wave at a time, so that results stream in order and in bounded memory.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::thread;

use markhive_types::Result;
use markhive_types::chain::BLOCK;

use super::Query;

/// The cost, in steps, of looking at a block at all.
pub const OVERHEAD: u64 = 128;
/// The cost, times the automaton's nodes, that repays starting a thread.
const WORTH_A_THREAD: u64 = 100_000;
/// How many nodes outside loops cost as much as one inside.
const LOOP_WEIGHT: usize = 16;
const SHARES_PER_THREAD: u64 = 8;

pub static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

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
    position: u64,
    ready: std::vec::IntoIter<Result<W::Output>>,
}

impl<W: Work> Waves<W> {
    pub fn new(work: W) -> Self {
        Self { workers: vec![work.worker()], work, position: 0, ready: Vec::new().into_iter() }
    }

    /// The next wave's tasks, each costed with the steps that must be walked to reach it.
    fn plan_wave(&mut self) -> Result<Vec<Task<W::Item>>> {
        let query = self.work.query();
        let most = (query.context.memory() as u64 / 256).min(4 << 20);
        let (mut tasks, mut total) = (Vec::new(), 0);
        for task in query.selection.from(self.position).flat_map(|positions| self.work.tasks(positions)) {
            let mut task = task?;
            total += task.cost;
            task.cost += task.positions.start - task.restart.max(self.position);
            self.position = task.positions.end;
            tasks.push(task);
            if total >= most {
                return Ok(tasks);
            }
        }
        self.position = u64::MAX;
        Ok(tasks)
    }

    fn run_wave(&mut self, tasks: &[Task<W::Item>]) -> Vec<Result<W::Output>> {
        let total: u64 = tasks.iter().map(|task| task.cost).sum();
        let stages = self.work.query().automaton.stages.iter();
        let weight: usize = stages.map(|stage| stage.nodes.len() * if stage.is_loop { LOOP_WEIGHT } else { 1 }).sum();
        let worth = total.saturating_mul(weight as u64) / WORTH_A_THREAD;
        let threads = if worth < 2 { 1 } else { CORES.min(worth as usize) };
        if threads == 1 {
            return vec![self.work.run(&mut self.workers[0], tasks)];
        }
        let shares = share_out(tasks, total / (threads as u64 * SHARES_PER_THREAD));
        let work = &self.work;
        self.workers.resize_with(threads.min(shares.len()).max(self.workers.len()), || work.worker());
        let (next, done) = (AtomicUsize::new(1), Mutex::new(Vec::new()));
        let take_shares = |number: usize, worker: &mut W::Worker| {
            let own = (number == 0).then_some(0).into_iter();
            for share in own.chain(std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))) {
                let Some(tasks) = shares.get(share) else { break };
                let output = work.run(worker, tasks);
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
