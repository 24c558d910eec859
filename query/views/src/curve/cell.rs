//! The algebra on a range in which each of a signal's values is one polynomial.

use std::ops::Range;

use super::algebra::{Number, Rounded};
use super::piece::Piece;
use super::{At, Axis, Edge, Extreme, Formula, Relation, Summary, Test};
use crate::polynomial::Polynomial;

pub(super) struct Cell<'a> {
    pub axis: Axis,
    pub range: Range<Edge>,
    /// One for each value.
    pub pieces: &'a [&'a Piece],
}

/// Ranges in order, none of which is empty or touches the next.
type Set = Vec<Range<Edge>>;

impl Cell<'_> {
    #[inline]
    pub fn verdict(&self, test: &Test) -> Option<bool> {
        test.verdict(self.axis, &self.range, &|place| self.pieces[place].bounds)
    }

    /// Where the test has this outcome.
    pub fn solve(&self, test: &Test, outcome: bool) -> Set {
        if let Some(verdict) = self.verdict(test) {
            return Vec::from_iter((verdict == outcome).then(|| self.range.clone()));
        }
        match test {
            Test::Compare(formula, relation) => {
                let mut signs = self.signs(*relation, outcome);
                self.find_signs(formula, &mut signs);
                signs.set
            }
            Test::Variable(relation, at) => {
                let mut signs = self.signs(*relation, outcome);
                signs.through(*at, -1, 0);
                signs.until(Edge::MAX, 1);
                signs.set
            }
            Test::All(tests) | Test::Any(tests) => {
                let sets = tests.iter().map(|test| self.solve(test, outcome));
                let needed = if matches!(test, Test::All(_)) == outcome { tests.len() } else { 1 };
                covered(sets.flatten(), needed)
            }
            Test::Not(test) => self.solve(test, !outcome),
        }
    }

    pub fn summarize(&self, formula: &Formula, summary: &mut Summary) {
        let (start, end) = (self.range.start.at, self.range.end.at);
        let value = |at| formula.evaluate(&|| self.axis.number(at), &|place| self.pieces[place].value(self.axis, at));
        let first = value(start);
        summary.reach(Extreme { value: first, at: start });
        if start == end {
            summary.points = (summary.points.0 + 1, summary.points.1 + first);
            return;
        }
        let (polynomial, length) = (self.polynomial(formula), self.axis.distance(start, end));
        summary.length += length;
        summary.integral += polynomial.integral(0.0, length);
        for at in polynomial.turns(0.0, length).into_iter().map(|x| self.position(x)).chain([end]) {
            summary.reach(Extreme { value: value(at), at });
        }
    }

    /// In the distance from the cell's start.
    #[inline]
    fn polynomial(&self, formula: &Formula) -> Polynomial {
        let start = self.range.start.at;
        let local = |piece: &Piece| piece.polynomial.shifted(self.axis.distance(piece.origin, start));
        formula.evaluate(&|| Polynomial::new(&[self.axis.number(start), 1.0]), &|place| local(self.pieces[place]))
    }

    fn position(&self, distance: f64) -> At {
        self.axis.offset(self.range.start.at, distance).clamp(self.range.start.at, self.range.end.at)
    }

    fn signs(&self, relation: Relation, outcome: bool) -> Signs {
        Signs { relation, outcome, rest: self.range.clone(), set: Vec::new() }
    }

    /// The formula is monotone from one turn to the next, so the signs at those tell where its roots are.
    fn find_signs(&self, formula: &Formula, signs: &mut Signs) {
        let (axis, start, end) = (self.axis, self.range.start.at, self.range.end.at);
        let rounded = |at| {
            formula.evaluate(&|| Rounded::constant(axis.number(at)), &|place| self.pieces[place].rounded(axis, at))
        };
        let polynomial = self.polynomial(formula);
        let (mut from, mut first) = (start, rounded(start));
        signs.until(start.after(), first.sign());
        for to in polynomial.turns(0.0, axis.distance(start, end)).into_iter().map(|x| self.position(x)).chain([end]) {
            let second = rounded(to);
            if first.sign() * second.sign() < 0 {
                let point = |at, own: Rounded| (axis.distance(start, at), own.value);
                let root = self.position(polynomial.root_between(point(from, first), point(to, second)));
                // A root that rounded to either end would be lost, since the sign there is not zero.
                signs.through(root.min(At(to.0 - 1)).max(At(from.0 + 1)), first.sign(), 0);
            }
            signs.through(to, if second.sign() == 0 { first.sign() } else { second.sign() }, second.sign());
            (from, first) = (to, second);
        }
    }
}

/// Collects the ranges whose sign gives a relation some outcome, from left to right.
struct Signs {
    relation: Relation,
    outcome: bool,
    rest: Range<Edge>,
    set: Set,
}

impl Signs {
    fn until(&mut self, edge: Edge, sign: i8) {
        let edge = edge.min(self.rest.end);
        if edge > self.rest.start {
            if self.relation.holds(sign) == self.outcome {
                extend(&mut self.set, self.rest.start..edge);
            }
            self.rest.start = edge;
        }
    }

    fn through(&mut self, at: At, sign_before: i8, sign_there: i8) {
        self.until(at.before(), sign_before);
        self.until(at.after(), sign_there);
    }
}

/// Adds a range that is after all the others.
pub(super) fn extend(set: &mut Set, range: Range<Edge>) {
    match set.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => set.push(range),
    }
}

/// What at least `needed` of the ranges cover.
fn covered(ranges: impl Iterator<Item = Range<Edge>>, needed: usize) -> Set {
    let mut edges: Vec<_> = ranges.flat_map(|range| [(range.start, 1), (range.end, -1)]).collect();
    edges.sort_unstable();
    let (mut set, mut depth) = (Vec::new(), 0);
    for pair in edges.windows(2) {
        depth += pair[0].1;
        if depth >= needed as isize && pair[0].0 < pair[1].0 {
            extend(&mut set, pair[0].0..pair[1].0);
        }
    }
    set
}
