//! `markhive explore`, on both kinds of stream.

use std::fmt::Write;

use crate::support::{Sandbox, assert_near};

const HOME: &str = "\
house,time,room,fixture,litres
2,2010-02-01 21:00:00,Kitchen,Sink,9
2,2010-02-01 23:00:00,Bathroom,Toilet,6
2,2010-02-02 02:59:59,Kitchen,Sink,1
2,2010-02-02 03:00:00,Kitchen,Sink,2
2,2010-02-02 07:00:00,Bathroom,Shower,50
2,2010-02-04 06:00:00,Bathroom,Shower,40
2,2010-02-04 06:30:00,Kitchen,Sink,3
2,2010-02-04 22:00:00,Bathroom,Toilet,5
2,2010-02-06 05:00:00,Bathroom,Shower,45
3,2010-02-04 23:00:00,Kitchen,Sink,7
";

fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("home.csv", HOME);
    sandbox.run("ingest a home home.csv --entity-column house");
    sandbox
}

#[test]
fn nights_are_half_open_and_appear_when_empty() {
    let line = "explore a home \"FILTER house = 2 SIZE 9h SLIDE 24h STREAM START '2010-02-01 22:00:00'\" \
        --by room/fixture --by 'hour=0:24{0:5,5:10,10:14,14:17,17:20,20:24}' --measure 'sum(litres)' --cluster 4";
    let sandbox = home();
    assert_eq!(sandbox.column(line, "total"), [9.0, 0.0, 43.0, 5.0, 45.0]);
    assert_eq!(sandbox.column(line, "fixture=Kitchen/Sink & hour=0:5"), [3.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(sandbox.column(line, "room=Bathroom"), [6.0, 0.0, 40.0, 5.0, 45.0]);
    let clusters = sandbox.column(line, "cluster");
    assert_eq!(clusters.iter().map(|cluster| cluster.to_bits()).collect::<std::collections::BTreeSet<_>>().len(), 4);
}

#[test]
fn a_tuple_window_includes_its_closing_row() {
    let line =
        "explore a home \"W-START room = 'Bathroom' W-END room = 'Kitchen' LAST WITHIN 4h\" --measure 'sum(litres)'";
    let events = "entity,start,end,rows,total\n\
        2,2010-02-01T23:00:00Z,2010-02-02T02:59:59Z,2,7.0\n\
        2,2010-02-04T06:00:00Z,2010-02-04T06:30:00Z,2,43.0\n";
    assert_eq!(home().csv(line).replace(".0\n", "\n"), events.replace(".0\n", "\n"));
}

#[test]
fn a_series_has_several_spellings() {
    let sandbox = home();
    let plain = sandbox
        .csv("explore a home \"FILTER extract(hour FROM time) >= 6 SIZE 36h SLIDE 36h STREAM START '2010-02-02'\"");
    for series in [
        "filter HOUR(home.Time) >= 6; size 1d12h; stream start 2010-02-02 00:00:00",
        "STREAM START DATE '2010-02-02' SLIDE INTERVAL '36' HOUR FILTER hour(time) >= 6 SIZE 36 hours",
        "FILTER hour(time) >= 6 SIZE 36h STREAM START TIMESTAMP '2010-02-03 00:00:00' - INTERVAL '1' DAY",
    ] {
        assert_eq!(sandbox.csv(&format!("explore a home \"{series}\"")), plain, "{series}");
    }
    assert_eq!(&sandbox.rows("explore a home 'SIZE 1m30s.25 SLIDE 9d'")[0]["end"], "2010-02-01T21:01:30.250Z");
}

#[test]
fn hours_and_windows_follow_the_local_clock() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,v\n2025-10-26T00:30:00Z,1\n2025-10-26T01:30:00Z,2\n2025-10-26T05:30:00Z,4\n2025-10-26T21:30:00Z,8\n",
    );
    sandbox.run("ingest a s t.csv --tz Europe/Berlin");
    let nights =
        "explore a s \"SIZE 9h SLIDE 1d STREAM START TIMESTAMP '2025-10-25 22:00:00'\" --by hour --measure 'sum(v)'";
    assert_eq!(sandbox.column(nights, "total"), [7.0, 8.0]);
    assert_eq!(sandbox.column(nights, "hour=2:3"), [3.0, 0.0]);
    assert_eq!(&sandbox.rows(nights)[1]["start"], "2025-10-26T22:00:00+01:00");
    let hours =
        "explore a s \"SIZE 1h STREAM START DATE '2025-10-26' STREAM END '2025-10-26 04:00'\" --measure 'sum(v)'";
    assert_eq!(sandbox.column(hours, "total"), [0.0, 0.0, 1.0, 2.0, 0.0]);
}

#[test]
fn a_date_names_the_night_that_starts_on_it() {
    let nights = "explore a home \"FILTER house = 2 SIZE 9h SLIDE 24h STREAM START '2010-02-01 22:00'\" \
        --measure 'sum(litres)' --top 1 --like";
    let sandbox = home();
    for start in ["2010-02-03", "2010-02-03T22:00:00"] {
        assert_eq!(sandbox.column(&format!("{nights} entity=2,start={start}"), "total"), [45.0]);
    }
}

