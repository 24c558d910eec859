//! The grammar of SQL-TS: `[CLUSTER BY keys] SEQUENCE BY keys AS (X, *Y, *(Z, T))`.

use std::sync::Arc;

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_rows::{Pattern, RowPattern, Step};
use markhive_types::Error;

use super::clause::{Clause, each_of_list};
use super::labels::{Labels, label, parse_name};
use super::pattern::check_depth;
use super::{Parsed, bracketed, opens, parser, plain_word};
use crate::syntax::text::{Fault, Text};
use crate::syntax::words::{expect, is_one_of, take_phrase};

/// How many of the tokens are a clause, if they begin with one.
pub fn length(tokens: &[TokenWithSpan]) -> Option<usize> {
    let [first, second, ..] = tokens else { return None };
    (is_one_of(&first.token, &["CLUSTER", "SEQUENCE"]) && is_one_of(&second.token, &["BY"])).then(|| {
        let pattern = (0..tokens.len()).find(|&at| opens(&tokens[at..], &["AS"]));
        pattern.map_or(tokens.len(), |at| at + 1 + bracketed(&tokens[at + 1..]))
    })
}

/// Gives the clause, as yet with no conditions or measures, and whether each variable is under a star.
pub fn parse(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<(Clause, Vec<bool>)> {
    let (mut clause, parser) = (Clause::new(text, tokens[0].span.start), &mut parser(tokens.to_vec()));
    if take_phrase(parser, "CLUSTER BY")? {
        clause.partition_by.push(parser.parse_expr()?);
        while parser.consume_token(&Token::Comma) && !is_one_of(&parser.peek_nth_token_ref(1).token, &["BY"]) {
            clause.partition_by.push(parser.parse_expr()?);
        }
    }
    expect(parser, &["SEQUENCE"])?;
    expect(parser, &["BY"])?;
    clause.order_by = parser.parse_comma_separated(Parser::parse_order_by_expr)?;
    expect(parser, &["AS"])?;
    let mut reader = Reader { labels: &mut clause.labels, stars: Vec::new() };
    clause.pattern = reader.group(parser, 0, false)?;
    let stars = reader.stars;
    clause.conditions = vec![None; stars.len()];
    Ok((clause, stars))
}

struct Reader<'a> {
    labels: &'a mut Labels,
    stars: Vec<bool>,
}

impl Reader<'_> {
    fn group(&mut self, parser: &mut Parser, depth: usize, is_starred: bool) -> Parsed<RowPattern> {
        check_depth(depth, parser.expect_token(&Token::LParen)?.span.start)?;
        let mut parts = Vec::new();
        each_of_list(parser, |parser| {
            let has_star = parser.consume_token(&Token::Mul);
            let part = match parser.peek_token_ref().token {
                Token::LParen => self.group(parser, depth + 1, is_starred || has_star)?,
                _ => self.variable(parser, is_starred || has_star)?,
            };
            let starred = |body| Pattern::Repeat { body: Box::new(body), least: 1, most: None, is_reluctant: false };
            parts.push(if has_star { starred(part) } else { part });
            Ok(())
        })?;
        parser.expect_token(&Token::RParen)?;
        Ok(Pattern::Sequence(parts))
    }

    fn variable(&mut self, parser: &mut Parser, is_starred: bool) -> Parsed<RowPattern> {
        let name = parse_name(parser)?;
        if self.labels.number(&name).is_some() {
            let error = Error::invalid(format!("`{}` is in the pattern twice", label(&name)));
            return Err(Fault::At(error.fix("give each place a variable of its own"), name.span.start));
        }
        self.stars.push(is_starred);
        Ok(Pattern::Step(Step { variable: self.labels.declare(&name)?, is_excluded: false }))
    }
}

/// Turns `LAST(X).price` into `X.last.price`, `avg(*X.price)` into `FINAL.avg(X.price)`, and `count(*X)` into
/// `FINAL.count(X.*)`, all of which sqlparser reads.
pub fn spell_out(mut tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let mut spelled = Vec::with_capacity(tokens.len());
    while let Some(first) = tokens.first() {
        let placed = |token| TokenWithSpan::new(token, first.span);
        let kinds: [_; 5] = std::array::from_fn(|ahead| tokens.get(ahead).map_or(&Token::EOF, |token| &token.token));
        let length = match kinds {
            [end, Token::LParen, Token::Word(_), Token::RParen, Token::Period]
                if is_one_of(end, &["FIRST", "LAST"]) =>
            {
                spelled.extend([tokens[2].clone(), placed(Token::Period), first.clone()]);
                4
            }
            [Token::Word(_), Token::LParen, Token::Mul, Token::Word(_), after] => {
                spelled.extend([plain_word("FINAL"), Token::Period].map(placed));
                spelled.extend([0, 1, 3].map(|at| tokens[at].clone()));
                if *after == Token::RParen {
                    spelled.extend([Token::Period, Token::Mul].map(placed));
                }
                4
            }
            _ => {
                spelled.push(first.clone());
                1
            }
        };
        tokens = &tokens[length..];
    }
    spelled
}
