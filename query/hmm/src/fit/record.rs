//! The settings of a fit, and what a model records of its own.

use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

/// Where a model's numbers came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FitMethod {
    /// From labelled steps.
    Counting,
    #[default]
    BaumWelch,
}

/// The settings that a refit repeats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The most rounds of Baum-Welch.
    pub iterations: usize,
    /// Rounds stop when one changes the log-likelihood by less than this, per step.
    pub tolerance: f64,
    /// Added to the count of each start, move and symbol that the model allows.
    pub pseudo_count: f64,
    /// The least variance of a state, as a share of its column's.
    pub variance_floor: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { iterations: 200, tolerance: 1e-6, pseudo_count: 0.0, variance_floor: 1e-6 }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        for (name, value, least, most) in [
            ("tolerance", self.tolerance, 0.0, 1e12),
            ("pseudo-count", self.pseudo_count, 0.0, 1e12),
            ("variance floor", self.variance_floor, 1e-12, 1.0),
        ] {
            if !(least..=most).contains(&value) {
                let fix = format!("give a number from {least} to {most}");
                return Err(Error::invalid(format!("the {name} is {value:?}")).fix(fix));
            }
        }
        Ok(())
    }
}

/// What a model was fitted on, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fitted {
    /// The time of the first step.
    pub since: String,
    /// The time of the last step.
    pub until: String,
    #[serde(default)]
    pub steps: u64,
    #[serde(default)]
    pub log_likelihood: f64,
    #[serde(default)]
    pub method: FitMethod,
    #[serde(default)]
    pub settings: Settings,
}
