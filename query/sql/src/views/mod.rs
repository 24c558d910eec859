//! Queries on model views.
//!
//! A view has a row at every point, so it is never scanned. DataFusion plans the query as if it were a table, and
//! `solve` then rewrites each use of it: the view's groups become ordinary rows, and `steps` read, solve or integrate
//! the model for each of those. What `solve` does not recognise is an error.

mod columns;
mod coverage;
mod functions;
mod grid;
mod model;
mod node;
mod plain;
mod question;
mod select;
mod solve;
mod sources;
mod steps;
mod ticks;

use std::sync::Arc;

use markhive_engine::EventStream;
use markhive_types::time::{Clock, Tz};
use markhive_types::{Error, Result};
use markhive_windows::Expr;

use crate::expressions::{Binder, function_name, parse_expression};
use crate::syntax::find_in;

pub(crate) use columns::{check_names, schema};
pub(crate) use functions::{aggregate_functions, scalar_functions};
pub(crate) use grid::grid;
pub(crate) use node::{Planner, ViewExec};
pub(crate) use plain::is_plain;
pub(crate) use select::{WITH_INTERVALS, prepare};
pub(crate) use solve::solve;
pub(crate) use sources::{Reference, reference};

const CLOCK_FUNCTIONS: [&str; 5] = ["now", "today", "current_date", "current_time", "current_timestamp"];

/// Binds an expression of a view's definition. It must give the same value whenever a row is read again.
pub(crate) fn bind_to_source(sql: &str, source: &EventStream) -> Result<Arc<dyn Expr>> {
    let zone = if let Some(Clock::Timestamp(zone)) = source.clock() { zone } else { Tz::UTC };
    let binder = Binder::new(&[(Some(source.name()), source.shape().schema.clone())], zone)?;
    let written = parse_expression(sql, "the view")?;
    let clock = find_in(&written, |part| function_name(part).filter(|name| CLOCK_FUNCTIONS.contains(&name.as_str())));
    if clock.is_some() || binder.is_volatile(&written)? {
        return Err(Error::invalid(format!("`{sql:.200}` may change from one query to the next"))
            .fix("put it in the queries on the view, or store its value in the stream"));
    }
    binder.expr(&written)
}
