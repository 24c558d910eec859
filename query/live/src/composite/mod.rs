//! Composite events and row patterns, as operators.

mod clocks;
mod conditions;
mod detection;
mod plan;
mod recognition;
mod results;
mod stages;
mod strands;

pub use clocks::Schedule;
pub use detection::Detection;
pub use plan::{Between, Leaf, Plan, Quick, Shown};
pub use recognition::{Clause, Measured, Recognition, Retention};
pub use stages::{Stage, Staged};
