//! Wakes other threads only for work that proves slow, such as on pages that the cache lacks.

use std::time::{Duration, Instant};

use markhive_types::Result;
use rayon::prelude::*;

/// About what it costs to wake a thread.
const SLOW: Duration = Duration::from_micros(100);

/// Does the jobs on this thread until one is slow, and the rest on all. The results are in order.
pub(super) fn map_sharing<J: Sync, T: Send>(jobs: &[J], run: impl Fn(&J) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(jobs.len());
    for job in jobs {
        let began = Instant::now();
        results.push(run(job)?);
        if began.elapsed() > SLOW {
            results.extend(jobs[results.len()..].par_iter().map(&run).collect::<Result<Vec<_>>>()?);
            break;
        }
    }
    Ok(results)
}
