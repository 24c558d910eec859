//! Independent chains, read side by side.
//!
//! A *cell* is a combination of states, one for each party, that is possible at a joint step. Cells are numbered with
//! the last party's state changing fastest.

mod bands;
mod bound;
mod pass;
mod product;
mod routes;
mod strip;

pub use bound::{BoundValues, View};
pub use pass::{JointPass, JointStep};
pub use product::JointLayers;
pub use routes::Routes;
pub use strip::Strip;
