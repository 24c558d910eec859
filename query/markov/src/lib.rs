//! Passes over Markov streams, and the making of their steps.

mod best_path;
mod distribution;
mod layer;
mod pass;
mod prepare;

pub use best_path::BestPath;
pub use distribution::{Distribution, Sum};
pub use layer::{Edge, Layer};
pub use pass::{Budget, Pass, PassState, Probabilities};
pub use prepare::*;
