//! What the parties' marginals say of where a joint pattern can match.

use markhive_types::chain::StateId;

use super::{JointPattern, Tests};
use crate::{Need, Pattern, StatePattern, StateSet};

/// Of distinct steps. With more, it is too costly to look for where they all fail.
const MOST_STEPS: usize = 32;

/// The probability that some parties are all in one state, which is one of some: a sum of products of marginals.
#[derive(Clone, Debug)]
pub struct Factor {
    /// In order.
    pub parties: Vec<usize>,
    /// The first party's states, in order.
    pub states: Vec<StateId>,
    /// For each party, and each state of the first, its own number for that state. `None` unless it is in `states`.
    pub counterparts: Vec<Vec<Option<StateId>>>,
}

/// A step's probability is at most the product of these, which share no party. There is at least one.
pub type Bound = Vec<Factor>;

/// Every match passes a step of `any_of` from `nearest` to `farthest` steps before its last.
#[derive(Clone, Debug)]
pub struct JointNeed {
    pub any_of: Vec<Bound>,
    pub nearest: usize,
    pub farthest: usize,
    /// It does so at this many steps in a row, of which that one is the last.
    pub streak: usize,
}

impl JointPattern {
    /// Some of the pattern's needs, the longest streak first.
    pub fn needs(&self) -> Vec<JointNeed> {
        // The needs of a pattern whose states are the steps themselves.
        let sets = (0..self.steps.len()).map(|step| match self.groups(&self.steps[step]).is_empty() {
            true => StateSet::new(Vec::new(), true),
            false => StateSet::new(vec![step as StateId], false),
        });
        let (tree, states) = (self.letters.tree.clone(), self.steps.len() + 1);
        let steps = StatePattern { tree, sets: sets.collect(), states };
        let streak = longest_streak(&steps.tree, 0).map(|(streak, nearest, step)| {
            (Need { states: vec![step as StateId], nearest, farthest: nearest }, streak)
        });
        let needs = streak.into_iter().chain(steps.needs().into_iter().map(|need| (need, 1)));
        let joint = |(Need { states, nearest, farthest }, streak): (Need, usize)| {
            let any_of = states.iter().map(|&step| self.bound(&self.steps[usize::from(step)]));
            Some(JointNeed { any_of: any_of.collect::<Option<_>>()?, nearest, farthest, streak })
        };
        needs.filter_map(joint).collect()
    }

    /// The bounds of all the steps, if each has one. No match goes through a step at which they are all zero.
    pub fn bounds(&self) -> Option<Vec<Bound>> {
        (self.steps.len() <= MOST_STEPS).then(|| self.steps.iter().map(|tests| self.bound(tests)).collect())?
    }

    fn bound(&self, tests: &Tests) -> Option<Bound> {
        let groups = self.groups(tests);
        (!groups.is_empty()).then(|| groups.into_iter().map(|parties| self.factor(tests, parties)).collect())
    }

    /// The groups of parties that must share a state, and the single ones that must be in some set.
    fn groups(&self, tests: &Tests) -> Vec<Vec<usize>> {
        let parties = 0..self.lettering.parties();
        let mut labels: Vec<_> = parties.clone().collect();
        for &(pair, _) in tests.comparisons.iter().filter(|&&(_, same)| same) {
            let [kept, merged] = pair.map(|party| labels[party]);
            labels.iter_mut().filter(|label| **label == merged).for_each(|label| *label = kept);
        }
        let is_limited =
            |party| tests.sets.iter().any(|(tested, set)| *tested == party && !(set.negated && set.listed.is_empty()));
        let members = |label| parties.clone().filter(|&party| labels[party] == label).collect::<Vec<_>>();
        let groups = parties.clone().map(members);
        groups.filter(|group| group.len() > 1 || group.iter().any(|&party| is_limited(party))).collect()
    }

    fn factor(&self, tests: &Tests, parties: Vec<usize>) -> Factor {
        let (names, first) = (&self.lettering.names, parties[0]);
        let mut counterparts = Vec::new();
        for &party in &parties {
            let mut named = vec![None; names.iter().map(Vec::len).sum()];
            for state in self.lettering.states(party).filter(|&state| tests.allows(party, state)) {
                named[names[party][usize::from(state)] as usize] = Some(state);
            }
            counterparts.push(names[first].iter().map(|&name| named[name as usize]).collect::<Vec<_>>());
        }
        let mut states = Vec::new();
        for state in self.lettering.states(first) {
            if counterparts.iter().all(|own| own[usize::from(state)].is_some()) {
                states.push(state);
            } else {
                counterparts.iter_mut().for_each(|own| own[usize::from(state)] = None);
            }
        }
        Factor { parties, states, counterparts }
    }
}

/// The length, the distance from the match's end and the leaf of the longest repeat of one step at a fixed distance.
fn longest_streak(pattern: &Pattern<usize>, mut distance: usize) -> Option<(usize, usize, usize)> {
    match pattern {
        Pattern::Repeat { body, least: least @ 2.., .. } => match **body {
            Pattern::Step(step) => Some((*least, distance, step)),
            _ => longest_streak(body, distance),
        },
        Pattern::Sequence(parts) => {
            let mut longest = None;
            for part in parts.iter().rev() {
                longest = longest.max(longest_streak(part, distance));
                if part.longest() != Some(part.shortest()) {
                    break;
                }
                distance += part.shortest();
            }
            longest
        }
        _ => None,
    }
}
