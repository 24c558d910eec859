//! Streams from arrays and from files in memory, and their copies.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Float64Type;
use markhive_engine::{
    Archive, ArrayCorrelations, Arrays, CorrelationSource, ImportOptions, InferOptions, MarkovStream, Rows, WriteMode,
    WriteOptions, copy, import, import_arrays, infer, marginals, transitions, verify,
};
use markhive_markov::Follower;
use markhive_types::chain::Matrix;
use markhive_types::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Sparse, so that rounded marginals often have to be moved.
const MATRIX: [[f64; 3]; 3] = [[0.9, 0.1, 0.0], [0.0, 0.8, 0.2], [0.3, 0.0, 0.7]];

const MODEL: &str = r#"{"states": ["A", "B"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
    "emissions": [{"type": "categorical", "column": "o", "symbols": ["x", "y"], "p": [[0.9, 0.1], [0.2, 0.8]]}]}"#;

fn open(archive: &Archive) -> Arc<MarkovStream> {
    Arc::new(MarkovStream::open(archive, "s").unwrap())
}

fn p_of(rows: Rows) -> Vec<f64> {
    rows.into_batch().unwrap()["p"].as_primitive::<Float64Type>().values().to_vec()
}

fn contents(archive: &Archive) -> [Vec<f64>; 2] {
    [marginals, transitions].map(|read| p_of(read(&open(archive), &Context::default())))
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (row, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() < 1e-6, "row {row}: {a} against {b}");
    }
}

fn arrays<'a>(times: Vec<i64>, values: &'a [f64], correlations: ArrayCorrelations<'a>) -> Arrays<'a> {
    let states = values.len() / times.len();
    Arrays {
        name: "p",
        table: RecordBatch::try_from_iter([("time", Arc::new(Int64Array::from(times)) as ArrayRef)]).unwrap(),
        marginals: Some(values),
        correlations,
        states: Some(["A", "B", "C"][..states].iter().map(|&name| name.to_owned()).collect()),
        weights: Default::default(),
        input: Default::default(),
        write: WriteOptions { mode: WriteMode::Append, ..WriteOptions::default() },
    }
}

/// A chain that the matrix allows, with each marginal rounded to `digits`.
fn rounded_chain(steps: usize, digits: i32) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let (mut p, mut all) = ([0.5, 0.3, 0.2], Vec::new());
    for _ in 0..steps {
        all.extend(p.map(|p: f64| (p * 10f64.powi(digits)).round() / 10f64.powi(digits)));
        let (weights, mut next) = ([(); 3].map(|()| rng.random::<f64>().powi(4) + 1e-4), [0.0; 3]);
        for (row, mass) in MATRIX.iter().zip(p) {
            let sum: f64 = row.iter().zip(weights).map(|(a, weight)| a * weight).sum();
            (0..3).for_each(|to| next[to] += mass * row[to] * weights[to] / sum);
        }
        p = next;
    }
    all
}

#[test]
fn shares_of_a_run_join_as_one_pass_does_and_an_append_goes_on_from_them() {
    for digits in [3, 15] {
        let (steps, cut) = (50_000, 46_000);
        let values = rounded_chain(steps, digits);
        let archive = Archive::in_memory();
        for part in [0..cut, cut..steps] {
            let (times, matrix) = (part.clone().map(|time| time as i64).collect(), MATRIX.as_flattened());
            let arrays = arrays(times, &values[3 * part.start..3 * part.end], ArrayCorrelations::Matrix(matrix));
            import_arrays(&archive, "s", &arrays, &Context::default()).unwrap();
        }
        let (matrix, mut follower, mut plain) = (Arc::new(Matrix::from_dense(MATRIX)), Follower::new(3), Vec::new());
        for (number, row) in values.chunks(3).enumerate() {
            let given: Vec<_> = (0..).zip(row.iter().copied()).filter(|&(_, p)| p > 0.0).collect();
            let step = if number == 0 { follower.start(&given) } else { follower.joined(&matrix, &given) };
            plain.extend(step.marginal.iter().map(|&(_, p)| p));
        }
        assert_eq!(open(&archive).runs(), 1);
        let notable = |all: &[f64]| all.iter().copied().filter(|&p| p > 3.3e-7).collect::<Vec<_>>();
        assert_close(&notable(&contents(&archive)[0]), &notable(&plain));
    }
}

#[test]
fn arrays_give_what_a_file_in_memory_does() {
    let values = rounded_chain(40, 6);
    let rows = values.chunks(3).map(|row| format!("{},{},{}\n", row[0], row[1], row[2]));
    let context = Context::default()
        .with_file("p", format!("A,B,C\n{}", rows.collect::<String>()))
        .with_file("matrix", "A,B,C\n0.9,0.1,0\n0,0.8,0.2\n0.3,0,0.7");
    let (from_file, from_arrays) = (Archive::in_memory(), Archive::in_memory());
    let correlations = Some(CorrelationSource::Matrix("matrix".into()));
    let options = ImportOptions { marginals: vec!["p".into()], correlations, ..ImportOptions::default() };
    import(&from_file, "s", &options, &context).unwrap();
    let arrays = arrays((0..40).collect(), &values, ArrayCorrelations::Matrix(MATRIX.as_flattened()));
    import_arrays(&from_arrays, "s", &arrays, &context).unwrap();
    assert_eq!(contents(&from_arrays), contents(&from_file));
}

#[test]
fn joint_tables_become_moves_and_must_fit_the_marginals() {
    let write = |marginals: &[f64], joints: &[f64]| -> Result<_> {
        let archive = Archive::in_memory();
        let arrays = arrays(vec![0, 1], marginals, ArrayCorrelations::Joints(joints));
        import_arrays(&archive, "s", &arrays, &Context::default()).map(|_| contents(&archive))
    };
    let joints = [0.0, 0.0, 0.0, 0.0, 0.1, 0.4, 0.2, 0.3];
    assert_close(&write(&[0.5, 0.5, 0.3, 0.7], &joints).unwrap()[1], &[0.2, 0.8, 0.4, 0.6]);
    let refusal = write(&[0.5, 0.5, 0.6, 0.4], &joints).unwrap_err().to_string();
    assert!(refusal.starts_with("p:2: entity `p` at time 1: `"), "{refusal}");
    assert!(write(&[0.5, 0.5, 0.3, 0.7], &joints[4..]).unwrap_err().to_string().contains("4 numbers do not fit"));
}

#[test]
fn a_copy_keeps_the_readings_that_an_append_needs() {
    let inferred = |archive: &Archive, rows: &str, lag| {
        let context = Context::default().with_file("model", MODEL).with_file("r", format!("time,o\n{rows}"));
        let write = WriteOptions { mode: WriteMode::Append, groups: vec!["g=B".parse().unwrap()], layout: None };
        let options = InferOptions { from: vec!["r".into()], model: "model".into(), write, lag, ..Default::default() };
        infer(archive, "s", &options, &context).unwrap();
    };
    for (lag, expected) in [(None, [0.810521, 0.259708, 0.792344]), (Some(0), [0.870968, 0.196172, 0.792344])] {
        let (source, target, context) = (Archive::in_memory(), Archive::in_memory(), Context::default());
        inferred(&source, "1,x\n2,y", lag);
        copy(&open(&source), &target, "s", &WriteOptions::default(), &context).unwrap();
        assert_eq!((open(&target).lag(), open(&target).groups()), (lag, open(&source).groups()));
        inferred(&target, "3,x", None);
        verify(&target, None, &context).unwrap();
        assert_close(&p_of(marginals(&open(&target), &context)), expected.map(|p| [p, 1.0 - p]).as_flattened());
    }
}
