//! Counts, durations, draws and joins, each against a listing of all possible worlds.

mod across;
mod distributions;
mod joins;
#[allow(dead_code)]
#[path = "../support/observers.rs"]
mod observers;
mod sampling;
mod summary;
mod worlds;
