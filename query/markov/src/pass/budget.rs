//! The memory that a query's passes hold between them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use markhive_types::{Context, Result};

/// Asking for at least this much at a time keeps the shared count out of the inner loops.
const LEAST_GROWTH: usize = 256 << 10;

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
        let growth = (bytes - self.claimed).max(LEAST_GROWTH);
        self.claimed += growth;
        self.context.afford(self.claimed_by_all.fetch_add(growth, Ordering::Relaxed) + growth, "matching this pattern")
    }
}
