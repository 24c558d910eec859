//! The grammar inside `PATTERN ( )`.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};
use markhive_rows::{Pattern, RowPattern, Step, check_size, permute};
use markhive_types::{Error, limits};

use super::labels::{Labels, parse_name};
use super::{Parsed, plain_word};
use crate::syntax::text::Fault;
use crate::syntax::words::is_one_of;

/// Cuts a token into names, numbers and single signs. To SQL's tokenizer, `B$` is a name and `||` an operator.
pub fn split(token: &TokenWithSpan, pieces: &mut Vec<TokenWithSpan>) {
    let is_whole = match &token.token {
        Token::Word(word) => word.quote_style.is_some(),
        other => matches!(other, Token::LParen | Token::RParen | Token::Comma | Token::Number(..)),
    };
    if is_whole {
        return pieces.push(token.clone());
    }
    let is_letter = |sign: char| sign.is_alphanumeric() || sign == '_';
    let (text, mut place) = (token.token.to_string(), token.span.start);
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|sign| !is_letter(sign)).unwrap_or(rest.len()).max(first.len_utf8());
        let (piece, later) = rest.split_at(length);
        let end = Location::new(place.line, place.column + piece.chars().count() as u64);
        let piece = if is_letter(first) { plain_word(piece) } else { Token::Char(first) };
        pieces.push(TokenWithSpan::new(piece, Span::new(place, end)));
        (rest, place) = (later, end);
    }
}

/// Refuses a bracket at `place` that is inside too many others.
pub fn check_depth(depth: usize, place: Location) -> Parsed<()> {
    if depth < limits::PATTERN_DEPTH {
        return Ok(());
    }
    Err(Fault::At(Error::limit(format!("the row pattern has more than {} levels", limits::PATTERN_DEPTH)), place))
}

/// Reads a pattern in brackets, from tokens that are [`split`]. Also gives the place of its first exclusion.
pub fn parse(parser: &mut Parser, labels: &mut Labels) -> Parsed<(RowPattern, Option<Location>)> {
    let place = parser.expect_token(&Token::LParen)?.span.start;
    let mut reader = Reader { parser, labels, depth: 0, is_excluded: false, first_exclusion: None };
    let pattern = reader.options()?;
    reader.parser.expect_token(&Token::RParen)?;
    check_size(&pattern).map_err(|error| Fault::At(error, place))?;
    Ok((pattern, reader.first_exclusion))
}

struct Reader<'a, 'b> {
    parser: &'a mut Parser<'b>,
    labels: &'a mut Labels,
    depth: usize,
    is_excluded: bool,
    first_exclusion: Option<Location>,
}

impl Reader<'_, '_> {
    fn options(&mut self) -> Parsed<RowPattern> {
        check_depth(self.depth, self.place())?;
        self.depth += 1;
        let mut options = vec![self.sequence()?];
        while self.take("|") {
            options.push(self.sequence()?);
        }
        self.depth -= 1;
        Ok(if options.len() == 1 { options.remove(0) } else { Pattern::Either(options) })
    }

    fn sequence(&mut self) -> Parsed<RowPattern> {
        let mut parts = Vec::new();
        loop {
            let part = self.primary()?;
            parts.push(self.quantified(part)?);
            let next = &self.parser.peek_token_ref().token;
            if matches!(next, Token::RParen | Token::Comma | Token::Char('|' | '-') | Token::EOF) {
                return Ok(if parts.len() == 1 { parts.remove(0) } else { Pattern::Sequence(parts) });
            }
        }
    }

    fn primary(&mut self) -> Parsed<RowPattern> {
        let place = self.place();
        if self.take("^") {
            return Ok(Pattern::Start);
        }
        if self.take("$") {
            return Ok(Pattern::End);
        }
        if self.take("{-") {
            self.first_exclusion.get_or_insert(place);
            let outside = std::mem::replace(&mut self.is_excluded, true);
            let body = self.options()?;
            self.is_excluded = outside;
            return self.expect("-}").map(|()| body);
        }
        match self.parser.peek_tokens() {
            [Token::LParen, Token::RParen] => {
                self.advance(2);
                Ok(Pattern::Sequence(Vec::new()))
            }
            [Token::LParen, _] => {
                self.advance(1);
                let body = self.options()?;
                self.parser.expect_token(&Token::RParen)?;
                Ok(body)
            }
            [word, Token::LParen] if is_one_of(&word, &["PERMUTE"]) => {
                self.advance(2);
                self.permutation(place)
            }
            [Token::Word(_), _] => {
                let variable = self.labels.declare(&parse_name(self.parser)?)?;
                Ok(Pattern::Step(Step { variable, is_excluded: self.is_excluded }))
            }
            _ => Ok(self.parser.expected("a variable or a group", self.parser.peek_token())?),
        }
    }

    fn permutation(&mut self, place: Location) -> Parsed<RowPattern> {
        let mut parts = vec![self.options()?];
        while self.parser.consume_token(&Token::Comma) {
            parts.push(self.options()?);
        }
        self.parser.expect_token(&Token::RParen)?;
        permute(parts).map_err(|error| Fault::At(error, place))
    }

    fn quantified(&mut self, body: RowPattern) -> Parsed<RowPattern> {
        let (least, most) = if self.take("*") {
            (0, None)
        } else if self.take("+") {
            (1, None)
        } else if self.take("?") {
            (0, Some(1))
        } else if self.sees("{") && !self.sees("{-") {
            self.bounds()?
        } else {
            return Ok(body);
        };
        Ok(Pattern::Repeat { body: Box::new(body), least, most, is_reluctant: self.take("?") })
    }

    /// `{3}`, `{2,}`, `{,5}`, `{2,5}` or `{,}`
    fn bounds(&mut self) -> Parsed<(usize, Option<usize>)> {
        let place = self.place();
        self.advance(1);
        let least = self.count()?;
        let most = match least {
            _ if self.parser.consume_token(&Token::Comma) => self.count()?,
            Some(_) => least,
            None => self.parser.expected("a count", self.parser.peek_token())?,
        };
        self.expect("}")?;
        let least = least.unwrap_or(0);
        if most.is_some_and(|most| most < least.max(1)) {
            let error = Error::invalid("a quantifier's upper bound must be at least 1, and at least its lower bound");
            return Err(Fault::At(error, place));
        }
        Ok((least, most))
    }

    fn count(&mut self) -> Parsed<Option<usize>> {
        let next = self.parser.peek_token();
        let Token::Number(digits, _) = &next.token else { return Ok(None) };
        if !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return Ok(self.parser.expected("a whole number", next)?);
        }
        self.advance(1);
        // One that overflows is past the limit on size.
        Ok(Some(digits.parse().unwrap_or(usize::MAX)))
    }

    fn place(&self) -> Location {
        self.parser.peek_token_ref().span.start
    }

    fn advance(&mut self, tokens: usize) {
        (0..tokens).for_each(|_| self.parser.advance_token());
    }

    fn sees(&self, signs: &str) -> bool {
        signs.chars().enumerate().all(|(ahead, sign)| self.parser.peek_nth_token_ref(ahead).token == Token::Char(sign))
    }

    fn take(&mut self, signs: &str) -> bool {
        let found = self.sees(signs);
        if found {
            self.advance(signs.len());
        }
        found
    }

    fn expect(&mut self, signs: &str) -> Parsed<()> {
        if self.take(signs) { Ok(()) } else { Ok(self.parser.expected(signs, self.parser.peek_token())?) }
    }
}
