//! Errors that point at their place in the SQL text.

use std::sync::Arc;

use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Location;
use markhive_types::Error;

use super::tokens::too_deep;

/// Why parsing stopped.
pub enum Fault {
    Parser(ParserError),
    At(Error, Location),
}

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Self {
        Self::Parser(error)
    }
}

#[derive(Debug)]
pub struct Text {
    pub sql: String,
    /// What messages call it.
    pub source: String,
}

impl Text {
    pub fn new(sql: &str, source: &str) -> Arc<Self> {
        Arc::new(Self { sql: sql.trim_start_matches('\u{feff}').to_owned(), source: source.to_owned() })
    }

    /// The error of the statement that runs from `start` to `end`.
    pub fn explain(&self, fault: Fault, start: Location, end: Location) -> Error {
        match fault {
            Fault::At(error, place) => self.point(error, place),
            Fault::Parser(ParserError::RecursionLimitExceeded) => too_deep().at(&self.source, start.line),
            Fault::Parser(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                let (cause, place) = split_place(&message).unwrap_or((&message, end));
                let cause = cause.replace("Expected:", "expected").replace("found: EOF", "found the end");
                self.point(Error::invalid(format_args!("{cause:.300}")), place)
            }
        }
    }

    pub fn between(&self, start: Location, end: Location) -> &str {
        let offset = |place: Location| {
            let before: usize = self.sql.split_inclusive('\n').take(place.line as usize - 1).map(str::len).sum();
            before + self.sql[before..].chars().take(place.column as usize - 1).map(char::len_utf8).sum::<usize>()
        };
        &self.sql[offset(start)..offset(end)]
    }

    pub fn point(&self, error: Error, place: Location) -> Error {
        const SIDE: usize = 60;
        let line = self.sql.lines().nth(place.line.saturating_sub(1) as usize).unwrap_or_default();
        let column = place.column.saturating_sub(1) as usize;
        let shown: String = line.replace('\t', " ").chars().skip(column.saturating_sub(SIDE)).take(2 * SIDE).collect();
        let excerpt = format!("  {shown}\n  {}^", " ".repeat(column.min(SIDE)));
        let word = line.chars().skip(column).take_while(|letter| letter.is_alphanumeric() || *letter == '_');
        let mark = markhive_types::Mark { line: place.line, column: place.column, length: word.count().max(1) as u64 };
        error.at(&self.source, place.line).with_excerpt(excerpt, mark)
    }
}

/// sqlparser gives an error's place only at the end of its message.
fn split_place(message: &str) -> Option<(&str, Location)> {
    let (cause, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((cause, Location::new(line.parse().ok()?, column.parse().ok()?)))
}
