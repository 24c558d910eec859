//! Patterns over an event stream, whose rows are steps in known states. Each entity is one run.

mod names;
mod parallel;
mod rows;
mod survey;
mod walk;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use markhive_automata::{Groups, Mentions, Recognizer, StatePattern, Vocabulary};
use markhive_types::time::{Buckets, Clock, Duration};
use markhive_types::{Context, Error, Names, Result, limits, quoted_list, suggestion};

use super::across::{across, per_entity};
use super::ranking::ranked;
use super::selection::no_entity;
use super::waves::CORES;
use super::{Explanation, MatchOptions, Plan, schema};
use crate::Per;
use crate::narrowing::Narrowing;
use crate::write::resolve_groups;
use crate::{Comparison, Condition, EventStream, Rows, ScanOptions, Share, Value, columns};
use names::is_one_of;
use rows::Source;
pub(crate) use survey::{GapSurvey, RowGaps};
use walk::{Row, Walk};

/// Small partitions let later ones get on while the rows of the first are taken.
const PARTITIONS_PER_THREAD: usize = 4;
/// What a thread is allowed for its scan, its automaton and the rows that it has found.
const THREAD_BYTES: usize = 128 << 20;

/// Plans a pattern query over the column that `options.state` names. Its rows are those of [`matches`](super::matches).
pub fn match_events(
    stream: &Arc<EventStream>,
    pattern: &str,
    options: &MatchOptions,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    EventQuery::run(stream, pattern, options, Narrowing::default(), context)
}

/// What is reported of the matches.
#[derive(Clone, Copy)]
enum Report {
    Steps,
    Buckets(Buckets),
    /// One bucket for each entity, which ends this long after its last step.
    Entities(i64),
}

/// A planned query.
pub(crate) struct EventQuery {
    source: Source,
    state: usize,
    /// The states that the pattern tells apart.
    states: Names,
    recognizer: Recognizer,
    /// Only these, or all if there are none.
    entities: Names,
    narrowing: Narrowing,
    report: Report,
}

impl EventQuery {
    pub fn clock(stream: &EventStream) -> Result<Clock> {
        stream.clock().ok_or_else(|| {
            Error::invalid(format!("`{}` is a table with no time column, so its rows are not steps", stream.name()))
                .fix("ingest it without --table")
        })
    }

    pub fn check(stream: &Arc<EventStream>, pattern: &str, options: &MatchOptions) -> Result<()> {
        let source = Source::new(stream, &Context::default())?;
        parse(&source, state_column(stream, options)?, pattern, options).map(drop)
    }

    /// The rows that `--across` adds up.
    pub fn chances(
        stream: &Arc<EventStream>,
        pattern: &str,
        options: &MatchOptions,
        narrowing: Narrowing,
        context: &Context,
    ) -> Result<(Rows, Explanation)> {
        Self::run(stream, pattern, &per_entity(options), narrowing, context)
    }

    /// Whether the query must know the gaps between the rows of the whole stream.
    pub fn needs_gaps(pattern: &str, options: &MatchOptions) -> bool {
        let per = options.per.or((options.report == super::Report::Across).then_some(Per::All));
        per == Some(Per::All) || Mentions::of(pattern).has_durations
    }

    pub fn run(
        stream: &Arc<EventStream>,
        pattern: &str,
        options: &MatchOptions,
        narrowing: Narrowing,
        context: &Context,
    ) -> Result<(Rows, Explanation)> {
        if options.report == super::Report::Across {
            let (rows, explanation) = Self::chances(stream, pattern, options, narrowing, context)?;
            return Ok((across(rows, Self::clock(stream)?, options, context)?, explanation));
        }
        let (clock, query) = (Self::clock(stream)?, Arc::new(Self::new(stream, pattern, options, narrowing, context)?));
        let threads = CORES.min(context.memory() / THREAD_BYTES).max(1);
        let condition = if options.plan == Plan::Scan { Condition::Anything } else { query.condition() };
        let columns = query.source.columns(Some(query.state));
        let mut wanted = ScanOptions { columns, condition, partitions: threads * PARTITIONS_PER_THREAD, cache: None };
        let mut scan = stream.scan(&wanted, context)?;
        if !scan.keeps_entities_whole() {
            wanted.partitions = 1;
            scan = stream.scan(&wanted, context)?;
        }
        let rows = Share { read: scan.most_rows(), total: stream.rows() };
        let explanation = Explanation::of_events(scan.partitions(), rows, scan.reading());

        let walks = (0..scan.partitions()).map(move |partition| Walk::new(query.clone(), scan.rows(partition)));
        let top = options.top.map(|count| (count, Arc::default()));
        let parts = ranked(parallel::in_order(walks, threads), top, Row::p, context.clone());
        let (schema, has_buckets) = (schema(columns::text_field("entity"), clock, options.per), options.per.is_some());
        let batches = parts.filter(|rows| !rows.as_ref().is_ok_and(Vec::is_empty));
        let rows = Rows::new(
            schema.clone(),
            batches.map(move |rows| Ok(columns::batch(&schema, arrays(&rows?, clock, has_buckets)))),
        );
        Ok((rows, explanation))
    }

