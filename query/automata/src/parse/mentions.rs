//! The words of a pattern, found without parsing it.

use markhive_types::Names;

use super::{Groups, Parser, Vocabulary, is_name_char};

/// What a pattern's [`Vocabulary`] must hold, for a caller to whom a whole one is costly.
#[derive(Debug, Default)]
pub struct Mentions {
    pub states: Names,
    pub has_durations: bool,
}

impl Mentions {
    /// Passes over faults, which parsing reports.
    pub fn of(text: &str) -> Self {
        let (states, groups, mut mentions) = (Names::default(), Groups::new(), Self::default());
        let mut parser = Parser::new(text, Vocabulary { states: &states, groups: &groups, step: None });
        while let Some(next) = parser.peek() {
            if next == '{' {
                let inside = text[parser.at..].split('}').next().unwrap_or_default();
                mentions.has_durations |= inside.contains(char::is_alphabetic);
                parser.at += inside.len();
            } else if is_name_char(next) || next == '"' || next == '@' {
                let is_group = parser.eat('@');
                let Ok(name) = parser.name() else { break };
                if !is_group {
                    mentions.states.intern(&name);
                }
            } else {
                parser.at += next.len_utf8();
            }
        }
        mentions
    }
}
