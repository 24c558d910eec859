//! How many threads a process may keep busy. A scheduler's worker has only those that it was given.

use std::sync::OnceLock;

static LIMIT: OnceLock<usize> = OnceLock::new();

/// Holds for the life of the process, if it comes before the first job. Later calls change nothing.
pub fn limit_threads(threads: usize) {
    let threads = threads.max(1);
    if LIMIT.get().is_none() && rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().is_ok() {
        LIMIT.get_or_init(|| threads);
    }
}

pub fn cores() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    LIMIT.get().map_or(cores, |&limit| limit.min(cores))
}

/// Whether the stages of a job must take turns, where they would overlap.
pub(crate) fn has_one_thread() -> bool {
    LIMIT.get() == Some(&1)
}
