//! Dates such as `25/03/14`, which may begin with their day or with their year.

use serde::{Deserialize, Serialize};

/// How many times longer a span must be for the other reading to be the likelier.
const MUCH_LONGER: i32 = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ShortYears {
    pub count: u64,
    /// The earliest and latest days since 1970, with the day first and with the year first.
    spans: [(i32, i32); 2],
}

impl ShortYears {
    pub fn of(day_first: i32, year_first: i32) -> Self {
        Self { count: 1, spans: [(day_first, day_first), (year_first, year_first)] }
    }

    pub fn merge(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| {
            let span = |n: usize| (one.spans[n].0.min(other.spans[n].0), one.spans[n].1.max(other.spans[n].1));
            Self { count: one.count + other.count, spans: [span(0), span(1)] }
        })
    }

    pub fn are_closer_with_year_first(self) -> bool {
        let [day_first, year_first] = self.spans.map(|(earliest, latest)| latest - earliest);
        day_first > MUCH_LONGER * year_first
    }
}
