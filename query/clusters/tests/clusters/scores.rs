use markhive_clusters::Scores;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[test]
fn scores_equal_their_definitions() {
    for seed in 0..30 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let rows: Vec<(u32, u32)> = (0..40).map(|_| (rng.random_range(0..4), rng.random_range(0..3))).collect();
        let scores = Scores::of(rows.iter().copied()).unwrap();

        let mut pairs = [[0.0; 2]; 2];
        for (place, a) in rows.iter().enumerate() {
            rows[..place].iter().for_each(|b| pairs[usize::from(a.0 == b.0)][usize::from(a.1 == b.1)] += 1.0);
        }
        let (precision, recall) =
            (pairs[1][1] / (pairs[1][1] + pairs[1][0]), pairs[1][1] / (pairs[1][1] + pairs[0][1]));
        let share = |test: &dyn Fn(&(u32, u32)) -> bool| rows.iter().filter(|row| test(row)).count() as f64 / 40.0;
        let mean = |of_row: &dyn Fn((u32, u32)) -> f64| rows.iter().map(|&row| of_row(row)).sum::<f64>() / 40.0;
        let apart = |a: (u32, u32)| share(&|b| a.0 == b.0) * share(&|b| a.1 == b.1);
        let information = mean(&|a| (share(&|b| a == *b) / apart(a)).ln());
        let commonest = |cluster| (0..3).map(|class| share(&|row| *row == (cluster, class))).fold(0.0, f64::max);

        let expected: [f64; 4] = [
            (0..4).map(commonest).sum(),
            5.0 * precision * recall / (4.0 * precision + recall),
            (pairs[0][0] + pairs[1][1]) / 780.0,
            information / (mean(&|row| -apart(row).ln()) / 2.0),
        ];
        for (found, expected) in [scores.purity, scores.f2, scores.rand_index, scores.nmi].into_iter().zip(expected) {
            assert!((found - expected).abs() < 1e-12, "seed {seed}: {found} and {expected}");
        }
    }
}

#[test]
fn trivial_agreement_is_perfect() {
    let perfect = Some(Scores { purity: 1.0, f2: 1.0, rand_index: 1.0, nmi: 1.0 });
    assert_eq!(Scores::of([(0, 0)].into_iter()), perfect);
    assert_eq!(Scores::of([(0, 1), (1, 0)].into_iter()), perfect);
    assert_eq!(Scores::of([].into_iter()), None);
}
