use markhive_engine::compact;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn fit(degree: usize, pieces: Pieces, robust: bool) -> ViewModel {
    ViewModel::Fit { degree, pieces, robust }
}

fn assert_alike(followed: &Arc<View>, fresh: &Arc<View>, case: &str) {
    assert_eq!(followed.keys(), fresh.keys(), "{case}");
    for group in 0..fresh.groups() {
        for value in 0..fresh.definition().values.len() {
            let [(samples, spans, summary), expected] = [followed, fresh].map(|view| {
                let mut signal = view.signal(group, &[value], &Context::default());
                let summary = signal.summarize(&Formula::Value(0), &Test::always()).unwrap();
                let spans: Vec<_> = signal.spans(&Test::always()).unwrap().map(Result::unwrap).collect();
                (read(view, group, value, (-9000..9000).map(|step| f64::from(step) * 0.75)).unwrap(), spans, summary)
            });
            assert!(samples == expected.0 && spans == expected.1, "{case}");
            assert_eq!((summary.least, summary.greatest), (expected.2.least, expected.2.greatest), "{case}");
            assert!((summary.integral - expected.2.integral).abs() < 1e-7, "{case}");
        }
    }
}

#[test]
fn a_view_that_follows_appends_equals_a_fit_from_scratch() {
    let kinds = [Interpolation::Previous, Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic];
    let fits = [
        fit(2, Pieces::One, false),
        fit(2, Pieces::Every(vec!["90".to_owned()]), false),
        fit(1, Pieces::At(vec!["2500".to_owned(), "-700".to_owned(), "700".to_owned()]), true),
        fit(1, Pieces::MaxError(0.6), false),
        fit(1, Pieces::MaxError(0.8), true),
    ];
    let models = [&kinds.map(ViewModel::Interpolate)[..], &fits].concat();
    for seed in 0..36 {
        let (archive, mut random) = (Archive::in_memory(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let definition = ViewDefinition {
            keys: terms(if random.random_bool(0.8) { &["entity"] } else { &[] }),
            variables: terms(&[if random.random_bool(0.7) { "time" } else { "back" }]),
            values: terms(if random.random_bool(0.8) { &["value"] } else { &["value", "twice"] }),
            max_gap: random.random_bool(0.5).then(|| "12".to_owned()),
            extrapolate: random.random_bool(0.3),
            ..definition(models[seed as usize % models.len()].clone())
        };
        let mut now = 0;
        for round in 0..9 {
            let (start, length) = match random.random_range(0..4) {
                _ if round == 0 => (0, 3000),
                0 => (now, random.random_range(1..700)),
                1 => (now - 3, random.random_range(1..8)),
                _ => (random.random_range(-300..now), [2, 30, 400][random.random_range(0..3)]),
            };
            now = now.max(start + length);
            let rows: Vec<_> = (0..length)
                .map(|_| {
                    let time = start + random.random_range(0..length);
                    let value = 4.0 * (time as f64 / 150.0).sin() + random.random_range(-0.4..0.4);
                    let value = [None, Some(f64::NAN), Some(50.0)]
                        .get(random.random_range(0..150))
                        .copied()
                        .unwrap_or(Some(value));
                    (random.random_range(-i64::from(round > 5)..2), time, value)
                })
                .collect();
            store(&archive, &rows, WriteMode::Append);
            if random.random_bool(0.2) {
                compact(&archive, None, &Context::default()).unwrap();
            }
            if round == 0 {
                create(&archive, "followed", definition.clone()).unwrap();
            } else if random.random_bool(0.8) {
                create(&archive, "fresh", definition.clone()).unwrap();
                let (followed, fresh) = (open(&archive, "followed").unwrap(), open(&archive, "fresh").unwrap());
                assert_alike(&followed, &fresh, &format!("seed {seed}, round {round}"));
            }
        }
    }
}

/// The size of each file of blocks.
fn block_files(archive: &Archive) -> Vec<u64> {
    let files = archive.manifest().unwrap().entries.remove("view/v").unwrap().files;
    files.iter().filter(|(role, _)| role.starts_with("blocks")).map(|(_, file)| file.bytes).collect()
}

#[test]
fn only_the_blocks_that_change_are_written() {
    for model in [LINEAR, fit(1, Pieces::Every(vec!["50".to_owned()]), true)] {
        let archive = Archive::in_memory();
        store(&archive, &[ramp(1, 0..30_000), ramp(2, 0..30_000)].concat(), WriteMode::Create);
        create(&archive, "v", definition(model)).unwrap();
        let [whole] = block_files(&archive)[..] else { panic!("there is one file") };
        // Hidden among the old rows, each changes its own block and at most the one before: 4 of 200 or more.
        store(&archive, &[(1, 700, Some(0.0)), (1, 30_000, Some(0.0))], WriteMode::Append);
        compact(&archive, None, &Context::default()).unwrap();
        open(&archive, "v").unwrap();
        let files = block_files(&archive);
        assert!(files.len() == 2 && files[0] == whole && files[1] < whole / 40, "{files:?}");
        for time in 30_000..30_040 {
            store(&archive, &ramp(2, time..time + 1), WriteMode::Append);
            assert!((means(&open(&archive, "v").unwrap()).unwrap()[&2] - time as f64 / 2.0).abs() < 1e-6);
        }
        assert!(block_files(&archive).len() <= 4, "{:?}", block_files(&archive));
    }
}

#[test]
fn a_function_follows_appends() {
    let archive = Archive::in_memory();
    let (formulas, parameters) = (vec![Formula::Value(0) - Formula::Variable], vec!["value".to_owned()]);
    let model = ViewModel::Function { formulas, parameters, between: vec![("next".to_owned(), "time".to_owned())] };
    store(&archive, &[ramp(1, 0..400), ramp(1, 500..900)].concat(), WriteMode::Create);
    create(&archive, "followed", definition(model.clone())).unwrap();
    store(&archive, &[ramp(1, 400..450), vec![(1, 470, None)]].concat(), WriteMode::Append);
    create(&archive, "fresh", definition(model)).unwrap();
    let followed = open(&archive, "followed").unwrap();
    assert_alike(&followed, &open(&archive, "fresh").unwrap(), "a saw");
    assert_eq!(means(&followed).unwrap(), [(1, -0.5)].into());
}

#[test]
fn a_source_larger_than_memory_spills() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::at(directory.path());
    let context = Context::default().with_memory(markhive_types::limits::LEAST_MEMORY).unwrap();
    let rows = (context.memory() / 64) as i64;
    store(&archive, &[ramp(1, 0..rows), ramp(2, 0..11)].concat(), WriteMode::Create);
    for model in [LINEAR, fit(1, Pieces::One, false)] {
        let backwards = ViewDefinition { variables: terms(&["back"]), ..definition(model) };
        views::create(&archive, "v", backwards, true, &bind, &context).unwrap();
        let means = means(&open(&archive, "v").unwrap()).unwrap();
        assert!((means[&1] - (rows - 1) as f64 / 2.0).abs() < 1e-4 && (means[&2] - 5.0).abs() < 1e-9, "{means:?}");
    }
}
