//! Running a program: sources are read, put in one order of event time, and given to the statements.
//!
//! All that cannot be repeated, such as which source spoke first and when the clock moved time on, is decided by the
//! [`driver`] and becomes a list of [`Step`]s. The [`machine`] sees only those, so a replay gives the same results.

mod aside;
mod catch_up;
mod columns;
mod driver;
mod graph;
mod log;
mod machine;
mod options;
mod output;
mod reorder;
mod replay;
mod results;
mod routes;
mod sequencer;
mod spread;
mod stride;

use std::sync::Arc;

use markhive_archive::Archive;
use markhive_types::{Context, Result, limits};

pub(crate) use aside::Aside;
pub use catch_up::{CaughtUp, Moment, Progress, catch_up};
pub(crate) use columns::{Columns, integers, wider};
pub(crate) use driver::wall;
pub(crate) use graph::State;
pub(crate) use log::{Batches, Log, Player, Step, add_rows, add_step, play};
pub use options::{Pace, Source, SourceOptions, WatchOptions, Watched};
pub(crate) use output::Ordinals;
pub use output::Print;
pub use results::Results;
pub(crate) use sequencer::Sequencer;

use crate::archive::Notices;
use crate::{Program, Shape};

/// Makes a fresh program for sources of these shapes.
pub type Bind<'a> = &'a dyn Fn(&[Shape]) -> Result<Program>;

/// Rules that have been parsed.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The streams that they read and do not define.
    pub sources: &'a [String],
    pub bind: Bind<'a>,
    /// The event times that queries of the stored rows wait for. A quiet source's time is moved on to them too.
    pub timers: &'a dyn Fn() -> Vec<i64>,
}

/// Runs the rules until their input ends. If the context is cancelled, it first commits what it has taken.
pub fn watch(
    rules: Rules,
    archive: Option<&Archive>,
    options: &WatchOptions,
    print: Print,
    context: &Context,
) -> Result<Watched> {
    options.check(rules.sources, archive.is_some())?;
    let context = &context.clone().with_observer(Arc::new(Notices(context.clone(), String::new())));
    let output = output::Output::new(print, options, archive.is_some(), context);
    match archive.filter(|_| options.replay) {
        Some(archive) => replay::replay(rules, archive, options, output, context),
        None => driver::Driver::on_sources(rules, archive, options, output, context)?.run(),
    }
}

/// A context for one of several jobs that may each fill their budget at once.
pub(crate) fn share_of(context: &Context, jobs: usize) -> Result<Context> {
    context.clone().with_memory((context.memory() / jobs.max(1)).max(limits::LEAST_MEMORY))
}
