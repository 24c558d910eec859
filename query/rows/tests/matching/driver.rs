//! Runs a case through the matcher, window by window.

use markhive_rows::{Aggregate, Expr, Matcher, Matches, Output, Scene, State, Variable, Window, Within};
use markhive_types::{Context, Result};

use crate::case::{Case, Line, Test};

struct Conditions<'a> {
    tests: &'a [Option<Test>],
    values: &'a [i64],
}

impl Expr for Conditions<'_> {
    fn holds(&mut self, variable: Variable, scene: &Scene, _: &mut impl Aggregate) -> Result<bool> {
        let at = usize::from(variable);
        Ok(match self.tests[at].as_ref().unwrap() {
            Test::AtLeast(_, margin) => {
                scene.pointer(at).is_some_and(|row| self.values[scene.row()] >= self.values[row] + margin)
            }
            Test::NotLabelled(_, label) => scene.pointer(at).and_then(|row| scene.label_at(row)) != Some(*label),
            Test::Sum(_, remainder) => scene.aggregate(at)[0] as i64 % 3 == *remainder,
            Test::OddMatch => scene.match_number() % 2 == 1,
        })
    }
}

struct Sums<'a>(&'a [i64]);

impl Aggregate for Sums<'_> {
    fn empty(&mut self, _: usize) -> State {
        [0; 2]
    }

    fn add(&mut self, _: usize, state: State, row: usize, _: Variable, _: u64) -> Result<State> {
        Ok([state[0] + self.0[row] as u64, 0])
    }

    fn forget(&mut self) {}
}

#[derive(Debug, Default)]
pub struct Run {
    pub lines: Vec<Line>,
    pub tests: u64,
    pub longest_window: usize,
    pub calls: usize,
}

/// Each window has `step` more rows than the last one left.
pub fn run_in(case: &Case, step: usize, context: &Context) -> Result<Run> {
    let mut matcher = Matcher::new(&case.search(), context)?;
    let (mut run, mut found, reach) = (Run::default(), Matches::default(), case.reach());
    let (mut first, mut end, mut is_last) = (0, 0usize, false);
    while !is_last {
        // With some steps the end is announced only after the last row.
        is_last = end.saturating_add(step) > case.values.len();
        end = end.saturating_add(step).min(case.values.len());
        let pack = |rows: &[bool]| rows.iter().rev().fold(u64::MAX, |word, &passes| word << 1 | u64::from(passes));
        let bitmaps: Vec<Vec<u64>> =
            case.passes.iter().map(|of| of[first..end].chunks(64).map(pack).collect()).collect();
        let starts = case.partition_starts.iter().filter(|&start| (first..end).contains(start));
        let times = case.within.as_ref().map(|(times, limit)| {
            (&times[first..end], times[first..end].iter().map(|time| time + limit).collect::<Vec<_>>())
        });
        let window = Window {
            rows: end - first,
            bitmaps: &bitmaps.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            partition_starts: &starts.map(|start| start - first).collect::<Vec<_>>(),
            is_last,
            lookahead: reach,
            within: times.as_ref().map(|(keys, deadlines)| Within { keys, deadlines }),
        };
        run.longest_window = run.longest_window.max(window.rows);
        let values = &case.values[first..end];
        let settled = loop {
            let mut conditions = Conditions { tests: &case.tests, values };
            let progress = matcher.advance(&window, &mut conditions, &mut Sums(values), &mut found)?;
            run.lines.extend(lines(case, &found, first));
            run.calls += 1;
            if !progress.has_more {
                break progress.settled;
            }
        };
        matcher.shift(settled.saturating_sub(reach));
        first += settled.saturating_sub(reach);
    }
    Ok(Run { tests: matcher.tests(), ..run })
}

pub fn run(case: &Case) -> Result<Run> {
    run_in(case, usize::MAX, &Context::default())
}

fn lines(case: &Case, found: &Matches, first: usize) -> Vec<Line> {
    let (output, (pointer, is_final)) = (Output::new(found, case.shape), &case.measure);
    let (owners, numbers, members) = (output.owners(), found.numbers(), found.members(&pointer.variables));
    let picks = output.pointer(pointer, *is_final);
    let (labels, counts) = (output.labels(&picks), output.counts(&pointer.variables, *is_final));
    let line = |at: usize| {
        let from = owners.get(at).map_or(0, |owner| members.offsets[owner] as usize);
        let member = |index: usize| (first + members.rows[index] as usize, members.labels[index]);
        Line {
            row: first + output.rows()[at] as usize,
            number: owners.get(at).map(|owner| numbers[owner]),
            pointed: picks.get(at).map(|row| first + row),
            label: labels[at],
            members: (from..from + counts[at] as usize).map(member).collect(),
        }
    };
    (0..output.len()).map(line).collect()
}
