//! Jobs that describe a stream state by state: times, bouts, arrivals, moves and entropy.

mod bouts;
mod entropy;
mod figures;
mod lead_in;
mod moves;
mod output;
mod passes;
mod sets;
mod steps;
mod survey;
mod unit;

use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

pub(crate) use bouts::{bouts, longest_bout};
pub(crate) use entropy::entropy;
pub(crate) use figures::summary;
pub(crate) use moves::moves;
pub(crate) use unit::Unit;

use crate::{Group, Per, Scope};

/// What to summarise. By default: every state and group, in one bucket for each entity.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SummaryOptions {
    pub scope: Scope,
    /// The buckets to report.
    pub per: Option<Per>,
    /// A time of day, or a time, at which a bucket starts.
    pub origin: Option<String>,
    /// Groups of states, beside those stored with the stream.
    pub groups: Vec<Group>,
    /// The states and `@groups` to report, in this order.
    pub states: Vec<String>,
    /// A pattern whose first match in each bucket starts the clock. Only for `summary`.
    pub after: Option<String>,
    /// What times are given in: a duration, or `step`. Only for `summary`.
    pub unit: Option<String>,
}

impl SummaryOptions {
    /// For the jobs that count steps.
    fn refuse_clock(&self, job: &str) -> Result<()> {
        let given = [("after", &self.after), ("unit", &self.unit)].into_iter().find(|(_, value)| value.is_some());
        let Some((option, _)) = given else { return Ok(()) };
        Err(Error::invalid(format!("`{job}` counts steps from the start of each bucket, and takes no `{option}`"))
            .fix("leave it out, or use `summary`"))
    }
}