    fn new(
        stream: &Arc<EventStream>,
        pattern: &str,
        options: &MatchOptions,
        mut narrowing: Narrowing,
        context: &Context,
    ) -> Result<Self> {
        if let Some(flag) = options.markov_flag() {
            return Err(Error::invalid(format!(
                "{flag} needs a Markov stream, and `{}` is an event stream",
                stream.name()
            ))
            .fix("match without it, and count or rank the rows in SQL"));
        }
        let (source, state) = (Source::new(stream, context)?, state_column(stream, options)?);
        narrowing.min_p = options.checked_min_p()?.max(narrowing.min_p);
        narrowing.period = narrowing.period.within(options.period(source.clock)?);
        let (pattern, states) = parse(&source, state, pattern, options)?;
        let entities: Names = options.entities.iter().collect();
        let known = match stream.shape().entity {
            Some(column) => source.vocabulary(column, &entities)?,
            None => [stream.name()].into_iter().collect(),
        };
        if let Some(name) = entities.list().iter().find(|name| known.number(name).is_none()) {
            return Err(no_entity(stream.name(), name, known.list()));
        }
        let report = match (options.buckets(source.clock)?, options.per) {
            (Some(buckets), _) => Report::Buckets(buckets),
            (None, Some(Per::All)) => Report::Entities(source.gaps()?.usual.unwrap_or(1)),
            (None, _) => Report::Steps,
        };
        if options.per.is_some() && Recognizer::never_matches(&pattern) {
            // As on a Markov stream, not even empty buckets are reported.
            narrowing.condition = Condition::Any(Vec::new());
        }
        let recognizer = Recognizer::new(&pattern, context.memory() / 8)?;
        Ok(Self { source, state, states, recognizer, entities, narrowing, report })
    }

    /// A match may begin at any earlier row, so only whole entities and the ends of runs can be skipped.
    fn condition(&self) -> Condition {
        let shape = self.source.stream.shape();
        let named = (!self.entities.list().is_empty()).then(|| self.entities.list().to_vec());
        let names = named.or_else(|| self.narrowing.entities().map(Vec::from_iter));
        let entities =
            shape.entity.zip(names).map(|(column, names): (_, Vec<_>)| is_one_of(&shape.schema, column, &names));
        let until = self.narrowing.period.until.filter(|_| !self.recognizer.looks_for_end());
        let times = until.map(|until| Condition::Compare(self.source.time, Comparison::Less, Value::Integer(until)));
        Condition::All(entities.into_iter().chain(times).collect())
    }

    fn reports_on(&self, entity: &str) -> bool {
        (self.entities.list().is_empty() || self.entities.number(entity).is_some())
            && self.narrowing.admits_entity(entity)
    }
}

fn state_column(stream: &EventStream, options: &MatchOptions) -> Result<usize> {
    let fields = stream.shape().schema.fields();
    let holds_states =
        |kind: &DataType| matches!(kind, DataType::Utf8 | DataType::Int64 | DataType::Boolean | DataType::Null);
    let keys = [stream.shape().entity, stream.shape().time];
    let fitting = (0..fields.len()).filter(|&at| holds_states(fields[at].data_type()) && !keys.contains(&Some(at)));
    let choices = quoted_list(fitting.map(|at| fields[at].name()));
    let Some(name) = &options.state else {
        return Err(Error::invalid(format!(
            "`{}` is an event stream, so a column must give its states",
            stream.name()
        ))
        .fix(format!("name it with --state, or state => in SQL: the choices are {choices}")));
    };
    let names = || fields.iter().map(|field| field.name());
    let exact = names().position(|other| other == name);
    let column =
        exact.or_else(|| names().position(|other| other.to_lowercase() == name.to_lowercase())).ok_or_else(|| {
            Error::invalid(format!("stream `{}` has no column `{name:.60}`", stream.name()))
                .fix(suggestion(name, names()))
        })?;
    if !holds_states(fields[column].data_type()) {
        return Err(Error::invalid(format!(
            "column `{name}` holds neither text, integers nor booleans, as states must be"
        ))
        .fix(format!("make a column of states with CREATE STREAM, or name another: the choices are {choices}")));
    }
    Ok(column)
}

/// The pattern, and the states that it is over.
fn parse(source: &Source, state: usize, pattern: &str, options: &MatchOptions) -> Result<(StatePattern, Names)> {
    let Mentions { states: mut mentioned, has_durations } = Mentions::of(pattern);
    for member in options.groups.iter().flat_map(|group| &group.states) {
        mentioned.intern(member);
    }
    if mentioned.list().len() > limits::STATES {
        return Err(Error::limit(format!("the pattern and its groups name more than {} states", limits::STATES)));
    }
    let states = source.vocabulary(state, &mentioned)?;
    let groups = resolve_groups(&Groups::new(), &options.groups, &states)?;
    let step = if has_durations && source.clock != Clock::Integer { source.gaps()?.even } else { None };
    let vocabulary = Vocabulary { states: &states, groups: &groups, step: step.map(Duration::Nanoseconds) };
    Ok((StatePattern::parse(pattern, vocabulary)?, states))
}

fn arrays(rows: &[Row], clock: Clock, has_buckets: bool) -> Vec<ArrayRef> {
    let entities = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &*row.entity)));
    let starts = columns::times(rows.iter().map(|row| row.start).collect(), clock);
    let p = columns::numbers(rows.iter().map(Row::p).collect());
    if !has_buckets {
        return vec![entities, starts, p];
    }
    let ends = columns::times(rows.iter().map(|row| row.end).collect(), clock);
    vec![entities, starts, ends, p, columns::numbers(rows.iter().map(|row| row.matches as f64).collect())]
}
