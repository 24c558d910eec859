//! Known answers where matchers often go wrong.

use markhive_rows::{Pattern, Pointer, RowPattern, Skip, permute};
use markhive_types::{Context, ErrorKind};

use crate::case::{Case, Line, last, only};
use crate::driver::{run, run_in};

/// Each match as its first row, counted from 1, and its labels.
fn matches(case: &Case) -> Vec<String> {
    let labels = |line: &Line| String::from_iter(line.members.iter().map(|&(_, label)| (b'A' + label as u8) as char));
    run(case).unwrap().lines.iter().map(|line| format!("{}{}", line.row + 1, labels(line))).collect()
}

#[test]
fn an_iteration_that_takes_no_row_ends_its_loop() {
    assert_eq!(matches(&Case::new("(A?){2,} B", "AB AB AB AB")), ["1AAAB"]);
    assert_eq!(matches(&Case::new("(()*)+ (^ | $)* A", "A A")), ["1A", "2A"]);
}

#[test]
fn empty_matches_take_numbers() {
    let case = Case::new("A*", "- A A -");
    assert_eq!(matches(&case), ["1", "2AA", "4"]);
    let lines = run(&case).unwrap().lines;
    let found = Vec::from_iter(lines.iter().map(|line| (line.number, line.pointed)));
    assert_eq!(found, [(Some(1), None), (Some(2), Some(2)), (Some(3), None)]);
}

#[test]
fn a_skip_that_cannot_be_made_is_an_error() {
    let error = |skip| run(&Case { skip, ..Case::new("A B? C", "A C") }).unwrap_err().to_string();
    assert!(error(Skip::ToLast(only('B'), "B".into())).contains("TO LAST B failed: a match gave it no row"));
    assert!(error(Skip::ToFirst(only('A'), "A".into())).contains("TO FIRST A failed: that is the match's first row"));
}

#[test]
fn the_earliest_start_wins_and_then_the_preference() {
    let case = |pattern| Case::new(pattern, "A AB AB AB");
    assert_eq!(matches(&case("A+ B")), ["1AAAB"]);
    assert_eq!(matches(&case("A+? B")), ["1AB", "3AB"]);
    assert_eq!(matches(&Case { skip: Skip::ToNextRow, ..case("A+ B") }), ["1AAAB", "2AAB", "3AB"]);
    assert_eq!(matches(&case("A | A B")), ["1A", "2A", "3A", "4A"]);
}

#[test]
fn a_pointer_may_leave_the_match_but_not_the_partition() {
    let pointed = |name, physical| {
        let measure = (Pointer { physical, ..last(only(name)) }, true);
        let case = Case { measure, partition_starts: vec![0, 3], ..Case::new("A B", "- AB AB AB") };
        Vec::from_iter(run(&case).unwrap().lines.iter().map(|line| line.pointed))
    };
    assert_eq!([pointed('A', -1), pointed('B', -1)], [[Some(0)], [Some(1)]]);
    assert_eq!([pointed('A', -2), pointed('B', 1)], [[None], [None]]);
}

fn steps(names: &str) -> Vec<RowPattern> {
    names.split(' ').map(|name| Case::new(name, "").pattern).collect()
}

#[test]
fn permutations_are_preferred_in_order() {
    let orders = ["A B C", "A C B", "B A C", "B C A", "C A B", "C B A"].map(|order| Pattern::Sequence(steps(order)));
    assert_eq!(permute(steps("A B C")).unwrap(), Pattern::Either(orders.to_vec()));
    let pattern = permute(steps("A B C D E F G")).unwrap();
    assert_eq!(matches(&Case { pattern, ..Case::new("G", "G G AF E AF D C B") }), ["2GAEFDCB"]);
}

#[test]
fn large_counts_work() {
    let rows = "A ".repeat(2_500) + "B";
    let spans = |pattern| {
        let lines = run_in(&Case::new(pattern, &rows), 700, &Context::default()).unwrap().lines;
        Vec::from_iter(lines.iter().map(|line| (line.row, line.members.len())))
    };
    assert_eq!(spans("A{1000}"), [(0, 1_000), (1_000, 1_000)]);
    assert_eq!(spans("A{2,1000} B"), [(1_500, 1_001)]);
    assert_eq!(spans("(A?){300} B"), [(2_200, 301)]);
}

#[test]
fn patterns_past_the_limits_are_refused() {
    assert_eq!(permute(steps("A B C D E F G H")).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(permute(steps(["A"; 100].join(" ").as_str())).unwrap_err().kind(), ErrorKind::Limit);
    for pattern in ["A{100001}", "((A{9999999999}){9999999999}){9999999999}", "(){9999999999}", "(A?){50000}"] {
        assert_eq!(run(&Case::new(pattern, "A")).unwrap_err().kind(), ErrorKind::Limit, "{pattern}");
    }
}
