//! Letters: what a pattern sees of a combination of its parties' states.
//!
//! A letter is a number in mixed radix, with a digit for each party's class of states and one for each comparison.

use markhive_types::chain::StateId;
use markhive_types::{Error, Names, Result, limits};

use super::{Party, Tests};
use crate::StateSet;
use crate::alphabet::Alphabet;

/// Letters times distinct steps past which listing each step's letters would take too long.
const MOST_LISTED: usize = 20_000_000;

/// Gives the letter of each combination of states.
#[derive(Debug)]
pub struct Lettering {
    /// For each party, what each state adds to the letter.
    worths: Vec<Vec<StateId>>,
    /// For each party and state, a number that states of the same name share.
    pub(super) names: Vec<Vec<u32>>,
    /// Two parties in order, and what is added if their states are the same.
    comparisons: Vec<([usize; 2], StateId)>,
    letters: usize,
}

impl Lettering {
    /// Also gives the letters that pass each step.
    pub(super) fn new(steps: &[Tests], parties: &[Party]) -> Result<(Self, Vec<StateSet>)> {
        let alphabet = |(party, Party { states, .. }): (usize, &Party)| {
            let own = steps.iter().flat_map(|tests| &tests.sets).filter(|(tested, _)| *tested == party);
            Alphabet::new(&own.map(|(_, set)| set.clone()).collect::<Vec<_>>(), states.list().len())
        };
        let alphabets: Vec<_> = parties.iter().enumerate().map(alphabet).collect();
        let mut pairs: Vec<_> = steps.iter().flat_map(|tests| &tests.comparisons).map(|&(pair, _)| pair).collect();
        pairs.sort_unstable();
        pairs.dedup();

        let radices = alphabets.iter().map(|alphabet| alphabet.representatives.len()).chain(pairs.iter().map(|_| 2));
        let mut units = vec![1usize];
        radices.for_each(|radix| units.push(units[units.len() - 1].saturating_mul(radix)));
        let (letters, most) = (units[units.len() - 1], limits::STATES.min(MOST_LISTED / steps.len().max(1)));
        if letters > most {
            let cause = format!("the pattern tells apart more than the limit of {most} combinations of states");
            return Err(Error::limit(cause).fix("test fewer partners or fewer states, or compare states with `=`"));
        }

        let digit = |letter: usize, place: usize| letter % units[place + 1] / units[place];
        let passes = |tests: &Tests, letter| {
            let state = |party: usize| alphabets[party].representatives[digit(letter, party)];
            let are_same = |pair| digit(letter, parties.len() + pairs.partition_point(|&other| other < pair)) == 1;
            tests.sets.iter().all(|(party, set)| set.contains(state(*party)))
                && tests.comparisons.iter().all(|&(pair, same)| are_same(pair) == same)
        };
        let passing = |tests| (0..letters).filter(|&letter| passes(tests, letter)).map(|l| l as StateId).collect();
        let sets = steps.iter().map(|tests| StateSet::new(passing(tests), false)).collect();

        let worths = alphabets.iter().zip(&units).map(|(alphabet, &unit)| {
            alphabet.class_of.iter().map(|&class| (class as usize * unit) as StateId).collect()
        });
        let comparisons = pairs.iter().zip(&units[parties.len()..]).map(|(&pair, &unit)| (pair, unit as StateId));
        let (worths, comparisons) = (worths.collect(), comparisons.collect());
        Ok((Self { worths, names: shared_names(parties), comparisons, letters }, sets))
    }

    pub fn letters(&self) -> usize {
        self.letters
    }

    pub fn parties(&self) -> usize {
        self.worths.len()
    }

    pub(super) fn states(&self, party: usize) -> impl Iterator<Item = StateId> {
        (0..=StateId::MAX).take(self.worths[party].len())
    }

    /// Lists the letter of each combination of the parties' `possible` states. The last party's changes fastest.
    pub fn spell<'a>(&self, possible: impl Fn(usize) -> &'a [StateId], letters: &mut Vec<StateId>) {
        letters.clear();
        letters.push(0);
        for (party, (worths, names)) in self.worths.iter().zip(&self.names).enumerate() {
            let (states, earlier) = (possible(party), letters.len());
            letters.resize(earlier * states.len(), 0);
            // Backwards, so that a row is written only over letters that have been read.
            for row in (0..letters.len().min(earlier)).rev() {
                let letter = letters[row];
                let cells = letters[row * states.len()..].iter_mut().zip(states);
                cells.for_each(|(cell, &state)| *cell = letter + worths[usize::from(state)]);
            }
            for &([first, _], worth) in self.comparisons.iter().filter(|(pair, _)| pair[1] == party) {
                let between: usize = (first + 1..=party).map(|later| possible(later).len()).product();
                for (cells, &other) in letters.chunks_mut(between.max(1)).zip(possible(first).iter().cycle()) {
                    let name = self.names[first][usize::from(other)];
                    if let Some(same) = states.iter().position(|&state| names[usize::from(state)] == name) {
                        cells[same..].iter_mut().step_by(states.len()).for_each(|cell| *cell += worth);
                    }
                }
            }
        }
    }
}

fn shared_names(parties: &[Party]) -> Vec<Vec<u32>> {
    let (subject, mut others) = (parties[0].states, Names::default());
    let count = subject.list().len() as u32;
    let mut number = |name: &String| subject.number(name).unwrap_or_else(|| count + others.intern(name));
    let numbers = |party: &Party| {
        if std::ptr::eq(party.states, subject) {
            (0..count).collect()
        } else {
            party.states.list().iter().map(&mut number).collect()
        }
    };
    parties.iter().map(numbers).collect()
}
