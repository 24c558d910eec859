//! The demo's claim: exact probabilities count short visits rightly, and the best path misses them.

use markhive_datasets::Building;
use markhive_hmm::{Model, Readings, smooth};
use markhive_markov::BestPath;

#[test]
fn expected_visits_are_calibrated_and_the_best_path_falls_short() {
    let building = Building::default();
    let model = Model::from_json(&building.model_json()).unwrap();
    let printer = model.states().iter().position(|state| state == "printer").unwrap();
    let visits =
        |path: &[usize]| path.windows(2).filter(|pair| pair[0] != printer && pair[1] == printer).count() as f64;
    let (mut truth, mut expected, mut decoded) = (0.0, 0.0, 0.0);
    for badge in building.simulate(1, 8, 4 * 3_600) {
        let readings: Vec<_> = badge.readings.iter().map(|read| read.map_or(f64::NAN, |read| read as f64)).collect();
        let (mut best, mut previous, mut moves) = (BestPath::default(), Vec::new(), Vec::new());
        let smoothed =
            smooth(&model, &Readings { width: 1, values: &readings }, None, readings.len() as u64, |_, step| {
                best.push(step);
                step.list_moves(&previous, &mut moves);
                for entry in moves.iter().filter(|entry| entry.from != entry.to && usize::from(entry.to) == printer) {
                    expected += entry.p * previous.iter().find(|&&(state, _)| state == entry.from).unwrap().1;
                }
                previous = step.marginal.to_vec();
                Ok(())
            });
        assert!(smoothed.unwrap().is_finite());
        truth += visits(&badge.states);
        decoded += visits(&best.finish().into_iter().map(usize::from).collect::<Vec<_>>());
    }
    assert!((expected - truth).abs() < 2.0 * truth.sqrt(), "{expected} visits expected, and {truth} made");
    assert!(decoded < 0.5 * truth, "{decoded} visits decoded, and {truth} made");
}
