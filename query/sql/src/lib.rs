//! SQL over an archive's streams and over users' files. This is the only crate that uses DataFusion.
//!
//! A statement is parsed in `syntax`, and its tables are bound in `tables`. `planner` makes a plan of it, with
//! markhive's own scans, joins and aggregates, and `run` turns that into rows.

mod errors;
mod explore;
mod expressions;
mod interval_join;
mod partition;
mod planner;
mod row_patterns;
mod run;
mod scan;
mod session;
mod shipping;
mod sorted_aggregate;
mod standing;
mod syntax;
mod tables;
mod text;
mod time_functions;
mod uncertain;
mod views;

pub use explore::explore;
pub use partition::Sql;
pub use session::Session;
pub use shipping::{Filler, ShippingQuery, Summary};
pub use standing::Script;
pub use syntax::{Statement, is_complete, statements};
