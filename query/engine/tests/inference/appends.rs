//! Appends from files give the answers of one `infer`.

use markhive_engine::{InferOptions, Method, compact};
use markhive_types::limits;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Fixture, GAUSSIAN, MODEL, rows};

/// Adds a few steps at a time to some of three entities, now and then after a gap, and then compacts.
fn append_often(model: &str, appends: usize, choose: impl FnOnce(&mut InferOptions)) {
    let (fixture, mut rng) = (Fixture::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut later = fixture.options(model);
    later.input.max_gap = Some("5".parse().unwrap());
    let mut first = later.clone();
    choose(&mut first);
    let (mut all, mut ends) = (rows("b", 0..1100), [0, 1100, 0]);
    fixture.append(&first, &all);
    for number in 0..appends {
        let mut more = String::new();
        for entity in [number % 3, rng.random_range(0..3)] {
            let start = ends[entity] + if rng.random_bool(0.03) { 20 } else { 0 };
            ends[entity] = start + rng.random_range(1..5);
            more += &rows(["a", "b", "c"][entity], start..ends[entity]);
        }
        fixture.append(&later, &more);
        all += &more;
        if number % 100 == 5 {
            fixture.assert_equals_whole(&fixture.reading(&first, &all));
        }
    }
    assert!(fixture.info("s").segments < 30);
    fixture.assert_equals_whole(&fixture.reading(&first, &all));
    compact(&fixture.archive, Some("s"), &fixture.context).unwrap();
    assert_eq!(fixture.info("s").segments, 1);
    let more = rows("b", ends[1]..ends[1] + 3);
    fixture.append(&later, &more);
    fixture.assert_equals_whole(&fixture.reading(&first, &(all + &more)));
}

#[test]
fn smoothed_runs_continue() {
    append_often(MODEL, 300, |_| {});
    append_often(GAUSSIAN, 100, |_| {});
}

#[test]
fn filtered_runs_continue() {
    for lag in [0, 1, 7] {
        append_often(MODEL, 200, |options| options.lag = Some(lag));
    }
}

#[test]
fn particles_redo_the_last_run() {
    append_often(MODEL, 12, |options| (options.particles, options.seed) = (Some(50), 9));
}

#[test]
fn only_what_changes_is_written_again() {
    for (lag, replaced) in [(None, 1..40), (Some(0), 0..1), (Some(3), 3..4)] {
        let fixture = Fixture::new();
        let options = InferOptions { lag, ..fixture.options(MODEL) };
        fixture.append(&options, &rows("a", 0..5000));
        let old = fixture.archive.manifest().unwrap().streams["s"].segments[0].clone();
        assert!(old.derived["readings"].bytes < 2500);
        let inferred = fixture.append(&options, "a,5000,y,0\n");
        assert!(replaced.contains(&inferred.replaced), "{inferred:?}");
        assert_eq!(inferred.written.steps, inferred.replaced + 1);
        assert_eq!(fixture.archive.manifest().unwrap().streams["s"].segments[0], old);
    }
}

#[test]
fn each_method_gives_its_known_values_a_step_at_a_time() {
    for (lag, p) in [(None, [0.810521, 0.259708, 0.792344]), (Some(0), [0.870968, 0.196172, 0.792344])] {
        let fixture = Fixture::new();
        fixture.append(&InferOptions { lag, ..fixture.options(MODEL) }, "a,1,x,0\n");
        fixture.append(&fixture.options(MODEL), "a,2,y,0\n");
        fixture.append(&fixture.options(MODEL), "a,3,x,0\n");
        fixture.assert_p("A", &p);
        assert_eq!(fixture.info("s").inference, Some(lag.map_or(Method::Smoothed, |lag| Method::Filtered { lag })));
    }
}

#[test]
fn a_pruned_state_can_become_certain() {
    let model = r#"{"states": ["A", "B"], "initial": [0.5, 0.5], "transition": [[1, 0], [0, 1]],
      "emissions": [{"type": "categorical", "column": "seen", "symbols": ["x", "y"], "p": [[1, 0], [0.5, 0.5]]}]}"#;
    for lag in [None, Some(0), Some(2)] {
        let fixture = Fixture::new();
        let options = InferOptions { lag, ..fixture.options(model) };
        // B ends at 3e-14.
        let early: String = (0..45).map(|time| format!("a,{time},x,0\n")).collect();
        fixture.append(&options, &early);
        fixture.append(&options, "a,45,y,0\n");
        fixture.assert_equals_whole(&fixture.reading(&options, &(early + "a,45,y,0\n")));
        fixture.assert_p("B{46}", &[1.0]);
    }
}

