//! How large a batch should be. Better rows must soon get a turn, and one that is cut off is wasted if they have come by
//! the next contact. But little of the link should go on headers or on waiting.

use std::time::Duration;

const LEAST_BYTES: f64 = 6144.0;
const MOST_BYTES: f64 = 1_048_576.0;
const USUAL_TIME: Duration = Duration::from_millis(300);
const LONGEST_TIME: Duration = Duration::from_secs(5);

pub struct Pace {
    bytes: f64,
    /// In this contact. One that has lasted will likely last a while yet.
    carried: f64,
    /// How long a batch should take.
    aim: Duration,
}

impl Pace {
    /// For a link of which nothing is known.
    pub fn new() -> Self {
        Self { bytes: LEAST_BYTES, carried: 0.0, aim: USUAL_TIME }
    }

    /// Takes the time of a request that carried next to nothing.
    pub fn note_round_trip(&mut self, time: Duration) {
        self.aim = (4 * time).clamp(USUAL_TIME, LONGEST_TIME);
    }

    pub fn note_upload(&mut self, bytes: usize, time: Duration) {
        let fitting = bytes as f64 * self.aim.div_duration_f64(time.max(Duration::from_micros(1)));
        // A small batch that went quickly says little against a large one.
        let next = if time < self.aim { fitting.max(self.bytes) } else { fitting };
        self.carried += bytes as f64;
        self.bytes = next.min(self.carried / 2.0).clamp(LEAST_BYTES, MOST_BYTES);
    }

    /// For a buffer that has this share of the link.
    pub fn batch_bytes(&self, share: f64) -> f64 {
        (self.bytes * share).max(LEAST_BYTES)
    }
}
