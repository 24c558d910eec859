//! Patterns whose steps test several chains at once.

mod lettering;
mod needs;
mod parse;

use markhive_types::chain::StateId;
use markhive_types::time::Duration;
use markhive_types::{Error, Names, Result};

pub use lettering::Lettering;
pub use needs::{Bound, Factor, JointNeed};
pub(crate) use parse::JointSteps;

use crate::parse::Parser;
use crate::{Groups, Pattern, StatePattern, StateSet, Vocabulary};

/// One of the chains that a pattern tests. The first is the subject, whose name is not used.
#[derive(Clone, Copy)]
pub struct Party<'a> {
    pub name: &'a str,
    pub states: &'a Names,
    pub groups: &'a Groups,
}

/// What one step asks. It passes if all of it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Tests {
    /// A party, and the states that it may be in.
    sets: Vec<(usize, StateSet)>,
    /// Two parties in order, and whether their states must be the same or must differ.
    comparisons: Vec<([usize; 2], bool)>,
}

impl Tests {
    fn allows(&self, party: usize, state: StateId) -> bool {
        self.sets.iter().all(|(tested, set)| *tested != party || set.contains(state))
    }
}

/// A pattern over the states of several parties.
#[derive(Debug)]
pub struct JointPattern {
    /// Each leaf is a position in `steps` too.
    letters: StatePattern,
    steps: Vec<Tests>,
    lettering: Lettering,
}

impl JointPattern {
    /// `step` is the time between joint steps, if it is always the same.
    pub fn parse(text: &str, parties: &[Party], step: Option<Duration>) -> Result<Self> {
        let mut parser = Parser::new(text, Vocabulary { states: parties[0].states, groups: parties[0].groups, step });
        parser.joint = Some(JointSteps::new(parties));
        let tree = parser.whole()?;
        let steps = parser.joint.map(|joint| joint.steps).unwrap_or_default();
        let is_tested = |party: usize| {
            steps.iter().any(|tests| {
                tests.sets.iter().any(|&(tested, _)| tested == party)
                    || tests.comparisons.iter().any(|(pair, _)| pair.contains(&party))
            })
        };
        if let Some(Party { name, .. }) = (1..parties.len()).find(|&party| !is_tested(party)).map(|idle| parties[idle])
        {
            let error = Error::invalid(format!("the pattern never tests `{name}`"));
            return Err(error.fix(format!("test it as in `{name}:STATE` or `={name}`")));
        }
        let (lettering, sets) = Lettering::new(&steps, parties)?;
        Ok(Self { letters: StatePattern { tree, sets, states: lettering.letters() }, steps, lettering })
    }

    /// The same pattern, over the letters that [`Self::lettering`] gives.
    pub fn over_letters(&self) -> &StatePattern {
        &self.letters
    }

    pub fn lettering(&self) -> &Lettering {
        &self.lettering
    }

    /// Whether two parties of one stream can swap places. It may miss a symmetry that is not there as written.
    pub fn is_symmetric(&self) -> bool {
        self.mirrors(&self.letters.tree, &self.letters.tree)
    }

    fn mirrors(&self, a: &Pattern<usize>, b: &Pattern<usize>) -> bool {
        match (a, b) {
            (Pattern::Step(a), Pattern::Step(b)) => self.step_mirrors(&self.steps[*a], &self.steps[*b]),
            (Pattern::Sequence(a), Pattern::Sequence(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.mirrors(a, b))
            }
            (Pattern::Either(a), Pattern::Either(b)) => {
                let mut unmatched: Vec<_> = b.iter().collect();
                let mut take = |a| unmatched.iter().position(|b| self.mirrors(a, b)).map(|at| unmatched.remove(at));
                a.len() == b.len() && a.iter().all(|a| take(a).is_some())
            }
            (Pattern::Repeat { body: a, least, most, .. }, Pattern::Repeat { body: b, least: from, most: to, .. }) => {
                (least, most) == (from, to) && self.mirrors(a, b)
            }
            _ => a == b,
        }
    }

    fn step_mirrors(&self, a: &Tests, b: &Tests) -> bool {
        let are_together = a.comparisons.iter().any(|&(_, same)| same);
        let agree = |state| {
            let [a, b] = [a, b].map(|tests| [tests.allows(0, state), tests.allows(1, state)]);
            if are_together { (a[0] && a[1]) == (b[0] && b[1]) } else { a == [b[1], b[0]] }
        };
        a.comparisons == b.comparisons && self.lettering.states(0).all(agree)
    }
}
