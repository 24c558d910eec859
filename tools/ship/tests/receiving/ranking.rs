use markhive_ship::protocol::{REFUSED, Rank, Ranking};

use super::*;

fn site(summary: &str, ranking: &str) -> Site {
    Site::new(&format!("{SPEEDS} SUMMARIZE AS (SELECT {summary}, count(*) AS n FROM speeds GROUP BY 1) {ranking}"))
}

fn rank(site: &Site, node: &Node, key: &str, values: &[i64]) -> Result<Ranking, Refusal> {
    let summary = packed([(key, integers(values.to_vec())), ("n", integers(1..=values.len() as i64))]);
    site.receiver.rank(&node.caller, &Rank { session: node.welcome.session, buffer: "speeds".into() }, &summary)
}

#[test]
fn two_nodes_begin_at_different_ends_and_what_has_arrived_goes_last() {
    let site = site("speed / 20 AS band", "");
    let (car, bus) = (site.node("car"), site.node("bus"));
    assert_eq!(rank(&site, &car, "band", &[0, 1, 2]).unwrap(), [0, 1, 2]);
    assert_eq!(rank(&site, &bus, "band", &[0, 1, 2, 7]).unwrap(), [3, 2, 1, 0]);
    car.send(&site, 1, &speeds(4..6)).unwrap();
    assert_eq!(rank(&site, &bus, "band", &[0, 1, 2, 7]).unwrap(), [3, 1, 0, 2]);
}

#[test]
fn rank_by_sees_the_summary_and_the_streams() {
    let site = site(
        "speed",
        "RANK BY (SELECT part FROM summary WHERE speed NOT IN (SELECT speed FROM speeds) ORDER BY n DESC)",
    );
    let car = site.node("car");
    // Until the stream exists, the default stands in.
    assert_eq!(rank(&site, &car, "speed", &[10, 20, 30]).unwrap(), [0, 1, 2]);
    car.send(&site, 1, &speeds(2..3)).unwrap();
    assert_eq!(rank(&site, &car, "speed", &[10, 20, 30]).unwrap(), [2, 0]);
}

#[test]
fn a_ranking_names_each_part_once_and_a_faulty_one_says_why() {
    let twice = site("speed", "RANK BY (SELECT part + n AS part FROM summary UNION ALL SELECT 1)");
    assert_eq!(rank(&twice, &twice.node("car"), "speed", &[10, 20]).unwrap(), [1]);
    let faulty = site("speed", "RANK BY (SELECT speed FROM summary)");
    assert_refused(rank(&faulty, &faulty.node("car"), "speed", &[10]), REFUSED, "no column `part`");
}
