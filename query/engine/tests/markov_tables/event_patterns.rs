//! Patterns over events, against the same steps as a Markov stream in which everything is certain.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use markhive_engine::{EventStream, MarkovStream, MarkovTable, MatchOptions, MatchSource, Plan, match_events, matches};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::tables::assert_conditions_lose_nothing;
use super::{Fixture, lines};

fn on(state: &str) -> MatchOptions {
    MatchOptions { state: Some(state.to_owned()), ..MatchOptions::default() }
}

fn found(stream: &Arc<EventStream>, pattern: &str, options: &MatchOptions) -> Vec<String> {
    lines(match_events(stream, pattern, options, &Context::default()).unwrap().0)
}

fn refusal(stream: &Arc<EventStream>, pattern: &str, options: &MatchOptions) -> String {
    match_events(stream, pattern, options, &Context::default()).err().unwrap().to_string()
}

/// Appends the same steps to both streams. A null is the Markov stream's state `null`.
fn append(fixture: &Fixture, entities: usize, steps: Range<i64>) -> (Arc<EventStream>, Arc<MarkovStream>) {
    let mut rng = Rng::seed_from_u64(steps.end as u64);
    let (mut events, mut certain) = ("who,time,room\n".to_owned(), "entity,time,state,p\n".to_owned());
    for (entity, time) in steps.flat_map(|step| (0..entities).map(move |entity| (entity, 3 * step))) {
        let state = ["a", "a", "a", "b", "b", "c", ""][rng.random_range(0..7)];
        writeln!(events, "e{entity},{time},{state}").unwrap();
        writeln!(certain, "e{entity},{time},{},1", if state.is_empty() { "null" } else { state }).unwrap();
    }
    (fixture.ingest("events", &events), fixture.import("certain", &certain))
}

fn assert_same(streams: &(Arc<EventStream>, Arc<MarkovStream>), pattern: &str, options: MatchOptions) {
    let expected = lines(matches(&streams.1, pattern, &options, &Context::default()).unwrap().0);
    let options = MatchOptions { state: Some("ROOM".to_owned()), ..options };
    assert!(found(&streams.0, pattern, &options) == expected, "`{pattern}` with {options:?}");
}

#[test]
fn random_queries_agree_with_a_certain_markov_stream() {
    let (fixture, mut rng) = (Fixture::new(), Rng::seed_from_u64(3));
    append(&fixture, 12, 0..150);
    let streams = append(&fixture, 9, 150..200);
    let patterns = [
        "a",
        "a b+ c",
        "(^ | [^a]) a{2,}",
        "[^b] $",
        "^ . . | c c $ | b b b",
        "a .{0,4} c",
        "@x [^@x]* c",
        "^ .+ $",
        "a ^ b",
    ];
    for round in 0..400 {
        let mut pick =
            |choices: &[&str]| choices.get(rng.random_range(0..2 * choices.len())).map(|&text| text.to_owned());
        let (per, since, until) =
            (pick(&["all", "1", "50"]), pick(&["0", "100", "447"]), pick(&["447", "448", "597", "9999"]));
        let options = MatchOptions {
            entities: [pick(&["e1", "e10"]), pick(&["e11"])].into_iter().flatten().collect(),
            origin: pick(&["7"]).filter(|_| per.as_deref() == Some("50")),
            per: per.map(|per| per.parse().unwrap()),
            min_p: pick(&["0", "0.5", "1"]).map(|p| p.parse().unwrap()),
            top: pick(&["0", "5", "100"]).map(|count| count.parse().unwrap()),
            groups: vec!["x=a,b".parse().unwrap()],
            plan: Plan::ALL[round % 4],
            since,
            until,
            ..MatchOptions::default()
        };
        assert_same(&streams, patterns[round % patterns.len()], options);
    }
    for (per, kinds) in [(None, "tif"), (Some("20".parse().unwrap()), "tiiff")] {
        let (source, options) = (MatchSource::Events(streams.0.clone()), MatchOptions { per, ..on("room") });
        assert_conditions_lose_nothing(
            &MarkovTable::Matches { source, pattern: "a b | a $".to_owned(), options },
            kinds,
        );
    }
}

