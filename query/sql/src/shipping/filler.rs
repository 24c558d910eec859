//! Running a node's queries over its stored streams, into its buffers.
//!
//! The queries come from elsewhere, so they can read nothing but the archive, and one that fails stops no other.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use markhive_engine::{Archive, after_append};
use markhive_live::buffers::{self, Buffer, Buffers, Change, Filling};
use markhive_live::{Moment, Results, Rules, Shape, catch_up};
use markhive_types::{Context, Error, ErrorKind, Observer, Result, limits};

use super::ShippingQuery;
use super::keys::Outline;
use super::tokens::Tokens;
use crate::Session;
use crate::standing::Script;
use crate::syntax::{Fault, Statement, command};

/// Keeps an archive's buffers up to date with its streams.
pub struct Filler {
    archive: Archive,
    context: Context,
    /// For the queries themselves.
    confined: Context,
    /// What the last full run began from.
    seen: Option<(buffers::Sources, Vec<Option<String>>)>,
}

struct Unheard;

impl Observer for Unheard {}

impl Filler {
    /// Nodes are small, so on one the least memory budget stands in for the default.
    pub fn frugal(context: &Context) -> Result<Context> {
        let is_default = context.memory() == limits::DEFAULT_MEMORY;
        context.clone().with_memory(if is_default { limits::LEAST_MEMORY } else { context.memory() })
    }

    pub fn new(archive: &Archive, context: &Context) -> Result<Self> {
        let confined = Self::frugal(context)?.without_files().with_observer(Arc::new(Unheard));
        Ok(Self { archive: archive.clone(), context: context.clone(), confined, seen: None })
    }

    /// The context for anything else that a portal's text decides.
    pub fn confined(&self) -> &Context {
        &self.confined
    }

    /// Runs each query on what is new, and evicts what does not fit. Says whether the buffers are now up to date, which
    /// they may not be if another process is filling them.
    pub fn fill(&mut self) -> Result<bool> {
        let Some(buffers) = Buffers::open(&self.archive)? else { return Ok(true) };
        let queries = buffers.ledger.buffers.values().map(|buffer| buffer.query.clone()).collect();
        let state = Some((buffers::Sources::of(&self.archive)?, queries));
        if state == self.seen {
            return Ok(true);
        }
        let Some(_claim) = self.archive.try_claim(buffers::claim_key("fill"))? else { return Ok(false) };
        let (buffers, mut is_complete) = (Buffers::expect(&self.archive)?, true);
        // With the highest priority first and the same rows for all, no row is buffered before a better, earlier one.
        let (mut in_turn, mut moment) = (Vec::from_iter(&buffers.ledger.buffers), Moment::new(&self.archive));
        in_turn.sort_by_key(|(_, buffer)| Reverse(buffer.priority));
        for (name, buffer) in in_turn {
            let Some(text) = &buffer.query else { continue };
            let outcome = ShippingQuery::parse(text, "query").and_then(|query| match query.is_continuous {
                true => self.follow(&query, name, &buffers, &mut moment),
                false => self.answer(&query, name, buffer, &buffers),
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    is_complete = false;
                    break;
                }
                outcome => self.record(name, buffer, outcome.err().map(|it| format!("{:.500}", it.to_string())))?,
            }
        }
        Buffers::make_room(&self.archive)?;
        if is_complete {
            let context = Self::frugal(&self.context)?.with_observer(Arc::new(Unheard));
            Buffers::expect(&self.archive)?.taken().keys().for_each(|name| after_append(&self.archive, name, &context));
        }
        self.seen = state.filter(|_| is_complete);
        Ok(is_complete)
    }

    fn record(&self, name: &str, buffer: &Buffer, error: Option<String>) -> Result<()> {
        if error == buffer.error {
            return Ok(());
        }
        error.iter().for_each(|error| self.context.notice(format_args!("the query of `{name}` does not run: {error}")));
        Change::make(&self.archive, |change| {
            change.ledger.buffers.entry(name.to_owned()).and_modify(|buffer| buffer.error.clone_from(&error));
            Ok(())
        })
    }

    fn follow(&self, query: &ShippingQuery, name: &str, buffers: &Buffers, moment: &mut Moment) -> Result<()> {
        let (mut filling, mut progress) = Filling::begin(&self.archive, buffers, name)?;
        let keyed = RefCell::new(None);
        let bind = |sources: &[Shape]| {
            let (program, keys) = query.with_keys(|select| {
                let program =
                    query.script(select)?.bind(sources, Path::new(""), Some(&self.archive), &self.confined)?;
                let Shape { schema, time, entity, .. } = program.statements[0].shape.clone();
                Ok((program, Outline { schema, time: Some(time), entity }))
            })?;
            keyed.replace(Some(keys));
            Ok(program)
        };
        let mut keep = |results: &mut Results| {
            let Some(keyed) = &*keyed.borrow() else { return Ok(()) };
            results.batches().iter().try_for_each(|(_, rows)| keyed.add(rows, &mut filling))
        };
        let rules = Rules { sources: &query.script(&query.select)?.sources(), bind: &bind, timers: &Vec::new };
        let Some(run) = catch_up(rules, query.is_per_row, moment, &mut progress, &mut keep, &self.confined)? else {
            return Ok(());
        };
        filling.finish(&progress, |buffer| (buffer.late, buffer.due) = (buffer.late + run.late, run.due))?;
        if run.late > 0 {
            self.context.notice(format_args!("rows that came too late for the query of `{name}`: {}", run.late));
        }
        Ok(())
    }

    fn answer(&self, query: &ShippingQuery, name: &str, buffer: &Buffer, buffers: &Buffers) -> Result<()> {
        let words: Vec<_> = query.select.iter().map(ToString::to_string).collect();
        let answered = Some(words.join(" "));
        if answered == buffer.answered {
            return Ok(());
        }
        let session = Session::new(Some(self.archive.clone()), &self.confined)?.read_only();
        let (rows, keyed) = query.with_keys(|select| {
            let command = command(select, &query.source).map_err(|fault| query.explain(fault))?;
            let rows = session.run(&Statement::of(command), &self.confined)?;
            let rows = rows.ok_or_else(|| Error::invalid("this is not a query"))?;
            let schema = rows.schema();
            let time = schema.fields().iter().position(|field| is_time(field));
            Ok((rows, Outline { schema, time, entity: None }))
        })?;
        let (mut filling, progress) = Filling::begin(&self.archive, buffers, name)?;
        rows.into_iter().try_for_each(|rows| keyed.add(&rows?, &mut filling))?;
        filling.finish(&progress, |buffer| buffer.answered.clone_from(&answered))
    }
}

/// Whether a column of a one-off query can be the time of the portal's stream.
fn is_time(field: &Field) -> bool {
    let is_count = *field.data_type() == DataType::Int64 && field.name().eq_ignore_ascii_case("time");
    !field.is_nullable() && (is_count || matches!(field.data_type(), DataType::Timestamp(..)))
}

impl ShippingQuery {
    pub(super) fn script(&self, select: Tokens) -> Result<Script> {
        Script::of_tokens(select, &self.source).map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Error {
        let start = self.select[0].span.start;
        self.source.explain(fault, start, start)
    }
}
