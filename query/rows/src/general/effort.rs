//! Watches the steps that the search takes back: enough of them switch the memo on, and too many are an error.

use markhive_types::{Error, Result};

/// The most work that a search can have in hand, and what it gains with each attempt.
const MOST_WORK: u64 = 300_000_000;
const WORK_PER_ATTEMPT: u64 = 10_000;
const REVIEW_EVERY: u64 = 256;
/// An attempt that takes back fewer steps than this is not worth remembering.
const COSTLY: u64 = 64;
/// The steps between trials of the memo. They double with each trial that saves nothing.
const LEAST_PATIENCE: u64 = 1 << 10;
const MOST_DOUBLINGS: u32 = 12;

#[derive(Clone, Default)]
pub struct Effort {
    waste: u64,
    waste_before_attempt: u64,
    waste_before_rest: u64,
    attempts: u64,
    /// Work that earlier attempts have paid for.
    forgiven: u64,
    pub uses_memo: bool,
    fruitless_trials: u32,
    /// Costly attempts since the memo last saved anything.
    fruitless_attempts: u32,
}

impl Effort {
    #[inline]
    pub fn begin_attempt(&mut self) {
        self.waste_before_attempt = self.waste;
        self.attempts += 1;
    }

    /// Counts a step back, and says whether it is time for a review.
    #[inline]
    pub fn step_back(&mut self) -> bool {
        self.waste += 1;
        self.waste.is_multiple_of(REVIEW_EVERY)
    }

    pub fn review(&mut self, memo_work: u64) -> Result<()> {
        let patience = LEAST_PATIENCE << self.fruitless_trials.min(MOST_DOUBLINGS);
        if !self.uses_memo && self.is_costly() && self.waste - self.waste_before_rest >= patience {
            (self.uses_memo, self.fruitless_attempts) = (true, 0);
            self.fruitless_trials = self.fruitless_trials.saturating_add(1);
        }
        let work = self.waste + memo_work;
        self.forgiven = work.min(self.forgiven + std::mem::take(&mut self.attempts) * WORK_PER_ATTEMPT);
        if work - self.forgiven <= MOST_WORK {
            return Ok(());
        }
        Err(Error::limit("the row pattern is past the work limit: too many long attempts fail")
            .fix("bound its repeats, add WITHIN, or make its conditions stricter"))
    }

    #[inline]
    pub fn note_saving(&mut self) {
        (self.fruitless_trials, self.fruitless_attempts) = (0, 0);
    }

    /// Ends an attempt that used the memo, and says whether the memo has had its chance. Each trial is longer than
    /// the last, since in `(A B C)+` only every third attempt can meet the same dead ends.
    pub fn is_memo_fruitless(&mut self) -> bool {
        self.fruitless_attempts += u32::from(self.is_costly());
        self.fruitless_attempts > self.fruitless_trials.saturating_add(1)
    }

    pub fn rest_memo(&mut self) {
        (self.uses_memo, self.waste_before_rest) = (false, self.waste);
    }

    fn is_costly(&self) -> bool {
        self.waste - self.waste_before_attempt >= COSTLY
    }
}
