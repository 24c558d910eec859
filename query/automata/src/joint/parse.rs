//! The steps of a join's pattern: tests joined by `&`.

use markhive_types::{Error, Result, suggestion};
use rustc_hash::FxHashMap;

use super::{Party, Tests};
use crate::parse::Parser;

/// The distinct steps that have been parsed.
pub(crate) struct JointSteps<'a> {
    pub parties: &'a [Party<'a>],
    pub(super) steps: Vec<Tests>,
    numbers: FxHashMap<Tests, usize>,
}

impl<'a> JointSteps<'a> {
    pub fn new(parties: &'a [Party<'a>]) -> Self {
        Self { parties, steps: Vec::new(), numbers: FxHashMap::default() }
    }

    fn number(&mut self, tests: Tests) -> usize {
        *self.numbers.entry(tests).or_insert_with_key(|tests| {
            self.steps.push(tests.clone());
            self.steps.len() - 1
        })
    }
}

impl<'a> Parser<'a> {
    /// Returns the step's number.
    pub(crate) fn joint_step(&mut self, parties: &[Party<'a>]) -> Result<usize> {
        let mut tests = Tests::default();
        self.test(parties, &mut tests)?;
        while self.eat('&') {
            self.test(parties, &mut tests)?;
        }
        tests.comparisons.sort_unstable();
        tests.comparisons.dedup();
        Ok(self.joint.as_mut().map_or(0, |joint| joint.number(tests)))
    }

    fn test(&mut self, parties: &[Party<'a>], tests: &mut Tests) -> Result<()> {
        self.peek();
        let start = self.at;
        // The sign must touch the name, since `hall =anna` is two steps.
        let names_partner =
            self.name().is_ok() && [":", "=", "!="].iter().any(|sign| self.text[self.at..].starts_with(sign));
        self.at = start;
        let party = if names_partner { self.partner(parties)? } else { 0 };
        self.peek();
        let Some(sign) = ["=", "!="].into_iter().find(|sign| self.text[self.at..].starts_with(sign)) else {
            self.at += usize::from(names_partner);
            (self.vocabulary.states, self.vocabulary.groups) = (parties[party].states, parties[party].groups);
            tests.sets.push((party, self.set()?));
            return Ok(());
        };
        self.at += sign.len();
        let other = self.partner(parties)?;
        if other == party {
            return Err(self.pointing(start..self.at, Error::invalid("this compares a partner with itself")));
        }
        tests.comparisons.push(([party.min(other), party.max(other)], sign == "="));
        Ok(())
    }

    fn partner(&mut self, parties: &[Party]) -> Result<usize> {
        self.peek();
        let start = self.at;
        let (name, partners) = (self.name().ok(), parties[1..].iter().map(|party| party.name));
        if let Some(found) = partners.clone().position(|partner| Some(partner) == name.as_deref()) {
            return Ok(found + 1);
        }
        let error = match name {
            Some(name) => Error::invalid(format!("there is no partner `{name:.60}`")).fix(suggestion(&name, partners)),
            None => Error::invalid("expected a partner's name").fix(suggestion("", partners)),
        };
        Err(self.pointing(start..self.at, error))
    }
}
