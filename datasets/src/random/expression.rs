//! Random patterns.

use std::fmt;

use rand::RngExt;

use super::{Random, state_name};

/// A pattern, which prints in the pattern language.
#[derive(Clone, Debug)]
pub enum Expression {
    /// One step in one of the states or, if negated, in none of them.
    Step {
        states: Vec<usize>,
        negated: bool,
    },
    Start,
    End,
    Then(Box<Self>, Box<Self>),
    Or(Box<Self>, Box<Self>),
    Repeat(Box<Self>, usize, Option<usize>),
}

impl Expression {
    /// A pattern over `states` states that takes at least one step.
    pub fn random(rng: &mut Random, states: usize) -> Self {
        loop {
            let expression =
                if rng.random_bool(0.3) { Self::across_a_gap(rng, states) } else { Self::any(rng, states, 3) };
            if !expression.can_be_empty() {
                return expression;
            }
        }
    }

    fn step(rng: &mut Random, states: usize, count: usize, negated: bool) -> Self {
        Self::Step { states: (0..count).map(|_| rng.random_range(0..states)).collect(), negated }
    }

    /// Such as `a [^b]* c`, which chance would seldom make.
    fn across_a_gap(rng: &mut Random, states: usize) -> Self {
        let (excluded, most) = (rng.random_range(0..2), rng.random_bool(0.3).then(|| rng.random_range(15..40)));
        let gap = Self::Repeat(Self::step(rng, states, excluded, true).into(), rng.random_range(0..2), most);
        let first = if rng.random_bool(0.2) { Self::Start } else { Self::step(rng, states, 1, false) };
        Self::Then(Self::Then(first.into(), gap.into()).into(), Self::any(rng, states, 1).into())
    }

    fn any(rng: &mut Random, states: usize, depth: usize) -> Self {
        let part = |rng: &mut Random| Box::new(Self::any(rng, states, depth - 1));
        match rng.random_range(0..10 + 8 * depth) {
            0..=4 => Self::step(rng, states, 1, false),
            5 => Self::step(rng, states, 2, false),
            6 | 7 => Self::step(rng, states, 1, true),
            8 => Self::step(rng, states, 0, true),
            9 if rng.random() => Self::Start,
            9 => Self::End,
            choice if choice % 4 < 2 => Self::Then(part(rng), part(rng)),
            choice if choice % 4 == 2 => Self::Or(part(rng), part(rng)),
            _ => {
                let counts = [(0, None), (1, None), (0, Some(1)), (2, Some(2)), (3, None), (1, Some(3)), (2, Some(4))];
                let (least, most) = counts[rng.random_range(0..counts.len())];
                Self::Repeat(part(rng), least, most)
            }
        }
    }

    fn can_be_empty(&self) -> bool {
        match self {
            Self::Step { .. } => false,
            Self::Start | Self::End => true,
            Self::Then(a, b) => a.can_be_empty() && b.can_be_empty(),
            Self::Or(a, b) => a.can_be_empty() || b.can_be_empty(),
            Self::Repeat(body, least, _) => *least == 0 || body.can_be_empty(),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { states, .. } if states.is_empty() => f.write_str("."),
            Self::Step { states, negated } => {
                let names: Vec<_> = states.iter().map(|&state| state_name(state)).collect();
                write!(f, "[{}{}]", if *negated { "^" } else { "" }, names.join(" "))
            }
            Self::Start => f.write_str("^"),
            Self::End => f.write_str("$"),
            Self::Then(a, b) => write!(f, "{a} {b}"),
            Self::Or(a, b) => write!(f, "({a} | {b})"),
            Self::Repeat(body, least, None) => write!(f, "({body}){{{least},}}"),
            Self::Repeat(body, least, Some(most)) => write!(f, "({body}){{{least},{most}}}"),
        }
    }
}
