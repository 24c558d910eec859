//! Hidden Markov models: reading one from JSON, and smoothing readings into the steps of a Markov stream.

mod backward;
mod categorical;
mod json;
mod logs;
mod model;
mod smooth;

pub use categorical::{Categorical, MISSING, Symbol};
pub use model::Model;
pub use smooth::{SmoothError, smooth};
