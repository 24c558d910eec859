//! Cells of text as numbers, labels and times.

use markhive_types::time::{Clock, SECOND};

use crate::*;

/// The cells as the first column of a file, from its line 2.
fn column(cells: &[&str]) -> Batch {
    only_batch(format!("v;other\n{};x\n", cells.join(";x\n")))
}

#[test]
fn numbers_are_read_in_their_common_spellings() {
    let numbers =
        column(&["0.25", " 1E-3 ", "+2", "-inf", "−1.5", "1.234", "", "NA", "nan", "null"]).numbers(0).unwrap();
    assert_eq!(numbers[..6], [0.25, 0.001, 2.0, f64::NEG_INFINITY, -1.5, 1.234]);
    assert!(numbers[6..].iter().all(|number| number.is_nan()));
    assert_eq!(column(&["1,000", "0,250", "-2,5e-1"]).numbers(0).unwrap(), [1.0, 0.25, -0.25]);
}

#[test]
fn doubtful_numbers_are_refused() {
    assert_error(column(&["1", "1,234"]).numbers(0), Some(3), "`1,234` may mark decimals or thousands");
    assert_error(column(&["0,5", "1.234"]).numbers(0), Some(3), "`1.234` may mark decimals or thousands");
    assert_error(column(&["1", "50%"]).numbers(0), Some(3), "in column `v`, `50%` is not a number");
    assert_error(column(&["1.234,5"]).numbers(0), Some(2), "not a number");
}

#[test]
fn labels_are_never_reinterpreted() {
    let labels = column(&["007", "07", "7", " 7 ", "", "NA", "007"]).labels(0).unwrap();
    assert_eq!(labels.names, ["007", "07", "7", "", "NA"]);
    assert_eq!(labels.keys, [0, 1, 2, 2, 3, 4, 0]);
}

#[test]
fn times_are_integers_or_timestamps() {
    let times = |cells| column(cells).times(0, &in_berlin());
    assert_eq!(
        times(&["-3", "12.0", "12.0", "1.3e+01", "9007199254740993"]).unwrap(),
        (Clock::Integer, vec![-3, 12, 12, 13, 9_007_199_254_740_993])
    );
    assert_eq!(
        times(&["1970-01-01 01:00:05", "1970-01-01T00:00:06Z"]).unwrap(),
        (Clock::Timestamp(Tz::Europe__Berlin), vec![5 * SECOND, 6 * SECOND])
    );
    assert_eq!(
        times(&["01/02/1970 01:00", "13/01/1970 01:00"]).unwrap().1,
        [31 * 86_400 * SECOND, 12 * 86_400 * SECOND]
    );
    assert_error(times(&["01/02/1970"]), Some(2), "day or the month");
    assert_error(times(&["1", "1.5"]), Some(3), "count in a smaller unit");
    assert_error(times(&["1", ""]), Some(3), "the time is missing");
    assert_error(times(&["1", "2024-03-01"]), Some(3), "as the times before it are");
    assert_error(times(&["2024-03-01", "5"]), Some(3), "`5` is not a time");
    assert_error(times(&["99999999999999999999"]), Some(2), "too large");
}

#[test]
fn digits_go_through_a_time_format() {
    let times = |cell, format| column(&[cell]).times(0, &TimeReader::new(Tz::UTC, Some(format))).unwrap();
    assert_eq!(times("19700102", "%Y%m%d"), (Clock::Timestamp(Tz::UTC), vec![86_400 * SECOND]));
    assert_eq!(times("1500", "unix_ms").1, [3 * SECOND / 2]);
    assert_eq!(times("1.5", "%s%.f").1, [3 * SECOND / 2]);
}
