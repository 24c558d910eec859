//! Threads that wait for the next job. Starting one for each would take longer than many queries do.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem, process, thread};

use pyo3::prelude::*;

/// As large as a main thread's, since patterns and queries are parsed by recursion.
pub const STACK_BYTES: usize = 8 << 20;

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// A thread, which ends when this is dropped.
pub struct Worker {
    tasks: Sender<Task<'static>>,
    /// After a fork, the thread is still the parent's.
    process: u32,
}

/// Only with the GIL, so that no other thread holds the lock when Python forks.
fn idle(_: Python<'_>) -> MutexGuard<'static, Vec<Worker>> {
    static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Worker {
    pub fn take(py: Python<'_>) -> io::Result<Self> {
        let process = process::id();
        while let Some(worker) = idle(py).pop() {
            if worker.process == process {
                return Ok(worker);
            }
            // Its thread may have held the channel's lock.
            mem::forget(worker);
        }
        let (tasks, queue) = channel::<Task>();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || queue.into_iter().for_each(|task| task()))?;
        Ok(Self { tasks, process })
    }

    pub fn put_back(self, py: Python<'_>) {
        idle(py).push(self);
    }

    /// Runs `work` on the thread, and `wait` on this one with the means to get its result. Returns when both are over.
    pub fn run<T: Send, U>(&self, work: impl FnOnce() -> T + Send, wait: impl FnOnce(&Receiver<T>) -> U) -> U {
        let (sender, receiver) = sync_channel(1);
        let result = Unfinished(receiver);
        let task: Task = Box::new(move || drop(sender.send(work())));
        #[expect(unsafe_code, reason = "the standard library's scopes cannot lend to a thread that already runs")]
        // SAFETY: the task may borrow from the caller. `result` is dropped before this returns or unwinds, and that
        // waits until `sender` is gone, which is after `work` has been used up. The receiver must stay unleaked.
        let task = unsafe { mem::transmute::<Task, Task<'static>>(task) };
        drop(self.tasks.send(task));
        wait(&result.0)
    }
}

/// Dropping it waits for the sender to go.
struct Unfinished<T>(Receiver<T>);

impl<T> Drop for Unfinished<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(drop);
    }
}
