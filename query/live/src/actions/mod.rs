//! The actions that reach outside the process. They run on threads of their own, so that the main loop goes on.
//!
//! Invariant: a delivery is [pending](Outbox::pending) from when it is sent until it has succeeded or been given up.

mod post;
mod run;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Action;

pub use post::check_url;

/// With so many deliveries or bytes waiting, the sender waits too.
const MOST_WAITING: usize = 4096;
const MOST_BYTES: usize = 16 << 20;
const MOST_THREADS: usize = 16;
/// How often a wait looks for cancellation.
const GLANCE: Duration = Duration::from_millis(50);
/// The pause before the first retry. Each later one is twice as long, up to the most.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// One action on one event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The same each time that it is tried, so that the receiver can tell a repeat.
    pub id: String,
    pub action: Action,
    pub json: String,
}

/// Why one try failed.
struct Failure {
    cause: String,
    may_pass: bool,
}

#[derive(Default)]
struct Queue {
    /// In order of sending. Of those with one action only the first may run, so they arrive in that order.
    waiting: VecDeque<Delivery>,
    running: Vec<Arc<Delivery>>,
    bytes: usize,
    threads: usize,
    failed: u64,
}

struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
    is_dropped: AtomicBool,
    client: post::Client,
    context: Context,
}

/// Carries out POST and RUN. Dropping it abandons what is pending.
pub struct Outbox(Arc<Shared>);

impl Outbox {
    pub fn new(context: &Context) -> Self {
        let (queue, changed, is_dropped, client) = Default::default();
        Self(Arc::new(Shared { queue, changed, is_dropped, client, context: context.clone() }))
    }

    /// Waits while the queue is full. The delivery is pending even if that wait is cancelled.
    pub fn send(&self, delivery: Delivery) -> Result<()> {
        let mut queue = self.0.lock();
        let is_free = queue.running.iter().all(|running| running.action != delivery.action);
        queue.bytes += delivery.json.len();
        queue.waiting.push_back(delivery);
        if is_free && queue.threads < MOST_THREADS {
            let shared = self.0.clone();
            thread::Builder::new().name("action".into()).spawn(move || shared.work())?;
            queue.threads += 1;
        }
        self.0.wait_while(queue, |queue| queue.waiting.len() >= MOST_WAITING || queue.bytes >= MOST_BYTES)
    }

    /// What has been sent and is not finished, in order for each action.
    pub fn pending(&self) -> Vec<Delivery> {
        let queue = self.0.lock();
        queue.running.iter().map(Arc::as_ref).chain(&queue.waiting).cloned().collect()
    }

    /// How many deliveries were given up. Each had a notice.
    pub fn failed(&self) -> u64 {
        self.0.lock().failed
    }

    /// Waits until nothing is pending.
    pub fn drain(&self) -> Result<()> {
        self.0.wait_while(self.0.lock(), |queue| !queue.waiting.is_empty() || !queue.running.is_empty())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.0.is_dropped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, mut queue: MutexGuard<Queue>, holds: impl Fn(&Queue) -> bool) -> Result<()> {
        while holds(&queue) {
            self.context.check_cancelled()?;
            queue = self.changed.wait_timeout(queue, GLANCE).unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.is_dropped.load(Ordering::Relaxed) || self.context.check_cancelled().is_err()
    }

    /// Runs deliveries until all that are left must wait for those of other threads.
    fn work(&self) {
        let mut queue = self.lock();
        while let Some(delivery) = queue.start_next() {
            drop(queue);
            let outcome = self.deliver(&delivery);
            // What a stop cuts short has not failed: it stays pending, for the next run.
            let is_cut_short = outcome.is_err() && self.is_stopping();
            if let (Err(cause), false) = (&outcome, is_cut_short) {
                self.context.notice(format_args!("gave up on action {}: {cause}", delivery.id));
            }
            queue = self.lock();
            if is_cut_short {
                break;
            }
            queue.running.retain(|running| !Arc::ptr_eq(running, &delivery));
            queue.failed += u64::from(outcome.is_err());
            self.changed.notify_all();
        }
        queue.threads -= 1;
    }

    fn deliver(&self, Delivery { id, action, json }: &Delivery) -> Result<(), String> {
        let (mut tries, mut pause) = (0_u64, FIRST_PAUSE);
        while !self.is_stopping() {
            let (outcome, retries) = match action {
                Action::Post { url, timeout, retries } => (self.client.post(url, id, json, *timeout), *retries),
                Action::Run { program, arguments, timeout } => (run::run(program, arguments, id, json, *timeout), 0),
                Action::Print | Action::Append { .. } => return Err("it is not an outside action".into()),
            };
            tries += 1;
            match outcome {
                Ok(()) => return Ok(()),
                Err(Failure { may_pass: true, .. }) if tries <= retries.into() => {}
                Err(Failure { cause, .. }) if tries == 1 => return Err(cause),
                Err(Failure { cause, .. }) => return Err(format!("{cause}, at the last of {tries} tries")),
            }
            let until = Instant::now() + pause;
            while let Some(left) = until.checked_duration_since(Instant::now()).filter(|_| !self.is_stopping()) {
                thread::sleep(left.min(GLANCE));
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        Err("it was stopped".into())
    }
}

impl Queue {
    fn start_next(&mut self) -> Option<Arc<Delivery>> {
        let is_free = |delivery: &Delivery| self.running.iter().all(|running| running.action != delivery.action);
        let delivery = Arc::new(self.waiting.remove(self.waiting.iter().position(is_free)?)?);
        self.bytes -= delivery.json.len();
        self.running.push(delivery.clone());
        Some(delivery)
    }
}
