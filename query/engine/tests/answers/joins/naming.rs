//! What `--join` and a pattern may name, and what is refused.

use markhive_datasets::random::Run;
use markhive_engine::{Group, MatchOptions, Report};

use super::{ask, strings};
use crate::worlds::{Fixture, Form, TimedRun, World};

/// Entities that toss a coin between two states at each time.
pub fn even_odds(entities: &[&str], times: &[i64]) -> World {
    let run = Run::steady(&[0.5; 2], &[vec![0.5; 2], vec![0.5; 2]], times.len());
    let timed = |&entity: &&str| TimedRun { entity: entity.to_owned(), times: times.to_vec(), run: run.clone() };
    World { states: 2, form: Form::Independent, runs: entities.iter().map(timed).collect() }
}

fn joining(joins: &[&str]) -> MatchOptions {
    MatchOptions { joins: strings(joins), ..MatchOptions::default() }
}

#[test]
fn partners_are_entities_or_streams() {
    let fixture = Fixture::default();
    let stream = fixture.store("rooms", &even_odds(&["anna", "bob", "carl j"], &[0]));
    fixture.store("calls", &even_odds(&["anna", "bob", "zoe"], &[0]));
    let subjects = |pattern, joins: &[&str]| ask(&stream, pattern, &joining(joins)).unwrap().texts("entity");
    assert_eq!(subjects("=anna", &["anna"]), ["bob", "carl j"]);
    assert_eq!(subjects("\"carl j\":s0", &["carl j"]), ["anna", "bob"]);
    assert_eq!(subjects("calls:s1", &["calls"]), ["anna", "bob"]);
    assert_eq!(subjects("z:s1", &["z=calls/zoe"]), ["anna", "bob", "carl j"]);
    assert_eq!(subjects("own=her", &["own=calls", "her=calls/anna"]), ["bob"]);

    let groups = vec![Group { name: "one".to_owned(), states: strings(&["s1"]) }];
    let grouped = ask(&stream, "@one & calls:@one", &MatchOptions { groups, ..joining(&["calls"]) }).unwrap();
    assert_eq!(grouped.numbers("p"), [Some(0.25); 2]);

    let crowd = ask(&stream, "=calls", &MatchOptions { report: Report::Across, ..joining(&["calls"]) }).unwrap();
    assert_eq!(crowd.numbers("p"), [0.25, 0.5, 0.25].map(Some));

    fixture.store("calls", &even_odds(&["bob"], &[0]));
    assert_eq!(subjects("calls:s1", &["calls"]), ["bob"]);
}

#[test]
fn doubtful_joins_are_refused() {
    let fixture = Fixture::default();
    fixture.store("bob", &even_odds(&["anna"], &[0, 2]));
    fixture.store("odd", &even_odds(&["anna", "carl"], &[1, 3]));
    let stream = fixture.store("rooms", &even_odds(&["anna", "bob", "carl"], &[0, 2]));
    let only = |entity, joins| MatchOptions { entities: strings(&[entity]), ..joining(joins) };
    let pairs = MatchOptions { report: Report::Pairs, ..joining(&["anna"]) };
    for (pattern, options, message) in [
        ("=bob", joining(&["bob"]), "write --join bob=rooms/bob or --join bob=bob/"),
        ("=ana", joining(&["ana"]), "did you mean `anna`?"),
        ("=ana", joining(&["anna"]), "there is no partner `ana`"),
        ("=x", joining(&["x=odd/bob"]), "stream `odd` has no entity `bob`"),
        ("x=y", joining(&["x=anna", "y=rooms/anna"]), "in the join already"),
        ("=rooms", joining(&["rooms"]), "in the join already"),
        ("=x", joining(&["x=anna", "x=carl"]), "two partners are called `x`"),
        ("=anna", only("anna", &["anna"]), "would be joined with itself"),
        ("=odd", only("bob", &["odd"]), "stream `odd` has no entity `bob`"),
        ("=odd", joining(&["odd"]), "no step at the same time"),
        ("s0", joining(&["anna"]), "never tests `anna`"),
        ("anna=anna", joining(&["anna"]), "with itself"),
        ("=anna &", joining(&["anna"]), "the pattern ends"),
        ("anna:s2", joining(&["anna"]), "there is no state `s2`"),
        ("=", joining(&["anna"]), "expected a partner's name"),
        ("(=anna){5m}", joining(&["anna"]), "a duration needs"),
        ("s0 & =anna", joining(&[]), "--join"),
        ("=anna", MatchOptions { report: Report::Across, ..joining(&["anna"]) }, "depend on `anna`"),
        ("=other", pairs, "leave out --join"),
    ] {
        let error = ask(&stream, pattern, &options).err().expect(pattern).to_string();
        assert!(error.contains(message), "{pattern}: {error}");
    }
}
