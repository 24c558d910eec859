//! Sets of live positions: the states of an automaton that reads rows backwards, built as rows call for them.

use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;

use crate::bits;
use crate::program::Program;

/// No position is live.
pub const DEAD: usize = 0;
/// Past a partition's last row.
pub const END: usize = 1;
/// Past the last row that is known, where anything may follow.
pub const OPEN: usize = 2;

/// The words of a set that are not zero.
#[derive(Clone, Default)]
struct Sparse(Vec<(usize, u64)>);

impl Sparse {
    fn insert(&mut self, position: usize) {
        match self.0.last_mut() {
            Some((word, bits)) if *word == position / 64 => *bits |= 1 << (position % 64),
            _ => self.0.push((position / 64, 1 << (position % 64))),
        }
    }

    fn add_to(&self, set: &mut [u64]) {
        self.0.iter().for_each(|&(word, bits)| set[word] |= bits);
    }
}

#[derive(Clone)]
pub struct Sets {
    /// The length of a set.
    pub words: usize,
    accepting: Vec<u64>,
    accepting_at_end: Vec<u64>,
    /// The positions that lead to the one numbered just below. Long counts are such chains, and move by a shift.
    chained: Vec<u64>,
    /// The positions that have other sources, and those sources.
    joined: Vec<u64>,
    sources: Vec<Sparse>,
    by_variable: Vec<Sparse>,
    /// All the sets so far, end to end.
    pub all: Vec<u64>,
    numbers: FxHashMap<Box<[u64]>, usize>,
    scratch: (Vec<u64>, Vec<u64>),
}

impl Sets {
    pub fn new(program: &Program, variables: usize) -> Self {
        let count = program.marks.len();
        let words = count.div_ceil(64).max(1);
        let [mut accepting, mut accepting_at_end, mut chained, mut joined] = std::array::from_fn(|_| vec![0; words]);
        let (mut sources, mut by_variable) = (vec![Sparse::default(); count], vec![Sparse::default(); variables]);
        for (position, (mark, node)) in program.marks.iter().zip(&program.nodes).enumerate() {
            by_variable[usize::from(mark.variable())].insert(position);
            if node.accepts {
                bits::set(&mut accepting, position);
            }
            if node.accepts_at_end {
                bits::set(&mut accepting_at_end, position);
            }
            for next in program.choices_of(position).iter().map(|choice| choice.position as usize) {
                if next + 1 == position {
                    bits::set(&mut chained, position);
                } else {
                    bits::set(&mut joined, next);
                    sources[next].insert(position);
                }
            }
        }
        let (all, numbers, scratch) = Default::default();
        let mut sets =
            Self { words, accepting, accepting_at_end, chained, joined, sources, by_variable, all, numbers, scratch };
        sets.clear();
        sets
    }

    pub fn clear(&mut self) {
        self.all = vec![0; (OPEN + 1) * self.words];
        self.numbers = FxHashMap::from_iter([(vec![0; self.words].into(), DEAD)]);
    }

    pub fn count(&self) -> usize {
        self.all.len() / self.words
    }

    pub fn bytes(&self) -> usize {
        self.count() * (2 * self.words * size_of::<u64>() + 64)
    }

    /// The set at a row that passes these variables, from the set at the row after it.
    pub fn before(&mut self, after: usize, passed: impl Iterator<Item = usize>, context: &Context) -> Result<usize> {
        context.check_cancelled()?;
        let count = self.count();
        let (set, allowed) = &mut self.scratch;
        set.clone_from(if after == END { &self.accepting_at_end } else { &self.accepting });
        if after == OPEN {
            set.fill(u64::MAX);
        }
        let mut carry = 0;
        for (word, &live) in self.all[after * self.words..][..self.words].iter().enumerate() {
            set[word] |= (live << 1 | carry) & self.chained[word];
            carry = live >> 63;
            bits::ones(live & self.joined[word]).for_each(|bit| self.sources[word * 64 + bit].add_to(set));
        }
        allowed.clear();
        allowed.resize(self.words, 0);
        passed.for_each(|variable| self.by_variable[variable].add_to(allowed));
        set.iter_mut().zip(allowed.iter()).for_each(|(word, allowed)| *word &= allowed);
        if let Some(&number) = self.numbers.get(set.as_slice()) {
            return Ok(number);
        }
        self.all.extend_from_slice(set);
        self.numbers.insert(set.as_slice().into(), count);
        Ok(count)
    }
}
