//! Random searches give the twin's rows, however the rows are cut into windows.

use markhive_rows::{Pattern, Pointer, RowPattern, RowsPerMatch, Skip, Step, Variable, Variables, permute};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::case::{Case, Test};
use crate::driver::run_in;
use crate::twin;

fn pattern(rng: &mut Random, variables: Variable, depth: usize) -> RowPattern {
    let parts =
        |rng: &mut Random, most| (0..rng.random_range(2..=most)).map(|_| pattern(rng, variables, depth - 1)).collect();
    match rng.random_range(0..if depth == 0 { 12 } else { 60 }) {
        0 => [Pattern::Start, Pattern::End, Pattern::Sequence(Vec::new())][rng.random_range(0..3)].clone(),
        1..12 => Pattern::Step(Step { variable: rng.random_range(0..variables), is_excluded: rng.random_bool(0.1) }),
        12..28 => Pattern::Sequence(parts(rng, 4)),
        28..37 => Pattern::Either(parts(rng, 3)),
        37 => permute(parts(rng, 3)).unwrap(),
        _ => {
            let least = rng.random_range(0..3);
            let most = rng.random_bool(0.4).then(|| least + rng.random_range(0..3));
            let body = pattern(rng, variables, depth - 1).into();
            Pattern::Repeat { body, least, most, is_reluctant: rng.random_bool(0.3) }
        }
    }
}

fn set(rng: &mut Random, variables: Variable) -> Variables {
    match rng.random_range(0..4) {
        0 => Variables::all(variables.into()),
        count => (0..count * count).map(|_| rng.random_range(0..variables)).collect(),
    }
}

fn pointer(rng: &mut Random, variables: Variable) -> Pointer {
    let (logical, physical) = ([0, 0, 1, 2][rng.random_range(0..4)], [0, 0, 0, -2, -1, 1][rng.random_range(0..6)]);
    Pointer { variables: set(rng, variables), from_last: rng.random_bool(0.6), logical, physical }
}

fn test(rng: &mut Random, variables: Variable) -> Test {
    match rng.random_range(0..10) {
        0..4 => Test::AtLeast(pointer(rng, variables), rng.random_range(-3..3)),
        4..7 => Test::NotLabelled(pointer(rng, variables), rng.random_range(0..variables)),
        7..9 => Test::Sum(set(rng, variables), rng.random_range(0..3)),
        _ => Test::OddMatch,
    }
}

fn case(rng: &mut Random, variables: Variable, rows: usize, share_tested: f64) -> Case {
    let mut passes: Vec<Vec<bool>> = Vec::new();
    for _ in 0..variables {
        let share = [0.0, 0.01, 0.3, 0.5, 0.5, 0.8, 0.8, 1.0][rng.random_range(0..8)];
        passes.push((0..rows).map(|_| rng.random_bool(share)).collect());
    }
    let pairs = (0..variables.min(5)).flat_map(|a| (0..variables.min(5)).map(move |b| (a, b)));
    let never = |(a, b): (Variable, Variable), both| {
        !passes[usize::from(a)].iter().zip(&passes[usize::from(b)]).any(|(&a, &b)| (a, b) == both)
    };
    let break_share = [0.0, 2.0 / (rows + 2) as f64][rng.random_range(0..2)];
    let times = (0..rows).scan(0, |time, _| Some(std::mem::replace(time, *time + rng.random_range(0..3)))).collect();
    let shapes = [RowsPerMatch::One, RowsPerMatch::All, RowsPerMatch::AllOmitEmpty, RowsPerMatch::AllWithUnmatched];
    Case {
        pattern: pattern(rng, variables, 3),
        skip: match rng.random_range(0..10) {
            0 => Skip::ToFirst(set(rng, variables), "U".into()),
            1 => Skip::ToLast(set(rng, variables), "U".into()),
            2 | 3 => Skip::ToNextRow,
            _ => Skip::PastLastRow,
        },
        excludes: pairs.clone().filter(|&pair| never(pair, (true, true)) && rng.random()).collect(),
        implies: pairs.filter(|&pair| never(pair, (true, false)) && rng.random()).collect(),
        passes,
        tests: (0..variables).map(|_| rng.random_bool(share_tested).then(|| test(rng, variables))).collect(),
        values: (0..rows).map(|_| rng.random_range(0..5)).collect(),
        partition_starts: (0..rows).filter(|&row| row == 0 || rng.random_bool(break_share)).collect(),
        within: rng.random_bool(share_tested / 2.0).then_some((times, rng.random_range(0..12))),
        shape: shapes[rng.random_range(0..4)],
        measure: (pointer(rng, variables), rng.random()),
    }
}

