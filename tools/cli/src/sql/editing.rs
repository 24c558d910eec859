//! What Tab offers in the shell, and whether Enter runs the text or begins another line.

use markhive::Session;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

pub struct Editing<'a>(pub &'a Session);

impl Completer for Editing<'_> {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        // Asked for each time, since any process may have added a stream.
        Ok(complete(&line[..cursor], self.0.words()))
    }
}

impl Hinter for Editing<'_> {
    type Hint = String;
}

impl Highlighter for Editing<'_> {}

impl Validator for Editing<'_> {
    fn validate(&self, typed: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let text = typed.input();
        let is_whole = text.trim().is_empty() || is_command(text) || markhive::is_complete(text);
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Helper for Editing<'_> {}

/// Whether it is for the shell itself, as `.help` is.
pub fn is_command(text: &str) -> bool {
    text.trim_start().starts_with('.')
}

/// Where the last word of `typed` starts, and the words that begin like it in any letter case.
fn complete(typed: &str, mut words: Vec<String>) -> (usize, Vec<String>) {
    let start = typed.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_').len();
    let beginning = typed[start..].to_lowercase();
    words.retain(|word| word.to_lowercase().starts_with(&beginning) && !word.contains(char::is_control));
    words.sort_unstable();
    words.dedup();
    (start, words)
}

#[test]
fn the_last_word_is_completed_in_any_case() {
    let words = ["Close", "count", "CREATE", "close_time"].map(String::from).to_vec();
    assert_eq!(complete("select é.cL", words), (10, vec!["Close".to_owned(), "close_time".to_owned()]));
}
