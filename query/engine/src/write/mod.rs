//! The one write path. A [`Change`] commits sealed segments to a stream of either kind, and merges small ones.
//!
//! A [`StreamWriter`] makes the segments of a Markov stream from its steps. Those of an event stream come from
//! `events::write`.

mod append;
mod change;
mod lossy;
mod merge;
mod move_peaks;
mod options;
mod readings;
mod staging;
#[cfg(test)]
mod tests;
mod writer;

use markhive_types::Names;
use markhive_types::time::Clock;
use serde::{Deserialize, Serialize};

pub(crate) use change::{Change, overtaken};
pub use markhive_archive::segment::Layout;
pub use merge::after_append;
pub(crate) use merge::{Conversion, is_compact, rewrite_all};
pub(crate) use options::check_stream_name;
pub(crate) use options::resolve_groups;
pub use options::{Group, WriteMode, WriteOptions};
pub(crate) use readings::{ReadingFiles, Replaced};
pub(crate) use writer::{Sealed, StreamWriter};

pub use crate::stream::{Correlations, MaxGap};

/// What a job knows about the steps that it is about to write.
pub(crate) struct Description {
    /// On an append, the stored ones come first.
    pub states: Names,
    pub clock: Clock,
    pub correlations: Correlations,
    pub usual_gap: Option<i64>,
    pub max_gap: Option<MaxGap>,
}

/// What one commit stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub entities: u64,
    /// Those that it began or continued.
    pub runs: u64,
    pub steps: u64,
    /// Indexes included.
    pub bytes: u64,
}
