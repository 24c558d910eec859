//! Composite events, row patterns and rules, between statements and through the command.

use super::{values, with_rules};

#[test]
fn a_named_event_is_an_interval_to_later_statements() {
    let sandbox = with_rules(
        "CREATE EVENT bc AS SEQ(s b WHERE kind = 'b', s c WHERE kind = 'c') PER k WITHIN 9;
        CREATE STREAM m AS SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k PATTERN (B X? C)
            DEFINE B AS kind = 'b', X AS kind = 'a', C AS kind = 'c');
        CREATE RULE named ON SEQ(s a WHERE kind = 'a', bc) PER k WITHIN 9 DO PRINT;
        CREATE RULE matched ON SEQ(s a WHERE kind = 'a', m) PER k WITHIN 9 DO PRINT;
        CREATE RULE nested ON SEQ(s a WHERE kind = 'a', SEQ(s b WHERE kind = 'b', s c WHERE kind = 'c')) PER k WITHIN 9
            DO PRINT",
    );
    // For x the `a` is inside the interval, though before its end.
    sandbox.write("s.csv", "time,k,kind\n1,x,b\n2,x,a\n2,y,a\n3,y,b\n4,x,c\n5,y,c\n");
    let printed = sandbox.run("watch rules.sql --source s=s.csv").stdout;
    assert_eq!(values(&printed, "rule"), r#""named" "matched" "nested""#);
    assert_eq!([values(&printed, "k"), values(&printed, "start")], [r#""y" "y" "y""#, "2 2 2"]);
}

#[test]
fn results_of_many_keys_in_one_turn_are_paired_by_key() {
    let sandbox = with_rules(
        "CREATE STREAM counts AS SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 10 SLIDE 10] GROUP BY k;
        CREATE RULE rise ON SEQ(counts a, counts b WHERE n > a.n) PER k WITHIN 99 POLICY recent DO PRINT",
    );
    sandbox.write("s.csv", "time,k\n1,x\n2,y\n3,y\n4,z\n21,x\n22,x\n23,y\n24,z\n25,z\n26,z\n");
    let printed = sandbox.run("watch rules.sql --source s=s.csv").stdout;
    assert_eq!([values(&printed, "k"), values(&printed, "b_n")], [r#""x" "z""#, "2 3"]);
}

#[test]
fn absolute_timers_keep_their_local_hour() {
    let sandbox = with_rules("CREATE RULE missed ON NOT(AT '08:00', pills, AT '10:00') WITHIN 2h DO PRINT");
    sandbox.write("pills.csv", "time\n2025-03-28 07:00\n2025-03-28 08:00\n2025-03-29 10:00\n2025-03-31 09:59\n");
    let printed = sandbox.run("watch rules.sql --source pills=pills.csv --tz Europe/Berlin").stdout;
    assert_eq!(values(&printed, "end"), r#""2025-03-29T10:00:00+01:00" "2025-03-30T10:00:00+02:00""#);
}

#[cfg(unix)]
#[test]
fn what_a_program_prints_stays_out_of_the_results() {
    let sandbox = with_rules("CREATE RULE r ON s IF v > 1 DO PRINT, RUN 'tee' '-a' 'seen; rm'");
    sandbox.write("s.csv", "time,v\n1,1\n2,2\n3,3\n");
    assert_eq!(sandbox.run("watch rules.sql --source s=s.csv").stdout, "{\"time\":2,\"v\":2}\n{\"time\":3,\"v\":3}\n");
    assert_eq!(values(&std::fs::read_to_string(sandbox.path("seen; rm")).unwrap(), "v"), "2 3");
}
