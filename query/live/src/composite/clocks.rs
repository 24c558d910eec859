//! Absolute timers.

use markhive_types::time::Buckets;

#[derive(Clone, Copy, Debug)]
pub enum Schedule {
    Once(i64),
    /// At the start of each.
    Every(Buckets),
}

impl Schedule {
    /// The first of its times that is not before `time`.
    pub fn first_from(self, time: i64) -> Option<i64> {
        match self {
            Self::Once(at) => Some(at).filter(|&at| at >= time),
            Self::Every(buckets) => {
                let bucket = buckets.containing(time);
                Some(if bucket.start == time { time } else { bucket.end }).filter(|&at| at < i64::MAX)
            }
        }
    }
}
