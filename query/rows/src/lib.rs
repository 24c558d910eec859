//! The row pattern matcher, behind `MATCH_RECOGNIZE`.
//!
//! A [`Matcher`] runs a [`Search`] over one [`Window`] of rows after another, and gives [`Matches`]. It never sees a
//! value: what a condition asks of one row comes as a bitmap, and what it asks of the match so far goes through [`Expr`]
//! and [`Aggregate`]. [`Output`] says which rows the matches put out, and which rows their measures read.
//!
//! Rows are numbered from 0 in the window. A [`LiveMatcher`] does the same for rows that are still arriving, and
//! [`composite`] detects composite events.

mod bits;
pub mod composite;
mod general;
mod liveness;
mod matcher;
mod matches;
mod output;
mod pattern;
mod program;
mod scene;
mod search;
mod sweep;
mod window;

pub use general::{Decision, Future, LiveMatcher, Standing};
pub use markhive_automata::Pattern;
pub use matcher::{Matcher, Progress};
pub use matches::{Matches, Members};
pub use output::{Output, Picks, RowsPerMatch};
pub use pattern::{RowPattern, Step, Variable, Variables, check_size, permute, required_variables};
pub use scene::{Aggregate, Expr, Scene, State};
pub use search::{Needs, Pointer, Search, Skip};
pub use window::{Window, Within};
