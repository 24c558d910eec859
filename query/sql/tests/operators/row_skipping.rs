//! Row patterns that read only the rows near a rare condition, beside the same over every row.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use markhive_engine::{Archive, Rows, StoreOptions, WriteMode, store_rows};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Database;

/// Two interleaved segments, with tied times, and a spike in about one row of 10,000.
fn quotes() -> Database {
    let (database, mut rng) = (Database::new(), Xoshiro256PlusPlus::seed_from_u64(7));
    for count in [150_000, 10_000] {
        let mut draw = |end: i64| (0..count).map(|_| rng.random_range(0..end)).collect::<Int64Array>();
        let (entity, time, price, volume) = (draw(40), draw(5_000), draw(10), draw(10_000));
        let note = volume.values().iter().map(|&volume| if volume == 9_999 { "trading halted" } else { "fine" });
        let note = Arc::new(StringArray::from_iter_values(note)) as ArrayRef;
        let numbers = [("entity", entity), ("time", time), ("price", price), ("volume", volume)];
        let numbers = numbers.map(|(name, column)| (name, Arc::new(column) as ArrayRef));
        let batch = RecordBatch::try_from_iter(numbers.into_iter().chain([("note", note)])).unwrap();
        let options = StoreOptions { mode: WriteMode::Append, text: vec!["note".into()], ..Default::default() };
        let rows = Rows::new(batch.schema(), [Ok(batch)].into_iter());
        store_rows(&Archive::at(database.folder.path()), "quotes", rows, &options, &Context::default()).unwrap();
    }
    database
}

fn skips(database: &Database, query: &str) -> bool {
    let plan = database.plan(query);
    let words: Vec<_> = plan.split_whitespace().collect();
    words.array_windows().any(|&[read, of, all, unit]| of == "of" && unit.starts_with("pages") && read != all)
}

#[test]
fn skipping_changes_no_answer() {
    let database = quotes();
    let query = |table: &str, keys: &str, search: &str, spike: &str| {
        format!(
            "SELECT * FROM {table} MATCH_RECOGNIZE ({keys} MEASURES MATCH_NUMBER() AS n, FIRST(time) AS t, count(*) AS c,
             PREV(FIRST(price), 3) AS earlier, NEXT(price, 4) AS later {search} DEFINE S AS {spike}, D AS price <= PREV(price))"
        )
    };
    let (keys, bounded) = ("PARTITION BY entity ORDER BY time", "PATTERN (A S D{0,3})");
    let cases = [
        ("quotes", keys, bounded, true),
        ("quotes", keys, "AFTER MATCH SKIP TO NEXT ROW PATTERN (A{0,4} D? S)", true),
        ("quotes", keys, "PATTERN (^ D S | S D $ | S A)", true),
        ("quotes", keys, "PATTERN (D* S D*)", true),
        ("(SELECT *, 1 AS one FROM quotes WHERE time >= 9 AND entity <> 99) q", keys, bounded, true),
        ("(SELECT * FROM quotes WHERE price <> 3) q", keys, bounded, false),
        ("(SELECT * FROM quotes WHERE time % 2 = 0) q", keys, bounded, false),
        ("quotes", "PARTITION BY price ORDER BY time, entity", bounded, false),
        ("quotes", "PARTITION BY entity ORDER BY time DESC", bounded, false),
        ("quotes", keys, "PATTERN (S | D{5})", false),
    ];
    for (table, keys, search, should_skip) in cases {
        // No index answers a sum.
        let plain = query(table, keys, search, "volume + price - price >= 9999");
        let expected = database.rows(&plain);
        assert!(!expected.is_empty() && !skips(&database, &plain), "{plain}");
        for spike in ["volume >= 9999", "text_match(S.note, 'halted')"] {
            let query = query(table, keys, search, spike);
            assert_eq!(skips(&database, &query), should_skip, "{query}\n{}", database.plan(&query));
            database.check(&query, "ScanExec", expected.clone());
        }
    }
    for other_row in ["PREV(volume) >= 9999", "A.volume >= 9999", "volume >= 5000"] {
        assert!(!skips(&database, &query("quotes", keys, bounded, other_row)), "{other_row}");
    }
    let unmatched = query("quotes", keys, "ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (S D)", "volume >= 9999");
    assert!(!skips(&database, &unmatched));
}
