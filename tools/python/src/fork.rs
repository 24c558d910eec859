//! A forked process inherits its parent's thread pools without their threads, and would wait on them for ever.

use std::sync::atomic::{AtomicU32, Ordering};

use markhive::{Error, Result};

use crate::worker::STACK_BYTES;

/// The process that ran the first job, and so owns the shared pools. 0 before that.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn has_dead_pools() -> bool {
    let process = std::process::id();
    OWNER.compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed).is_err_and(|owner| owner != process)
}

/// After a fork, each job has a pool of its own.
pub fn with_live_threads<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if !has_dead_pools() {
        return work();
    }
    // One more than the cores, since the job itself takes a thread.
    let threads = rayon::current_num_threads() + 1;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(Error::limit)?.install(work)
}

/// SQL's threads cannot be replaced in that way.
pub fn check_sql() -> Result<()> {
    if has_dead_pools() {
        return Err(Error::invalid("SQL cannot run in a process that was forked after markhive had been used")
            .fix("start it with multiprocessing.get_context(\"spawn\")"));
    }
    Ok(())
}