#[test]
fn a_file_gives_a_hierarchy() {
    let sandbox = home();
    sandbox.write("uses.csv", "use,kind,fixture\nhygiene,wash,Shower\nhygiene,,Toilet\ngarden,,Hose\n");
    let line = "explore a home 'FILTER house = 2 SIZE 30d' --by uses.csv --measure 'sum(litres)'";
    let sums = ["total", "all", "use=hygiene", "kind=hygiene/wash", "fixture=hygiene/Toilet", "fixture=garden/Hose"];
    assert_eq!(sums.map(|name| sandbox.column(line, name)[0]), [161.0, 146.0, 146.0, 135.0, 11.0, 0.0]);
    sandbox.write("twice.csv", "use,fixture\na,Sink\nb,Sink\n");
    sandbox.refuses("explore a home 'SIZE 1d' --by twice.csv", &["twice.csv:3", "`Sink`", "line 2"]);
    sandbox.write("other.csv", "use,tap\na,Sink\n");
    sandbox.refuses("explore a home 'SIZE 1d' --by other.csv", &["other.csv", "`tap`"]);
}

#[test]
fn a_files_values_are_read_as_their_columns_type() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,level,floor,open\n1,1,2,true\n2,2.5,2,false\n3,1,7,true\n4,,8,true\n");
    sandbox.run("ingest a s t.csv");
    for (file, rows) in [
        ("band,level\nin,1\nin,(null)\nout,2.50\n", [3.0, 1.0]),
        ("band,floor\nin,2.0\nout,07\n", [2.0, 1.0]),
        ("band,open\nin,True\nout,FALSE\n", [3.0, 1.0]),
    ] {
        sandbox.write("bands.csv", file);
        let count = |name| sandbox.column("explore a s 'SIZE 9' --by bands.csv", name)[0];
        assert_eq!(["band=in", "band=out"].map(count), rows, "{file}");
    }
    sandbox.write("twice.csv", "band,level\nin,1\nout,1.0\n");
    sandbox.refuses("explore a s 'SIZE 9' --by twice.csv", &["twice.csv:3", "line 2"]);
}

#[test]
fn mistakes_are_named() {
    let sandbox = home();
    for (arguments, parts) in [
        ("''", &["no windows", "SIZE 1d"][..]),
        ("'SIZE 1d SIZE 2d'", &["SIZE is given twice", "^"]),
        ("'SIZE 0s'", &["more than zero"]),
        ("'SIZE 5'", &["no unit"]),
        ("'SIZE 1d WITHIN 2h'", &["WITHIN is not for"]),
        ("'W-START true W-END true'", &["WITHIN is missing"]),
        ("'SIZ 1d'", &["expected FILTER, SIZE", "SIZ"]),
        ("'FILTER rooom = 1 SIZE 1d'", &["no column `rooom`", "`room`"]),
        ("'FILTER litres SIZE 1d'", &["not true or false"]),
        ("'FILTER sum(litres) > 1 SIZE 1d'", &["aggregate"]),
        ("'FILTER random() < 0.5 SIZE 1d'", &["random()"]),
        ("'SIZE 1d STREAM START 5'", &["STREAM START needs"]),
        ("'SIZE 1d STREAM START 2010-02-03 STREAM END 2010-02-02'", &["not after"]),
        ("'SIZE 1d' --measure litres", &["--measure", "not a call of an aggregate"]),
        ("'SIZE 1d' --by room/fixtur", &["`fixtur`", "`fixture`"]),
        ("'SIZE 1d' --by room,fixture", &["several columns", "with /"]),
        ("'SIZE 1d STREAM START 2011-01-01' --cluster 4", &["no events", "STREAM START"]),
        ("'FILTER house = 3 SIZE 1d' --cluster 4", &["more events than 1"]),
        ("'SIZE 1d' --by room=0:5", &["no ranges"]),
        ("'SIZE 1d' --by 'hour={0:6,5:9}'", &["overlap at 5"]),
        ("'SIZE 1d' --by 'hour=0:12{6:18}'", &["6:18 is not inside 0:12"]),
        ("'SIZE 1d' --by 'hour={0:25}'", &["`25` is not an hour"]),
        ("'SIZE 1d' --by 'litres={0:5'", &["expected `,` or `}`"]),
        ("'SIZE 1d' --by litres=0:1e9/1", &["10000 ranges"]),
        ("'SIZE 1d' --by litres=0:1000/1 --by hour", &["24000 features", "roll up"]),
        ("'SIZE 1d' --by room --slice Kichen", &["--slice", "`Kitchen`"]),
        ("'SIZE 1d' --by room --drill-down Kitchen", &["nothing more"]),
        ("'SIZE 1d' --by hour --by litres=0:9/1 --slice 3:4", &["`hour=3:4`, `litres=3:4`"]),
        ("'SIZE 1d' --pattern 'a b'", &["needs a Markov stream"]),
    ] {
        sandbox.refuses(&format!("explore a home {arguments}"), parts);
    }
}

