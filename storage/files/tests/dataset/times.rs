//! Finding and reading the time column.

use arrow::array::{Int64Array, StringArray};
use markhive_types::time::Tz;

use crate::*;

fn formatted(format: &str) -> ReadOptions {
    ReadOptions { time_format: Some(format.to_owned()), ..timed() }
}

#[test]
fn spellings_of_one_instant_agree() {
    for time in [
        "2008-02-25 13:05:00",
        "2008-02-25T14:05:00.000+01:00",
        "25-Feb-2008 13:05:00",
        "Mon Feb 25 13:05:00 +0000 2008",
        "2/25/2008 1:05 PM",
        "2/25/08 13:05",
        "25/02/2008 13:05",
        "25.02.2008 13:05",
        "20080225130500",
        "1203944700",
        "1203944700.0",
        "1.2039447e9",
        "1203944700000",
        "1203944700000000",
        "1203944700000000000",
    ] {
        for text in [format!("v;Time\nx;{time}\n"), format!("{time};2.5\n{time};3.5\n")] {
            assert_eq!(events(&text).time(0), "2008-02-25T13:05:00Z", "{text}");
        }
    }
    assert_eq!(events("date,v\n20080225,1\n").time(0), "2008-02-25T00:00:00Z");
    assert_eq!(events("ts,v\n1203944700.123456789,1\n").time(0), "2008-02-25T13:05:00.123456789Z");
    assert_eq!(
        events(parquet(vec![("ts", Arc::new(Int64Array::from(vec![1_203_944_700])))])).time(0),
        "2008-02-25T13:05:00Z"
    );
    assert_eq!(
        events(parquet(vec![("at", Arc::new(StringArray::from(vec!["25.02.2008"])))])).time(0),
        "2008-02-25T00:00:00Z"
    );
}

#[test]
fn the_column_is_found_by_name_and_then_by_its_values() {
    let found = |text| events(text).shape.time.unwrap();
    assert_eq!(found("updated,Start time\n2024-03-01,2024-03-02\n"), 1);
    assert_eq!(found("id,start,seen\n1551112805,Paris,2024-03-02\n"), 2);
    assert_eq!(found("id,created_at\n1551112805,1551112806\n"), 1);
    assert_eq!(events("v,step\na,3\n").columns(), "v:Utf8 step:Int64");
    assert_eq!(events("time,v\n").columns(), "time:Timestamp v:Null");
    assert_error(load("id,v\n1551112805,2\n", &timed()), &["no time column", "--time-column", "--table"]);
    assert_error(load("time,v\nsoon,2\n", &timed()), &["data:2", "`soon`", "--time-format", "--table"]);
    assert_error(load("time,v\n0.5,2\n", &timed()), &["--time-format unix"]);

    let options = ReadOptions { time: TimeColumn::Named("B".into()), tz: Some(Tz::Asia__Tokyo), ..timed() };
    let loaded = load("entity,time,b\n7,2024-03-01,2024-03-02 09:00\n", &options).unwrap();
    assert_eq!(loaded.rows(), ["7|2024-03-01|2024-03-02T09:00:00+09:00"]);
    assert_eq!(loaded.notices, "time from `b`, written like `2024-03-02 09:00`, in Asia/Tokyo; entity from `entity`\n");
}

#[test]
fn the_unit_is_that_of_most_times() {
    let loaded = events("time,v\n0,1\n1551112805000,2\n1551112806000,3\n");
    assert_eq!([loaded.time(0), loaded.time(1)], ["1970-01-01T00:00:00Z", "2019-02-25T16:40:05Z"]);
    loaded.assert_notice("Unix time in milliseconds");
    let late = events(format!("time,v\n{}{}", "0,1\n".repeat(10_000), "1551112805,1\n".repeat(20_000)));
    assert_eq!(late.time(10_000), "2019-02-25T16:40:05Z");
    assert_error(load("time\n1551112805000\n1551112805\n1551112805000\n", &timed()), &["data:3", "in milliseconds"]);
    assert_eq!(load("time\n1551112805\n", &formatted("integer")).unwrap().time(0), "1551112805");
    assert_eq!(load("time\n1.5\n", &formatted("unix_ms")).unwrap().time(0), "1970-01-01T00:00:00.001500Z");
}

#[test]
fn the_whole_column_settles_day_or_month() {
    let doubtful = format!("date,v\n{}", "01/02/2024,1\n".repeat(MANY));
    let with = |other: &str| load_files(&[("a", doubtful.clone()), ("b", format!("{doubtful}{other}"))], &timed());
    assert_eq!(with("13/02/2024,1\n").unwrap().time(0), "2024-02-01T00:00:00Z");
    assert_eq!(with("02/13/2024,1\n").unwrap().time(0), "2024-01-02T00:00:00Z");
    assert_error(with(""), &["a:2", "day or the month", "--time-format"]);
    assert_error(with("13/02/2024,1\n02/13/2024,1\n"), &["has the day first", "has the month first", "--time-format"]);
    let loaded = load("start,end\n01/02/2024 10h30,03/02/2024\n", &formatted("%d/%m/%Y %Hh%M")).unwrap();
    assert_eq!(loaded.rows(), ["2024-02-01T10:30:00Z|2024-02-03"]);
}

#[test]
fn a_time_of_day_finds_its_date() {
    for text in ["Date,Time,v\n13/02/2024,17:24:00,1\n", "time,day\n17:24,2024-02-13\n", "2024-02-13 17:24:00 1\n"] {
        assert_eq!(events(text).time(0), "2024-02-13T17:24:00Z", "{text}");
    }
    assert_eq!(events("date,duration\n2024-02-13,00:05:00\n").time(0), "2024-02-13T00:00:00Z");
    let loaded =
        load_files(&[("day_2017-02-01.csv", ",v\n00:00:08,1\n"), ("20170202.csv", ",v\n00:00:09,1\n")], &timed())
            .unwrap();
    assert_eq!(loaded.rows(), ["2017-02-01T00:00:08Z|1", "2017-02-02T00:00:09Z|1"]);
    loaded.assert_notice("the date in the file's name");
    assert_error(load("time,v\n10:00,1\n", &timed()), &["times of day", "--table"]);
}

#[test]
fn a_short_year_may_come_first() {
    let text = format!("date,v\n{}25/03/15,2\n", "25/03/14,1\n".repeat(9000));
    assert_error(load(&text, &timed()), &["data:2", "day or the year", "'%d/%m/%y' or '%y/%m/%d'"]);
    assert_eq!(load(&text, &formatted("%y/%m/%d")).unwrap().time(0), "2025-03-14T00:00:00Z");
    assert_eq!(load(&text, &formatted("%d/%m/%y")).unwrap().time(0), "2014-03-25T00:00:00Z");
    table(&text).assert_notice("day or the year");
    events("date,v\n25/03/14,1\n26/03/14,2\n")
        .assert_notice("read as 2014-03-25; if its year is first, name the order");
}

#[test]
fn the_suggested_formats_fit() {
    for (time, ending) in [("", ""), (" 10:30", " %H:%M"), (" 1:30:05 PM", " %I:%M:%S %p")] {
        let text = format!("date,v\n04/05/2025{time},1\n");
        let [day, month] = ["%d/%m/%Y", "%m/%d/%Y"].map(|date| format!("{date}{ending}"));
        assert_error(load(&text, &timed()), &[&format!("--time-format '{day}' or '{month}'")]);
        assert!(load(&text, &formatted(&day)).unwrap().time(0).starts_with("2025-05-04"));
        assert!(load(&text, &formatted(&month)).unwrap().time(0).starts_with("2025-04-05"));
    }
}
