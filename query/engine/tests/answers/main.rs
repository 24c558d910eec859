//! Counts, durations, draws and joins, each against a listing of all possible worlds.

mod across;
mod distributions;
mod gaps;
mod joins;
#[allow(dead_code)]
#[path = "../support/observers.rs"]
mod observers;
mod plans;
mod sampling;
mod summary;
mod worlds;
