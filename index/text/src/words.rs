//! Cuts text into words, in the same way for indexes and queries.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// tantivy drops a word of about 64 KiB. Past this many bytes, a checksum stands for the rest.
const LONGEST_WORD: usize = 60_000;

pub fn words_of(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    Words::default().token_stream(text).process(&mut |token| words.push(token.text.clone()));
    words
}

/// A word is a stretch of letters and digits, with its letter case folded.
#[derive(Clone, Default)]
pub struct Words(Token);

pub struct WordStream<'a> {
    rest: &'a str,
    token: &'a mut Token,
}

impl Tokenizer for Words {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        self.0.reset();
        WordStream { rest: text, token: &mut self.0 }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let text = self.rest.trim_start_matches(|c: char| !c.is_alphanumeric() && !stands_alone(c));
        let Some(first) = text.chars().next() else { return false };
        let joins = |c: char| !stands_alone(first) && c.is_alphanumeric() && !stands_alone(c);
        let rest = text[first.len_utf8()..].trim_start_matches(|c| joins(c) || (!c.is_ascii() && is_combining_mark(c)));
        fold(&text[..text.len() - rest.len()], &mut self.token.text);
        self.rest = rest;
        self.token.position = self.token.position.wrapping_add(1);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}

/// Emoji, and scripts that are written without spaces. Each character is a word, so a longer word is a phrase.
#[inline]
fn stands_alone(c: char) -> bool {
    match u32::from(c) {
        ..0xE00 => false,
        0x2600..=0x27BF | 0x1F300..=0x1FAFF => true,
        // Thai and Lao, Myanmar, Khmer, kana, and Han.
        0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3040..=0x30FF | 0xFF66..=0xFF9F => c.is_alphabetic(),
        0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => true,
        _ => false,
    }
}

fn fold(word: &str, folded: &mut String) {
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        // Going through capitals unites ß with ss, and ς with σ.
        let small = word.nfkc().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
        for c in small.nfc() {
            let is_variation_selector = ('\u{FE00}'..='\u{FE0F}').contains(&c);
            let is_dot_of_capital_i = c == '\u{307}' && folded.ends_with('i');
            folded.extend((!is_variation_selector && !is_dot_of_capital_i).then_some(c));
        }
    }
    if folded.len() > LONGEST_WORD {
        let rest = folded.split_off(folded.floor_char_boundary(LONGEST_WORD));
        folded.push_str(&format!("#{:08x}", crc32fast::hash(rest.as_bytes())));
    }
}
