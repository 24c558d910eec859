//! Fitting from files to a model's JSON.

use std::fs;
use std::path::PathBuf;

use markhive_engine::{Archive, FitOptions, FitReport, InferOptions, fit, infer};
use markhive_types::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

const READINGS: &str = "time,room,door,n,heat,on\n\
    1,hall,open,3,1.5,0\n2,hall,shut,5,2.5,1\n3,den,shut,0,10,1\n4,den,shut,2,14,1\n5,hall,,4,,0\n6,den,open,1,12,1\n";

struct Fixture {
    directory: TempDir,
    archive: Archive,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("log.csv"), READINGS).unwrap();
        Self { archive: Archive::at(directory.path().join("archive")), directory }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn fit(&self, observe: &str, options: FitOptions) -> Result<FitReport> {
        let observe = observe.split_terminator(',').map(str::parse).collect::<Result<_>>()?;
        let options = FitOptions { observe, out: self.path("model.json"), ..options };
        fit(&self.archive, &[self.path("log.csv")], &options, &Context::default())
    }

    fn model(&self) -> Value {
        serde_json::from_str(&fs::read_to_string(self.path("model.json")).unwrap()).unwrap()
    }

    fn infer(&self, options: InferOptions) -> Result<f64> {
        let options = InferOptions { from: vec![self.path("log.csv")], model: self.path("model.json"), ..options };
        Ok(infer(&self.archive, "rooms", &options, &Context::default())?.log_likelihood)
    }

    fn walk_forward(&self) -> Result<f64> {
        self.infer(InferOptions { lag: Some(0), refit_every: Some("1".parse()?), ..InferOptions::default() })
    }
}

fn by_room() -> FitOptions {
    FitOptions { label: Some("room".to_owned()), ..FitOptions::default() }
}

fn with_states(states: usize) -> FitOptions {
    FitOptions { states: Some(states), ..FitOptions::default() }
}

fn until_five(mut options: FitOptions) -> FitOptions {
    options.readings.until = Some("5".to_owned());
    options
}

#[test]
fn columns_get_emissions_by_type_and_the_report_is_of_the_written_model() {
    let fixture = Fixture::new();
    let report = fixture.fit("door,N:poisson,heat,on", by_room()).unwrap();
    let model = fixture.model();
    assert_eq!(model["states"], json!(["den", "hall"]));
    assert_eq!(model["emissions"][0]["p"], json!([[0.4, 0.6], [0.5, 0.5]]));
    assert_eq!(model["emissions"][1]["rate"], json!([1.0, 4.0]));
    assert_eq!(model["emissions"][2]["mean"], json!([[12.0], [2.0]]));
    assert_eq!(model["emissions"][3]["symbols"], json!(["0", "1"]));
    assert_eq!(
        [&model["fitted"]["since"], &model["fitted"]["until"], &model["fitted"]["method"]],
        ["1", "6", "counting"]
    );

    assert_eq!((report.steps, report.parameters), (6, 13));
    assert!((report.aic + 2.0 * report.log_likelihood - 26.0).abs() < 1e-9);
    assert!((report.bic + 2.0 * report.log_likelihood - 13.0 * 6f64.ln()).abs() < 1e-9);
    assert!((fixture.infer(InferOptions::default()).unwrap() - report.log_likelihood).abs() < 1e-9);
}

#[test]
fn whole_numbers_are_gaussian_unless_asked_to_be_symbols() {
    let fixture = Fixture::new();
    fixture.fit("n", by_room()).unwrap();
    assert_eq!(fixture.model()["emissions"][0]["type"], "gaussian");
    fixture.fit("n:categorical", by_room()).unwrap();
    assert_eq!(fixture.model()["emissions"][0]["symbols"], json!(["0", "1", "2", "3", "4", "5"]));
}

#[test]
fn a_start_keeps_its_names_and_its_symbols() {
    let fixture = Fixture::new();
    let counted = fixture.fit("door", by_room()).unwrap();
    let from_start = || FitOptions { start: Some(fixture.path("model.json")), ..FitOptions::default() };
    assert!(fixture.fit("", from_start()).unwrap().log_likelihood > counted.log_likelihood);
    assert_eq!(fixture.model()["states"], json!(["den", "hall"]));

    fs::write(fixture.path("log.csv"), "time,door\n1,open\n2,ajar\n").unwrap();
    let message = fixture.fit("", from_start()).unwrap_err().to_string();
    assert!(message.contains("log.csv:3") && message.contains("`ajar`"), "{message}");
}

#[test]
fn the_span_takes_in_that_of_a_start_on_the_same_kind_of_clock() {
    let fixture = Fixture::new();
    let improved = |rows: &str| {
        fs::write(fixture.path("log.csv"), format!("time,heat\n{rows}")).unwrap();
        fixture.fit("", FitOptions { start: Some(fixture.path("model.json")), ..FitOptions::default() }).unwrap();
        ["since", "until"].map(|edge| fixture.model()["fitted"][edge].clone())
    };
    fixture.fit("heat", with_states(2)).unwrap();
    assert_eq!(improved("0,2\n1,3\n2,12\n"), ["0", "6"]);
    assert_eq!(improved("2025-01-02,2\n2025-01-03,12\n"), ["2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z"]);
    assert_eq!(improved("2025-01-04,2\n2025-01-05,12\n"), ["2025-01-02T00:00:00Z", "2025-01-05T00:00:00Z"]);
    assert_eq!(improved("8,2\n9,12\n"), ["8", "9"]);
}

#[test]
fn only_a_model_fitted_without_labels_is_refitted() {
    let fixture = Fixture::new();
    fixture.fit("heat", until_five(by_room())).unwrap();
    let message = fixture.walk_forward().unwrap_err().to_string();
    assert!(message.contains("counted from labels"), "{message}");

    fixture.fit("heat", until_five(with_states(2))).unwrap();
    assert_eq!(fixture.model()["fitted"]["until"], "4");
    assert!(fixture.walk_forward().unwrap().is_finite());
}

#[test]
fn a_refused_fit_writes_nothing() {
    let fixture = Fixture::new();
    for (observe, options, expected) in [
        ("heat", FitOptions::default(), "nothing says what the states are"),
        ("heat", FitOptions { states: Some(2), ..by_room() }, "--label cannot go with --states"),
        ("heat", FitOptions { restarts: Some(0), ..with_states(2) }, "--restarts is 0"),
        ("heat", FitOptions { restarts: Some(1001), ..with_states(2) }, "--restarts is 1001, and the limit is 1000"),
        ("heat", FitOptions { pseudo_count: Some(-1.0), ..by_room() }, "the pseudo-count is -1.0"),
        ("heat", with_states(0), "at least one state"),
        ("heat", with_states(60_000), "does not fit in the memory budget"),
        ("", with_states(2), "no column is observed"),
        ("heat,heat", with_states(2), "`heat` is observed twice"),
        ("room", by_room(), "`room` holds the labels"),
        ("heat:cauchy", by_room(), "`cauchy` is not a type of emission"),
        ("heat:poisson", by_room(), "1.5 in `heat` is not a whole number"),
    ] {
        let message = fixture.fit(observe, options).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert!(!fixture.path("model.json").exists());
    }
}
