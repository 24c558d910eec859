//! The pattern language, from text to a tree.

mod mentions;
mod repeats;

use std::collections::BTreeMap;
use std::ops::Range;

use markhive_types::chain::StateId;
use markhive_types::time::Duration;
use markhive_types::{Error, Names, Result, limits, suggestion};
use rustc_hash::FxHashMap;

pub use mentions::Mentions;

use crate::joint::JointSteps;
use crate::{Pattern, StateSet};

/// Named groups of states.
pub type Groups = BTreeMap<String, Vec<StateId>>;

/// What the words of a pattern can refer to.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub states: &'a Names,
    pub groups: &'a Groups,
    /// The time between steps, if it is always the same.
    pub step: Option<Duration>,
}

/// A pattern over a stream's states. It never matches the empty sequence.
#[derive(Clone, Debug)]
pub struct StatePattern {
    /// Each leaf is a position in `sets`.
    pub(crate) tree: Pattern<usize>,
    pub(crate) sets: Vec<StateSet>,
    pub(crate) states: usize,
}

impl StatePattern {
    /// Whether the pattern has a `$`.
    pub fn has_end(&self) -> bool {
        self.tree.has_end()
    }

    pub fn parse(text: &str, vocabulary: Vocabulary) -> Result<Self> {
        let mut parser = Parser::new(text, vocabulary);
        let tree = parser.whole()?;
        Ok(Self { tree, sets: parser.sets, states: vocabulary.states.list().len() })
    }
}

fn is_name_char(c: char) -> bool {
    !c.is_whitespace() && !"()[]{}|*+?^$.@\",".contains(c)
}

/// In a join these end a name too.
const JOINT_SIGNS: [char; 4] = ['&', ':', '=', '!'];

