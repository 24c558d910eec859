//! All that a watch needs to go on from a commit.

use serde::{Deserialize, Serialize};

use crate::actions::Delivery;
use crate::run::{Columns, Ordinals, Sequencer, State};
use crate::sources::Position;

/// Where one source has got to.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Bookmark {
    pub position: Position,
    /// How far its newest row was behind the wall clock, if its time keeps pace with that.
    pub lag: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub bookmarks: Vec<Bookmark>,
    pub sequencer: Sequencer,
    /// What the statements were bound to.
    pub columns: Vec<Columns>,
    /// `None` after the end of an input.
    pub states: Option<Vec<State>>,
    pub ordinals: Ordinals,
    pub pending: Vec<Delivery>,
}
