//! Runs that are smoothed on several threads, and written in order.

use markhive_engine::Plan;
use markhive_hmm::{Model, Readings, smooth};
use rayon::ThreadPoolBuilder;

use crate::{Fixture, MODEL, assert_mentions, rows};

/// Enough for several batches, of runs that are shorter than a tile and longer than a chunk.
const RUNS: [(&str, i64); 7] =
    [("a", 1), ("b", 17_000), ("c", 9), ("d", 2_049), ("e", 15_000), ("f", 17), ("g", 20_000)];

fn all_rows() -> String {
    RUNS.map(|(entity, steps)| rows(entity, 0..steps)).concat()
}

#[test]
fn any_number_of_threads_stores_what_one_step_at_a_time_gives() {
    let [one, three] = [1, 3].map(|threads| {
        let (fixture, pool) = (Fixture::new(), ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        let inferred = pool.install(|| fixture.append(&fixture.options(MODEL), &all_rows()));
        (inferred.log_likelihood, fixture.answers("s", "A B", Plan::Auto))
    });
    assert!(one == three);

    let model = Model::from_json(MODEL).unwrap();
    for (entity, steps) in RUNS {
        let symbol = |row: &str| row.split(',').nth(2).and_then(|seen| ["x", "y"].iter().position(|&own| own == seen));
        let values: Vec<_> =
            rows(entity, 0..steps).lines().map(|row| symbol(row).map_or(f64::NAN, |at| at as f64)).collect();
        let (mut previous, mut moves) = (Vec::new(), Vec::new());
        let smoothed = smooth(&model, &Readings { width: 1, values: &values }, None, 1 << 20, |time, step| {
            if time > 0 {
                step.list_moves(&previous, &mut moves);
                let found = one.1[&(entity.to_owned(), time as i64)];
                assert!((found - previous[0].1 * moves[1].p).abs() < 1e-6, "{entity} at {time}");
            }
            previous = step.marginal.to_vec();
            Ok(())
        });
        smoothed.unwrap();
    }
}

#[test]
fn the_first_impossible_reading_is_named_whichever_thread_finds_one() {
    let fixture = Fixture::new();
    let options = fixture.options(&MODEL.replace("[[0.9, 0.1], [0.2, 0.8]]", "[[1, 0], [1, 0]]"));
    fixture.append(&options, "z,0,x,0\n");
    let rows = all_rows().replace(",y,", ",x,") + "e,15000,y,0\nf,17,y,0\n";
    assert_mentions(&fixture.refusal(&fixture.reading(&options, &rows)), "entity `e` at time 15000");
}
