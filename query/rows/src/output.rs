//! The rows that matches put out, and the rows that their measures read.

use std::ops::Range;

use crate::matches::{rank, ranks};
use crate::window::moved;
use crate::{Matches, Pointer, Variable, Variables, bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum RowsPerMatch {
    One,
    /// `ALL ROWS PER MATCH`, which by default shows empty matches.
    All,
    AllOmitEmpty,
    AllWithUnmatched,
}

/// A row of the window, or none, for each output row: the parts of an Arrow array of indices.
#[derive(Clone, Debug)]
pub struct Picks {
    /// 0 where there is no row.
    pub rows: Vec<u32>,
    /// A bit for each, set where there is a row. `None` if there always is.
    pub valid: Option<Vec<u64>>,
}

impl Picks {
    #[inline]
    pub fn get(&self, at: usize) -> Option<usize> {
        self.valid.as_ref().is_none_or(|valid| bits::get(valid, at)).then(|| self.rows[at] as usize)
    }

    /// From rows in which `NONE` stands for no row.
    fn new(mut rows: Vec<u32>) -> Self {
        let valid = rows.contains(&NONE).then(|| {
            let mut valid = vec![0; rows.len().div_ceil(64)];
            bits::mark(&mut valid, &rows, |row| row != NONE);
            rows.iter_mut().for_each(|row| *row = if *row == NONE { 0 } else { *row });
            valid
        });
        Self { rows, valid }
    }
}

const NONE: u32 = u32::MAX;

/// The output rows of some matches, in order.
pub struct Output<'a> {
    matches: &'a Matches,
    is_one_row: bool,
    rows: Vec<u32>,
    /// Each output row's match, or `NONE`.
    owners: Vec<u32>,
}

impl<'a> Output<'a> {
    pub fn new(matches: &'a Matches, shape: RowsPerMatch) -> Self {
        if shape == RowsPerMatch::One {
            let owners = (0..matches.len() as u32).collect();
            return Self { matches, is_one_row: true, rows: matches.starts.clone(), owners };
        }
        let mut output = Self { matches, is_one_row: false, rows: Vec::new(), owners: Vec::new() };
        let shows_unmatched = shape == RowsPerMatch::AllWithUnmatched;
        let mut unmatched = matches.settled.start;
        for index in 0..matches.len() {
            let rows = matches.rows(index);
            if shows_unmatched {
                output.extend(unmatched..rows.start, NONE);
                unmatched = unmatched.max(rows.end).max(rows.start + 1);
            }
            if rows.is_empty() && shape != RowsPerMatch::AllOmitEmpty {
                output.extend(rows.start..rows.start + 1, index as u32);
            }
            let shown = rows.zip(&matches.marks[matches.span(index)]).filter(|(_, mark)| !mark.is_excluded());
            output.extend(shown.map(|(row, _)| row), index as u32);
        }
        if shows_unmatched {
            output.extend(unmatched..matches.settled.end, NONE);
        }
        output
    }

    fn extend(&mut self, rows: impl Iterator<Item = usize>, owner: u32) {
        self.rows.extend(rows.map(|row| row as u32));
        self.owners.resize(self.rows.len(), owner);
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The input row that each output row shows. With one row per match, that is where the match starts.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Each output row's match, as an index into the matches. An unmatched row has none, and all its measures are null.
    pub fn owners(&self) -> Picks {
        Picks::new(self.owners.clone())
    }

    /// The row at which a pointer points from each output row. With one row per match, every pointer is final.
    pub fn pointer(&self, pointer: &Pointer, is_final: bool) -> Picks {
        let &Pointer { ref variables, from_last, logical, physical } = pointer;
        // Trino lets FIRST see the whole match even when it is running.
        let mut rows = if is_final || self.is_one_row || !from_last {
            let by_match = self.final_rows(variables, from_last, logical);
            let of_owner = |&owner: &u32| by_match.get(owner as usize).copied().unwrap_or(NONE);
            if self.is_one_row { by_match } else { self.owners.iter().map(of_owner).collect() }
        } else {
            let members = self.matches.members(variables);
            let row = |(&owner, count): (&u32, u32)| match (count as usize).saturating_sub(logical) {
                0 => NONE,
                nth => members.rows[members.offsets[owner as usize] as usize + nth - 1],
            };
            self.owners.iter().zip(self.counts(variables, false)).map(row).collect()
        };
        if physical != 0 {
            let mut group = 0;
            for (row, &owner) in rows.iter_mut().zip(&self.owners).filter(|(row, _)| **row != NONE) {
                while self.matches.groups[group].matches.end <= owner as usize {
                    group += 1;
                }
                let partition = &self.matches.groups[group].partition;
                *row = moved(*row as usize, physical, partition).map_or(NONE, |row| row as u32);
            }
        }
        Picks::new(rows)
    }

    /// The label of each picked row in its output row's match. A row outside that match has none.
    pub fn labels(&self, picks: &Picks) -> Vec<Option<Variable>> {
        let label = |(at, &owner): (usize, &u32)| {
            let into_match = picks.get(at)?.checked_sub(*self.matches.starts.get(owner as usize)? as usize)?;
            Some(self.matches.marks[self.matches.span(owner as usize)].get(into_match)?.variable())
        };
        self.owners.iter().enumerate().map(label).collect()
    }

    /// How many of its match's [`crate::Members`] each output row's aggregates take, from the first on.
    pub fn counts(&self, variables: &Variables, is_final: bool) -> Vec<u32> {
        let is_member = self.matches.marks_of(variables);
        let ranks = ranks(&is_member);
        let count = |(&row, &owner): (&u32, &u32)| {
            if owner == NONE {
                return 0;
            }
            let Range { start, mut end } = self.matches.span(owner as usize);
            if !is_final && !self.is_one_row {
                end = end.min(start + (row - self.matches.starts[owner as usize]) as usize + 1);
            }
            rank(&is_member, &ranks, end) - rank(&is_member, &ranks, start)
        };
        self.rows.iter().zip(&self.owners).map(count).collect()
    }

    /// By match.
    fn final_rows(&self, variables: &Variables, from_last: bool, logical: usize) -> Vec<u32> {
        let matches = self.matches;
        let spans = matches.offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
        let is_member = matches.marks_of(variables);
        let row = |(span, &start): (Range<usize>, &u32)| {
            let mut rest = span.clone();
            for _ in 0..logical {
                if from_last {
                    rest.end = bits::last_in(&is_member, rest.clone())?;
                } else {
                    rest.start = bits::first_in(&is_member, rest.clone())? + 1;
                }
            }
            let at = if from_last { bits::last_in(&is_member, rest) } else { bits::first_in(&is_member, rest) }?;
            Some(start + (at - span.start) as u32)
        };
        spans.zip(&matches.starts).map(|pair| row(pair).unwrap_or(NONE)).collect()
    }
}
