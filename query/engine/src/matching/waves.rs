//! Shares a query's work among threads, a wave at a time, so that results stream in order and in bounded memory.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use markhive_types::Result;
use markhive_types::chain::BLOCK;

use super::Query;

/// The cost, in steps, of looking at a block at all.
pub const OVERHEAD: u64 = 128;
/// Work below this cost is done before a second thread would wake.
const WORTH_SHARING: u64 = 16_000;
const SHARES_PER_THREAD: u64 = 8;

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
        if total * (self.work.query().automaton.nodes.len() as u64) < WORTH_SHARING {
            return vec![self.work.run(&mut self.workers[0], tasks)];
        }
        let threads = rayon::current_num_threads();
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
        // The calling thread works too, which saves waking it again.
        rayon::in_place_scope(|scope| {
            let (own, others) = self.workers.split_at_mut(1);
            for (number, worker) in (1..).zip(others) {
                scope.spawn(move |_| take_shares(number, worker));
            }
            take_shares(0, &mut own[0]);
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