#[test]
fn a_grid_takes_more_rows_for_its_last_step() {
    for lag in [None, Some(0), Some(2)] {
        let fixture = Fixture::new();
        let mut options = InferOptions { lag, ..fixture.options(GAUSSIAN) };
        options.input.step = Some("5".parse().unwrap());
        for first in (0..90).step_by(3) {
            fixture.append(&options, &rows("a", first..first + 3));
        }
        assert_eq!(fixture.info("s").steps, 18);
        fixture.assert_equals_whole(&fixture.reading(&options, &rows("a", 0..90)));
    }
}

#[test]
fn a_long_interval_leaves_several_steps_open() {
    let recipe =
        r#"{"recipe": {"pivot": "seen", "pivot_as": "last-fired", "end_column": "v", "input": {"step": "2"}},"#;
    let intervals = ["a,0,x,3\n", "a,4,y,30\n", "a,9,x,11\n", "a,20,x,24\n", "a,33,x,34\n"];
    for lag in [None, Some(0), Some(2)] {
        let fixture = Fixture::new();
        let options = InferOptions { lag, ..fixture.options(&MODEL.replacen('{', recipe, 1)) };
        for (last, interval) in intervals.iter().enumerate() {
            fixture.append(&options, interval);
            fixture.assert_equals_whole(&fixture.reading(&options, &intervals[..=last].concat()));
        }
    }
}

#[test]
fn a_run_keeps_its_label_through_a_cut() {
    for lag in [None, Some(1)] {
        let fixture = Fixture::new();
        let append = |rows: &str| {
            let from = vec![fixture.file(&format!("entity,time,seen,run\n{rows}"))];
            fixture.run(&InferOptions { from, lag, ..fixture.options(MODEL) }).unwrap();
            fixture.info("s").runs
        };
        assert_eq!(["a,1,x,mon\na,2,y,mon", "a,3,x,mon", "a,4,x,mon", "a,5,x,tue"].map(append), [1, 1, 1, 2]);
    }
}

#[test]
fn readings_follow_a_run_across_the_segments_of_one_write() {
    let mut fixture = Fixture::new();
    fixture.context = fixture.context.clone().with_memory(limits::LEAST_MEMORY).unwrap();
    let options = fixture.options(MODEL);
    let from_log = InferOptions { from: vec!["log".into()], ..options.clone() };
    fixture.ingest(&(rows("a", 0..10) + &rows("b", 0..900_000) + &rows("c", 0..10)));
    fixture.run(&from_log).unwrap();
    assert!(fixture.info("s").segments > 1);
    assert!(fixture.append(&options, &rows("b", 900_000..900_005)).replaced < 40);
    compact(&fixture.archive, Some("s"), &fixture.context).unwrap();
    fixture.ingest(&rows("b", 900_000..900_005));
    assert_eq!(fixture.run(&from_log).unwrap().written.steps, 0);
}

#[test]
fn another_model_takes_over_a_filter() {
    let fixture = Fixture::new();
    fixture.append(&InferOptions { lag: Some(0), ..fixture.options(MODEL) }, "a,1,x,0\n");
    fixture.append(&fixture.options(&MODEL.replace("[[0.7, 0.3], [0.4, 0.6]]", "[[0, 1], [1, 0]]")), "a,2,,0\n");
    fixture.assert_p("A", &[0.870968, 0.129032]);
}
