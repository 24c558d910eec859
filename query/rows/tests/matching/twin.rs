//! The plain twin: it tries every start in turn, backtracks, and remembers nothing.

use std::ops::Range;

use markhive_rows::{Pattern, Pointer, RowPattern, RowsPerMatch, Skip, Step, Variables};

use crate::case::{Case, Line, Test};

const MOST_STEPS: u64 = 300_000;

#[derive(Clone, Copy)]
enum Instruction {
    Take(Step),
    Split(usize, usize),
    Jump(usize),
    Start,
    End,
}

fn compile(pattern: &RowPattern, code: &mut Vec<Instruction>) {
    let hole = |code: &mut Vec<Instruction>| {
        code.push(Instruction::End);
        code.len() - 1
    };
    match pattern {
        Pattern::Step(step) => code.push(Instruction::Take(*step)),
        Pattern::Start => code.push(Instruction::Start),
        Pattern::End => code.push(Instruction::End),
        Pattern::Sequence(parts) => parts.iter().for_each(|part| compile(part, code)),
        Pattern::Either(options) if options.len() == 1 => compile(&options[0], code),
        Pattern::Either(options) => {
            let split = hole(code);
            compile(&options[0], code);
            let jump = hole(code);
            compile(&Pattern::Either(options[1..].to_vec()), code);
            (code[split], code[jump]) = (Instruction::Split(split + 1, jump + 1), Instruction::Jump(code.len()));
        }
        Pattern::Repeat { body, least, most, is_reluctant } => {
            let split =
                |more, out| if *is_reluctant { Instruction::Split(out, more) } else { Instruction::Split(more, out) };
            let (mut holes, mut last_copy) = (Vec::new(), 0);
            for copy in 0..most.unwrap_or(*least.max(&1)) {
                holes.extend((copy >= *least).then(|| hole(code)));
                last_copy = code.len();
                compile(body, code);
            }
            if most.is_none() {
                code.push(split(last_copy, code.len() + 1));
            }
            holes.into_iter().for_each(|at| code[at] = split(at + 1, code.len()));
        }
    }
}

struct Twin<'a> {
    case: &'a Case,
    code: Vec<Instruction>,
    partition: Range<usize>,
    start: usize,
    number: u64,
    taken: Vec<Step>,
    steps: u64,
    tests: u64,
}

pub struct Answer {
    /// `None` if a skip failed.
    pub lines: Option<Vec<Line>>,
    pub tests: u64,
}

/// `None` if it takes too long.
pub fn answer(case: &Case) -> Option<Answer> {
    let mut code = Vec::new();
    compile(&case.pattern, &mut code);
    let mut twin = Twin { case, code, partition: 0..0, start: 0, number: 1, taken: Vec::new(), steps: 0, tests: 0 };
    let lines = twin.lines();
    (twin.steps <= MOST_STEPS).then_some(Answer { lines, tests: twin.tests })
}

impl Twin<'_> {
    fn lines(&mut self) -> Option<Vec<Line>> {
        let (case, mut lines, mut covered) = (self.case, Vec::new(), 0usize);
        for (at, &first) in case.partition_starts.iter().enumerate() {
            self.partition = first..case.partition_starts.get(at + 1).copied().unwrap_or(case.values.len());
            (self.start, self.number) = (first, 1);
            while self.start < self.partition.end {
                self.taken.clear();
                if !self.finishes(0, &mut Vec::new()) {
                    if case.shape == RowsPerMatch::AllWithUnmatched && self.start >= covered {
                        lines.push(Line { row: self.start, ..Line::default() });
                    }
                    self.start += 1;
                    continue;
                }
                let length = self.taken.len();
                covered = covered.max(self.start + length);
                if case.shape == RowsPerMatch::One || (length == 0 && case.shape != RowsPerMatch::AllOmitEmpty) {
                    lines.push(self.line(self.start, length));
                } else {
                    let shown = (0..length).filter(|&at| !self.taken[at].is_excluded);
                    lines.extend(
                        shown.map(|at| self.line(self.start + at, if case.measure.1 { length } else { at + 1 })),
                    );
                }
                self.start = match &case.skip {
                    _ if length == 0 => Some(self.start + 1),
                    Skip::ToNextRow => Some(self.start + 1),
                    Skip::PastLastRow => Some(self.start + length),
                    Skip::ToFirst(variables, _) => self.members(variables, length).first().copied(),
                    Skip::ToLast(variables, _) => self.members(variables, length).last().copied(),
                }
                .filter(|&next| next > self.start)?;
                self.number += 1;
            }
        }
        Some(lines)
    }

    fn line(&self, row: usize, seen: usize) -> Line {
        let pointer = &self.case.measure.0;
        let pointed = self.pointed(pointer, if pointer.from_last { seen } else { self.taken.len() });
        let members = self.members(&pointer.variables, seen).into_iter();
        let members = members.map(|row| (row, self.taken[row - self.start].variable)).collect();
        Line { row, number: Some(self.number), pointed, label: self.label(pointed), members }
    }

    fn members(&self, variables: &Variables, seen: usize) -> Vec<usize> {
        (0..seen).filter(|&at| variables.contains(self.taken[at].variable)).map(|at| self.start + at).collect()
    }

    fn pointed(&self, pointer: &Pointer, seen: usize) -> Option<usize> {
        let mut members = self.members(&pointer.variables, seen).into_iter();
        let row = if pointer.from_last { members.nth_back(pointer.logical) } else { members.nth(pointer.logical) }?;
        row.checked_add_signed(pointer.physical).filter(|row| self.partition.contains(row))
    }

    fn label(&self, row: Option<usize>) -> Option<u16> {
        Some(self.taken.get(row?.checked_sub(self.start)?)?.variable)
    }

    /// `visited` holds the instructions run since the last row was taken.
    fn finishes(&mut self, at: usize, visited: &mut Vec<usize>) -> bool {
        self.steps += 1;
        if visited.contains(&at) || self.steps > MOST_STEPS {
            return false;
        }
        visited.push(at);
        let row = self.start + self.taken.len();
        match self.code.get(at).copied() {
            None => true,
            Some(Instruction::Split(first, second)) => self.finishes(first, visited) || self.finishes(second, visited),
            Some(Instruction::Jump(to)) => self.finishes(to, visited),
            Some(Instruction::Start) => row == self.partition.start && self.finishes(at + 1, visited),
            Some(Instruction::End) => row == self.partition.end && self.finishes(at + 1, visited),
            Some(Instruction::Take(step)) => {
                self.taken.push(step);
                let is_match =
                    row < self.partition.end && self.holds(step, row) && self.finishes(at + 1, &mut Vec::new());
                if !is_match {
                    self.taken.pop();
                }
                is_match
            }
        }
    }

    fn holds(&mut self, step: Step, row: usize) -> bool {
        self.tests += 1;
        let (Case { passes, tests, values, within, .. }, seen) = (self.case, self.taken.len());
        passes[usize::from(step.variable)][row]
            && within.as_ref().is_none_or(|(times, limit)| times[row] - times[self.start] <= *limit)
            && tests[usize::from(step.variable)].as_ref().is_none_or(|test| match test {
                Test::AtLeast(pointer, margin) => {
                    self.pointed(pointer, seen).is_some_and(|other| values[row] >= values[other] + margin)
                }
                Test::NotLabelled(pointer, label) => self.label(self.pointed(pointer, seen)) != Some(*label),
                Test::Sum(variables, remainder) => {
                    self.members(variables, seen).iter().map(|&row| values[row]).sum::<i64>() % 3 == *remainder
                }
                Test::OddMatch => self.number % 2 == 1,
            })
    }
}
