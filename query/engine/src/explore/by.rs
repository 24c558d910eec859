//! What `--by` can say: columns, ranges, or a file.

use std::path::Path;

use markhive_explore::Axis;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result, suggestion};

use super::Source;
use crate::{AnyStream, type_name};

const TIMES: [&str; 3] = ["hour", "weekday", "elapsed"];

/// A hierarchy as it was asked for.
pub enum By<'a> {
    /// From the coarsest to the finest.
    Columns(Vec<usize>),
    /// Of a column, or else of time.
    Ranges {
        name: String,
        column: Option<usize>,
        axis: Axis,
        text: &'a str,
    },
    File(&'a Path),
    /// A Markov stream's, within their groups.
    States,
}

impl<'a> By<'a> {
    pub fn parse_all(options: &'a super::ExploreOptions, source: &Source, context: &Context) -> Result<Vec<Self>> {
        options
            .by
            .iter()
            .map(|text| Self::parse(text, source, context).map_err(|error| error.in_file("--by")))
            .collect()
    }

    /// A column wins over a word for time, and both over a file.
    pub fn parse(text: &'a str, source: &Source, context: &Context) -> Result<Self> {
        let is_markov = matches!(source.stream, AnyStream::Markov(_));
        if is_markov && ["state", "group/state"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)) {
            return Ok(Self::States);
        }
        let levels = || text.split('/').map(str::trim);
        let columns =
            source.find(text).map(|only| vec![only]).or_else(|| levels().map(|name| source.find(name)).collect());
        if let Some(columns) = columns {
            return Ok(Self::Columns(columns));
        }
        let (name, ranges) = text.split_once('=').map_or((text.trim(), None), |(name, rest)| (name.trim(), Some(rest)));
        if let Some((column, text)) = source.find(name).zip(ranges) {
            let field = source.schema().field(column);
            if !field.data_type().is_numeric() {
                let cause = format!("`{name}` is of type {}, so it has no ranges", type_name(field.data_type()));
                return Err(Error::invalid(cause).fix("name it alone, or cut time by hour, weekday or elapsed"));
            }
            return Ok(Self::Ranges { name: field.name().clone(), column: Some(column), axis: Axis::Number, text });
        }
        if let Some(word) = time_word(name) {
            return Self::of_time(word, ranges, source.clock());
        }
        let path = Path::new(text);
        if context.has_file(path) {
            return Ok(Self::File(path));
        }
        if ranges.is_none() && path.extension().is_some() {
            context.permit(path)?;
        }
        let unknown =
            if ranges.is_some() { name } else { levels().find(|name| source.find(name).is_none()).unwrap_or(name) };
        if time_word(unknown).is_some() {
            return Err(
                Error::invalid(format!("`{unknown}` cannot be a level among others")).fix("give it a --by of its own")
            );
        }
        if unknown.contains(',') && unknown.split(',').all(|name| source.find(name.trim()).is_some()) {
            return Err(Error::invalid(format!("`{unknown:.60}` lists several columns"))
                .fix("join the levels of one hierarchy with /, or give each column a --by of its own"));
        }
        let columns = source.schema().fields().iter().map(|field| field.name().as_str());
        let known = columns.chain(TIMES).chain(is_markov.then_some("state"));
        let file = if ranges.is_none() { format!(", and there is no file `{text:.200}`") } else { String::new() };
        Err(Error::invalid(format!("stream `{}` has no column `{unknown:.60}`{file}", source.name()))
            .fix(suggestion(unknown, known)))
    }

    fn of_time(word: &str, ranges: Option<&'a str>, clock: Clock) -> Result<Self> {
        let axis = match (word, clock) {
            ("elapsed", _) if ranges.is_none() => {
                return Err(Error::invalid("`elapsed` needs ranges").fix("write them as in elapsed=0:4h/1h"));
            }
            ("elapsed", _) => Axis::Elapsed(clock),
            (_, Clock::Integer) => {
                return Err(Error::invalid(format!("the times are integers, which have no {word}"))
                    .fix("use the time since each event began, as in elapsed=0:100/10"));
            }
            ("hour", _) => Axis::Hour,
            _ => Axis::Weekday,
        };
        Ok(Self::Ranges { name: word.to_owned(), column: None, axis, text: ranges.unwrap_or("/1") })
    }
}

fn time_word(name: &str) -> Option<&'static str> {
    TIMES.into_iter().find(|word| word.eq_ignore_ascii_case(name))
}
