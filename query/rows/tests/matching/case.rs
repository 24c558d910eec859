//! A search and its rows, in a form that both the matcher and its twin can run.

use markhive_rows::{Needs, Pattern, Pointer, RowPattern, RowsPerMatch, Search, Skip, Step, Variable, Variables};

/// The part of a condition that looks at the match so far.
#[derive(Clone, Debug)]
pub enum Test {
    /// The row's value is at least that at the pointer, plus a margin.
    AtLeast(Pointer, i64),
    /// The label at the pointer is not this one.
    NotLabelled(Pointer, Variable),
    /// The sum of these variables' values leaves this remainder of 3.
    Sum(Variables, i64),
    OddMatch,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub pattern: RowPattern,
    pub skip: Skip,
    /// By variable, then by row.
    pub passes: Vec<Vec<bool>>,
    pub tests: Vec<Option<Test>>,
    pub values: Vec<i64>,
    pub partition_starts: Vec<usize>,
    /// Each row's time, and the limit.
    pub within: Option<(Vec<i64>, i64)>,
    pub excludes: Vec<(Variable, Variable)>,
    pub implies: Vec<(Variable, Variable)>,
    pub shape: RowsPerMatch,
    /// What the measures read, and whether they are final.
    pub measure: (Pointer, bool),
}

/// An output row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub row: usize,
    pub number: Option<u64>,
    pub pointed: Option<usize>,
    pub label: Option<Variable>,
    /// What an aggregate over the measure's variables takes.
    pub members: Vec<(usize, Variable)>,
}

impl Case {
    /// One partition. Each word lists the variables that its row passes, with `A` as the first.
    pub fn new(pattern: &str, rows: &str) -> Self {
        let variables = pattern.bytes().filter(u8::is_ascii_uppercase).max().map_or(1, |last| last - b'A' + 1);
        let passes =
            |variable| rows.split_whitespace().map(|row| row.as_bytes().contains(&(b'A' + variable))).collect();
        Self {
            pattern: parse(&mut pattern.replace(' ', "").as_str()),
            skip: Skip::PastLastRow,
            passes: (0..variables).map(passes).collect(),
            tests: vec![None; variables.into()],
            values: vec![0; rows.split_whitespace().count()],
            partition_starts: vec![0],
            within: None,
            excludes: Vec::new(),
            implies: Vec::new(),
            shape: RowsPerMatch::One,
            measure: (last(Variables::all(variables.into())), true),
        }
    }

    /// Each variable has a pointer and an aggregate of its own number, whether or not it reads them.
    pub fn search(&self) -> Search {
        let variables = self.passes.len();
        let none = Variables::from_iter([]);
        let (mut pointers, mut aggregates) = (vec![last(none.clone()); variables], vec![none; variables]);
        let mut needs = vec![None; variables];
        for (at, test) in self.tests.iter().enumerate().filter_map(|(at, test)| Some((at, test.as_ref()?))) {
            let needs: &mut Needs = needs[at].insert(Needs::default());
            match test {
                Test::AtLeast(pointer, _) | Test::NotLabelled(pointer, _) => {
                    pointers[at] = pointer.clone();
                    needs.pointers.push(at);
                    needs.labels.extend(matches!(test, Test::NotLabelled(..)).then_some(at));
                }
                Test::Sum(variables, _) => {
                    aggregates[at] = variables.clone();
                    needs.aggregates.push(at);
                }
                Test::OddMatch => needs.match_number = true,
            }
        }
        let Self { pattern, skip, excludes, implies, .. } = self.clone();
        let within = self.within.is_some();
        Search { pattern, variables, skip, pointers, aggregates, needs, within, excludes, implies }
    }

    /// How far pointers reach, either way.
    pub fn reach(&self) -> usize {
        let pointers = self.search().pointers.into_iter().chain([self.measure.0.clone()]);
        pointers.map(|pointer| pointer.physical.unsigned_abs()).max().unwrap_or(0)
    }
}

pub fn last(variables: Variables) -> Pointer {
    Pointer { variables, from_last: true, logical: 0, physical: 0 }
}

pub fn only(name: char) -> Variables {
    Variables::from_iter([name as Variable - Variable::from(b'A')])
}

fn eat(text: &mut &str, sign: char) -> bool {
    text.strip_prefix(sign).map(|rest| *text = rest).is_some()
}

fn parse(text: &mut &str) -> RowPattern {
    let (mut options, mut parts) = (Vec::new(), Vec::new());
    while let Some(sign) = text.chars().next() {
        *text = &text[1..];
        let (least, most) = match sign {
            ')' => break,
            '|' => {
                options.push(Pattern::Sequence(std::mem::take(&mut parts)));
                continue;
            }
            '*' => (0, None),
            '+' => (1, None),
            '?' => (0, Some(1)),
            '{' => {
                let (counts, rest) = text.split_once('}').unwrap();
                let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
                *text = rest;
                (least.parse().unwrap(), most.parse().ok())
            }
            _ => {
                parts.push(match sign {
                    '(' => parse(text),
                    '^' => Pattern::Start,
                    '$' => Pattern::End,
                    _ => Pattern::Step(Step { variable: only(sign).iter().next().unwrap(), is_excluded: false }),
                });
                continue;
            }
        };
        let body = parts.pop().unwrap().into();
        parts.push(Pattern::Repeat { body, least, most, is_reluctant: eat(text, '?') });
    }
    options.push(Pattern::Sequence(parts));
    Pattern::Either(options)
}
