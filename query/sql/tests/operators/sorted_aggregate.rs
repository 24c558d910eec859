use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Int64Array, TimestampNanosecondArray};
use markhive_types::time::{DAY, SECOND};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Database, Row, known};

const SORTED: &str = "SortedAggregateExec";
const HOUR: i64 = 3600 * SECOND;

struct Reading {
    entity: i64,
    time: i64,
    v: Option<i64>,
}

/// Stores the stream `s`, in which no two rows of an entity share a time.
fn readings(database: &Database, zone: &str, start: i64, entities: i64, rows: i64) -> Vec<Reading> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut readings = Vec::new();
    for entity in 0..entities {
        let mut time = start;
        for _ in 0..rows {
            time += random.random_range(1..1500) * SECOND;
            readings.push(Reading { entity, time, v: random.random_bool(0.9).then(|| random.random_range(0..50)) });
        }
    }
    let times = TimestampNanosecondArray::from_iter_values(readings.iter().map(|row| row.time)).with_timezone(zone);
    let entities = Int64Array::from_iter_values(readings.iter().map(|row| row.entity));
    let values: Int64Array = readings.iter().map(|row| row.v).collect();
    database.store("s", vec![("entity", Arc::new(entities)), ("time", Arc::new(times)), ("v", Arc::new(values))]);
    readings
}

const AGGREGATES: &str = "count(*), sum(v), max(100 / v) FILTER (WHERE v > 0), count(DISTINCT v), \
    first_value(v ORDER BY time), last_value(v ORDER BY time), count(*) FILTER (WHERE v > 25)";

/// The keys and `AGGREGATES` of each group, in order.
fn twin<'a>(readings: impl IntoIterator<Item = &'a Reading>, keys: impl Fn(&Reading) -> Row) -> Vec<Row> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    readings.into_iter().for_each(|row| groups.entry(keys(row)).or_default().push(row.v));
    let finish = |(mut row, values): (Row, Row)| {
        let mut present: Vec<_> = values.iter().flatten().copied().collect();
        row.extend([Some(values.len() as i64), present.iter().copied().reduce(|sum, v| sum + v)]);
        row.push(present.iter().filter(|&&v| v > 0).map(|v| 100 / v).max());
        let large = present.iter().filter(|&&v| v > 25).count();
        present.sort();
        present.dedup();
        row.extend([Some(present.len() as i64), values[0], values[values.len() - 1], Some(large as i64)]);
        row
    };
    groups.into_iter().map(finish).collect()
}

fn hourly(row: &Reading) -> Row {
    known([row.entity, row.time.div_euclid(HOUR) * HOUR])
}

#[test]
fn groups_of_whole_entities_need_no_hashing_sorting_or_repartitioning() {
    let database = Database::new();
    let readings = readings(&database, "UTC", -30 * DAY, 8, 50_000);
    let query = format!("SELECT entity, date_trunc('hour', time), {AGGREGATES} FROM s GROUP BY 1, 2 ORDER BY 1, 2");
    let plan = database.plan(&query);
    assert!(plan.contains(SORTED) && !plan.contains("Partial") && !plan.contains("Repartition"), "{plan}");
    assert!(!plan.contains("SortExec"), "{plan}");
    let expected = twin(&readings, hourly);
    assert!(database.rows(&query) == expected);
    assert_eq!(database.rows(&format!("{query} LIMIT 3 OFFSET 2")), expected[2..5]);

    let query = format!("SELECT entity, {AGGREGATES} FROM s WHERE v % 3 = 1 GROUP BY entity");
    let kept = readings.iter().filter(|row| row.v.is_some_and(|v| v % 3 == 1));
    database.check(&query, SORTED, twin(kept, |row| known([row.entity])));
    database.check("SELECT entity, count(*) FROM s WHERE v % 3 = 7 GROUP BY entity", SORTED, Vec::new());
    database.check("SELECT DISTINCT entity FROM s", SORTED, (0..8).map(|entity| known([entity])).collect());

    let busiest = "SELECT entity, time_bucket('1h', time), count(*) FROM s GROUP BY 2, 1 ORDER BY 3 DESC, 1, 2 LIMIT 5";
    let mut counts: Vec<_> = expected.iter().map(|row| row[..3].to_vec()).collect();
    counts.sort_by_key(|row| std::cmp::Reverse(row[2]));
    database.check(busiest, SORTED, counts[..5].to_vec());

    let by_hour = "SELECT EXTRACT(HOUR FROM start) AS h, sum(n) FROM \
        (SELECT entity, date_trunc('hour', time) AS start, count(*) AS n FROM s GROUP BY 1, 2) AS hourly GROUP BY 1";
    let totals = twin(&readings, |row| known([row.time.rem_euclid(DAY) / HOUR]));
    database.check(by_hour, SORTED, totals.iter().map(|row| row[..2].to_vec()).collect());
    assert!(!database.plan(by_hour).contains("SortExec"));

    let plan = database.plan("SELECT * FROM s ORDER BY entity, time");
    assert!(!plan.contains("SortExec") && !plan.contains("Repartition"), "{plan}");
}

#[test]
fn a_group_may_span_batches_and_partitions() {
    let database = Database::new();
    let readings = readings(&database, "UTC", 0, 1, 400_000);
    let query = format!("SELECT entity, date_trunc('hour', time), {AGGREGATES} FROM s GROUP BY 1, 2");
    database.check(&query, SORTED, twin(&readings, hourly));
    let query = format!("SELECT entity, {AGGREGATES} FROM s GROUP BY 1");
    database.check(&query, SORTED, twin(&readings, |row| known([row.entity])));
    let query = format!("SELECT date_bin('1000d', time), {AGGREGATES} FROM s WHERE entity = 0 GROUP BY 1");
    database.check(&query, SORTED, twin(&readings, |row| known([row.time - row.time % (1000 * DAY)])));
}

/// Until 2011 these clocks went back from 00:01 to 23:01, so local dates and hours do not keep order.
#[test]
fn keys_give_each_group_once_where_the_clocks_go_back_over_midnight() {
    let database = Database::new();
    let times = (0..400).map(|step| 1_257_037_200 * SECOND + step * 30 * SECOND);
    let times = TimestampNanosecondArray::from_iter_values(times).with_timezone("America/Goose_Bay");
    database.store("s", vec![("time", Arc::new(times))]);
    for (key, is_sorted) in [
        ("date_trunc('hour', time)", true),
        ("date_trunc('day', time)", true),
        ("time_bucket(INTERVAL '1' MONTH, time)", true),
        ("date_trunc('month', time)", false),
        ("CAST(time AS DATE)", false),
        ("to_local_time(time)", false),
        ("time + INTERVAL '1' DAY", false),
        ("EXTRACT(HOUR FROM time)", false),
    ] {
        let mut counts = BTreeMap::new();
        database.rows(&format!("SELECT {key} FROM s")).iter().for_each(|row| *counts.entry(row[0]).or_insert(0) += 1);
        let expected = counts.into_iter().map(|(key, count)| vec![key, Some(count)]).collect();
        let operator = if is_sorted { SORTED } else { "AggregateExec" };
        database.check(&format!("SELECT {key}, count(*) FROM s GROUP BY 1"), operator, expected);
    }
}
