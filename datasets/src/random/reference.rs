//! The plain way to answer a pattern: track the joint distribution of the stream's state and the set of places in
//! the pattern that some attempt has reached.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::{Expression, Run};

type Places = BTreeSet<usize>;

const BEGIN: usize = 0;
const DONE: usize = 1;

pub struct Reference {
    /// (from, what it takes, to). An arrow that takes nothing is free.
    arrows: Vec<(usize, Option<Expression>, usize)>,
    places: usize,
    sets: Vec<Places>,
    numbers: HashMap<Places, usize>,
    /// From a set and a state, at the start and at the end of a run or not, to the next set.
    moves: HashMap<(usize, usize, bool, bool), usize>,
}

impl Reference {
    pub fn new(expression: &Expression) -> Self {
        let mut reference =
            Self { arrows: Vec::new(), places: 2, sets: Vec::new(), numbers: HashMap::new(), moves: HashMap::new() };
        reference.connect(BEGIN, expression, DONE);
        reference.number(Places::new());
        reference
    }

    fn place(&mut self) -> usize {
        self.places += 1;
        self.places - 1
    }

    fn connect(&mut self, from: usize, expression: &Expression, to: usize) {
        match expression {
            Expression::Then(a, b) => {
                let middle = self.place();
                self.connect(from, a, middle);
                self.connect(middle, b, to);
            }
            Expression::Or(a, b) => [a, b].into_iter().for_each(|option| self.connect(from, option, to)),
            Expression::Repeat(body, least, most) => {
                let mut at = from;
                for copy in 0..most.unwrap_or(*least) {
                    let next = self.place();
                    self.arrows.extend((copy >= *least).then_some((at, None, to)));
                    self.connect(at, body, next);
                    at = next;
                }
                let last = self.place();
                self.arrows.extend([(at, None, last), (last, None, to)]);
                if most.is_none() {
                    self.connect(last, body, last);
                }
            }
            leaf => self.arrows.push((from, Some(leaf.clone()), to)),
        }
    }

    fn number(&mut self, places: Places) -> usize {
        *self.numbers.entry(places.clone()).or_insert_with(|| {
            self.sets.push(places);
            self.sets.len() - 1
        })
    }

    fn along(&self, places: &Places, takes: impl Fn(&Option<Expression>) -> bool) -> Places {
        self.arrows
            .iter()
            .filter(|(from, label, _)| places.contains(from) && takes(label))
            .map(|&(.., to)| to)
            .collect()
    }

    fn closed(&self, mut places: Places, at_start: bool, at_end: bool) -> Places {
        loop {
            let more = self.along(&places, |label| match label {
                None => true,
                Some(Expression::Start) => at_start,
                Some(Expression::End) => at_end,
                Some(_) => false,
            });
            if more.is_subset(&places) {
                return places;
            }
            places.extend(more);
        }
    }

    fn after(&mut self, set: usize, state: usize, is_first: bool, is_last: bool) -> usize {
        if let Some(&known) = self.moves.get(&(set, state, is_first, is_last)) {
            return known;
        }
        let before = self.closed(self.sets[set].iter().copied().chain([BEGIN]).collect(), is_first, false);
        let read = self.along(
            &before,
            |label| matches!(label, Some(Expression::Step { states, negated }) if states.contains(&state) != *negated),
        );
        let next = self.number(self.closed(read, false, is_last));
        self.moves.insert((set, state, is_first, is_last), next);
        next
    }

    /// For each step, the probability that a match ends there, and none earlier within `first_within`.
    /// Gives up if the pattern needs too many sets.
    fn pass(&mut self, run: &Run, first_within: Range<usize>) -> Option<Vec<f64>> {
        let mut mass = BTreeMap::from([((0, 0), 1.0)]);
        let mut all = Vec::new();
        for step in 0..run.marginals.len() {
            let (mut next, mut p) = (BTreeMap::new(), 0.0);
            for ((set, from), mass) in mass {
                let row = if step == 0 { &run.marginals[0] } else { &run.tables[step - 1][from] };
                for (to, share) in row.iter().enumerate().filter(|&(_, &share)| share * mass > 1e-18) {
                    let set = self.after(set, to, step == 0, step + 1 == run.marginals.len());
                    let matches = self.sets[set].contains(&DONE);
                    p += if matches { mass * share } else { 0.0 };
                    if !(matches && first_within.contains(&step)) {
                        *next.entry((set, to)).or_default() += mass * share;
                    }
                }
            }
            all.push(p);
            mass = Some(next).filter(|next| next.len() < 600)?;
        }
        Some(all)
    }

    /// For each step of a known path, whether a match ends there.
    pub fn ends(&mut self, path: &[usize]) -> Vec<bool> {
        let mut set = 0;
        let read = |(step, &state): (usize, &usize)| {
            set = self.after(set, state, step == 0, step + 1 == path.len());
            self.sets[set].contains(&DONE)
        };
        path.iter().enumerate().map(read).collect()
    }

    /// For each step, the probability that a match ends there.
    pub fn p(&mut self, run: &Run) -> Option<Vec<f64>> {
        self.pass(run, 0..0)
    }

    /// The probability that a match ends at some one of `steps`.
    pub fn p_any(&mut self, run: &Run, steps: Range<usize>) -> Option<f64> {
        Some(self.pass(run, steps.clone())?[steps].iter().sum())
    }
}
