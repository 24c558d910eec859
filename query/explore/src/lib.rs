//! Hierarchies over rows, and the features that they give the events of a series.

mod features;
mod hierarchy;

pub use features::{Cell, Numbers, Space, SparePages, Table, Tally, tally};
pub use hierarchy::{Axis, Hierarchy, NodeId, Ranges, Refinements, refine};
