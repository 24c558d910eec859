//! The clauses that follow the `SELECT` of a portal's query.

use std::sync::Arc;

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_types::time::Duration;
use markhive_types::{Error, ErrorKind};

use super::ShippingQuery;
use super::keys::Key;
use super::summary::Summarizer;
use super::tokens::{self, Tokens, find, inserted, is_at, outermost, spelled};
use crate::standing::{Script, has_pattern};
use crate::syntax::grammar::{Length, Parsed, expect_end, parser};
use crate::syntax::words::{expect, take, take_phrase};
use crate::syntax::{Command, Fault, Text, command};

const CLAUSES: &str = "PRIORITY, WEIGHT, DELIVERY ORDER BY, SUMMARIZE AS, RANK BY or the end of the statement";

fn fault<T>(cause: &str, fix: &str, at: &TokenWithSpan) -> Parsed<T> {
    Err(Fault::At(Error::invalid(cause).fix(fix), at.span.start))
}

/// Says where such a query belongs, if it is in a file of rules.
pub fn refuse_in_rules(tokens: Tokens) -> Parsed<()> {
    let fix =
        "give it to the portal with `markhive portal add-query`; `markhive ship` then brings it to each node's watch";
    buffer_clause(tokens).map_or(Ok(()), |place| fault("a query with BUFFER IN is a portal's", fix, &tokens[place]))
}

/// It is not `buffer IN (1, 2)`.
fn buffer_clause(tokens: Tokens) -> Option<usize> {
    let has_list = |place: usize| tokens.get(place + 2).is_some_and(|next| next.token == Token::LParen);
    outermost(tokens).find(|&at| is_at(tokens, at, &["BUFFER"]) && is_at(tokens, at + 1, &["IN"]) && !has_list(at))
}

pub fn query(whole: Tokens, text: &Arc<Text>) -> Parsed<ShippingQuery> {
    if !is_at(whole, 0, &["SELECT", "WITH"]) {
        return fault("a portal can send its nodes only queries", "begin with SELECT", &whole[0]);
    }
    let Some(end) = buffer_clause(whole) else {
        let fix = "end it with BUFFER IN and a name, which its stream on the portal will have";
        return fault("the query has no buffer", fix, &whole[whole.len() - 1]);
    };
    let (select, is_continuous, is_per_row) = select(&whole[..end])?;
    check(&select, is_continuous, text)?;
    let rest = &whole[end + 2..];
    let parser = &mut parser(rest);
    let mut query = ShippingQuery {
        text: written(whole, text),
        buffer: parser.parse_identifier()?.value,
        priority: 0,
        weight: 1.0,
        is_continuous,
        summary: None,
        ranking: None,
        source: text.clone(),
        select,
        is_per_row,
        keys: Vec::new(),
        summarizer: None,
    };
    let mut seen = Vec::new();
    while parser.peek_token().token != Token::EOF {
        let first = parser.peek_token();
        let word = first.token.to_string().to_uppercase();
        if seen.contains(&word) {
            return fault(&format!("the query has {word} twice"), "remove one", &first);
        }
        seen.push(word);
        clause(&mut query, parser, rest)?;
    }
    Ok(query)
}

fn clause(query: &mut ShippingQuery, parser: &mut Parser, all: Tokens) -> Parsed<()> {
    let first = parser.peek_token();
    if take(parser, &["PRIORITY"]) {
        query.priority = number(parser, "a whole number", |_| true)?;
    } else if take(parser, &["WEIGHT"]) {
        query.weight = number(parser, "a weight from 0.001 to 1000000", |weight| (1e-3..=1e6).contains(weight))?;
    } else if take_phrase(parser, "DELIVERY ORDER BY")? {
        query.keys = Key::parse_all(parser, all)?;
    } else if take_phrase(parser, "SUMMARIZE AS")? {
        let inner = nested(parser, all, Some("RANK BY"))?;
        query.summarizer = Some(Summarizer::parse(inner, &query.buffer, &query.source)?);
        query.summary = Some(written(inner, &query.source));
    } else if take_phrase(parser, "RANK BY")? {
        if query.summary.is_none() {
            return fault("RANK BY has no summary to rank", "put SUMMARIZE AS before it", &first);
        }
        let inner = nested(parser, all, None)?;
        check_one_off(inner, &query.source)?;
        query.ranking = Some(written(inner, &query.source));
    } else if take(parser, &["EVERY"]) {
        return fault("EVERY is out of place", "put it before BUFFER IN", &first);
    } else {
        return Ok(parser.expected(CLAUSES, first)?);
    }
    Ok(())
}

fn written(tokens: Tokens, text: &Text) -> String {
    text.between(tokens[0].span.start, tokens[tokens.len() - 1].span.end).to_owned()
}

