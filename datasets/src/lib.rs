//! Seeded simulators for the demo, tests and benchmarks. The same seed gives the same data on every machine.

mod building;
pub mod random;
mod ring;

pub use building::{Badge, Building};