#[test]
fn events_stream_out_within_the_memory_budget() {
    let sandbox = home();
    // 370,000 events of 105 numbers each take 300 MB.
    let line =
        "explore a home 'FILTER house = 2 SIZE 1s' --by fixture --by hour --hybrid --memory 64MiB -o events.parquet";
    let (_, peak) = sandbox.run_measured(line);
    assert!(peak.is_none_or(|bytes| bytes < 64 << 20), "{peak:?}");
    assert_eq!(sandbox.column("sql -c \"SELECT sum(total) AS n FROM 'events.parquet'\"", "n"), [9.0]);
}

/// Two sleepers, each with a gap in the night, in steps of ten minutes.
fn sleep() -> Sandbox {
    let (sandbox, mut rows) = (Sandbox::new(), "entity,time,wake,light,rem\n".to_owned());
    for (name, step) in ["ada", "bob"].into_iter().flat_map(|name| (0..1300).map(move |step| (name, step))) {
        let (wake, light) = (f64::from((step * 7 + name.as_bytes()[0] as u32) % 11) / 20.0, f64::from(step % 5) / 10.0);
        if !(500..520).contains(&step) {
            writeln!(rows, "{name},{step},{wake},{light},{:.2}", 1.0 - wake - light).unwrap();
        }
    }
    sandbox.write("m.csv", rows);
    sandbox.write("moves.csv", "wake,light,rem\n0.7,0.25,0.05\n0.1,0.7,0.2\n0.1,0.1,0.8\n");
    sandbox.run("import a sleep --marginals m.csv --matrix moves.csv --step 10m --start 2025-03-01 --max-gap 1h --group asleep=light,rem");
    sandbox
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let shares: Vec<_> = found.iter().zip(expected).map(|(found, expected)| (found + 1.0) / (expected + 1.0)).collect();
    assert_near(&shares, &vec![1.0; found.len().max(expected.len())]);
}

#[test]
fn a_markov_streams_features_are_what_summary_and_match_expect() {
    let sandbox = sleep();
    let days = "explore a sleep 'SIZE 1d' --measure minutes --pattern 'waking=@asleep wake' --pattern 'wake .* rem'";
    for (feature, state) in [("state=wake", "wake"), ("group=asleep", "@asleep")] {
        assert_close(
            &sandbox.column(days, feature),
            &sandbox.column(&format!("summary a sleep --per 1d --unit 1m --states {state}"), "time"),
        );
    }
    for (feature, pattern) in [("pattern=waking", "@asleep wake"), ("pattern=wake .* rem", "wake .* rem")] {
        assert_close(
            &sandbox.column(days, feature),
            &sandbox.column(&format!("match a sleep '{pattern}' --per 1d"), "expected"),
        );
    }
    assert_close(
        &sandbox.column(days, "total"),
        &sandbox.column(days, "rows").iter().map(|steps| steps * 10.0).collect::<Vec<_>>(),
    );

    let halves = "explore a sleep \"FILTER entity = 'bob' SIZE 1d STREAM START '2025-03-02' STREAM END '2025-03-04'\" \
        --by hour=0:24/12 --hybrid --slice light --measure steps --pattern 'waking=@asleep wake'";
    let scope = "--entity bob --since 2025-03-02 --until 2025-03-04 --per 12h";
    let afternoons =
        |line: String, column| sandbox.column(&line, column).into_iter().skip(1).step_by(2).collect::<Vec<_>>();
    let rem = afternoons(format!("summary a sleep {scope} --unit step --states rem"), "time");
    assert_close(&sandbox.column(halves, "group=asleep & hour=12:24"), &rem);
    let wakings = afternoons(format!("match a sleep '@asleep wake' {scope}"), "expected");
    assert_close(&sandbox.column(halves, "pattern=waking & hour=12:24"), &wakings);
}

#[test]
fn a_markov_series_tests_probabilities_and_not_states() {
    let sandbox = sleep();
    let filtered = sandbox.column("explore a sleep 'FILTER wake > 0.27 SIZE 30d' --measure steps", "state=rem");
    let query = "SELECT sum(b.p) AS p FROM sleep a JOIN sleep b USING (entity, time) \
        WHERE a.state = 'wake' AND a.p > 0.27 AND b.state = 'rem' GROUP BY entity ORDER BY entity";
    assert_close(&filtered, &sandbox.column(&format!("sql a -c \"{query}\""), "p"));
    let spells = "explore a sleep 'W-START wake > 0.47 W-END wake < 0.02 WITHIN 4h' --measure steps";
    assert!(!sandbox.rows(spells).is_empty());
    assert_close(&sandbox.column(spells, "total"), &sandbox.column(spells, "rows"));
    sandbox.refuses("explore a sleep \"FILTER state = 'rem' SIZE 1d\"", &["no one state", "> 0.5", "--dice"]);
    sandbox.refuses("explore a sleep 'SIZE 1d' --measure 'sum(p)'", &["expected times", "--pattern"]);
    sandbox.refuses("explore a sleep 'SIZE 1d' --group x=wake,rem --group y=wake,light", &["overlap"]);
}
