//! The matches found in a window.

use std::ops::Range;

use crate::{Step, Variable, Variables, bits};

/// A row's variable and whether it is excluded, in one small number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mark(u16);

impl Mark {
    /// How many variables it can tell apart.
    pub const VARIABLES: usize = 1 << 15;

    pub fn new(step: Step) -> Self {
        Self(step.variable << 1 | u16::from(step.is_excluded))
    }

    #[inline]
    pub fn variable(self) -> Variable {
        self.0 >> 1
    }

    #[inline]
    pub fn is_excluded(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The matches of one partition.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub partition: Range<usize>,
    pub matches: Range<usize>,
    pub first_number: u64,
}

/// The matches of one call of [`crate::Matcher::advance`], in order.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    pub(crate) starts: Vec<u32>,
    /// Where each match's marks begin, and then where the last one's end.
    pub(crate) offsets: Vec<u32>,
    pub(crate) marks: Vec<Mark>,
    pub(crate) groups: Vec<Group>,
    /// The rows that this call settled, less those that an earlier call's matches hold.
    pub(crate) settled: Range<usize>,
    pub(crate) variables: usize,
}

/// The rows that each match gives to some variables. Those of match `m` are at `offsets[m]..offsets[m + 1]`.
#[derive(Clone, Debug, Default)]
pub struct Members {
    pub rows: Vec<u32>,
    pub labels: Vec<Variable>,
    pub offsets: Vec<u32>,
}

impl Matches {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// A match's rows. An empty match has an empty range, at the row where it was found.
    #[inline]
    pub fn rows(&self, index: usize) -> Range<usize> {
        let start = self.starts[index] as usize;
        start..start + self.span(index).len()
    }

    /// Each match's number, which counts from 1 in its partition.
    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers = Vec::with_capacity(self.len());
        for group in &self.groups {
            numbers.extend(group.first_number..group.first_number + group.matches.len() as u64);
        }
        numbers
    }

    pub fn members(&self, variables: &Variables) -> Members {
        let is_member = self.marks_of(variables);
        let ranks = ranks(&is_member);
        let offsets: Vec<u32> = self.offsets.iter().map(|&at| rank(&is_member, &ranks, at as usize)).collect();
        let count = offsets.last().map_or(0, |&count| count as usize);
        let (mut rows, mut labels) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for index in 0..self.len() {
            let (span, start) = (self.span(index), self.starts[index] as usize);
            for at in span.clone().filter(|&at| bits::get(&is_member, at)) {
                rows.push((start + at - span.start) as u32);
                labels.push(self.marks[at].variable());
            }
        }
        Members { rows, labels, offsets }
    }

    /// Where a match's marks are.
    #[inline]
    pub(crate) fn span(&self, index: usize) -> Range<usize> {
        self.offsets[index] as usize..self.offsets[index + 1] as usize
    }

    /// A bit for each mark, and at least one to spare.
    pub(crate) fn marks_of(&self, variables: &Variables) -> Vec<u64> {
        let mut is_member = vec![0; self.marks.len() / 64 + 1];
        match variables.iter().len() {
            count if count >= self.variables => is_member.fill(u64::MAX),
            0..=8 => {
                for variable in variables.iter() {
                    bits::mark(&mut is_member, &self.marks, |mark| mark.variable() == variable);
                }
            }
            _ => bits::mark(&mut is_member, &self.marks, |mark| variables.contains(mark.variable())),
        }
        is_member
    }

    pub(crate) fn clear(&mut self, variables: usize) {
        self.starts.clear();
        self.offsets.clear();
        self.marks.clear();
        self.groups.clear();
        self.variables = variables;
    }

    /// Begins a match, whose marks are to follow.
    #[inline]
    pub(crate) fn begin(&mut self, start: usize) {
        self.starts.push(start as u32);
        self.offsets.push(self.marks.len() as u32);
    }
}

/// How many bits are set before each word.
pub(crate) fn ranks(bits: &[u64]) -> Vec<u32> {
    bits.iter().scan(0, |sum, word| Some(std::mem::replace(sum, *sum + word.count_ones()))).collect()
}

/// How many bits are set before `at`.
#[inline]
pub(crate) fn rank(bits: &[u64], ranks: &[u32], at: usize) -> u32 {
    ranks[at / 64] + (bits[at / 64] & ((1 << (at % 64)) - 1)).count_ones()
}
