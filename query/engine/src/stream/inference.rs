//! How an inferred stream was made.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Which readings each step's probabilities rest on, and whether they are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub enum Method {
    /// All of its run's.
    #[default]
    Smoothed,
    /// Those up to `lag` steps later.
    Filtered { lag: usize },
    /// All of its run's, approximately.
    Particles { count: usize, seed: u64 },
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Smoothed => "smoothed",
            Self::Filtered { .. } => "filtered",
            Self::Particles { .. } => "particles",
        }
    }

    pub fn lag(self) -> Option<usize> {
        if let Self::Filtered { lag } = self { Some(lag) } else { None }
    }

    pub fn particles(self) -> Option<usize> {
        if let Self::Particles { count, .. } = self { Some(count) } else { None }
    }

    /// Whether steps made in both ways can share a stream.
    pub(crate) fn is_like(self, other: Self) -> bool {
        (self.lag(), self.particles()) == (other.lag(), other.particles())
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Smoothed => f.write_str("smoothed"),
            Self::Filtered { lag } => write!(f, "filtered with lag {lag}"),
            Self::Particles { count, .. } => write!(f, "approximate with {count} particles"),
        }
    }
}

/// What the last `infer` that wrote to a stream used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inference {
    #[serde(flatten)]
    pub method: Method,
    /// The model's fingerprint, in hexadecimal.
    pub model: String,
    /// In the clock's units.
    pub refit_every: Option<i64>,
    /// Whether another model wrote to the stream before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub several_models: bool,
    #[serde(flatten)]
    pub selection: Selection,
}

/// Which rows of its source a stream stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// In the clock's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<i64>,
    /// All, if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
}
