//! Which rows to read, and how to make steps of them.

use std::collections::BTreeMap;
use std::str::FromStr;

use markhive_types::time::Tz;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::InputOptions;

/// What `fit` and `infer` read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadingOptions {
    /// Here `step` puts rows on a grid, unless it has a unit and the times are integers.
    pub input: InputOptions,
    /// By default all.
    pub entities: Vec<String>,
    /// The earliest time of a step.
    pub since: Option<String>,
    /// No row from this time on is read.
    pub until: Option<String>,
    pub recipe: Recipe,
    /// The event stream that holds the labels. By default they are in the readings.
    pub labels: Option<String>,
    /// Required if any step has no label.
    pub unlabelled: Option<Unlabelled>,
}

/// How rows become steps. A fitted model records it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// By column. The default is the mean for floats, and otherwise the last value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gather: BTreeMap<String, Gather>,
    /// The column that names each row's sensor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pivot: Option<String>,
    /// By default [`PivotAs::On`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pivot_as: Option<PivotAs>,
    /// The column that says when each row's interval ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_column: Option<String>,
    /// The column that says whether a row's sensor is on. `fit` sets it to the observed column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_column: Option<String>,
    /// Set by `fit`, from its [`InputOptions`].
    #[serde(skip_serializing_if = "RecordedInput::is_empty")]
    pub input: RecordedInput,
}

/// The [`InputOptions`] that a model was fitted with, as the command line spells them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordedInput {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) start: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_gap: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) entity_column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time_column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time_format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tz: Option<Tz>,
}

impl RecordedInput {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a step makes of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gather {
    /// The latest value, carried forward over empty steps.
    Last,
    /// Missing in an empty step.
    Mean,
    /// How many cells are not empty.
    Count,
}

impl FromStr for Gather {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "last" => Ok(Self::Last),
            "mean" => Ok(Self::Mean),
            "count" => Ok(Self::Count),
            _ => Err(Error::invalid(format!("`{text:.60}` is not a way to gather")).fix("use last, mean or count")),
        }
    }
}

/// One entry of [`Recipe::gather`]. It parses from `light=mean`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gathered {
    pub column: String,
    pub gather: Gather,
}

impl FromStr for Gathered {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, gather) = text.rsplit_once('=').ok_or_else(|| {
            Error::invalid(format!("`{text:.60}` does not say how to gather a column"))
                .fix("write it as COLUMN=last, COLUMN=mean or COLUMN=count")
        })?;
        Ok(Self { column: column.trim().to_owned(), gather: gather.parse()? })
    }
}

/// What a step observes of the sensors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PivotAs {
    /// For each sensor, whether it was on at any time in the step.
    #[default]
    On,
    /// For each sensor, whether it went on or off in the step.
    Changed,
    /// The sensor that last went on or off.
    LastFired,
    /// The sensor that was last seen in the step, or `none`.
    Sighted,
}

impl FromStr for PivotAs {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "on" => Ok(Self::On),
            "changed" => Ok(Self::Changed),
            "last-fired" => Ok(Self::LastFired),
            "sighted" => Ok(Self::Sighted),
            _ => Err(Error::invalid(format!("`{text:.60}` is not a way to pivot"))
                .fix("use on, changed, last-fired or sighted")),
        }
    }
}

/// What a step without a label is. It parses from `hidden`, or from a state's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unlabelled {
    /// In one of the labelled states, but it is not known which.
    Hidden,
    /// In the state of this name.
    State(String),
}

impl FromStr for Unlabelled {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::invalid("the state has no name").fix("give `hidden`, or a name such as `idle`")),
            "hidden" => Ok(Self::Hidden),
            name => Ok(Self::State(name.to_owned())),
        }
    }
}
