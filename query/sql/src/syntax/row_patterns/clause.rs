//! The grammar of `MATCH_RECOGNIZE ( )`.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, Ident, Interval, OrderByExpr, Value};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use markhive_rows::{Pattern, RowPattern, RowsPerMatch, Skip};
use markhive_types::Error;
use markhive_types::time::Duration;

use super::labels::{Labels, label, parse_name};
use super::{Parsed, bracketed, opens, parser, pattern};
use crate::syntax::text::{Fault, Text};
use crate::syntax::words::{expect, is_one_of, take, take_phrase};

/// The words that can stand between a column named `final` and a bracket.
const CONNECTIVES: [&str; 13] =
    ["AND", "OR", "XOR", "NOT", "IN", "LIKE", "ILIKE", "BETWEEN", "WHEN", "THEN", "ELSE", "FROM", "PATTERN"];

/// A clause as it is written. In its expressions, `FINAL f(x)` is a call of `FINAL.f`, and so for `RUNNING`.
#[derive(Clone, Debug)]
pub struct Clause {
    pub text: Arc<Text>,
    pub place: Location,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderByExpr>,
    pub measures: Vec<(Expr, Ident)>,
    pub rows: RowsPerMatch,
    pub skip: Skip,
    pub pattern: RowPattern,
    pub labels: Labels,
    pub within: Option<Expr>,
    /// By variable.
    pub conditions: Vec<Option<Expr>>,
}

impl Clause {
    /// One with every default, and an empty pattern.
    pub(super) fn new(text: &Arc<Text>, place: Location) -> Self {
        Self {
            text: text.clone(),
            place,
            partition_by: Vec::new(),
            order_by: Vec::new(),
            measures: Vec::new(),
            rows: RowsPerMatch::One,
            skip: Skip::PastLastRow,
            pattern: Pattern::Sequence(Vec::new()),
            labels: Labels::default(),
            within: None,
            conditions: Vec::new(),
        }
    }

