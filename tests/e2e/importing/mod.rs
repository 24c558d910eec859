//! From users' files to streams.

mod columns;
mod correlations;
mod formats;
mod refusals;
mod runs;
mod spilling;
mod weights;
