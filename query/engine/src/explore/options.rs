//! What a user can ask of `explore`.

use serde::{Deserialize, Serialize};

use crate::{ClusterOptions, Group};

/// How each event of a series is described.
///
/// A *node* is named as in the features' names (`room=Kitchen`, `hour=5:10`) or by its value alone (`Kitchen`).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExploreOptions {
    /// The hierarchies, such as `room/fixture`, `hour=0:24{0:12,12:24}`, `weekday`, `elapsed=0:4h/1h` or `rooms.csv`.
    pub by: Vec<String>,
    /// An SQL aggregate: by default `count(*)`. On a Markov stream it is the unit of the expected times, such as
    /// `minutes` or `steps`: by default seconds, or the unit of integer times.
    pub measure: Option<String>,
    /// Adds the features that take a leaf of one hierarchy and an inner node of another.
    pub hybrid: bool,
    /// Nodes that become leaves, or levels to take off.
    pub roll_up: Vec<String>,
    /// Nodes or levels to bring back after a roll-up. A range of hours or days is split into single ones.
    pub drill_down: Vec<String>,
    /// Nodes that are dropped, along with their rows.
    pub slice: Vec<String>,
    /// The only nodes of their hierarchies to keep, along with their rows.
    pub dice: Vec<String>,
    /// On a Markov stream, groups of states besides those that it stores.
    pub groups: Vec<Group>,
    /// On a Markov stream, patterns whose expected counts are features too. Each is `PATTERN` or `NAME=PATTERN`.
    pub patterns: Vec<String>,
    /// What is then done with the table: weights, clusters, similar events or thresholds.
    pub cluster: ClusterOptions,
}