#[test]
fn long_runs_and_huge_automata_agree_too() {
    let fixture = Fixture::new();
    let streams = append(&fixture, 6, 0..70_000);
    for pattern in ["a .{20} b", "c c c .* b b b b b b", "c c c c | . $"] {
        assert_same(&streams, pattern, MatchOptions::default());
    }
    assert_same(&streams, "a b c", MatchOptions { per: "10000".parse().ok(), ..MatchOptions::default() });
    let plan = match_events(&streams.0, "a", &on("room"), &Context::default()).unwrap().1.to_string();
    assert!(plan.contains(" parts\n"), "{plan}");
    // With so little memory, the automaton is forgotten many times over.
    let small = Context::default().with_memory(64 << 20).unwrap();
    let rows = lines(match_events(&streams.0, "a .{20} b", &on("room"), &small).unwrap().0);
    assert!(rows == found(&streams.0, "a .{20} b", &on("room")));
}

#[test]
fn ties_keep_load_order_and_any_plain_column_can_be_the_state() {
    let fixture = Fixture::new();
    let stream = fixture.ingest("log", "time,kind,code,ok\n1,b,200,true\n1,a,-1,false\n2,,404,\n3,b,200,true\n");
    let times = |pattern, state| -> Vec<_> {
        found(&stream, pattern, &on(state)).iter().map(|line| line.rsplit_once(',').unwrap().0.to_owned()).collect()
    };
    assert!(times("a b", "kind").is_empty());
    assert_eq!(times("b a", "kind"), ["log,1"]);
    assert_eq!(times("a [^a b] b", "kind"), ["log,3"]);
    assert_eq!(times("-1 404", "code"), ["log,2"]);
    assert_eq!(times("false . true", "ok"), ["log,3"]);
}

#[test]
fn numbered_entities_are_text_in_their_stored_order() {
    let fixture = Fixture::new();
    let stream = fixture.ingest("log", "who,time,kind\n10,1,a\n9,1,a\n");
    let entities = |options| -> Vec<_> {
        found(&stream, "a", &options).iter().map(|line| line.split(',').next().unwrap().to_owned()).collect()
    };
    assert_eq!(entities(on("kind")), ["9", "10"]);
    assert_eq!(entities(MatchOptions { entities: vec!["10".to_owned()], ..on("kind") }), ["10"]);
    let table =
        MarkovTable::Matches { source: MatchSource::Events(stream), pattern: "a".to_owned(), options: on("kind") };
    assert!(!table.is_ordered());
}

#[test]
fn durations_need_an_even_step() {
    let fixture = Fixture::new();
    let rows = "time,kind\n2025-01-01 00:00:00,a\n2025-01-01 00:01:00,a\n2025-01-01 00:02:00,b\n";
    assert!(found(&fixture.ingest("log", rows), "a{2m} b", &on("kind"))[0].starts_with("log,2025-01-01T00:02:00Z,1"));
    let uneven = fixture.ingest("log", "time,kind\n2025-01-01 00:02:00,a\n");
    assert!(refusal(&uneven, "a{2m} b", &on("kind")).contains("an even step apart"));
}

#[test]
fn mistakes_are_named() {
    let fixture = Fixture::new();
    let stream = fixture.ingest("log", "who,time,room,heat\nada,1,kitchen,0.5\nada,2,living room,0.7\n");
    for (pattern, options, expected) in [
        ("kitchen kichen", on("room"), "there is no state `kichen`; did you mean `kitchen`?"),
        ("living room", on("room"), "put the whole name in double quotes"),
        ("kitchen (", on("room"), "expected a state"),
        ("kitchen", MatchOptions::default(), "name it with --state, or state => in SQL: the choices are `room`"),
        ("kitchen", on("rom"), "has no column `rom`; did you mean `room`?"),
        ("kitchen", on("heat"), "holds neither text, integers nor booleans"),
        ("kitchen", MatchOptions { entities: vec!["adda".to_owned()], ..on("room") }, "did you mean `ada`?"),
        ("@g", MatchOptions { groups: vec!["g=kichen".parse().unwrap()], ..on("room") }, "did you mean `kitchen`?"),
    ] {
        let error = refusal(&stream, pattern, &options);
        assert!(error.contains(expected), "{error}");
    }
    let markov = fixture.import("certain", "a,b\n1,0\n");
    assert!(
        matches(&markov, "a", &on("room"), &Context::default())
            .err()
            .unwrap()
            .to_string()
            .contains("leave out --state")
    );
}
