//! Works on several partitions at once, and hands out their results in order.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use markhive_types::Result;

/// How many batches' results a thread may be ahead by.
const AHEAD: usize = 32;

type Part<R> = Result<Vec<R>>;

struct InOrder<J, R> {
    jobs: J,
    threads: usize,
    running: VecDeque<(Receiver<Part<R>>, JoinHandle<()>)>,
    /// The threads stop once this is dropped.
    wanted: Arc<()>,
}

/// The parts of each job in turn.
pub fn in_order<J, R>(jobs: J, threads: usize) -> Box<dyn Iterator<Item = Part<R>> + Send>
where
    J: ExactSizeIterator<Item: Iterator<Item = Part<R>> + Send + 'static> + Send + 'static,
    R: Send + 'static,
{
    if threads.min(jobs.len()) <= 1 {
        return Box::new(jobs.flatten());
    }
    Box::new(InOrder { jobs, threads, running: VecDeque::new(), wanted: Arc::default() })
}

impl<J, R> Iterator for InOrder<J, R>
where
    J: Iterator<Item: Iterator<Item = Part<R>> + Send + 'static>,
    R: Send + 'static,
{
    type Item = Part<R>;

    fn next(&mut self) -> Option<Part<R>> {
        loop {
            for job in self.jobs.by_ref().take(self.threads - self.running.len()) {
                self.running.push_back(start(job, Arc::downgrade(&self.wanted)));
            }
            if let Ok(part) = self.running.front()?.0.recv() {
                return Some(part);
            }
            self.running.pop_front()?.1.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    }
}

fn start<R: Send + 'static>(
    job: impl Iterator<Item = Part<R>> + Send + 'static,
    wanted: Weak<()>,
) -> (Receiver<Part<R>>, JoinHandle<()>) {
    let (sender, receiver) = sync_channel(AHEAD);
    let thread = thread::spawn(move || {
        let parts = job.take_while(|_| wanted.strong_count() > 0);
        // Nobody is left to tell if the receiver has gone.
        _ = parts.filter(|part| !part.as_ref().is_ok_and(Vec::is_empty)).try_for_each(|part| sender.send(part).ok());
    });
    (receiver, thread)
}
