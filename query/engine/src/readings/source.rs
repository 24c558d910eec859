//! Where rows come from, and which of them are wanted.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use markhive_archive::Archive;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, ErrorKind, Result};

use crate::{AnyStream, Comparison, Condition, EventStream, Value};

pub enum Source<'a> {
    Files(&'a [PathBuf]),
    Stream(Arc<EventStream>),
}

impl<'a> Source<'a> {
    /// A single name that is no file may be an event stream.
    pub fn find(archive: &Archive, from: &'a [PathBuf], context: &Context) -> Result<Self> {
        const FIX: &str = "name a file or an event stream";
        let path = match from {
            [] => return Err(Error::invalid("there are no readings").fix(FIX)),
            [path] => path,
            _ => return Ok(Self::Files(from)),
        };
        let is_file = path == Path::new("-") || context.has_file(path);
        let Some(name) = path.to_str().filter(|_| !is_file) else { return Ok(Self::Files(from)) };
        match AnyStream::open(archive, name) {
            Ok(AnyStream::Events(stream)) => Ok(Self::Stream(stream)),
            Ok(AnyStream::Markov(_)) => {
                Err(Error::invalid(format!("`{name}` is a Markov stream, which holds no readings")).fix(FIX))
            }
            // A name with no dot or directory was more likely meant for a stream than for a file.
            Err(error) if error.kind() == ErrorKind::NotFound && name.contains(['.', '*', '/', '\\']) => {
                Ok(Self::Files(from))
            }
            Err(error) => Err(error),
        }
    }
}

/// The names of a stream's own entity and time columns.
pub fn key_names(stream: &EventStream) -> [Option<String>; 2] {
    let shape = stream.shape();
    [shape.entity, shape.time].map(|column| column.map(|column| shape.schema.field(column).name().clone()))
}

/// `--entity`, `--since` and `--until`.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub entities: &'a [String],
    pub since: Option<&'a str>,
    pub until: Option<&'a str>,
}

impl Selection<'_> {
    /// An open side is the least or the greatest time.
    pub fn period(&self, clock: Clock) -> Result<Range<i64>> {
        let since = self.since.map_or(Ok(i64::MIN), |text| clock.parse(text, "--since"))?;
        let until = self.until.map_or(Ok(i64::MAX), |text| clock.parse(text, "--until"))?;
        if since >= until {
            return Err(Error::invalid("--since is not before --until").fix("give an earlier one, or swap them"));
        }
        Ok(since..until)
    }

    pub fn has_entity(&self, name: &str) -> bool {
        self.entities.is_empty() || self.entities.iter().any(|wanted| wanted == name)
    }

    /// What a scan may ask of the stream's entity column.
    pub fn entity_condition(&self, stream: &EventStream, column: usize) -> Condition {
        if self.entities.is_empty() {
            return Condition::Anything;
        }
        let value = |name: &String| match stream.shape().schema.field(column).data_type().is_integer() {
            true => name.parse().ok().map(Value::Integer),
            false => Some(Value::Text(name.clone())),
        };
        let is_named = |value| Condition::Compare(column, Comparison::Equal, value);
        Condition::Any(self.entities.iter().filter_map(value).map(is_named).collect())
    }
}

/// What a scan may ask of the stream's time column.
pub fn time_conditions(period: &Range<i64>, column: usize) -> impl Iterator<Item = Condition> {
    let edges = [(Comparison::GreaterOrEqual, period.start, i64::MIN), (Comparison::Less, period.end, i64::MAX)];
    let closed = edges.into_iter().filter(|&(_, time, open)| time != open);
    closed.map(move |(comparison, time, _)| Condition::Compare(column, comparison, Value::Integer(time)))
}
