//! Work and memory, counted and never timed.

use markhive_rows::{Pointer, Skip, Variables};
use markhive_types::{Context, ErrorKind, limits};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::case::{Case, Test, last, only};
use crate::driver::{run, run_in};
use crate::twin;

const ROWS: usize = 20_000;

/// Every row passes every bitmap, but `B` then fails a test against this pointer.
fn hopeless(pattern: &str, rows: usize, pointer: Pointer) -> Case {
    let mut case = Case::new(pattern, &"ABC ".repeat(rows));
    case.tests[1] = Some(Test::AtLeast(pointer, 1));
    case
}

fn assert_fails_within(case: &Case, tests_per_row: usize) {
    let run = run(case).unwrap();
    assert_eq!(run.lines, []);
    assert!(run.tests <= (tests_per_row * case.values.len()) as u64, "{} tests for {:?}", run.tests, case.pattern);
}

#[test]
fn bitmaps_are_read_at_most_once() {
    for pattern in ["A+ B+", "(A+)+ B", "(A | A A)* B $"] {
        for skip in [Skip::PastLastRow, Skip::ToNextRow] {
            assert_fails_within(&Case { skip, ..Case::new(pattern, &("A ".repeat(ROWS) + "- B -")) }, 1);
        }
    }
}

#[test]
fn failed_attempts_share_their_dead_ends() {
    for pattern in ["A+ B+", "(A+)+ B", "(A | C)+ A B", "(A A A)+ B"] {
        assert_fails_within(&hopeless(pattern, ROWS, last(only('A'))), 20);
    }
    let mut case = Case::new("A+ B", &"AB ".repeat(ROWS));
    case.tests[1] = Some(Test::Sum(only('A'), 1));
    assert_fails_within(&case, 20);
}

#[test]
fn a_time_limit_ends_attempts_early() {
    let within = Some((Vec::from_iter(0..=ROWS as i64 + 1_000), 500));
    let rows = "A ".repeat(ROWS) + &"- ".repeat(1_000) + "B";
    let mut case = Case { within, ..Case::new("A C* B", &rows) };
    case.passes[2].fill(true);
    assert_fails_within(&case, 1);
    assert!(run_in(&case, 100, &Context::default()).unwrap().longest_window <= 700);
}

#[test]
fn a_paused_attempt_repeats_no_test() {
    let mut case = Case::new("A+", &"A ".repeat(1_000));
    case.tests[0] = Some(Test::OddMatch);
    let rows_read: u64 = (1..=10).map(|windows| windows * 100).sum::<u64>() + 1_000;
    assert_eq!(run_in(&case, 100, &Context::default()).unwrap().tests, rows_read + 1_000);
}

#[test]
fn rows_far_from_any_start_are_not_read() {
    let case = Case::new("A B B", &("B ".repeat(ROWS) + "A " + &"B ".repeat(ROWS)));
    let run = run(&case).unwrap();
    assert_eq!((run.lines.len(), run.lines[0].row), (1, ROWS));
    assert!(run.tests <= 3 * 64, "{}", run.tests);
}

#[test]
fn implications_settle_rows_sooner() {
    let longest = |case: &Case| run_in(case, 10, &Context::default()).unwrap().longest_window;
    let case = Case::new("A+ B | A", &"A ".repeat(100));
    assert_eq!((longest(&case), longest(&Case { excludes: vec![(1, 1)], ..case })), (100, 10));
}

#[test]
fn overlapping_matches_come_in_bounded_batches() {
    let run = run(&Case { skip: Skip::ToNextRow, ..Case::new("A+", &"A ".repeat(1_000)) }).unwrap();
    assert!(run.lines.iter().map(|line| line.members.len()).eq((1..=1_000).rev()));
    assert_eq!(run.calls, 8);
}

/// The shapes of Sadri and Zaniolo's queries: three rows in a row, runs of falls and rises, and a double bottom.
#[test]
fn fewer_tests_than_the_naive_search() {
    let mut rng = Random::seed_from_u64(1);
    // `A` falls, `B` is flat and `C` rises.
    let moves = ["A", "A", "A", "AB", "BC", "C", "C", "C"];
    let rows = Vec::from_iter((0..5_000).map(|_| moves[rng.random_range(0..moves.len())])).join(" ");
    for pattern in ["A A C C", "C+ A+ C+ B", "C A+ B+ C+ B+ A+ B+ C+ A"] {
        let case = Case::new(pattern, &rows);
        let (run, naive) = (run(&case).unwrap(), twin::answer(&case).unwrap());
        assert_eq!(Some(run.lines), naive.lines);
        assert!(run.tests <= 5_000 && naive.tests > 7_000, "{pattern}: {} and {}", run.tests, naive.tests);
    }
}

#[test]
fn too_much_work_is_an_error() {
    let first = Pointer { from_last: false, ..last(Variables::all(2)) };
    assert_fails_within(&hopeless("A+ B", 1_000, first.clone()), 1_000);
    let error = run(&hopeless("A+ B", 200_000, first)).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("work limit"), "{error}");
}

#[test]
fn too_much_memory_is_an_error() {
    let case = hopeless("(A | C)+ B", 60, Pointer { logical: 50, ..last(only('A')) });
    let error = run_in(&case, usize::MAX, &Context::default().with_memory(limits::LEAST_MEMORY).unwrap()).unwrap_err();
    assert!(error.to_string().contains("does not fit in the memory budget of 64 MiB"), "{error}");
}

#[test]
fn a_cancelled_search_stops() {
    let context = Context::default();
    context.cancel();
    assert_eq!(run_in(&Case::new("A", "A"), 1, &context).unwrap_err().kind(), ErrorKind::Cancelled);
}
