//! Reads words, whether or not sqlparser has them as keywords.

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

pub fn is_one_of(token: &Token, words: &[&str]) -> bool {
    let Token::Word(word) = token else { return false };
    word.quote_style.is_none() && words.iter().any(|wanted| word.value.eq_ignore_ascii_case(wanted))
}

/// Consumes the next token if it is one of the words.
pub fn take(parser: &mut Parser, words: &[&str]) -> bool {
    let found = is_one_of(&parser.peek_token_ref().token, words);
    if found {
        parser.advance_token();
    }
    found
}

pub fn expect(parser: &mut Parser, words: &[&str]) -> Result<(), ParserError> {
    if take(parser, words) { Ok(()) } else { parser.expected(&words.join(" or "), parser.peek_token()) }
}

/// Consumes the phrase if its first word comes next. The others must then follow.
pub fn take_phrase(parser: &mut Parser, phrase: &str) -> Result<bool, ParserError> {
    let mut words = phrase.split(' ');
    if !words.next().is_some_and(|first| take(parser, &[first])) {
        return Ok(false);
    }
    words.try_for_each(|word| expect(parser, &[word])).map(|()| true)
}
