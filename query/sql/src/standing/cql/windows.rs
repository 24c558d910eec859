//! The window after a stream's name.

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use markhive_live::cql::{Exprs, Window};
use markhive_types::time::Clock;
use markhive_types::{Error, Result};
use markhive_windows::Sliding;

use super::syntax::expressions;
use crate::standing::Scope;
use crate::syntax::Fault;
use crate::syntax::grammar::{Length, Parsed};
use crate::syntax::words::{is_one_of, take, take_phrase};

pub struct WindowClause {
    pub partition_by: Vec<Expr>,
    pub extent: Extent<Length>,
}

/// Its lengths are as written, or in the units of a clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent<L> {
    Unbounded,
    Now,
    Range(L),
    Slides { size: L, slide: L },
    Rows { count: u64, range: Option<L> },
    Sessions { gap: L, longest: Option<L> },
}

impl WindowClause {
    pub fn parse(parser: &mut Parser) -> Parsed<Option<Self>> {
        if !parser.consume_token(&Token::LBracket) {
            return Ok(None);
        }
        let partition_by = if take_phrase(parser, "PARTITION BY")? { expressions(parser)? } else { Vec::new() };
        let extent = extent(parser)?;
        let next = parser.peek_token();
        if is_one_of(&next.token, &["SLIDE"]) {
            let error = Error::invalid("only a window of time can slide").fix("write one such as [RANGE 1h SLIDE 5m]");
            return Err(Fault::At(error, next.span.start));
        }
        parser.expect_token(&Token::RBracket)?;
        Ok(Some(Self { partition_by, extent }))
    }
}

fn extent(parser: &mut Parser) -> Parsed<Extent<Length>> {
    let after = |parser: &mut Parser, keyword| take(parser, &[keyword]).then(|| Length::parse(parser)).transpose();
    if is_one_of(&parser.peek_nth_token_ref(1).token, &["UNBOUNDED"]) {
        take(parser, &["RANGE", "ROWS"]);
    }
    Ok(if take(parser, &["UNBOUNDED"]) {
        Extent::Unbounded
    } else if take(parser, &["NOW"]) {
        Extent::Now
    } else if let Some(size) = after(parser, "RANGE")? {
        after(parser, "SLIDE")?.map_or(Extent::Range(size), |slide| Extent::Slides { size, slide })
    } else if let Some(gap) = after(parser, "SESSION")? {
        Extent::Sessions { gap, longest: after(parser, "MAX")? }
    } else if take(parser, &["ROWS"]) {
        let given = parser.next_token();
        let count = if let Token::Number(digits, _) = &given.token { digits.parse().ok() } else { None };
        let Some(count @ 1..) = count else { return Ok(parser.expected("a number of rows, 1 or more", given)?) };
        Extent::Rows { count, range: after(parser, "RANGE")? }
    } else {
        return Ok(parser.expected("RANGE, ROWS, SESSION, NOW, UNBOUNDED or PARTITION BY", parser.peek_token())?);
    })
}

impl Extent<Length> {
    pub fn measure(self, clock: Clock, scope: &Scope) -> Result<Extent<i64>> {
        let span = |length: Length, keyword| match scope.span(length, clock, keyword)? {
            0 => Err(scope.fault(Error::invalid(format!("{keyword} must be longer than zero")), length.place)),
            span => Ok(span),
        };
        let any = |length: Option<Length>, keyword| length.map(|length| span(length, keyword)).transpose();
        Ok(match self {
            Self::Unbounded => Extent::Unbounded,
            Self::Now => Extent::Now,
            Self::Range(range) => Extent::Range(span(range, "RANGE")?),
            Self::Slides { size, slide } => Extent::Slides { size: span(size, "RANGE")?, slide: span(slide, "SLIDE")? },
            Self::Rows { count, range } => Extent::Rows { count, range: any(range, "RANGE")? },
            Self::Sessions { gap, longest } => {
                Extent::Sessions { gap: span(gap, "SESSION")?, longest: any(longest, "MAX")? }
            }
        })
    }
}

impl Extent<i64> {
    /// Only rows and sessions have keys: to partition any other window changes nothing.
    pub fn window(self, keys: Exprs, clock: Clock) -> Result<Window> {
        Ok(match self {
            Self::Unbounded => Window::Unbounded,
            Self::Now => Window::Now,
            Self::Range(range) => Window::Range(range),
            Self::Slides { size, slide } => Window::Slides(Sliding::new(clock, size, slide, None)?),
            Self::Rows { count, range } => Window::Rows { keys, count, range },
            Self::Sessions { gap, longest } => Window::Sessions { keys, gap, longest },
        })
    }

    pub fn is_tumbling(self) -> bool {
        matches!(self, Self::Slides { size, slide } if size == slide)
    }
}

/// If the windows all slide, and end together, the longest one's size and their slide.
pub fn common_slides(extents: &[Extent<i64>]) -> Option<(i64, i64)> {
    let lengths =
        |extent: &Extent<i64>| if let Extent::Slides { size, slide } = *extent { Some((size, slide)) } else { None };
    let all: Vec<_> = extents.iter().map(lengths).collect::<Option<_>>()?;
    let &(longest, step) = all.iter().max()?;
    all.iter().all(|&(size, slide)| slide == step && (longest - size) % step == 0).then_some((longest, step))
}
