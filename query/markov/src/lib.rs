//! Passes over Markov streams, and the making of their steps.

mod best_path;
mod bouts;
mod distribution;
mod join;
mod layer;
mod layer_reader;
mod pass;
mod prepare;
mod sampler;
pub mod spans;
mod tally;
mod uncertain;

pub use best_path::BestPath;
pub use bouts::{
    Audience, BoutLengths, Estimate, Figures, LongestBout, Moment, Occupancy, Search, Sight, Stopwatch, Watch, Watcher,
};
pub use distribution::{Distribution, LEAST_SHOWN, Sum};
pub use join::{BoundValues, JointLayers, JointPass, JointStep, Routes, Strip, View};
pub use layer::{Edge, Layer};
pub use layer_reader::LayerReader;
pub use pass::{Budget, Drift, LEAST_FLOOR, Memory, Pass, PassState, Probabilities};
pub use prepare::*;
pub use sampler::{Draw, Sampler};
pub use tally::Tally;
pub use uncertain::{Alternative, TypicalVector, UncertainTable};