/// Checks that many of the cases are quick enough for the twin, and have a match.
fn agree(cases: u64, steps: &[usize], make: impl Fn(&mut Random) -> Case) {
    let mut matched = 0;
    for seed in 0..cases {
        let case = make(&mut Random::seed_from_u64(seed));
        let Some(answer) = twin::answer(&case) else { continue };
        for &step in steps.iter().chain(&[usize::MAX]) {
            let lines = run_in(&case, step, &Context::default()).map(|run| run.lines);
            assert_eq!(lines.as_ref().ok(), answer.lines.as_ref(), "seed {seed}, step {step}: {lines:?} {case:?}");
        }
        matched += u64::from(answer.lines.iter().flatten().any(|line| line.pointed.is_some()));
    }
    assert!(matched > cases / 20, "{matched}");
}

#[test]
fn bitmaps_alone_at_every_window_size() {
    agree(3_000, &Vec::from_iter(1..=12), |rng| case(rng, 3, 12, 0.0));
}

#[test]
fn conditions_on_the_match_at_every_window_size() {
    agree(3_000, &Vec::from_iter(1..=12), |rng| case(rng, 3, 12, 0.6));
}

#[test]
fn rows_that_fill_several_words() {
    for share_tested in [0.0, 0.4] {
        agree(400, &[7, 64, 150], |rng| case(rng, 4, 400, share_tested));
    }
}

#[test]
fn many_variables() {
    for variables in [6, 7, 9, 70] {
        agree(300, &[5, 70], |rng| case(rng, variables, 100, 0.05));
    }
}

#[test]
fn searches_that_backtrack_enough_to_merge_threads() {
    let patterns =
        ["(A | B)+ C", "(A+ B?)+ C", "A* B* A* C B?", "(A | B | A B)*? C C", "A (B | A){2,} C", "(A | B)+ A B? C"];
    agree(1_500, &[9], |rng| {
        let mut case = case(rng, 3, 14, 0.3);
        case.pattern = Case::new(patterns[rng.random_range(0..patterns.len())], "").pattern;
        case.passes = vec![vec![true; 14]; 3];
        // The last choices to be tried are then the likeliest to match.
        case.passes[2] = (0..14).map(|row| row < 5 || row == 13 || rng.random_bool(0.2)).collect();
        case.tests[2] = Some(test(rng, 2));
        Case { partition_starts: vec![0], excludes: Vec::new(), implies: Vec::new(), ..case }
    });
}

#[test]
fn an_automaton_that_outgrows_its_cache() {
    let mut rng = Random::seed_from_u64(1);
    let rows: String = (0..60_000).map(|_| if rng.random() { "AB " } else { "A " }).collect();
    let case = Case::new("A{24} B", &rows);
    let (mut starts, mut row) = (Vec::new(), 0);
    while row + 24 < 60_000 {
        starts.extend(case.passes[1][row + 24].then_some(row));
        row += if case.passes[1][row + 24] { 25 } else { 1 };
    }
    let lines = run_in(&case, 5_000, &Context::default()).unwrap().lines;
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line.row)), starts);
}
