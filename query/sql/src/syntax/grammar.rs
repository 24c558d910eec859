//! The parts of grammar that standing statements and event series share.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use markhive_types::time::Duration;

use crate::syntax::Fault;
use crate::syntax::words::take;

pub type Parsed<T> = Result<T, Fault>;

pub fn parser(tokens: &[TokenWithSpan]) -> Parser<'static> {
    Parser::new(&GenericDialect).with_tokens_with_locations(tokens.to_vec())
}

pub fn expect_end(parser: &Parser) -> Parsed<()> {
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(()),
        extra => Ok(parser.expected("the end of the statement", extra)?),
    }
}

/// Text in single quotes. Messages call it `what`.
pub fn quoted(parser: &mut Parser, what: &str) -> Parsed<String> {
    match parser.next_token() {
        TokenWithSpan { token: Token::SingleQuotedString(text), .. } => Ok(text),
        other => Ok(parser.expected(&format!("{what} in single quotes"), other)?),
    }
}

/// A duration, and where it was written.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    pub duration: Duration,
    pub place: Location,
}

impl Length {
    /// `90s`, `1h30m`, `40 seconds`, `INTERVAL '1' HOUR`, or a plain number for integer times.
    pub fn parse(parser: &mut Parser) -> Parsed<Self> {
        take(parser, &["INTERVAL"]);
        let first = parser.next_token();
        let (Token::Number(number, _) | Token::SingleQuotedString(number)) = &first.token else {
            return Ok(parser.expected("a duration, such as 30s or 5m", first)?);
        };
        let mut text = number.clone();
        let next = parser.peek_token();
        if let Token::Word(unit) = &next.token {
            let with_unit = format!("{number}{}", unit.value);
            if next.span.start == first.span.end || with_unit.parse::<Duration>().is_ok() {
                text = with_unit;
                parser.advance_token();
            }
        }
        let place = first.span.start;
        Ok(Self { duration: text.parse().map_err(|error| Fault::At(error, place))?, place })
    }
}
