//! The language of event series. Clauses may come in any order.
//!
//! ```text
//! [FILTER predicate]
//! SIZE duration [SLIDE duration] | W-START predicate W-END predicate [FIRST | LAST] WITHIN duration [ALLOW OVERLAP]
//! [STREAM START time] [STREAM END time]
//! ```

use datafusion::sql::sqlparser::ast::{Expr, Value};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};
use markhive_types::time::Duration;
use markhive_types::{Error, Result};

use crate::syntax::grammar::{Length, Parsed, parser};
use crate::syntax::words::{expect, is_one_of, take};
use crate::syntax::{Fault, Text, parse_each};

const FIRST_WORDS: [&str; 9] = ["FILTER", "SIZE", "SLIDE", "W", "FIRST", "LAST", "WITHIN", "ALLOW", "STREAM"];
const CLAUSES: &str =
    "FILTER, SIZE, SLIDE, W-START, W-END, FIRST, LAST, WITHIN, ALLOW OVERLAP, STREAM START or STREAM END";
const FORMS: &str = "write SIZE 1d SLIDE 1d, or W-START predicate W-END predicate WITHIN 4h";

/// An expression, and where it begins.
pub struct Clause {
    pub expr: Expr,
    pub place: Location,
}

pub struct Written {
    pub filter: Option<Clause>,
    pub windows: WrittenWindows,
    pub start: Option<Clause>,
    pub end: Option<Clause>,
}

#[expect(clippy::large_enum_variant, reason = "a series has only one")]
pub enum WrittenWindows {
    Sliding { size: Length, slide: Length },
    Tuples { opens: Clause, closes: Clause, within: Length, takes_last: bool, overlaps: bool },
}

#[derive(Default)]
struct Clauses {
    filter: Option<Clause>,
    size: Option<Length>,
    slide: Option<Length>,
    opens: Option<Clause>,
    closes: Option<Clause>,
    takes_last: Option<bool>,
    within: Option<Length>,
    overlaps: Option<()>,
    start: Option<Clause>,
    end: Option<Clause>,
}

pub fn parse(text: &Text) -> Result<Written> {
    let mut clauses = Clauses::default();
    parse_each(text, |tokens| {
        let mut parser = parser(tokens);
        while parser.peek_token_ref().token != Token::EOF {
            clauses.read_one(&mut parser)?;
        }
        Ok(())
    })?;
    clauses.complete().map_err(|cause| Error::invalid(cause).fix(FORMS).in_file(&text.source))
}

impl Clauses {
    fn read_one(&mut self, parser: &mut Parser) -> Parsed<()> {
        let first = parser.next_token();
        let word = FIRST_WORDS.into_iter().find(|word| is_one_of(&first.token, &[word]));
        let (name, is_repeated) = match word {
            Some("FILTER") => ("FILTER", self.filter.replace(expression(parser)?).is_some()),
            Some("SIZE") => ("SIZE", self.size.replace(length(parser)?).is_some()),
            Some("SLIDE") => ("SLIDE", self.slide.replace(length(parser)?).is_some()),
            Some("WITHIN") => ("WITHIN", self.within.replace(length(parser)?).is_some()),
            Some("FIRST" | "LAST") => ("FIRST or LAST", self.takes_last.replace(word == Some("LAST")).is_some()),
            Some("ALLOW") => ("ALLOW OVERLAP", self.overlaps.replace(expect(parser, &["OVERLAP"])?).is_some()),
            Some("W") if parser.consume_token(&Token::Minus) => match is_start(parser)? {
                true => ("W-START", self.opens.replace(expression(parser)?).is_some()),
                false => ("W-END", self.closes.replace(expression(parser)?).is_some()),
            },
            Some("STREAM") => match is_start(parser)? {
                true => ("STREAM START", self.start.replace(time(parser)?).is_some()),
                false => ("STREAM END", self.end.replace(time(parser)?).is_some()),
            },
            _ => return Ok(parser.expected(CLAUSES, first)?),
        };
        if is_repeated {
            Err(Fault::At(Error::invalid(format!("{name} is given twice")), first.span.start))
        } else {
            Ok(())
        }
    }

    fn complete(self) -> Result<Written, String> {
        let Self { filter, size, slide, opens, closes, takes_last, within, overlaps, start, end } = self;
        let of_tuples = [
            ("W-START", opens.is_some()),
            ("W-END", closes.is_some()),
            ("WITHIN", within.is_some()),
            ("FIRST or LAST", takes_last.is_some()),
            ("ALLOW OVERLAP", overlaps.is_some()),
        ];
        let windows = match (size.or(slide), of_tuples.iter().find(|(_, is_given)| *is_given)) {
            (None, None) => return Err("no windows are given".to_owned()),
            (Some(_), Some((name, _))) => return Err(format!("{name} is not for a window with a SIZE or a SLIDE")),
            (Some(_), None) => {
                let size = size.ok_or("SLIDE needs a SIZE")?;
                WrittenWindows::Sliding { size, slide: slide.unwrap_or(size) }
            }
            (None, Some(_)) => WrittenWindows::Tuples {
                opens: opens.ok_or("W-START is missing")?,
                closes: closes.ok_or("W-END is missing")?,
                within: within.ok_or("WITHIN is missing")?,
                takes_last: takes_last == Some(true),
                overlaps: overlaps.is_some(),
            },
        };
        Ok(Written { filter, windows, start, end })
    }
}

fn is_start(parser: &mut Parser) -> Parsed<bool> {
    Ok(take(parser, &["START"]) || expect(parser, &["START", "END"]).map(|()| false)?)
}

fn expression(parser: &mut Parser) -> Parsed<Clause> {
    let place = parser.peek_token_ref().span.start;
    Ok(Clause { expr: parser.parse_expr()?, place })
}

/// A fraction of a second may follow the last unit, as in `30s.5`.
fn length(parser: &mut Parser) -> Parsed<Length> {
    let mut length = Length::parse(parser)?;
    let touches = parser.peek_token_ref().span.start == parser.get_current_token().span.end;
    if let Duration::Nanoseconds(whole) = &mut length.duration
        && touches
        && parser.peek_token_ref().to_string().starts_with('.')
    {
        let fraction =
            format!("0{}s", up_to_next_clause(parser)).parse().map_err(|error| Fault::At(error, length.place))?;
        let (Duration::Nanoseconds(fraction) | Duration::Count(fraction)) = fraction;
        *whole = whole.saturating_add(fraction);
    }
    Ok(length)
}

/// Any constant expression. A date needs no quotes.
fn time(parser: &mut Parser) -> Parsed<Clause> {
    let [year, dash, month, second_dash] = parser.peek_tokens();
    if !matches!((year, dash, month, second_dash), (Token::Number(..), Token::Minus, Token::Number(..), Token::Minus)) {
        return expression(parser);
    }
    let place = parser.peek_token_ref().span.start;
    Ok(Clause { expr: Expr::value(Value::SingleQuotedString(up_to_next_clause(parser))), place })
}

fn up_to_next_clause(parser: &mut Parser) -> String {
    let (mut text, mut end) = (String::new(), parser.peek_token_ref().span.start);
    while parser.peek_token_ref().token != Token::EOF && !is_one_of(&parser.peek_token_ref().token, &FIRST_WORDS) {
        let token = parser.next_token();
        text += &format!("{}{token}", if token.span.start == end { "" } else { " " });
        end = token.span.end;
    }
    text
}
