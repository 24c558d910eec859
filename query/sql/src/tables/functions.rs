//! The table functions `matches`, `marginals` and `unpivot`.

use std::str::FromStr;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Value};
use markhive_engine::{AnyStream, MarkovTable, MatchOptions, MatchSource};
use markhive_types::{Error, Result, suggestion};

use super::unpivot::Unpivot;
use super::{Source, Streams, sources};

pub const TABLE_FUNCTIONS: [&str; 3] = ["matches", "marginals", "unpivot"];

/// The table that one of [`TABLE_FUNCTIONS`] gives.
pub fn call(function: &str, arguments: &[FunctionArg], streams: &Streams) -> Result<Arc<dyn Source>> {
    match function {
        "matches" => matches(Arguments::read("matches('stream', 'pattern')", arguments)?, streams),
        "marginals" => marginals(Arguments::read("marginals('stream')", arguments)?, streams),
        _ => unpivot(Arguments::read("unpivot('stream')", arguments)?, streams),
    }
}

fn matches(arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [stream, pattern] = arguments.expect(&["per", "origin", "min_p", "top", "state", "group"])?;
    let options = MatchOptions {
        per: arguments.named("per").next().map(str::parse).transpose()?,
        origin: arguments.named("origin").next().map(str::to_owned),
        min_p: arguments.number("min_p")?,
        top: arguments.number("top")?,
        state: arguments.named("state").next().map(str::to_owned),
        groups: arguments.named("group").map(str::parse).collect::<Result<_>>()?,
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
    sources::markov(MarkovTable::Matches { source, pattern: pattern.to_owned(), options })
}

fn marginals(arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [name] = arguments.expect(&[])?;
    match streams.open(name)? {
        AnyStream::Markov(stream) => sources::markov(MarkovTable::Wide(stream)),
        AnyStream::Events(_) => Err(Error::invalid(format!("`{name}` is an event stream, so it has no marginals"))),
    }
}

fn unpivot(arguments: Arguments, streams: &Streams) -> Result<Arc<dyn Source>> {
    let [name] = arguments.expect(&["name", "value"])?;
    let stream = streams.open(name)?;
    let keys: Vec<_> = match &stream {
        AnyStream::Events(events) => events.shape().entity.into_iter().chain(events.shape().time).collect(),
        AnyStream::Markov(_) => return Err(Error::invalid(format!("`{name}` already has a row for each state"))),
    };
    let [name, value] = ["name", "value"].map(|option| arguments.named(option).next().unwrap_or(option));
    Ok(Arc::new(Unpivot::new(sources::stream(stream)?, &keys, name, value)?))
}

/// A call's arguments, which are all constants, as text.
struct Arguments {
    usage: &'static str,
    positional: Vec<String>,
    named: Vec<(String, String)>,
}

impl Arguments {
    fn read(usage: &'static str, arguments: &[FunctionArg]) -> Result<Self> {
        let mut all = Self { usage, positional: Vec::new(), named: Vec::new() };
        for argument in arguments {
            let refusal = || Error::invalid(format!("`{argument}` is not a constant")).fix(format!("write {usage}"));
            match argument {
                FunctionArg::Unnamed(value) => all.positional.push(constant(value).ok_or_else(refusal)?),
                FunctionArg::Named { name, arg, .. } => {
                    all.named.push((name.value.to_lowercase(), constant(arg).ok_or_else(refusal)?));
                }
                FunctionArg::ExprNamed { .. } => return Err(refusal()),
            }
        }
        Ok(all)
    }

    /// The positional arguments, once the call is known to have that many and no other `options`.
    fn expect<const COUNT: usize>(&self, options: &[&str]) -> Result<[&str; COUNT]> {
        for (option, _) in &self.named {
            if !options.contains(&option.as_str()) {
                let cause = format!("{} has no option `{option}`", self.usage);
                return Err(Error::invalid(cause).fix(suggestion(option, options)));
            }
            if option != "group" && self.named(option).count() > 1 {
                return Err(Error::invalid(format!("`{option}` is given twice")));
            }
        }
        let given: Vec<_> = self.positional.iter().map(String::as_str).collect();
        given.try_into().map_err(|_| {
            Error::invalid("the number of arguments is wrong")
                .fix(format!("write {}, and any options as name => value", self.usage))
        })
    }

    fn named<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.named.iter().filter(move |(name, _)| name == option).map(|(_, value)| value.as_str())
    }

    fn number<T: FromStr>(&self, option: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|_| Error::invalid(format!("{option} cannot be `{text}`")));
        self.named(option).next().map(parse).transpose()
    }
}

fn constant(argument: &FunctionArgExpr) -> Option<String> {
    match argument {
        FunctionArgExpr::Expr(Expr::Identifier(name)) => Some(name.value.clone()),
        FunctionArgExpr::Expr(Expr::Value(value)) => match &value.value {
            Value::Number(digits, _) => Some(digits.clone()),
            other => other.clone().into_string(),
        },
        _ => None,
    }
}
