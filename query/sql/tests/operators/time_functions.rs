use std::sync::Arc;

use arrow::array::{AsArray, TimestampNanosecondArray};
use arrow::compute::date_part;
use arrow::datatypes::Int32Type;
use markhive_types::time::{Buckets, DAY, FIRST_MONDAY, SECOND, Tz, Width};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Database, known};

const HOUR: i64 = 3600 * SECOND;
const ZONES: [&str; 7] = [
    "UTC",
    "Europe/Berlin",
    "Australia/Lord_Howe",
    "America/Goose_Bay",
    "America/Havana",
    "America/Asuncion",
    "Pacific/Apia",
];

/// Dense through late 2009 and late 2011, when all these zones changed their clocks, and sparse from 1900 to 2040.
fn times() -> Vec<i64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let dense = [14_515, 15_240].into_iter().flat_map(|day| (0..105 * 96).map(move |step| day * DAY + step * HOUR / 4));
    let mut times: Vec<_> = dense.chain((0..5000).map(|_| random.random_range(-25_567 * DAY..25_567 * DAY))).collect();
    times.sort();
    times
}

fn store(database: &Database, zone: &str) -> TimestampNanosecondArray {
    let times = TimestampNanosecondArray::from(times()).with_timezone(zone);
    database.store("s", vec![("time", Arc::new(times.clone()))]);
    times
}

#[test]
fn every_function_gives_the_one_bucket_that_holds_each_time() {
    for zone in ZONES {
        let database = Database::new();
        let times = store(&database, zone);
        for (call, width, origin) in [
            ("date_trunc('minute', time)", Width::Fixed(60 * SECOND), 0),
            ("date_trunc('HOUR', time)", Width::Fixed(HOUR), 0),
            ("date_trunc('day', time)", Width::Fixed(DAY), 0),
            ("date_trunc('week', time)", Width::Fixed(7 * DAY), FIRST_MONDAY),
            ("date_bin(INTERVAL '25' MINUTE, time)", Width::Fixed(1500 * SECOND), 0),
            ("date_bin(INTERVAL '1' DAY, time, TIMESTAMP '2001-01-01 02:30:00')", Width::Fixed(DAY), 5 * HOUR / 2),
            ("time_bucket('90m', time, '02:15')", Width::Fixed(5400 * SECOND), FIRST_MONDAY + 9 * HOUR / 4),
            ("time_bucket('1w', time)", Width::Fixed(7 * DAY), FIRST_MONDAY),
            ("time_bucket(INTERVAL '1' MONTH, time)", Width::Months(1), 0),
            ("date_bin(INTERVAL '5' MONTH, time, '1970-01-31')", Width::Months(5), 30 * DAY),
        ] {
            let buckets = Buckets::aligned(zone.parse().unwrap(), width, origin).unwrap();
            let mut last = i64::MIN;
            for (row, &time) in database.rows(&format!("SELECT {call} FROM s")).iter().zip(times.values()) {
                let bucket = buckets.containing(time);
                assert!(bucket.contains(&time) && bucket.start >= last, "{call} in {zone} at {time}");
                assert_eq!(row[0], Some(bucket.start), "{call} in {zone} at {time}");
                last = bucket.start;
            }
        }
        let late = "SELECT count(*) FROM s WHERE date_trunc('month', time) > time OR date_trunc('year', time) > time";
        assert_eq!(database.rows(late), [known([0])], "{zone}");
    }
}

#[test]
fn the_repeated_hour_is_two_buckets() {
    let database = Database::new();
    let midnight = 1_761_436_800 * SECOND;
    let times = TimestampNanosecondArray::from(vec![midnight + HOUR / 2, midnight + 3 * HOUR / 2]);
    database.store("s", vec![("time", Arc::new(times.with_timezone("Europe/Berlin")))]);
    let query = "SELECT date_trunc('hour', time), date_bin(INTERVAL '1' HOUR, time), time_bucket('1h', time) FROM s";
    assert_eq!(database.rows(query), [known([midnight; 3]), known([midnight + HOUR; 3])]);
    let query = "SELECT DISTINCT time_bucket('1d', time, '12:00'), time_bucket(INTERVAL '3' MONTH, time) FROM s";
    assert_eq!(database.text(query), "2025-10-25T12:00:00+02:00\n2025-10-01T00:00:00+02:00");
}