fn number<T: std::str::FromStr>(parser: &mut Parser, what: &str, is_allowed: impl Fn(&T) -> bool) -> Parsed<T> {
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let given = parser.next_token();
    let value = if let Token::Number(digits, _) = &given.token { format!("{sign}{digits}").parse().ok() } else { None };
    value.filter(is_allowed).map_or_else(|| Ok(parser.expected(what, given)?), Ok)
}

/// A query in parentheses, or else one that runs up to `until` or the end.
fn nested<'a>(parser: &mut Parser, all: Tokens<'a>, until: Option<&str>) -> Parsed<Tokens<'a>> {
    let rest = &all[parser.index().min(all.len())..];
    let is_bracketed = rest.first().is_some_and(|first| first.token == Token::LParen);
    let end = if is_bracketed { outermost(rest).nth(1) } else { until.and_then(|phrase| find(rest, phrase)) };
    let taken = &rest[..end.unwrap_or(rest.len())];
    taken.iter().for_each(|_| parser.advance_token());
    let inner = match taken {
        [_, inner @ .., last] if is_bracketed && last.token == Token::RParen => inner,
        _ if is_bracketed => return Ok(parser.expected(")", parser.peek_token())?),
        _ => taken,
    };
    expect(&mut crate::syntax::grammar::parser(inner), &["SELECT", "WITH"])?;
    Ok(inner)
}

/// The query with `EVERY` spelled out, whether it is continuous, and whether it takes each row by itself.
fn select(tokens: Tokens) -> Parsed<(Vec<TokenWithSpan>, bool, bool)> {
    let is_call = |place: usize| tokens.get(place + 1).is_some_and(|next| next.token == Token::LParen);
    let after = tokens::from(tokens).unwrap_or(tokens.len());
    let every = outermost(tokens).filter(|&at| at > after + 1 && is_at(tokens, at, &["EVERY"]) && !is_call(at)).last();
    let Some(every) = every else { return Ok((tokens.to_vec(), !tokens::windows(tokens).is_empty(), false)) };
    let (select, period) = (&tokens[..every], &tokens[every + 1..]);
    let mut reader = parser(period);
    if matches!(Length::parse(&mut reader)?.duration, Duration::Nanoseconds(0) | Duration::Count(0)) {
        return fault("EVERY must be longer than zero", "write it as 5s", &period[0]);
    }
    expect_end(&reader)?;
    let (slide, mut windows) = (spelled("SLIDE"), tokens::windows(select));
    let is_grouped = tokens::select_list(select).is_some_and(|(_, is_distinct)| is_distinct)
        || find(select, "GROUP BY").is_some()
        || tokens::has_aggregate(select).map_err(|error| Fault::At(error, select[0].span.start))?;
    if windows.is_empty() && is_grouped && !has_pattern(select) {
        let window = [&spelled("[RANGE"), period, &slide, period, &spelled("]")];
        return Ok((inserted(select, after + 2, &window), true, false));
    }
    let (mut select, is_per_row) = (select.to_vec(), windows.is_empty() && !has_pattern(select));
    while let Some(window) = windows.pop() {
        let inside = &select[window.start + 1..window.end];
        if !is_at(inside, 0, &["RANGE"]) || find(inside, "SLIDE").is_some() {
            let fix = "remove EVERY: a query with a window is continuous without it";
            return fault("EVERY can set the steps only of a plain [RANGE ...]", fix, &tokens[every]);
        }
        select = inserted(&select, window.end - 1, &[&slide, period]);
    }
    Ok((select, true, is_per_row))
}

/// Refuses what no node could run. A node relies on its own guards, and not on this.
fn check(select: Tokens, is_continuous: bool, text: &Arc<Text>) -> Parsed<()> {
    let is_table = |at: usize| is_at(select, at, &["JOIN"]) || Some(at) == tokens::from(select);
    let mut tables = outermost(select).filter(|&at| is_table(at)).filter_map(|at| select.get(at + 1));
    if let Some(file) = tables.find(|table| matches!(table.token, Token::SingleQuotedString(_))) {
        let error = Error::new(ErrorKind::Forbidden, "a portal's query cannot read a node's files");
        return Err(Fault::At(error.fix("ingest the file into the node's archive"), file.span.start));
    }
    let mut names = tokens::items(select).into_iter().flatten().filter_map(|item| item.name);
    if names.any(|name| name.eq_ignore_ascii_case("node")) {
        return fault("the portal adds a column `node` of its own", "give this one another name, with AS", &select[0]);
    }
    if is_continuous { Script::of_tokens(select, text).map(drop) } else { check_one_off(select, text) }
}

fn check_one_off(select: Tokens, text: &Arc<Text>) -> Parsed<()> {
    match command(select, text)? {
        Command::Query(_) => Ok(()),
        _ => fault("this is not a query", "begin with SELECT", &select[0]),
    }
}
