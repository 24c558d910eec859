//! Conditions on a signal, and what bounds alone can say about them.

use std::ops::Range;

use markhive_types::Result;

use super::algebra::Bounds;
use super::{At, Axis, Edge, Formula};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The formula against zero.
    Compare(Formula, Relation),
    /// The variable against a position, exactly.
    Variable(Relation, At),
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
}

impl Relation {
    /// Given the sign of the left side less the right.
    #[inline]
    pub(super) fn holds(self, sign: i8) -> bool {
        match self {
            Self::Less => sign < 0,
            Self::LessOrEqual => sign <= 0,
            Self::Equal => sign == 0,
            Self::NotEqual => sign != 0,
            Self::GreaterOrEqual => sign >= 0,
            Self::Greater => sign > 0,
        }
    }

    /// Whether it holds for all of these signs, or for none.
    #[inline]
    fn verdict(self, least: i8, greatest: i8) -> Option<bool> {
        let first = self.holds(least);
        (least..=greatest).all(|sign| self.holds(sign) == first).then_some(first)
    }
}

impl Test {
    pub fn always() -> Self {
        Self::All(Vec::new())
    }

    /// Refuses formulas that cannot be solved for values of these degrees.
    pub(super) fn check(&self, degrees: &[usize]) -> Result<()> {
        match self {
            Self::Compare(formula, _) => formula.degree(degrees).map(drop),
            Self::Variable(..) => Ok(()),
            Self::All(tests) | Self::Any(tests) => tests.iter().try_for_each(|test| test.check(degrees)),
            Self::Not(test) => test.check(degrees),
        }
    }

    /// A range outside which the test never has this outcome. It may be inverted, and so empty.
    pub(super) fn hull(&self, outcome: bool) -> Range<Edge> {
        match self {
            Self::Compare(..) => Edge::MIN..Edge::MAX,
            Self::Variable(relation, at) => {
                let [below, on, above] = [-1, 0, 1].map(|sign| relation.holds(sign) == outcome);
                let (start, end) = (Edge { at: *at, is_after: !on }, Edge { at: *at, is_after: on });
                (if below { Edge::MIN } else { start })..(if above { Edge::MAX } else { end })
            }
            Self::All(tests) | Self::Any(tests) => {
                let hulls = tests.iter().map(|test| test.hull(outcome));
                if matches!(self, Self::All(_)) == outcome {
                    hulls.fold(Edge::MIN..Edge::MAX, |a, b| a.start.max(b.start)..a.end.min(b.end))
                } else {
                    hulls.fold(Edge::MAX..Edge::MIN, |a, b| a.start.min(b.start)..a.end.max(b.end))
                }
            }
            Self::Not(test) => test.hull(!outcome),
        }
    }

    /// Whether it holds throughout the range or nowhere in it, if the values' bounds there settle that.
    pub(super) fn verdict(&self, axis: Axis, range: &Range<Edge>, bounds: &impl Fn(usize) -> Bounds) -> Option<bool> {
        match self {
            Self::Compare(formula, relation) => {
                let variable = || Bounds::around(axis.number(range.start.at), axis.number(range.end.at));
                let Bounds { low, high } = formula.evaluate(&variable, bounds);
                relation.verdict(if low > 0.0 { 1 } else { -1 }, if high < 0.0 { -1 } else { 1 })
            }
            Self::Variable(relation, at) => {
                relation.verdict(range.start.cmp(&at.before()) as i8, range.end.cmp(&at.after()) as i8)
            }
            Self::All(tests) | Self::Any(tests) => {
                let decisive = matches!(self, Self::Any(_));
                let mut verdict = Some(!decisive);
                for test in tests {
                    match test.verdict(axis, range, bounds) {
                        Some(outcome) if outcome == decisive => return Some(decisive),
                        Some(_) => {}
                        None => verdict = None,
                    }
                }
                verdict
            }
            Self::Not(test) => test.verdict(axis, range, bounds).map(|outcome| !outcome),
        }
    }
}
