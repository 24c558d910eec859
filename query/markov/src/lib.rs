//! Passes over Markov streams, and the making of their steps.

mod best_path;
mod layer;
mod pass;
mod prepare;

pub use best_path::BestPath;
pub use layer::{Edge, Layer};
pub use pass::{Budget, Pass, PassState, Probabilities};
pub use prepare::*;
