//! The memory that a query's passes hold between them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use markhive_types::{Context, Result};

/// One pass's claim on a job's memory.
pub struct Budget {
    context: Context,
    claimed_by_all: Arc<AtomicUsize>,
    claimed: usize,
}

impl Budget {
    pub fn new(context: Context) -> Self {
        Self { context, claimed_by_all: Arc::default(), claimed: 0 }
    }

    /// A claim for another pass of the same job.
    pub fn share(&self) -> Self {
        Self { context: self.context.clone(), claimed_by_all: self.claimed_by_all.clone(), claimed: 0 }
    }

    /// Grows the claim to `bytes`, or refuses.
    #[inline]
    pub(super) fn claim(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.claimed {
            return Ok(());
        }
        // A little extra keeps the shared count out of the inner loops.
        let growth = bytes + bytes / 8 - self.claimed;
        self.claimed += growth;
        self.context.afford(self.claimed_by_all.fetch_add(growth, Ordering::Relaxed) + growth, "matching this pattern")
    }
}

#[cfg(test)]
mod tests {
    use markhive_types::limits::LEAST_MEMORY;

    use super::*;

    #[test]
    fn many_small_passes_fit_where_one_large_one_does_not() {
        let mut budget = Budget::new(Context::default().with_memory(LEAST_MEMORY).unwrap());
        (0..256).try_for_each(|_| budget.share().claim(32 << 10)).unwrap();
        assert!(budget.claim(LEAST_MEMORY / 4).is_err());
    }
}
