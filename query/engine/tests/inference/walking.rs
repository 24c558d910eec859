//! `--refit-every`, and the timing of smoothing.

use markhive_engine::{FitOptions, InferBench, InferOptions, Plan, WriteMode, fit};

use crate::{Fixture, GAUSSIAN, MODEL, assert_mentions, rows};

/// Options whose model was fitted on the times before 100.
fn fitted(fixture: &Fixture, lag: usize) -> InferOptions {
    let mut options = fixture.reading(&fixture.options(GAUSSIAN), &rows("a", 0..100));
    let out = fixture.file("");
    let fitting = FitOptions { start: Some(options.model), out: out.clone(), ..FitOptions::default() };
    fit(&fixture.archive, &options.from, &fitting, &fixture.context).unwrap();
    (options.model, options.lag, options.write.mode) = (out, Some(lag), WriteMode::Replace);
    options
}

#[test]
fn no_step_depends_on_readings_beyond_its_lag() {
    let fixture = Fixture::new();
    let options = InferOptions { refit_every: "50".parse().ok(), ..fitted(&fixture, 2) };
    let answers = |changed_from: i64| {
        let changed: String = (changed_from..400).map(|time| format!("b,{time},x,{}\n", time % 3)).collect();
        fixture.append(&options, &(rows("a", 0..400) + &rows("b", 0..changed_from) + &changed));
        fixture.answers("s", "A B | B A", Plan::Auto)
    };
    let plain = answers(400);
    let info = fixture.info("s");
    assert_eq!((info.steps, info.first_time, info.refit_every), (600, 100.into(), Some(50.into())));
    for changed_from in [249, 250, 251, 280] {
        let changed = answers(changed_from);
        let differs = |step: &&(String, i64)| (plain[step] - changed.get(step).unwrap_or(&0.0)).abs() > 1e-6;
        let first = |entity| plain.keys().filter(differs).find(|step| step.0 == entity).unwrap().1;
        assert!(first("b") >= changed_from - 2);
        // The other entity feels the change only through the next model.
        let next_period = (changed_from / 50 + 1) * 50;
        assert!((next_period - 2..next_period + 10).contains(&first("a")));
    }
    assert_mentions(&fixture.refusal(&fixture.reading(&fixture.options(GAUSSIAN), "c,1,x,0\n")), "takes no appends");
    assert_mentions(&fixture.refusal(&fixture.reading(&options, &rows("a", 0..100))), "no step is later");
}

#[test]
fn the_fitted_span_warms_up_the_filter() {
    let fixture = Fixture::new();
    let options = fitted(&fixture, 0);
    fixture.append(&options, &rows("a", 0..150));
    assert_mentions(&fixture.take_notices(), "fitted on readings up to 99");
    let plain = fixture.answers("s", "A", Plan::Auto);
    fixture.append(&InferOptions { refit_every: "1000".parse().ok(), ..options }, &rows("a", 0..150));
    let expected: Vec<_> = plain.into_iter().filter(|(step, _)| step.1 >= 100).map(|(_, p)| p).collect();
    fixture.assert_p("A", &expected);
}

#[test]
fn the_bench_smooths_without_an_archive() {
    let fixture = Fixture::new();
    let options = fixture.reading(&fixture.options(MODEL), "a,1,x,0\na,2,y,0\na,3,x,0\n");
    let (steps, rows, total) = InferBench::open(None, &options, &fixture.context).unwrap().run().unwrap();
    assert_eq!((steps, rows, total as f32), (3, 6, 3.0));
}
