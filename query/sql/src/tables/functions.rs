//! The table functions on streams.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::FunctionArg;
use markhive_engine::{
    AnswerTable, AnyStream, MarkovStream, MarkovTable, MatchOptions, MatchSource, Question, Report, Scope,
    SummaryOptions,
};
use markhive_types::{Error, Result};

use super::arguments::Arguments;
use super::unpivot::Unpivot;
use super::{Access, Source, Streams, exploring, sources};

pub const TABLE_FUNCTIONS: [&str; 18] = [
    "matches",
    "episodes",
    "match_counts",
    "first_matches",
    "matches_across",
    "pairs",
    "summary",
    "bouts",
    "longest_bout",
    "moves",
    "entropy",
    "best_path",
    "sample_paths",
    "marginals",
    "unpivot",
    "explore",
    "cluster",
    "grid",
];

const SCOPE: &[&str] = &["entity", "since", "until"];
const BUCKETS: &[&str] = &["per", "origin", "group"];

/// The table that one of [`TABLE_FUNCTIONS`] gives.
pub fn call(function: &str, arguments: &[FunctionArg], streams: &Streams, access: &Access) -> Result<Arc<dyn Source>> {
    let read = |usage| Arguments::read(format!("{function}({usage})"), arguments);
    let of_pattern = |report| matches(read("'stream', 'pattern'")?, report, streams);
    let of_states = |question| summary(read("'stream'")?, question, streams);
    let of_steps = |question: fn(Scope) -> Question| {
        let arguments = read("'stream'")?;
        let [stream] = arguments.expect(&[SCOPE])?;
        ask(stream, question(scope(&arguments)), streams)
    };
    match function {
        "matches" => of_pattern(Report::Matches),
        "episodes" => of_pattern(Report::Episodes),
        "match_counts" => of_pattern(Report::Counts),
        "first_matches" => of_pattern(Report::First),
        "matches_across" => of_pattern(Report::Across),
        "pairs" => of_pattern(Report::Pairs),
        "summary" => of_states(Question::Summary),
        "bouts" => of_states(Question::Bouts),
        "longest_bout" => of_states(Question::LongestBout),
        "moves" => of_states(Question::Moves),
        "entropy" => of_steps(Question::Entropy),
        "best_path" => of_steps(Question::BestPath),
        "sample_paths" => sample_paths(read("'stream', n, seed")?, streams),
        "marginals" => marginals(read("'stream'")?, streams),
        "explore" => exploring::explore(arguments, streams, access),
        "cluster" => exploring::cluster(arguments, streams, access),
        "grid" => crate::views::grid(arguments, streams, access),
        _ => unpivot(read("'stream'")?, streams),
    }
}

fn scope(arguments: &Arguments) -> Scope {
    let entities = arguments.all("entity").collect();
    Scope { entities, since: arguments.text("since"), until: arguments.text("until") }
}

fn matches(arguments: Arguments, report: Report, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [stream, pattern] =
        arguments.expect(&[SCOPE, BUCKETS, &["min_p", "top", "state", "join", "samples", "seed"]])?;
    if arguments.text("seed").is_some() && arguments.text("samples").is_none() {
        return Err(Error::invalid("`seed` is for drawn paths").fix("give their number too, as in samples => 1000"));
    }
    let Scope { entities, since, until } = scope(&arguments);
    let mut options = MatchOptions {
        entities,
        since,
        until,
        per: arguments.parsed("per")?.pop(),
        origin: arguments.text("origin"),
        min_p: arguments.number("min_p")?,
        top: arguments.number("top")?,
        state: arguments.text("state"),
        groups: arguments.parsed("group")?,
        report,
        joins: arguments.all("join").collect(),
        samples: arguments.number("samples")?,
        seed: arguments.number("seed")?.unwrap_or_default(),
        ..MatchOptions::default()
    };
    let source = match streams.open(stream)? {
        AnyStream::Markov(stream) => MatchSource::Markov(stream),
        AnyStream::Events(_) if options.state.is_none() => {
            return Err(Error::invalid(format!("`{stream}` is an event stream"))
                .fix("name the column that holds its states, as in state => 'room'"));
        }
        AnyStream::Events(stream) => MatchSource::Events(stream),
    };
    if report == Report::Matches {
        options.min_p.get_or_insert(0.0);
        if options.joins.is_empty() && options.samples.is_none() {
            return sources::markov(MarkovTable::Matches { source, pattern: pattern.to_owned(), options });
        }
    }
    AnswerTable::of_matches(source, pattern.to_owned(), options).map(sources::answer)
}

fn summary(
    arguments: Arguments,
    question: fn(SummaryOptions) -> Question,
    streams: &Streams,
) -> Result<Arc<dyn Source>> {
    let [stream] = arguments.expect(&[SCOPE, BUCKETS, &["states", "after", "unit"]])?;
    let options = SummaryOptions {
        scope: scope(&arguments),
        per: arguments.parsed("per")?.pop(),
        origin: arguments.text("origin"),
        groups: arguments.parsed("group")?,
        states: arguments.list("states"),
        after: arguments.text("after"),
        unit: arguments.text("unit"),
    };
    ask(stream, question(options), streams)
}

fn sample_paths(mut arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    arguments.name_rest(1, &["n", "seed"]);
    let [stream] = arguments.expect(&[SCOPE, &["n", "seed"]])?;
    let (count, seed) = (arguments.number("n")?.unwrap_or(1), arguments.number("seed")?.unwrap_or_default());
    ask(stream, Question::SamplePaths { count, seed, scope: scope(&arguments) }, streams)
}

fn ask(stream: &str, question: Question, streams: &Streams) -> Result<Arc<dyn Source>> {
    AnswerTable::of_question(markov_stream(stream, "paths to sum over", streams)?, question).map(sources::answer)
}

fn markov_stream(name: &str, needed: &str, streams: &Streams) -> Result<Arc<MarkovStream>> {
    match streams.open(name)? {
        AnyStream::Markov(stream) => Ok(stream),
        AnyStream::Events(_) => Err(Error::invalid(format!("`{name}` is an event stream, so it has no {needed}"))),
    }
}

fn marginals(arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [name] = arguments.expect(&[])?;
    sources::markov(MarkovTable::Wide(markov_stream(name, "marginals", streams)?))
}

fn unpivot(arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [name] = arguments.expect(&[&["name", "value"]])?;
    let stream = streams.open(name)?;
    let keys: Vec<_> = match &stream {
        AnyStream::Events(events) => events.shape().entity.into_iter().chain(events.shape().time).collect(),
        AnyStream::Markov(_) => return Err(Error::invalid(format!("`{name}` already has a row for each state"))),
    };
    let [name, value] = ["name", "value"].map(|option| arguments.text(option).unwrap_or_else(|| option.to_owned()));
    Ok(Arc::new(Unpivot::new(sources::stream(stream)?, &keys, &name, &value)?))
}
