//! How long, how often and how soon a chain is in each of many sets of states.
//!
//! A [`Stopwatch`] turns a bucket's runs into one chain, which counts for nothing until its clock starts. A [`Watch`]
//! shows that chain to one [`Watcher`] for each set, but only around the steps at which the set is possible.
//! [`Occupancy`] follows all the sets at once.

mod arrival;
mod bridges;
mod cohorts;
mod counts;
mod figures;
mod inflows;
mod lengths;
mod longest;
mod masses;
mod members;
mod search;
mod stopwatch;
mod watch;

pub use figures::{Estimate, Figures, Occupancy};
pub use lengths::BoutLengths;
pub use longest::LongestBout;
pub use search::Search;
pub use stopwatch::{Audience, Stopwatch};
pub use watch::{Moment, Sight, Watch, Watcher};

use markhive_types::chain::StateId;

/// The two letters that a watcher sees.
const OUTSIDE: StateId = 0;
const INSIDE: StateId = 1;

/// A bout that is less likely than this is not followed.
const NEGLIGIBLE: f64 = 1e-15;

/// The shares of the probability that lie below the two ends of an interval.
const INTERVAL: [f64; 2] = [0.05, 0.95];