pub(crate) struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    pub vocabulary: Vocabulary<'a>,
    /// In a join, the leaves are numbered here and not in `sets`.
    pub joint: Option<JointSteps<'a>>,
    sets: Vec<StateSet>,
    numbers: FxHashMap<StateSet, usize>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, vocabulary: Vocabulary<'a>) -> Self {
        Self { text, at: 0, vocabulary, joint: None, sets: Vec::new(), numbers: FxHashMap::default() }
    }

    pub fn whole(&mut self) -> Result<Pattern<usize>> {
        if self.text.len() > limits::PATTERN_BYTES {
            return Err(Error::limit(format!(
                "the pattern is longer than the limit of {} KiB",
                limits::PATTERN_BYTES >> 10
            )));
        }
        let tree = self.either(0)?;
        if self.peek().is_some() {
            return Err(self.here(Error::invalid("this `)` closes nothing")));
        }
        if tree.shortest() == 0 {
            let error = Error::invalid("the pattern matches the empty sequence, and so would match everywhere")
                .fix("make it take at least one step, as with `+` in place of `*`");
            return Err(self.pointing(0..self.text.len(), error));
        }
        if tree.size() > limits::AUTOMATON_STATES {
            let most = limits::AUTOMATON_STATES;
            let error =
                Error::limit(format!("the pattern's repeats come to more than the limit of {most} automaton states"));
            return Err(error.fix("use smaller counts, or `*` and `+`"));
        }
        Ok(tree)
    }

    /// The next character that is not a space.
    pub fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.text[self.at..].chars().next()
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn either(&mut self, depth: usize) -> Result<Pattern<usize>> {
        let mut options = vec![self.sequence(depth)?];
        while self.eat('|') {
            options.push(self.sequence(depth)?);
        }
        Ok(if options.len() == 1 { options.remove(0) } else { Pattern::Either(options) })
    }

    fn sequence(&mut self, depth: usize) -> Result<Pattern<usize>> {
        let mut parts = Vec::new();
        while parts.is_empty() || !matches!(self.peek(), None | Some('|' | ')')) {
            let atom = self.atom(depth)?;
            parts.push(self.repeated(atom)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Pattern::Sequence(parts) })
    }

    fn atom(&mut self, depth: usize) -> Result<Pattern<usize>> {
        self.peek();
        let start = self.at;
        let set = if self.eat('^') {
            return Ok(Pattern::Start);
        } else if self.eat('$') {
            return Ok(Pattern::End);
        } else if self.eat('(') {
            if depth >= limits::PATTERN_DEPTH {
                let error = Error::limit(format!("the pattern nests deeper than the limit of {depth} levels"));
                return Err(self.pointing(start..self.at, error));
            }
            let inner = self.either(depth + 1)?;
            return if self.eat(')') { Ok(inner) } else { Err(self.unclosed(start, ')')) };
        } else if let Some(parties) = self.joint.as_ref().map(|joint| joint.parties) {
            return self.joint_step(parties).map(Pattern::Step);
        } else {
            self.set()?
        };
        let number = *self.numbers.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() - 1
        });
        Ok(Pattern::Step(number))
    }

    pub fn set(&mut self) -> Result<StateSet> {
        if self.eat('.') {
            Ok(StateSet::new(Vec::new(), true))
        } else if self.eat('[') {
            self.bracket(self.at - 1)
        } else {
            Ok(StateSet::new(self.states()?, false))
        }
    }

    fn bracket(&mut self, start: usize) -> Result<StateSet> {
        let negated = self.eat('^');
        let mut listed = Vec::new();
        loop {
            listed.extend(self.states()?);
            self.eat(',');
            if self.eat(']') {
                return Ok(StateSet::new(listed, negated));
            }
            if self.peek().is_none() {
                return Err(self.unclosed(start, ']'));
            }
        }
    }

    /// A state's name, or `@` and a group's.
    fn states(&mut self) -> Result<Vec<StateId>> {
        self.peek();
        let start = self.at;
        let Vocabulary { states, groups, .. } = self.vocabulary;
        let is_group = self.eat('@');
        let name = self.name()?;
        let error = if is_group {
            match groups.get(&name) {
                Some(members) => return Ok(members.clone()),
                None if groups.is_empty() => Error::invalid(format!("there is no group `{name}`"))
                    .fix(format!("define it with --group {name}=STATE,STATE")),
                None => Error::invalid(format!("there is no group `{name}`")).fix(suggestion(&name, groups.keys())),
            }
        } else {
            let unknown = Error::invalid(format!("there is no state `{name:.60}`"));
            let unquoted = |state: &&String| state.starts_with(&name) && self.text[start..].starts_with(state.as_str());
            match states.number(&name) {
                Some(number) => return Ok(vec![number as StateId]),
                None if groups.contains_key(&name) => unknown.fix(format!("the group is written `@{name}`")),
                None => match states.list().iter().find(unquoted) {
                    Some(state) => unknown.fix(format!("put the whole name in double quotes: {state:?}")),
                    None if self.joint.is_none() && name.contains(['&', ':', '=']) => {
                        let states = suggestion(&name, states.list());
                        unknown.fix(format!("to test another entity or stream, name it with --join; if not, {states}"))
                    }
                    None => unknown.fix(suggestion(&name, states.list())),
                },
            }
        };
        Err(self.pointing(start..self.at, error))
    }

    pub fn name(&mut self) -> Result<String> {
        self.peek();
        let start = self.at;
        if !self.eat('"') {
            let rest = &self.text[start..];
            let ends_name = |c| !is_name_char(c) || (self.joint.is_some() && JOINT_SIGNS.contains(&c));
            self.at += rest.find(ends_name).unwrap_or(rest.len());
            return match rest.chars().next() {
                _ if self.at > start => Ok(self.text[start..self.at].to_owned()),
                Some(found) => Err(self.here(Error::invalid(format!("expected a state, but found `{found}`")))),
                None => Err(self.here(Error::invalid("expected a state, but the pattern ends"))),
            };
        }
        let mut name = String::new();
        let mut rest = self.text[self.at..].chars();
        loop {
            match rest.next() {
                Some('"') => break,
                Some('\\') => name.extend(rest.next()),
                Some(other) => name.push(other),
                None => return Err(self.unclosed(start, '"')),
            }
        }
        self.at = self.text.len() - rest.as_str().len();
        Ok(name)
    }

    fn unclosed(&self, start: usize, closer: char) -> Error {
        let opener = &self.text[start..=start];
        self.pointing(
            start..start + 1,
            Error::invalid(format!("this `{opener}` is never closed")).fix(format!("add `{closer}`")),
        )
    }

    fn here(&self, error: Error) -> Error {
        self.pointing(self.at..self.at, error)
    }

    /// Shows the pattern around `span`, with carets under it.
    pub fn pointing(&self, span: Range<usize>, error: Error) -> Error {
        let flat = |text: &'a str| text.chars().map(|c| if c.is_control() { ' ' } else { c });
        let column = self.text[..span.start].chars().count();
        let (skipped, shown) = (column.saturating_sub(40), 100);
        let line: String = flat(self.text).skip(skipped).take(shown).collect();
        let length = self.text[span].chars().count();
        let mark = markhive_types::Mark { line: 1, column: column as u64 + 1, length: length.max(1) as u64 };
        let carets = "^".repeat(length.clamp(1, shown - (column - skipped)));
        error.with_excerpt(format!("  {line}\n  {}{carets}", " ".repeat(column - skipped)), mark)
    }
}
