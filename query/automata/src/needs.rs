//! What every match must contain, which is what an index can look for.

use markhive_types::chain::StateId;

use crate::{Pattern, StatePattern};

/// Few needs select nearly as well as many, and each costs an index lookup.
const MOST_NEEDS: usize = 8;
const MOST_STATES: usize = 32;

/// Every match has one of `states` at a step from `nearest` to `farthest` steps before its last.
/// So `p` is at most the sum of those states' marginals over those steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    pub states: Vec<StateId>,
    pub nearest: usize,
    pub farthest: usize,
}

impl Need {
    /// How many marginals the sum has.
    pub fn terms(&self) -> usize {
        self.states.len() * (self.farthest - self.nearest + 1)
    }

    fn earlier(self, nearest: usize, farthest: usize) -> Self {
        Self { nearest: self.nearest + nearest, farthest: self.farthest + farthest, ..self }
    }

    fn or(mut self, other: Self) -> Self {
        self.states.extend(other.states);
        self.states.sort_unstable();
        self.states.dedup();
        Self {
            states: self.states,
            nearest: self.nearest.min(other.nearest),
            farthest: self.farthest.max(other.farthest),
        }
    }
}

impl StatePattern {
    /// Some of the pattern's needs. A step before an unbounded repeat is not among them.
    pub fn needs(&self) -> Vec<Need> {
        self.needs_of(&self.tree)
    }

    fn needs_of(&self, pattern: &Pattern<usize>) -> Vec<Need> {
        let mut needs = Vec::new();
        match pattern {
            Pattern::Start | Pattern::End | Pattern::Repeat { least: 0, .. } => {}
            Pattern::Step(set) => {
                let states = self.sets[*set].members(self.states, MOST_STATES.min(self.states - 1));
                needs.extend(states.map(|states| Need { states, nearest: 0, farthest: 0 }));
            }
            Pattern::Sequence(parts) => {
                let (mut nearest, mut farthest) = (0, 0);
                for part in parts.iter().rev() {
                    needs.extend(self.needs_of(part).into_iter().map(|need| need.earlier(nearest, farthest)));
                    let Some(longest) = part.longest() else { break };
                    (nearest, farthest) = (nearest + part.shortest(), farthest + longest);
                }
            }
            Pattern::Either(options) => {
                let either = |a: Vec<Need>, b: Vec<Need>| a.into_iter().zip(b).map(|(a, b)| a.or(b)).collect();
                needs = options.iter().map(|option| self.needs_of(option)).reduce(either).unwrap_or_default();
                needs.retain(|need| need.states.len() <= MOST_STATES);
            }
            Pattern::Repeat { body, least, .. } => {
                needs = self.needs_of(body);
                if let Some(longest) = body.longest().filter(|_| *least > 1) {
                    let first_copy =
                        |need: &Need| need.clone().earlier((least - 1) * body.shortest(), (least - 1) * longest);
                    needs.extend(needs.iter().map(first_copy).collect::<Vec<_>>());
                }
            }
        }
        if needs.len() > MOST_NEEDS {
            needs.sort_by_key(Need::terms);
            needs.truncate(MOST_NEEDS);
        }
        needs
    }
}
