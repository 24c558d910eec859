//! The query language, from text to a tree.

use std::iter::Peekable;

use markhive_types::{Error, Result};

use crate::words::words_of;

const MOST_BYTES: usize = 64 << 10;
const MOST_DEPTH: usize = 50;

#[derive(Debug)]
pub enum Tree {
    Phrase(Phrase),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// One word or more, next to each other and in order.
#[derive(Debug, PartialEq)]
pub struct Phrase {
    pub words: Vec<String>,
    /// Whether its one word need only begin a word of the text.
    pub is_prefix: bool,
}

#[derive(PartialEq)]
enum Token {
    Phrase(Phrase),
    And,
    Or,
    Not,
    Open,
    Close,
}

pub fn parse(text: &str) -> Result<Tree> {
    if text.len() > MOST_BYTES {
        return Err(Error::limit(format!("the text query is longer than the limit of {} KiB", MOST_BYTES >> 10)));
    }
    let mut parser = Parser { text, tokens: tokens(text)?.into_iter().peekable() };
    if parser.tokens.peek().is_none() {
        return Err(malformed(text, "has no words").fix("give a word to look for, or use LIKE to find punctuation"));
    }
    let tree = parser.any(0)?;
    match parser.tokens.next() {
        None => Ok(tree),
        Some(_) => Err(malformed(text, "has a `)` that closes nothing").fix("remove it, or put it in double quotes")),
    }
}

fn malformed(text: &str, fault: &str) -> Error {
    Error::invalid(format!("the text query `{text:.60}` {fault}"))
}

fn tokens(text: &str) -> Result<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    let phrase = |text: &str, is_prefix| {
        let words = words_of(text);
        (!words.is_empty()).then_some(Token::Phrase(Phrase { words, is_prefix }))
    };
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let (token, left) = match first {
            '(' => (Some(Token::Open), after),
            ')' => (Some(Token::Close), after),
            '-' if after.starts_with(|c: char| !c.is_whitespace() && c != '-') => (Some(Token::Not), after),
            '"' => {
                let unclosed = || malformed(text, "has a `\"` that is never closed").fix("add another");
                let (inside, after) = after.split_once('"').ok_or_else(unclosed)?;
                let wordless = || malformed(text, "has a phrase with no words").fix("use LIKE to find punctuation");
                (Some(phrase(inside, inside.ends_with('*') || after.starts_with('*')).ok_or_else(wordless)?), after)
            }
            _ => {
                match rest.split_at(rest.find(|c: char| c.is_whitespace() || "()\"".contains(c)).unwrap_or(rest.len()))
                {
                    ("AND", after) => (Some(Token::And), after),
                    ("OR" | "|" | "||", after) => (Some(Token::Or), after),
                    ("NOT", after) => (Some(Token::Not), after),
                    (bare, _) if bare.trim_end_matches('*').contains('*') => {
                        return Err(malformed(text, "has a `*` that does not end a word")
                            .fix("write a prefix as in `meet*`, or use LIKE to look inside words"));
                    }
                    (bare, after) => (phrase(bare, bare.ends_with('*')), after),
                }
            }
        };
        tokens.extend(token);
        rest = left.trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    text: &'a str,
    tokens: Peekable<std::vec::IntoIter<Token>>,
}

impl Parser<'_> {
    fn eat(&mut self, token: Token) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Tree> {
        let mut options = vec![self.all(depth)?];
        while self.eat(Token::Or) {
            options.push(self.all(depth)?);
        }
        Ok(if options.len() == 1 { options.remove(0) } else { Tree::Any(options) })
    }

    fn all(&mut self, depth: usize) -> Result<Tree> {
        let mut parts = vec![self.atom(depth)?];
        while self.eat(Token::And) || !matches!(self.tokens.peek(), None | Some(Token::Or | Token::Close)) {
            parts.push(self.atom(depth)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Tree::All(parts) })
    }

    fn atom(&mut self, depth: usize) -> Result<Tree> {
        if depth > MOST_DEPTH {
            return Err(Error::limit(format!("the text query nests deeper than the limit of {MOST_DEPTH} levels")));
        }
        let fault = match self.tokens.next() {
            Some(Token::Phrase(phrase)) if phrase.is_prefix && phrase.words.len() > 1 => {
                return Err(malformed(self.text, "has a `*` after several joined words")
                    .fix("a prefix is one word, so set it apart, as in `new yo*`"));
            }
            Some(Token::Phrase(phrase)) => return Ok(Tree::Phrase(phrase)),
            Some(Token::Not) => return Ok(Tree::Not(self.atom(depth + 1)?.into())),
            Some(Token::Open) => {
                let inner = self.any(depth + 1)?;
                let unclosed = malformed(self.text, "has a `(` that is never closed").fix("add `)`");
                return if self.eat(Token::Close) { Ok(inner) } else { Err(unclosed) };
            }
            Some(Token::And) => "has AND where a word should be",
            Some(Token::Or) => "has OR where a word should be",
            Some(Token::Close) => "has `)` where a word should be",
            None => "ends where a word should be",
        };
        Err(malformed(self.text, fault).fix("add a word, or write and, or and not in small letters to look for them"))
    }
}
