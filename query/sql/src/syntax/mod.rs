//! SQL text to statements. markhive's extensions are read here, from tokens; sqlparser reads the queries in them.

mod command;
pub(crate) mod grammar;
mod row_patterns;
mod text;
mod tokens;
mod views;
mod walk;
pub(crate) mod words;

use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use markhive_types::{Error, Result};

use self::row_patterns::Extracted;

pub(crate) use command::{Command, KEYWORDS};
pub(crate) use row_patterns::{Clause, bracketed, label, opens, stood_for};
pub(crate) use text::{Fault, Text};
pub(crate) use walk::{Part, find_in, rewrite, try_walk, walk};

#[derive(Clone, Debug)]
pub struct Query {
    pub tree: Box<ast::Query>,
    /// The row patterns, for each of which the tree has a stand-in.
    pub clauses: Vec<Clause>,
}

/// One parsed statement.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) command: Command,
    /// Its file and line, if it is one of several.
    place: Option<(String, u64)>,
}

impl Statement {
    pub(crate) fn of(command: Command) -> Self {
        Self { command, place: None }
    }

    /// Whether running it gives rows.
    pub fn gives_rows(&self) -> bool {
        use Command::{Describe, Explain, Query, Show, ShowViews};
        matches!(self.command, Query(_) | Explain { .. } | Describe(_) | Show | ShowViews)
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
    let text = Text::new(text, source);
    let mut parsed = parse_each(&text, |tokens| {
        let place = Some((source.to_owned(), tokens[0].span.start.line));
        Ok(Statement { command: command(tokens, &text)?, place })
    })?;
    if let [only] = &mut parsed[..] {
        only.place = None;
    }
    Ok(parsed)
}

/// Cuts the text at its semicolons, and gives `parse` the tokens of each statement, of which there is at least one.
pub(crate) fn parse_each<T>(
    text: &Text,
    mut parse: impl FnMut(&[TokenWithSpan]) -> Result<T, Fault>,
) -> Result<Vec<T>> {
    let mut tokens = Tokenizer::new(&GenericDialect, &text.sql)
        .tokenize_with_location()
        .map_err(|error| text.point(Error::invalid(format_args!("{:.300}", error.message)), error.location))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let parts = tokens.split_mut(|token| token.token == Token::SemiColon).filter(|part| !part.is_empty());
    let parse = |tokens: &mut [TokenWithSpan]| {
        tokens::free_names(tokens);
        let (start, end) = (tokens[0].span.start, tokens[tokens.len() - 1].span.end);
        tokens::check(tokens).map_err(|error| error.at(&text.source, start.line))?;
        parse(tokens).map_err(|fault| text.explain(fault, start, end))
    };
    parts.map(parse).collect()
}

pub(crate) fn command(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Result<Command, Fault> {
    let (extracted, rest) = Extracted::take(tokens, text)?;
    let mut command = Command::parse(&mut Parser::new(&GenericDialect).with_tokens_with_locations(rest))?;
    if let Some(query) = command.query_mut() {
        query.clauses = extracted.complete(&mut query.tree)?;
    }
    if let Command::CreateView { definition, .. } = &mut command {
        definition.sql = text.between(tokens[0].span.start, tokens[tokens.len() - 1].span.end).to_owned();
    }
    Ok(command)
}

/// Whether `text` ends in a semicolon that is outside quotes and comments.
pub fn is_complete(text: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize();
    tokens.is_ok_and(|tokens| {
        tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
    })
}
