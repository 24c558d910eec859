//! `MATCH_RECOGNIZE` and SQL-TS, which sqlparser cannot read.
//!
//! Each clause is parsed on its own and taken out of the statement's tokens. What stays in the place of it and its
//! table is a *stand-in*: the call `MATCH_RECOGNIZE(number, (SELECT * FROM table))`.

mod clause;
mod labels;
mod mistakes;
mod pattern;
mod sql_ts;
mod translation;

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Query, TableFactor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};
use markhive_types::Error;

use super::text::{Fault, Text};
use super::words::is_one_of;

pub(crate) use clause::Clause;
pub(crate) use labels::label;

type Parsed<T> = Result<T, Fault>;

const STAND_IN: &str = "MATCH_RECOGNIZE";

/// The clauses of one statement, in the order of their stand-ins' numbers.
#[derive(Default)]
pub struct Extracted {
    clauses: Vec<Clause>,
    /// For each clause that is SQL-TS, whether each variable is under a star.
    stars: Vec<Option<Vec<bool>>>,
}

impl Extracted {
    /// Also gives the tokens that are left for sqlparser.
    pub fn take(mut tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<(Self, Vec<TokenWithSpan>)> {
        let (mut extracted, mut kept) = (Self::default(), Vec::with_capacity(tokens.len()));
        while let Some(first) = tokens.first() {
            let (length, clause, stars) = if opens(tokens, &[STAND_IN]) {
                let length = 1 + bracketed(&tokens[1..]);
                (length, Clause::parse(&tokens[..length], text)?, None)
            } else if let Some(length) = sql_ts::length(tokens) {
                let (clause, stars) = sql_ts::parse(&tokens[..length], text)?;
                (length, clause, Some(stars))
            } else {
                kept.push(first.clone());
                tokens = &tokens[1..];
                continue;
            };
            leave_stand_in(&mut kept, extracted.clauses.len(), first)?;
            extracted.clauses.push(clause);
            extracted.stars.push(stars);
            tokens = &tokens[length..];
        }
        if extracted.stars.iter().any(Option::is_some) {
            kept = sql_ts::spell_out(&kept);
        }
        Ok((extracted, kept))
    }

    /// SQL-TS has its conditions and measures in the query around it.
    pub fn complete(mut self, query: &mut Query) -> Parsed<Vec<Clause>> {
        if self.stars.iter().any(Option::is_some) {
            translation::translate(query, &mut self.clauses, &self.stars)?;
        }
        Ok(self.clauses)
    }
}

/// If `factor` is a stand-in, its clause's number and its table.
pub(crate) fn stood_for(factor: &TableFactor) -> Option<(usize, &TableFactor)> {
    let TableFactor::Table { name, args: Some(call), .. } = factor else { return None };
    name.0
        .first()?
        .as_ident()
        .filter(|name| name.quote_style.is_none() && name.value.eq_ignore_ascii_case(STAND_IN))?;
    match &call.args[..] {
        [number, FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Subquery(query)))] => {
            Some((number.to_string().parse().ok()?, &query.body.as_select()?.from.first()?.relation))
        }
        _ => None,
    }
}

/// Replaces the table at the end of `kept`. `opening` is the clause's first token.
fn leave_stand_in(kept: &mut Vec<TokenWithSpan>, number: usize, opening: &TokenWithSpan) -> Parsed<()> {
    let mut depth = 0;
    let before = kept.iter().rposition(|token| {
        depth -= nesting(token);
        depth < 0 || depth == 0 && (token.token == Token::Comma || is_one_of(&token.token, &["FROM", "JOIN"]))
    });
    let misplaced = || {
        let error = Error::invalid(format!("{} must come straight after a table in FROM", opening.token));
        Fault::At(error.fix("put a query that it should search in brackets"), opening.span.start)
    };
    let table = kept.split_off(before.map(|at| at + 1).filter(|&start| start < kept.len()).ok_or_else(misplaced)?);
    let mut trial = parser(table.clone());
    trial.parse_table_factor()?;
    if trial.peek_token_ref().token != Token::EOF {
        return Err(misplaced());
    }
    let placed = |token| TokenWithSpan::new(token, opening.span);
    let number = Token::Number(number.to_string(), false);
    kept.extend([plain_word(STAND_IN), Token::LParen, number, Token::Comma, Token::LParen].map(placed));
    kept.extend([Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")].map(placed));
    kept.extend(table);
    kept.extend([Token::RParen, Token::RParen].map(placed));
    Ok(())
}

fn parser(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    Parser::new(&GenericDialect).with_tokens_with_locations(tokens)
}

/// A word that is no keyword, whatever it spells.
fn plain_word(text: &str) -> Token {
    Token::Word(Word { value: text.to_owned(), quote_style: None, keyword: Keyword::NoKeyword })
}

/// Whether the tokens begin with one of the words and a bracket.
pub(crate) fn opens(tokens: &[TokenWithSpan], words: &[&str]) -> bool {
    matches!(tokens, [word, next, ..] if next.token == Token::LParen && is_one_of(&word.token, words))
}

fn nesting(token: &TokenWithSpan) -> isize {
    isize::from(token.token == Token::LParen) - isize::from(token.token == Token::RParen)
}

/// How many tokens there are up to and with the bracket that closes the first. All of them, if none does.
pub(crate) fn bracketed(tokens: &[TokenWithSpan]) -> usize {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += nesting(token);
        depth == 0
    });
    close.map_or(tokens.len(), |at| at + 1)
}
