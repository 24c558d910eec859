//! Rules files: statements that stand, and are run over rows as they come.
//!
//! A file is parsed before any columns are known, so that it can say which streams it reads. It is bound once they are.

mod alerts;
mod composite;
mod cql;
mod row_patterns;
mod rules;
mod scope;

use std::path::Path;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_engine::Archive;
use markhive_live::{Action, Input, Operator, Program, Shape, Statement};
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashSet;

pub(crate) use self::row_patterns::has_pattern;
use self::scope::Scope;
use crate::shipping::refuse_in_rules;
use crate::syntax::grammar::{self, Parsed, parser};
use crate::syntax::words::{expect, is_one_of, take};
use crate::syntax::{Fault, Text, parse_each};

/// A parsed statement of any kind.
trait Definition: Send + Sync {
    /// The names of the streams that it reads.
    fn reads(&self) -> Vec<&Ident>;

    fn bind(&self, scope: &Scope) -> Result<Bound>;
}

/// What a statement is bound to. Its shape is called [`Scope::name`].
struct Bound {
    shape: Shape,
    inputs: Vec<Input>,
    operator: Box<dyn Operator>,
    actions: Vec<Action>,
}

/// Reads what follows a statement's name, or the whole of a statement that has none.
type Parse = fn(&[TokenWithSpan], &Arc<Text>) -> Parsed<Box<dyn Definition>>;

/// What can follow `CREATE`.
const KINDS: &[(&str, Parse)] =
    &[("STREAM", stream), ("EVENT", composite::parse), ("ALERT", alerts::parse), ("RULE", rules::parse)];

/// A parsed rules file.
pub struct Script {
    text: Arc<Text>,
    entries: Vec<Entry>,
}

struct Entry {
    name: Option<Ident>,
    line: u64,
    written: String,
    /// Its strings that could be the names of files.
    file_names: Vec<String>,
    allows_unbounded: bool,
    definition: Box<dyn Definition>,
}

impl Script {
    /// Messages call the text `source`.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let text = Text::new(text, source);
        let entries = parse_each(&text, |tokens| refuse_in_rules(tokens).and_then(|()| Entry::parse(tokens, &text)))?;
        if entries.is_empty() {
            let error = Error::invalid("there are no statements").fix("write one, such as SELECT * FROM s WHERE v > 3");
            return Err(error.in_file(source));
        }
        Ok(Self { text, entries })
    }

    /// No statements, for a watch that only stores its sources.
    pub fn empty() -> Self {
        Self { text: Text::new("", "rules"), entries: Vec::new() }
    }

    /// One statement, whose tokens are of `text`.
    pub(crate) fn of_tokens(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<Self> {
        Ok(Self { text: text.clone(), entries: vec![Entry::parse(tokens, text)?] })
    }

    /// The streams that it reads and does not define, each spelled as at its first mention. Names match in any case.
    pub fn sources(&self) -> Vec<String> {
        let defined = self.entries.iter().filter_map(|entry| entry.name.as_ref());
        let mut known: FxHashSet<_> = defined.map(|name| name.value.to_lowercase()).collect();
        let read = self.entries.iter().flat_map(|entry| entry.definition.reads());
        read.filter(|name| known.insert(name.value.to_lowercase())).map(|name| name.value.clone()).collect()
    }

    /// What may be the names of the models, tables and programs that it uses.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().flat_map(|entry| &entry.file_names).map(String::as_str)
    }

    /// A [`Feed::Source`](markhive_live::Feed::Source) in the program is a place in `sources`. The files that
    /// statements name are found from `directory`, and stored tables in `archive`.
    pub fn bind(
        &self,
        sources: &[Shape],
        directory: &Path,
        archive: Option<&Archive>,
        context: &Context,
    ) -> Result<Program> {
        let mut scope = Scope::new(self, sources, directory, archive, context);
        let mut statements = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            context.check_cancelled()?;
            scope.check_name()?;
            let Bound { shape, inputs, operator, actions } =
                entry.definition.bind(&scope).map_err(|error| error.at(&self.text.source, entry.line))?;
            scope.define(shape.clone());
            statements.push(Statement { shape, text: entry.written.clone(), inputs, operator, actions });
        }
        Ok(Program { statements })
    }
}

impl Entry {
    /// `(CREATE kind name ... | SELECT ...) [ALLOW UNBOUNDED]`
    fn parse(whole: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<Self> {
        let is = |token: &TokenWithSpan, word| is_one_of(&token.token, &[word]);
        let tokens = match whole {
            [rest @ .., allow, unbounded] if is(allow, "ALLOW") && is(unbounded, "UNBOUNDED") => rest,
            _ => whole,
        };
        let mut head = parser(&tokens[..tokens.len().min(3)]);
        let (name, definition) = if take(&mut head, &["CREATE"]) {
            let Some((_, parse)) = KINDS.iter().find(|(kind, _)| take(&mut head, &[kind])) else {
                let kinds: Vec<_> = KINDS.iter().map(|&(kind, _)| kind).collect();
                return Ok(head.expected(&kinds.join(" or "), head.peek_token())?);
            };
            (Some(head.parse_identifier()?), parse(&tokens[3..], text)?)
        } else if take(&mut head, &["SELECT"]) {
            (None, select(tokens, text)?)
        } else {
            return Ok(head.expected("SELECT or CREATE", head.peek_token())?);
        };
        let (line, allows_unbounded) = (whole[0].span.start.line, tokens.len() < whole.len());
        let file_names = tokens.iter().filter_map(|token| match &token.token {
            Token::SingleQuotedString(text) if text.contains(['.', '/']) => Some(text.clone()),
            _ => None,
        });
        Ok(Self { name, line, written: written(whole), file_names: file_names.collect(), allows_unbounded, definition })
    }
}

/// `AS SELECT ...`
fn stream(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    expect(&mut parser(&tokens[..tokens.len().min(1)]), &["AS"])?;
    select(&tokens[1..], text)
}

fn select(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Result<Box<dyn Definition>, Fault> {
    if row_patterns::has_pattern(tokens) { row_patterns::parse(tokens, text) } else { cql::parse(tokens, text) }
}

/// The tokens, with one space wherever there was anything between two.
fn written(tokens: &[TokenWithSpan]) -> String {
    let mut text = String::new();
    for (place, token) in tokens.iter().enumerate() {
        if place > 0 && tokens[place - 1].span.end != token.span.start {
            text.push(' ');
        }
        text += &match &token.token {
            Token::SingleQuotedString(inside) => format!("'{}'", inside.replace('\'', "''")),
            other => other.to_string(),
        };
    }
    text
}
