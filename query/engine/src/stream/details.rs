//! What the manifest says about a Markov stream.

use std::collections::BTreeSet;
use std::fmt;

use markhive_archive::StreamEntry;
use markhive_archive::segment::Layout;
use markhive_automata::Groups;
use markhive_types::time::Clock;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Inference, Loss, Method};

/// Where a stream's correlations came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Correlations {
    /// Read from a file of transitions.
    Given,
    /// Recovered from the marginals and the model's matrix.
    Recovered,
    /// Recovered from the marginals and a matrix that was estimated from them.
    Estimated,
    /// Worked out from readings and a model.
    Inferred,
    /// There are none.
    Independent,
}

impl fmt::Display for Correlations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Given => "given",
            Self::Recovered => "recovered",
            Self::Estimated => "estimated",
            Self::Inferred => "inferred",
            Self::Independent => "independent",
        })
    }
}

/// The longest gap that a run may cross, in the clock's units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxGap {
    None,
    Gap(i64),
}

/// The range of the gaps between the steps of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GapRange {
    pub smallest: i64,
    pub largest: i64,
}

impl GapRange {
    pub fn union(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let both = |a: Self, b: Self| Self { smallest: a.smallest.min(b.smallest), largest: a.largest.max(b.largest) };
        a.into_iter().chain(b).reduce(both)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "markov")]
pub struct Details {
    pub states: Vec<String>,
    pub groups: Groups,
    pub clock: Clock,
    /// The layout of the next segment.
    pub layout: Layout,
    /// Whether the next segment is compressed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compressed: bool,
    pub correlations: BTreeSet<Correlations>,
    /// Absent while no run has two steps.
    pub gaps: Option<GapRange>,
    pub usual_gap: Option<i64>,
    pub max_gap: Option<MaxGap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inference: Option<Inference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

impl Details {
    pub fn of(entry: &StreamEntry, name: &str) -> Result<Self> {
        if entry.details["kind"] == "events" {
            return Err(Error::invalid(format!("`{name}` is an event stream, but this needs a Markov stream"))
                .fix("name a stream that import or infer writes"));
        }
        Self::deserialize(&entry.details)
            .map_err(|_| Error::damaged(format_args!("the description of stream `{name}`")))
    }

    /// Imported steps count as smoothed.
    pub fn method(&self) -> Method {
        self.inference.as_ref().map(|inference| inference.method).unwrap_or_default()
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("the details' keys are strings")
    }
}
