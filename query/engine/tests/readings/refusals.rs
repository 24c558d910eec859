//! Bad rows and options.

use super::{Fixture, assert_refused};

#[test]
fn fitting_names_the_fault() {
    let fixture = Fixture::new();
    let stray = "time,id\n2025-03-01 10:00,a\n1970-01-01 00:00,b\n";
    let cases: [(&str, &str, &[&str]); 11] = [
        ("time,id\n1,a\n1,b\n", "observe=id", &["rows.csv:3: entity `rows` at time 1", "given twice", "--step"]),
        (
            "time,end,id\n1,2,a\n5,4,b\n",
            "step=1 pivot=id end-column=end",
            &["rows.csv:3:", "ends at 4, before it starts"],
        ),
        (stray, "step=1m pivot=id", &["rows.csv:2:", "a gap of 20148d10h", "--max-gap"]),
        (stray, "step=1s pivot=id max-gap=none", &["a gap of 20148d10h", "the limit is"]),
        (stray, "step=5 pivot=id", &["--step", "has no unit"]),
        (stray, "pivot=id", &["need --step"]),
        ("time,id,v\n1,a,ajar\n", "step=1 pivot=id observe=v", &["rows.csv:2:", "`ajar`"]),
        ("time,v\n1,0.5\n2,inf\n", "observe=v", &["rows.csv:3:", "at time 2", "infinite"]),
        ("time,level\n1,0.5\n", "step=1 observe=level gather=levle=mean", &["did you mean `level`?"]),
        ("entity,time,id\nada,1,a\n", "observe=id entity=adda", &["did you mean `ada`?"]),
        ("time,id\n1,a\n", "observe=id since=2", &["no readings in this period"]),
    ];
    for (rows, flags, parts) in cases {
        assert_refused(fixture.fit(fixture.file("rows.csv", rows), flags), parts);
    }
}

#[test]
fn inferring_keeps_to_the_model() {
    let fixture = Fixture::new();
    let rows = fixture.file("rows.csv", "time,id,n\n1,a,1\n14,b,3\n25,a,0\n");
    fixture.fit(rows.clone(), "step=10 pivot=id").unwrap();
    let new = fixture.file("new.csv", "time,id,n\n1,a,1\n14,c,-2\n");
    assert_refused(fixture.infer(new.clone(), |_| ()), &["new.csv:3:", "time 14", "never seen the sensor `c`"]);
    assert_refused(fixture.infer(rows.clone(), |options| options.input.step = "5".parse().ok()), &["--step"]);
    for (flags, time) in [("", "time 14"), ("step=10", "time 10")] {
        fixture.fit(rows.clone(), &format!("observe=n:poisson {flags}")).unwrap();
        assert_refused(fixture.infer(new.clone(), |_| ()), &["new.csv:3:", time, "negative"]);
    }
}