    /// `tokens` run from `MATCH_RECOGNIZE` to the closing bracket.
    pub(super) fn parse(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<Self> {
        let (mut clause, parser) = (Self::new(text, tokens[0].span.start), &mut parser(prepare(&tokens[2..])));
        if take_phrase(parser, "PARTITION BY")? {
            clause.partition_by = parser.parse_comma_separated(Parser::parse_expr)?;
        }
        if take_phrase(parser, "ORDER BY")? {
            clause.order_by = parser.parse_comma_separated(Parser::parse_order_by_expr)?;
        }
        if take(parser, &["MEASURES"]) {
            clause.measures = parser.parse_comma_separated(|parser| {
                let measure = parser.parse_expr()?;
                expect(parser, &["AS"])?;
                Ok((measure, parser.parse_identifier()?))
            })?;
        }
        clause.rows = rows_per_match(parser)?;
        let skip = skip(parser)?;
        clause.parse_pattern(parser)?;
        clause.parse_within(parser)?;
        if take(parser, &["SUBSET"]) {
            each_of_list(parser, |parser| clause.parse_subset(parser))?;
        }
        clause.parse_within(parser)?;
        if take(parser, &["DEFINE"]) {
            each_of_list(parser, |parser| clause.parse_definition(parser))?;
        }
        parser.expect_token(&Token::RParen)?;
        clause.skip = skip.resolve(&clause.labels)?;
        Ok(clause)
    }

    fn parse_pattern(&mut self, parser: &mut Parser) -> Parsed<()> {
        expect(parser, &["PATTERN"])?;
        let (pattern, exclusion) = pattern::parse(parser, &mut self.labels)?;
        if let Some(place) = exclusion.filter(|_| self.rows == RowsPerMatch::AllWithUnmatched) {
            let error = Error::invalid("a pattern cannot exclude rows WITH UNMATCHED ROWS");
            return Err(Fault::At(error.fix("filter on CLASSIFIER() instead"), place));
        }
        (self.pattern, self.conditions) = (pattern, vec![None; self.labels.names.len()]);
        Ok(())
    }

    fn parse_within(&mut self, parser: &mut Parser) -> Parsed<()> {
        if self.within.is_none() && take(parser, &["WITHIN"]) {
            self.within = Some(short_interval(parser).map_or_else(|| parser.parse_expr(), Ok)?);
        }
        Ok(())
    }

    fn parse_subset(&mut self, parser: &mut Parser) -> Parsed<()> {
        let (name, mut members) = (parse_name(parser)?, Vec::new());
        parser.expect_token(&Token::Eq)?;
        parser.expect_token(&Token::LParen)?;
        each_of_list(parser, |parser| self.labels.primary(&parse_name(parser)?).map(|member| members.push(member)))?;
        parser.expect_token(&Token::RParen)?;
        self.labels.declare_subset(&name, members.into_iter().collect())
    }

    fn parse_definition(&mut self, parser: &mut Parser) -> Parsed<()> {
        let name = parse_name(parser)?;
        let variable = usize::from(self.labels.primary(&name)?);
        expect(parser, &["AS"])?;
        if self.conditions[variable].replace(parser.parse_expr()?).is_some() {
            let error = Error::invalid(format!("`{}` is defined twice", label(&name)));
            return Err(Fault::At(error.fix("join its conditions with AND"), name.span.start));
        }
        Ok(())
    }
}

/// Consumes a duration such as `90s` or `1h30m`.
fn short_interval(parser: &mut Parser) -> Option<Expr> {
    let [Token::Number(number, _), Token::Word(unit)] = parser.peek_tokens() else { return None };
    let Ok(Duration::Nanoseconds(length)) = format!("{number}{}", unit.value).parse() else { return None };
    let span = parser.next_token().span;
    parser.advance_token();
    Some(Expr::Interval(Interval {
        value: Box::new(Expr::Value(Value::SingleQuotedString(format!("{length} nanoseconds")).with_span(span))),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}

/// Splits the pattern's tokens, and makes the expressions around it ones that sqlparser reads.
fn prepare(mut tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let mut prepared = Vec::with_capacity(tokens.len());
    while let Some((first, rest)) = tokens.split_first() {
        let mut token = first.clone();
        if let Token::Word(word) = &mut token.token
            && rest.first().is_some_and(|next| next.token == Token::Period)
        {
            word.keyword = Keyword::NoKeyword;
        }
        prepared.push(token);
        let mut length = 0;
        if opens(tokens, &["PATTERN"]) {
            length = bracketed(rest);
            rest[..length].iter().for_each(|token| pattern::split(token, &mut prepared));
        } else if let [function, next, ..] = rest
            && is_one_of(&first.token, &["RUNNING", "FINAL"])
            && matches!((&function.token, &next.token), (Token::Word(_), Token::LParen))
            && !is_one_of(&function.token, &CONNECTIVES)
        {
            prepared.push(TokenWithSpan::new(Token::Period, first.span));
        }
        tokens = &rest[length..];
    }
    prepared
}

pub fn each_of_list(parser: &mut Parser, mut item: impl FnMut(&mut Parser) -> Parsed<()>) -> Parsed<()> {
    item(parser)?;
    while parser.consume_token(&Token::Comma) {
        item(parser)?;
    }
    Ok(())
}

fn rows_per_match(parser: &mut Parser) -> Parsed<RowsPerMatch> {
    Ok(if take_phrase(parser, "ONE ROW PER MATCH")? || !take_phrase(parser, "ALL ROWS PER MATCH")? {
        RowsPerMatch::One
    } else if take_phrase(parser, "OMIT EMPTY MATCHES")? {
        RowsPerMatch::AllOmitEmpty
    } else if take_phrase(parser, "WITH UNMATCHED ROWS")? {
        RowsPerMatch::AllWithUnmatched
    } else {
        take_phrase(parser, "SHOW EMPTY MATCHES")?;
        RowsPerMatch::All
    })
}

/// A skip comes before the variables that it may name.
enum WrittenSkip {
    Plain(Skip),
    To { name: Ident, is_first: bool },
}

fn skip(parser: &mut Parser) -> Parsed<WrittenSkip> {
    if !take_phrase(parser, "AFTER MATCH SKIP")? || take_phrase(parser, "PAST LAST ROW")? {
        return Ok(WrittenSkip::Plain(Skip::PastLastRow));
    }
    expect(parser, &["PAST", "TO"])?;
    // A variable may itself be called FIRST, LAST or NEXT.
    let is_bare = matches!(parser.peek_tokens(), [_, word, Token::LParen] if is_one_of(&word, &["PATTERN"]));
    if !is_bare && take_phrase(parser, "NEXT ROW")? {
        return Ok(WrittenSkip::Plain(Skip::ToNextRow));
    }
    let is_first = !is_bare && !take(parser, &["LAST"]) && take(parser, &["FIRST"]);
    Ok(WrittenSkip::To { name: parse_name(parser)?, is_first })
}

impl WrittenSkip {
    fn resolve(self, labels: &Labels) -> Parsed<Skip> {
        match self {
            Self::Plain(skip) => Ok(skip),
            Self::To { name, is_first } => {
                let members = labels.members(&name).ok_or_else(|| Fault::At(labels.unknown(&name), name.span.start))?;
                Ok(if is_first { Skip::ToFirst(members, label(&name)) } else { Skip::ToLast(members, label(&name)) })
            }
        }
    }
}
