//! What `import` and the readings of `fit` and `infer` share: rows from users' files, in any order, become steps in runs.
//!
//! For `import`, every value becomes a [`Record`] that remembers its file and line, so that a fault which shows only after
//! sorting can still be pointed at.

mod clock;
mod entities;
mod gaps;
mod keys;
mod read_ahead;
mod reader;
mod record;
mod sources;
mod steps;

use markhive_types::time::{Duration, Tz};
use serde::{Deserialize, Serialize};

pub(crate) use entities::BoundedNames;
pub use gaps::GapRule;
pub(crate) use gaps::{Gaps, Histogram};
pub(crate) use keys::{Keys, Shape};
pub(crate) use read_ahead::read_ahead;
pub use reader::notice_lookalikes;
pub(crate) use reader::{File, Reader, Sorter, sort_memory};
pub(crate) use record::{Origin, Record};
pub(crate) use sources::Sources;
pub(crate) use steps::{Input, InputStep, Sorted, StepRecords, too_early};

/// How to find the entities, times and runs in users' files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputOptions {
    /// By default `entity`. Without one, each file is an entity named after it.
    pub entity_column: Option<String>,
    /// By default the first found of `time`, `timestamp`, `t`, `epoch`, `step`, `date` and `datetime`.
    pub time_column: Option<String>,
    /// A regular expression that finds the entity in a file's path: its first group, or else its whole match.
    pub entity_from: Option<String>,
    /// By default the zone of the stored stream, or else of the file, or else UTC.
    pub tz: Option<Tz>,
    /// How timestamps are spelt, in strftime's notation.
    pub time_format: Option<String>,
    /// Turns step numbers into times this far apart. Other times of readings go on a grid of such steps.
    pub step: Option<Duration>,
    /// The time of step 0. By default 1970-01-01, or 0 if `step` has no unit.
    pub start: Option<String>,
    /// Which gaps start a run. By default what the stored stream was written with.
    pub max_gap: Option<GapRule>,
}
