//! What a statement can see while it is bound.

use std::path::{Path, PathBuf};

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Location;
use markhive_engine::Archive;
use markhive_live::{Action, Feed, Shape};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, ErrorKind, Result, suggestion};
use rustc_hash::FxHashMap;

use super::cql::StoredTables;
use super::grammar::Length;
use super::{Entry, Script};

/// The sources, and the statements before the one that is being bound.
pub struct Scope<'a> {
    script: &'a Script,
    sources: &'a [Shape],
    /// By name, in lower case.
    streams: FxHashMap<String, (Feed, Shape)>,
    /// The place in the file of the statement that is being bound.
    place: usize,
    directory: &'a Path,
    pub archive: Option<&'a Archive>,
    pub context: &'a Context,
    pub tables: StoredTables,
}

impl<'a> Scope<'a> {
    pub fn new(
        script: &'a Script,
        sources: &'a [Shape],
        directory: &'a Path,
        archive: Option<&'a Archive>,
        context: &'a Context,
    ) -> Self {
        let named = |(place, shape): (usize, &Shape)| (shape.name.to_lowercase(), (Feed::Source(place), shape.clone()));
        let streams = sources.iter().enumerate().map(named).collect();
        Self { script, sources, streams, place: 0, directory, archive, context, tables: StoredTables::default() }
    }

    fn entry(&self) -> &Entry {
        &self.script.entries[self.place]
    }

    /// What this statement's results are called.
    pub fn name(&self) -> String {
        self.entry().name.as_ref().map_or_else(|| format!("query_{}", self.place + 1), |name| name.value.clone())
    }

    /// What is done with the results of a query: they are printed, unless it has a name.
    pub fn query_actions(&self) -> Vec<Action> {
        if self.entry().name.is_some() { Vec::new() } else { vec![Action::Print] }
    }

    pub fn sources(&self) -> &[Shape] {
        self.sources
    }

    pub fn find(&self, name: &Ident) -> Option<(Feed, &Shape)> {
        self.streams.get(&name.value.to_lowercase()).map(|(feed, shape)| (*feed, shape))
    }

    pub fn resolve(&self, name: &Ident) -> Result<(Feed, &Shape)> {
        self.find(name).ok_or_else(|| {
            let mut later = self.script.entries[self.place..].iter().filter_map(|entry| entry.name.as_ref());
            let error = if later.any(|later| later.value.to_lowercase() == name.value.to_lowercase()) {
                Error::invalid(format!("`{}` is not defined yet", name.value))
                    .fix("a statement can read only the sources and the statements before it")
            } else {
                let mut known: Vec<_> = self.streams.values().map(|(_, shape)| &shape.name).collect();
                known.sort();
                Error::new(ErrorKind::NotFound, format!("there is no stream `{}`", name.value))
                    .fix(suggestion(&name.value, known))
            };
            self.fault(error, name.span.start)
        })
    }

    /// Points at the place in the file.
    pub fn fault(&self, error: Error, place: Location) -> Error {
        if place.line == 0 || error.place().is_some() { error } else { self.script.text.point(error, place) }
    }

    /// The length in the units of `clock`. Messages call it by its `keyword`.
    pub fn span(&self, length: Length, clock: Clock, keyword: &str) -> Result<i64> {
        clock.span(length.duration, keyword).map_err(|error| {
            let error = match clock {
                Clock::Timestamp(_) => Error::invalid(error),
                Clock::Integer => {
                    Error::invalid(format!("{keyword}: `{}` has a unit, but the times are integers", length.duration))
                        .fix("give a plain number, or say what they count with --time-format unix or unix_ms")
                }
            };
            self.fault(error, length.place)
        })
    }

    /// Refuses a statement whose state can grow for ever, unless it says `ALLOW UNBOUNDED`. `cause` says what grows,
    /// and `fix` how to bound it.
    pub fn unbounded(&self, cause: &str, fix: &str) -> Result<()> {
        if self.entry().allows_unbounded {
            return Ok(());
        }
        Err(Error::invalid(format!("{cause}, so its state could grow without bound"))
            .fix(format!("{fix}, or end the statement with ALLOW UNBOUNDED")))
    }

    /// Where the file is that a statement names.
    pub fn path(&self, written: &str) -> PathBuf {
        let is_in_memory = self.context.file(Path::new(written)).is_some();
        if is_in_memory { written.into() } else { self.directory.join(written) }
    }

    pub(super) fn check_name(&self) -> Result<()> {
        let Some(name) = self.entry().name.as_ref().filter(|name| self.find(name).is_some()) else { return Ok(()) };
        let error = Error::invalid(format!("there is already a stream `{}`", name.value)).fix("choose another name");
        Err(self.fault(error, name.span.start))
    }

    /// Takes this statement's results, and moves on to the next statement.
    pub(super) fn define(&mut self, shape: Shape) {
        if let Some(name) = self.entry().name.as_ref().map(|name| name.value.to_lowercase()) {
            self.streams.insert(name, (Feed::Statement(self.place), shape));
        }
        self.place += 1;
    }
}
