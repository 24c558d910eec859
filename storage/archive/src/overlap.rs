//! Work that mostly waits for a bucket, done side by side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use markhive_types::Result;

use crate::Archive;

/// Threads of their own, since a pool has only as many as there are cores.
pub const WAITERS: usize = 16;

impl Archive {
    /// The results of `work` for each item, in order. In a bucket, several wait at once.
    pub fn overlap<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        side_by_side(if self.is_remote() { WAITERS } else { 1 }, items, work)
    }
}

pub fn side_by_side<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if threads.min(items.len()) <= 1 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_items = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let taken = numbers.map_while(|number| Some((number, items.get(number)?)));
        // A failure leaves the others nothing more to take.
        let done = taken.map(|(number, item)| (number, work(item).inspect_err(|_| next.store(items.len(), Relaxed))));
        done.collect::<Vec<_>>()
    };
    let mut done: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads.min(items.len())).map(|_| scope.spawn(take_items)).collect();
        threads
            .into_iter()
            .flat_map(|own| own.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    done.sort_unstable_by_key(|&(number, _)| number);
    done.into_iter().map(|(_, result)| result).collect()
}
