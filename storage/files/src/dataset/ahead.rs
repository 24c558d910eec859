//! Runs jobs in parallel, a bounded number ahead of their reader, and gives their results in order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use markhive_types::{Context, Result};

/// A generous share of the memory budget for one job.
const JOB_BYTES: usize = 32 << 20;

enum Job<T> {
    Waiting(Box<dyn FnOnce() -> Result<T> + Send>),
    Done(std::thread::Result<Result<T>>),
    Taken,
}

impl<T> Job<T> {
    fn finish(&mut self) {
        *self = match std::mem::replace(self, Self::Taken) {
            Self::Waiting(work) => Self::Done(catch_unwind(AssertUnwindSafe(work))),
            other => other,
        };
    }
}

/// Ends after the first error. The reader runs a job itself if no thread has begun it, so a busy pool cannot stall it.
pub fn map_ahead<I: Send + 'static, T: Send + 'static, Items, Work>(
    items: Items,
    context: &Context,
    work: Work,
) -> impl Iterator<Item = Result<T>> + Send + use<I, T, Items, Work>
where
    Items: Iterator<Item = Result<I>> + Send,
    Work: Fn(I) -> Result<T> + Send + Sync + 'static,
{
    let most_ahead = (2 * rayon::current_num_threads() + 2).min(context.memory() / JOB_BYTES);
    let (mut items, mut jobs, work, context) = (Some(items), VecDeque::new(), Arc::new(work), context.clone());
    std::iter::from_fn(move || {
        while jobs.len() < most_ahead
            && let Some(item) = items.as_mut().and_then(Iterator::next)
        {
            items.take_if(|_| item.is_err());
            let work = work.clone();
            let job = Arc::new(Mutex::new(Job::Waiting(Box::new(move || work(item?)))));
            let unless_dropped = Arc::downgrade(&job);
            jobs.push_back(job);
            rayon::spawn(move || {
                if let Some(job) = unless_dropped.upgrade()
                    && let Ok(mut job) = job.try_lock()
                {
                    job.finish();
                }
            });
        }
        let first = jobs.pop_front()?;
        let mut first = first.lock().unwrap_or_else(PoisonError::into_inner);
        first.finish();
        let Job::Done(outcome) = std::mem::replace(&mut *first, Job::Taken) else {
            unreachable!("the job was finished")
        };
        let result = context.check_cancelled().and(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        if result.is_err() {
            items = None;
            jobs.clear();
        }
        Some(result)
    })
}
