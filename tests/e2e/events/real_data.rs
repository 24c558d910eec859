//! Public logs, as they were found. [`crate::real_data`] says how to run these tests.

use std::collections::BTreeMap;

use crate::support::{Sandbox, data_path};

fn ingest(sandbox: &Sandbox, stream: &str, files: &str, flags: &str) {
    let files = data_path(files);
    sandbox.run(&format!("ingest hive {stream} {} {flags}", shlex::try_quote(files.to_str().unwrap()).unwrap()));
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn every_set_loads_with_a_few_flags() {
    let intervals = "--columns start,stop,id";
    for (files, flags, rows, first_time) in [
        ("stocks/*.csv", "--entity-column name", 18_116, Some("2006-01-03T00:00:00Z")),
        ("earthquakes/all_month.csv", "", 11_431, Some("2020-02-07T")),
        ("occupancy/data*.txt", "", 10_808, Some("2015-02-02T14:19:00Z")),
        ("water/feed.Toilet.csv", "", 1_188, Some("2019-02-25T16:40:05Z")),
        ("water/feed_Dishwasher30.MYD.csv", "", 52, Some("2019-04-09T18:17:29Z")),
        ("water/feed_Bidet.MYD.csv", "", 121_993, Some("2019-02-16T16:36:19Z")),
        ("water/feed_Kitchenfaucet.MYD.csv", "", 167_065, Some("2019-02-22T14:45:55Z")),
        ("water/feed_Shower.MYD.csv", "--columns time,flow", 170_181, Some("2019-02-13T11:18:14Z")),
        ("water/feed_W*.csv", "--columns time,flow --entity-from 'feed_(\\w+)'", 210_883, Some("1970-01-01T00:00:00Z")),
        ("headlines/bbchealth.txt", "--columns id,time,text --text text", 2_920, Some("2013-09-")),
        ("ordonez/OrdonezA_Sensors.txt", "", 409, Some("2011-11-28T02:27:59Z")),
        ("ordonez/OrdonezA_ADLs.txt", "", 248, Some("2011-11-28T02:27:59Z")),
        ("kasteren/houseA/kasterenSenseData.txt", "", 1_319, Some("2008-02-25T00:20:14Z")),
        ("kasteren/houseA/kasterenActData.txt", "", 245, Some("2008-02-25T00:22:46Z")),
        ("kasteren/houseB/houseB-ss.txt", intervals, 19_075, Some("2009-07-21T13:30:12Z")),
        ("kasteren/houseB/houseB-as.txt", intervals, 112, Some("2009-07-24T16:46:19Z")),
        ("kasteren/houseB/sensorMapB-ids.txt", "--columns id,name,place --table", 18, None),
        ("kasteren/houseB/actionMapB.txt", "--columns id,name --table", 8, None),
        ("bikes-dublin/bikes_*.csv", "", 10_056, Some("2017-02-01T00:00:08Z")),
        ("bikes-dublin/station_locations.csv", "--table", 101, None),
        ("bikes-london/bikepoint.json.gz", "--table", 773, None),
        ("bikes-london/bikepoint.json.gz", "--records additionalProperties", 6_957, Some("2017-01-")),
    ] {
        let sandbox = Sandbox::new();
        ingest(&sandbox, "s", files, flags);
        let info = sandbox.info("hive s");
        assert_eq!(sandbox.sql("SELECT count(*) FROM s"), rows.to_string(), "{files}");
        let found = info["first_time"].as_str();
        assert_eq!(found.zip(first_time).map(|(found, start)| &found[..start.len()]), first_time, "{files}");
        sandbox.run("verify hive");
    }
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn headlines_keep_their_ids_and_are_found_by_word() {
    let sandbox = Sandbox::new();
    ingest(&sandbox, "s", "headlines/bbchealth.txt", "--columns id,time,text --text text");
    let file = String::from_utf8_lossy(&std::fs::read(data_path("headlines/bbchealth.txt")).unwrap()).to_lowercase();
    let has_word = |line: &&str| line.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "ebola");
    let mut ids: Vec<_> = file.lines().filter(has_word).map(|line| line.split('|').next().unwrap()).collect();
    ids.sort_unstable();
    assert!(ids.len() > 100);
    assert_eq!(sandbox.sql("SELECT id FROM s WHERE text_match(text, 'Ebola') ORDER BY id"), ids.join("\n"));
}

/// The mean of the snapshots' totals in each hour, straight from the files.
fn bikes_by_hour() -> BTreeMap<String, f64> {
    let mut totals = BTreeMap::<_, Vec<f64>>::new();
    for day in (1..=14).map(|day| format!("2017-02-{day:02}")) {
        for line in
            std::fs::read_to_string(data_path(&format!("bikes-dublin/bikes_{day}.csv"))).unwrap().lines().skip(1)
        {
            let total = line.split(',').skip(1).map(|bikes| bikes.parse::<f64>().unwrap()).sum();
            totals.entry(format!("{day}T{}:00:00Z", &line[..2])).or_default().push(total);
        }
    }
    totals.into_iter().map(|(hour, totals)| (hour, totals.iter().sum::<f64>() / totals.len() as f64)).collect()
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn the_bikes_recipe_on_dublin() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../../docs/recipes.md"));
    let (_, script) = page.split_once("$ cat > hourly.sql <<'EOF'\n").unwrap();
    sandbox.write("hourly.sql", script.split_once("\nEOF\n").unwrap().0);
    ingest(&sandbox, "bikes", "bikes-dublin/bikes_*.csv", "--tz Europe/Dublin");
    let (found, expected) = (sandbox.rows("sql hive -f hourly.sql"), bikes_by_hour());
    assert_eq!((found.len(), expected.len()), (14 * 24, 14 * 24));
    for (row, (hour, bikes)) in found.iter().zip(expected) {
        assert!(row["hour"] == hour && (row.number("bikes") - bikes).abs() < 1e-9, "{row:?} against {hour}, {bikes}");
    }
}
