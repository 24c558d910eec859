//! `MATCH_RECOGNIZE`: from a parsed clause to a node of the plan, and the operator that runs it.

mod arrangement;
mod bind;
mod coercion;
mod columns;
mod conditions;
mod exec;
mod held;
mod live;
mod measures;
mod node;
mod numbered;
mod pattern_text;
mod plan;
mod recognizer;
mod skipping;

pub(crate) use bind::Clauses;
pub(crate) use coercion::Coercion;
pub(crate) use conditions::Formula;
pub(crate) use exec::{Planner, RowPatternExec};
pub(crate) use live::Live;
pub(crate) use node::{is_row_pattern, partition_keys};
pub(crate) use skipping::skip_far_rows;
