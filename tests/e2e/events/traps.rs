//! Wrong answers that other databases have given.

use super::ingested;
use crate::support::lines;

#[test]
fn the_repeated_hour_is_two_buckets() {
    let sandbox = ingested("time,state\n2025-10-26T00:30:00Z,a\n2025-10-26T01:30:00Z,a\n", "--tz Europe/Berlin");
    let hours = ["2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00"];
    for bucket in ["date_trunc('hour', time)", "date_bin(INTERVAL '1' HOUR, time)"] {
        let counts = sandbox.sql(&format!("SELECT {bucket} AS start, count(*) FROM s GROUP BY 1 ORDER BY 1"));
        assert_eq!(counts, format!("{},1\n{},1", hours[0], hours[1]), "{bucket}");
    }
    let buckets = sandbox.rows("match hive s a --state state --per 1h");
    assert_eq!(buckets.iter().map(|row| &row["start"]).collect::<Vec<_>>(), hours);
}

#[test]
fn buckets_before_the_origin_round_down() {
    let sandbox = ingested("time,state\n-8,a\n-7,a\n-1,a\n2,a\n3,a\n", "");
    assert_eq!(sandbox.column("match hive s a --state state --per 10 --origin 3", "start"), [-17.0, -7.0, 3.0]);
    let bucket = "date_bin(INTERVAL '10' SECOND, to_timestamp(time), TIMESTAMP '1970-01-01 00:00:03')";
    assert_eq!(sandbox.sql(&format!("SELECT to_unixtime({bucket}) FROM s")), "-17\n-7\n-7\n-7\n3");
}

#[test]
fn a_guess_never_merges_keys() {
    // The telling values come long after any sample.
    let rows = (0..200_000).map(|time| format!("{time},7")).chain(["-1,007".to_owned(), "-2,07".to_owned()]);
    let sandbox = ingested(&lines("time,tag", rows), "");
    for table in ["s", "'in.csv'"] {
        let tags = sandbox.sql(&format!("SELECT tag, count(*) FROM {table} GROUP BY tag ORDER BY tag"));
        assert_eq!(tags, "007,1\n07,1\n7,200000");
    }
}

#[test]
fn minimum_and_maximum_do_not_hide_nan_or_null() {
    let sandbox = ingested("time,v\n1,7.0\n2,NaN\n3,7.0\n4,\n", "");
    sandbox.run("export hive s --output s.parquet");
    for table in ["s", "'s.parquet'"] {
        for (filter, times) in [("v <> 7", "2"), ("v > 7", "2"), ("NOT v <= 7", "2"), ("v IS NULL", "4"), ("v < 7", "")]
        {
            assert_eq!(sandbox.sql(&format!("SELECT time FROM {table} WHERE {filter}")), times, "{filter}");
        }
    }
}
