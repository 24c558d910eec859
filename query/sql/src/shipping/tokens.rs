//! Finding the parts of a `SELECT` among its tokens, and adding to them.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::{Expr, SelectItem};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use markhive_types::Result;
use markhive_types::time::Tz;

use crate::expressions::planner_in;
use crate::syntax::grammar::{expect_end, parser};
use crate::syntax::words::is_one_of;

pub type Tokens<'a> = &'a [TokenWithSpan];

/// The places of the tokens that are in no brackets. An opening one counts.
pub fn outermost(tokens: Tokens<'_>) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&place| {
        let was_outside = depth == 0;
        match tokens[place].token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth -= 1,
            _ => {}
        }
        was_outside
    })
}

pub fn is_at(tokens: Tokens, place: usize, words: &[&str]) -> bool {
    tokens.get(place).is_some_and(|token| is_one_of(&token.token, words))
}

/// Where the words first stand in a row, outside brackets.
pub fn find(tokens: Tokens, phrase: &str) -> Option<usize> {
    outermost(tokens).find(|&place| (place..).zip(phrase.split(' ')).all(|(place, word)| is_at(tokens, place, &[word])))
}

/// The `FROM` that ends the select list, and not that of `IS DISTINCT FROM`.
pub fn from(tokens: Tokens) -> Option<usize> {
    outermost(tokens)
        .find(|&place| place > 0 && is_at(tokens, place, &["FROM"]) && !is_at(tokens, place - 1, &["DISTINCT"]))
}

/// Where the items of the select list are, and whether it is `DISTINCT`.
pub fn select_list(tokens: Tokens) -> Option<(Range<usize>, bool)> {
    let (mut start, mut end) = (find(tokens, "SELECT")? + 1, from(tokens).unwrap_or(tokens.len()));
    let mut is_distinct = false;
    loop {
        if is_at(tokens, start, &["DISTINCT"]) {
            (start, is_distinct) = (start + 1, true);
        } else if is_at(tokens, start, &["ISTREAM", "DSTREAM", "RSTREAM"]) {
            (start, end) = (start + 2, end.checked_sub(1)?);
        } else {
            return (start < end).then_some((start..end, is_distinct));
        }
    }
}

/// An item of a select list.
#[derive(Clone)]
pub struct Item {
    /// `None` for `*`.
    pub expr: Option<Expr>,
    /// Its alias, or the column that it is.
    pub name: Option<String>,
    pub has_aggregate: bool,
}

pub fn items(tokens: Tokens) -> Option<Vec<Item>> {
    let list = &tokens[select_list(tokens)?.0];
    let ends = outermost(list).filter(|&place| list[place].token == Token::Comma).chain([list.len()]);
    let mut start = 0;
    let item = |end| {
        let own = &list[std::mem::replace(&mut start, end + 1)..end];
        let mut parser = parser(own);
        let (expr, name) = match parser.parse_select_item().ok().filter(|_| expect_end(&parser).is_ok())? {
            SelectItem::ExprWithAlias { expr, alias } => (Some(expr), Some(alias.value)),
            SelectItem::UnnamedExpr(expr) => {
                let name = match &expr {
                    Expr::Identifier(name) => Some(name.value.clone()),
                    Expr::CompoundIdentifier(names) if names.len() == 2 && !is_join(tokens) => {
                        Some(names[1].value.clone())
                    }
                    _ => None,
                };
                (Some(expr), name)
            }
            _ => (None, None),
        };
        Some(Item { expr, name, has_aggregate: has_aggregate(own).ok()? })
    };
    ends.map(item).collect()
}

/// A join may put a table's name into that of its column.
fn is_join(tokens: Tokens) -> bool {
    let tables = &tokens[from(tokens).unwrap_or(tokens.len())..];
    outermost(tables).any(|place| tables[place].token == Token::Comma || is_at(tables, place, &["JOIN"]))
}

pub fn has_aggregate(tokens: Tokens) -> Result<bool> {
    let planner = planner_in(Tz::UTC)?;
    Ok(tokens.array_windows().any(|[name, next]| {
        next.token == Token::LParen
            && matches!(&name.token, Token::Word(name) if planner.has_aggregate(&name.value.to_lowercase()))
    }))
}

/// The brackets of each window of a continuous query.
pub fn windows(tokens: Tokens) -> Vec<Range<usize>> {
    const KINDS: [&str; 6] = ["RANGE", "ROWS", "NOW", "UNBOUNDED", "PARTITION", "SESSION"];
    let places: Vec<_> = outermost(tokens).chain([tokens.len()]).collect();
    let is_window = |start: usize| tokens[start].token == Token::LBracket && is_at(tokens, start + 1, &KINDS);
    places.array_windows().filter(|[start, _]| is_window(*start)).map(|&[start, end]| start..end).collect()
}

/// The tokens of a few words of markhive's own, which stand nowhere in the user's text.
pub fn spelled(words: &str) -> Vec<TokenWithSpan> {
    let tokens = Tokenizer::new(&GenericDialect, words).tokenize_with_location();
    let mut tokens = tokens.expect("markhive's own words are sound");
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    // They keep their columns, which tell a number's unit from the next word.
    tokens.iter_mut().for_each(|token| (token.span.start.line, token.span.end.line) = (0, 0));
    tokens
}

pub fn inserted(tokens: Tokens, place: usize, added: &[Tokens]) -> Vec<TokenWithSpan> {
    [&tokens[..place], &added.concat(), &tokens[place..]].concat()
}