#[test]
fn times_before_the_origin_round_down() {
    let database = Database::new();
    let query = "SELECT time_bucket(10, t, 3) FROM (VALUES (-8), (-7), (-1), (2), (3), (NULL)) AS v(t)";
    assert_eq!(database.rows(query).concat(), [Some(-17), Some(-7), Some(-7), Some(-7), Some(3), None]);
    let query = "SELECT date_trunc('day', t), date_bin('10s', t, '1970-01-01 00:00:03'), \
        time_bucket(INTERVAL '1' YEAR, t) FROM (VALUES (TIMESTAMP '1969-12-31 23:59:52')) AS v(t)";
    assert_eq!(database.rows(query), [known([-DAY, -17 * SECOND, -365 * DAY])]);
}

#[test]
fn fast_buckets_agree_with_exact_ones_at_the_ends_of_time() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut times = vec![i64::MIN, i64::MIN + 1, -1, 0, 1, i64::MAX - 1, i64::MAX];
    times.extend((0..200).map(|_| random.random::<i64>()));
    for width in [1, 2, 3, 1 << 40, HOUR, i64::MAX / 3, i64::MAX] {
        for origin in [0, -5, i64::MIN, i64::MAX] {
            let buckets = Buckets::aligned(Tz::UTC, Width::Fixed(width), origin).unwrap();
            let exact: Vec<_> = times.iter().map(|&time| buckets.containing(time).start).collect();
            assert_eq!(buckets.starts(&times), exact, "{width} from {origin}");
        }
    }
}

#[test]
fn parts_of_dates_agree_with_arrow() {
    for zone in ZONES {
        let database = Database::new();
        let times = store(&database, zone);
        for part in ["second", "minute", "hour", "dow", "isodow", "day", "doy", "week", "month", "quarter", "year"] {
            let expected = date_part(&times, part.parse().unwrap()).unwrap();
            let batch = database
                .batch(&format!("SELECT date_part('{part}', time) AS a, EXTRACT({part} FROM time) AS b FROM s"));
            for column in batch.columns() {
                assert!(column.as_primitive::<Int32Type>() == expected.as_primitive(), "{part} in {zone}");
            }
        }
    }
}

#[test]
fn fixed_offsets_and_times_of_day_have_buckets_too() {
    let database = Database::new();
    let query = "SELECT date_trunc('hour', t), time_bucket('1d', t), time_bucket(INTERVAL '1' MONTH, t), \
        EXTRACT(HOUR FROM t), date_bin(INTERVAL '15' MINUTE, TIME '10:20:00'), time_bucket(NULL, t) \
        FROM (SELECT arrow_cast('2025-03-01 00:10:00', 'Timestamp(Nanosecond, Some(\"+05:30\"))') AS t)";
    assert_eq!(database.text(query), "2025-03-01T00:00:00+05:30\n".repeat(3) + "0\n10:15:00\nNULL");
}

#[test]
fn bad_widths_are_refused_with_their_cause() {
    let database = Database::new();
    for (arguments, cause) in [
        ("0, 5", "more than zero"),
        ("INTERVAL '-1' HOUR, now()", "more than zero"),
        ("'5m', 5", "whole number"),
        ("5, now()", "needs a unit"),
        ("'soon', now()", "is not a duration"),
        ("INTERVAL '1 month 1 day', now()", "whole months"),
        ("value, 5", "constants"),
        ("5", "time_bucket(width, time)"),
    ] {
        let error = database.error(&format!("SELECT time_bucket({arguments}) FROM range(1, 3)"));
        assert!(error.contains(cause), "{arguments}: {error}");
    }
}
