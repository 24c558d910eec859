//! SQL text to statements. markhive's extensions are read here, from tokens; sqlparser reads the queries in them.

mod command;
mod tokens;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};
use markhive_types::{Error, Result};

pub(crate) use command::{Command, KEYWORDS};

/// One parsed statement.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) command: Command,
    /// Its file and line, if it is one of several.
    place: Option<(String, u64)>,
}

impl Statement {
    /// Whether running it gives rows.
    pub fn gives_rows(&self) -> bool {
        matches!(self.command, Command::Query(_) | Command::Explain { .. } | Command::Describe(_) | Command::Show)
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        match &self.place {
            Some((source, line)) => error.at(source, *line),
            None => error,
        }
    }
}

/// Parses every statement in `text`. Messages call the text `source`.
pub fn statements(text: &str, source: &str) -> Result<Vec<Statement>> {
    let text = text.trim_start_matches('\u{feff}');
    let fault = |cause: &str, place: Location| pointing(cause, text, source, place);
    let tokens = Tokenizer::new(&GenericDialect, text)
        .tokenize_with_location()
        .map_err(|error| fault(&error.message, error.location))?;
    let tokens: Vec<_> = tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).collect();
    let parts: Vec<_> = tokens.split(|token| token.token == Token::SemiColon).filter(|part| !part.is_empty()).collect();
    let parse = |part: &&[_]| {
        let mut tokens: Vec<_> = part.to_vec();
        tokens::free_names(&mut tokens);
        let (start, end) = (tokens[0].span.start, tokens[tokens.len() - 1].span.end);
        tokens::check(&tokens).map_err(|error| error.at(source, start.line))?;
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
        let command = Command::parse(&mut parser).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => tokens::too_deep().at(source, start.line),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                let (cause, place) = split_place(&message).unwrap_or((&message, end));
                fault(&cause.replace("Expected:", "expected").replace("found: EOF", "found the end"), place)
            }
        })?;
        Ok(Statement { command, place: (parts.len() > 1).then(|| (source.to_owned(), start.line)) })
    };
    parts.iter().map(parse).collect()
}

/// Whether `text` ends in a semicolon that is outside quotes and comments.
pub fn is_complete(text: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize();
    tokens.is_ok_and(|tokens| {
        tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
    })
}

/// sqlparser gives an error's place only at the end of its message.
fn split_place(message: &str) -> Option<(&str, Location)> {
    let (cause, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((cause, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

fn pointing(cause: &str, text: &str, source: &str, place: Location) -> Error {
    const SIDE: usize = 60;
    let line = text.lines().nth(place.line.saturating_sub(1) as usize).unwrap_or_default();
    let column = place.column.saturating_sub(1) as usize;
    let shown: String = line.replace('\t', " ").chars().skip(column.saturating_sub(SIDE)).take(2 * SIDE).collect();
    let excerpt = format!("  {shown}\n  {}^", " ".repeat(column.min(SIDE)));
    Error::invalid(format_args!("{cause:.300}")).at(source, place.line).with_excerpt(excerpt)
}
