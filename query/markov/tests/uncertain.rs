//! Sums of distributions and uncertain tables, beside a listing of all possible worlds.

use std::collections::BTreeMap;
use std::fmt::Debug;

use markhive_markov::{Distribution, Sum, UncertainTable};
use markhive_types::{Context, ErrorKind};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

/// Each key's values, with their probabilities.
type Keys = Vec<Vec<(i64, f64)>>;
/// The key, value and probability of each row that is present.
type World = Vec<(usize, i64, f64)>;

fn table(keys: &Keys) -> UncertainTable {
    let mut table = UncertainTable::default();
    for own in keys {
        table.push_key(&mut own.iter().map(|&(value, p)| (Some(value), p)).collect::<Vec<_>>()).unwrap();
    }
    table
}

/// Each key has up to three different values below `range`, and half of the keys may be absent.
fn random_keys(rng: &mut Random, count: usize, range: i64) -> Keys {
    let mut key = || {
        let own: BTreeMap<i64, f64> = (0..rng.random_range(1..=3))
            .map(|_| (rng.random_range(-range / 3..range), rng.random_range(0.05..1.0)))
            .collect();
        let whole = own.values().sum::<f64>() + if rng.random_bool(0.5) { rng.random_range(0.05..1.0) } else { 0.0 };
        own.into_iter().map(|(value, p)| (value, p / whole)).collect()
    };
    (0..count).map(|_| key()).collect()
}

/// Small tables: with many ties, with few, and with values far apart.
fn cases() -> impl Iterator<Item = Keys> {
    let mut rng = Random::seed_from_u64(5);
    (0..420).map(move |case| random_keys(&mut rng, case % 7, [4, 40, 1 << 40][case % 3]))
}

fn outcomes(own: &[(i64, f64)]) -> impl Iterator<Item = (Option<i64>, f64)> {
    let absent = 1.0 - own.iter().map(|&(_, p)| p).sum::<f64>();
    own.iter().map(|&(value, p)| (Some(value), p)).chain((absent > 1e-9).then_some((None, absent)))
}

fn worlds(keys: &Keys) -> Vec<(World, f64)> {
    let mut worlds = vec![(World::new(), 1.0)];
    for (key, own) in keys.iter().enumerate() {
        let longer = worlds.iter().flat_map(|(world, mass)| {
            outcomes(own).map(move |(value, p)| {
                (world.iter().copied().chain(value.map(|value| (key, value, p))).collect(), mass * p)
            })
        });
        worlds = longer.collect();
    }
    worlds
}

fn added<K: Ord>(masses: impl IntoIterator<Item = (K, f64)>) -> BTreeMap<K, f64> {
    let mut all = BTreeMap::new();
    masses.into_iter().for_each(|(key, p)| *all.entry(key).or_insert(0.0) += p);
    all
}

fn listed<K: Ord>(keys: &Keys, measure: impl Fn(&World) -> K) -> BTreeMap<K, f64> {
    added(worlds(keys).iter().map(|(world, p)| (measure(world), *p)))
}

#[track_caller]
fn assert_close<K: Ord + Debug>(found: impl IntoIterator<Item = (K, f64)>, expected: &BTreeMap<K, f64>) {
    let found = added(found);
    for key in found.keys().chain(expected.keys()) {
        let [found, expected] = [&found, expected].map(|masses| masses.get(key).copied().unwrap_or(0.0));
        assert!((found - expected).abs() < 1.1e-9, "{key:?} has {found}, not {expected}");
    }
}

/// The sum, with one term after another and nothing trimmed.
fn plain_sum(keys: &Keys) -> BTreeMap<i64, f64> {
    keys.iter().fold(BTreeMap::from([(0, 1.0)]), |totals, own| {
        added(
            outcomes(own)
                .flat_map(|(value, p)| totals.iter().map(move |(total, mass)| (total + value.unwrap_or(0), mass * p))),
        )
    })
}

#[test]
fn a_distribution_has_moments_and_quantiles_given_its_total() {
    let half = Distribution { least: 3, p: vec![0.025, 0.0, 0.45, 0.025, 1e-12] };
    assert!((half.total() - 0.5).abs() < 1e-9 && (half.mean() - 4.95).abs() < 1e-9);
    assert_eq!([0.0, 0.05, 0.06, 0.95, 0.96].map(|share| half.quantile(share)), [3, 3, 5, 5, 6]);
    assert_eq!(half.rows().collect::<Vec<_>>(), [(3, 0.025), (5, 0.45), (6, 0.025)]);
    assert_eq!(Sum::default().finish(), Distribution::certain(0));
}

#[test]
fn a_hundred_thousand_chances_add_up_to_the_binomial() {
    let (trials, p, mut sum) = (100_000, 0.3_f64, Sum::default());
    (0..trials).for_each(|_| sum.add_chance(p));
    sum.add_chance(1.0);
    sum.add(Distribution::certain(-1));
    assert!(sum.bytes() < 100_000);
    let mut log = trials as f64 * (1.0 - p).ln();
    let binomial = (0..trials).map(|count| {
        let mass = log.exp();
        log += ((trials - count) as f64 / (count + 1) as f64 * p / (1.0 - p)).ln();
        (count, mass)
    });
    let sum = sum.finish();
    assert!((sum.total() - 1.0).abs() < 1e-10);
    assert_close(sum.rows(), &binomial.collect());
}

#[test]
fn the_highest_of_two_readings_is_the_papers() {
    let keys = vec![vec![(28, 0.25), (27, 0.5), (25, 0.25)], vec![(29, 0.15), (26, 0.7), (23, 0.15)]];
    let expected = [(29, 0.15), (28, 0.2125), (27, 0.425), (26, 0.175), (25, 0.0375)];
    assert_close(table(&keys).max(), &expected.map(|(value, p)| (Some(value), p)).into());
}

#[test]
fn aggregates_agree_with_the_listing() {
    for keys in cases() {
        let table = table(&keys);
        assert_close(table.max(), &listed(&keys, |world| world.iter().map(|row| row.1).max()));
        assert_close(table.count(), &listed(&keys, |world| world.len() as i64));
        let sums = listed(&keys, |world| world.iter().map(|row| row.1).sum::<i64>());
        assert_close(table.sum(&Context::default()).unwrap(), &sums);
    }
}

#[test]
fn long_sums_agree_with_a_plain_one() {
    let mut rng = Random::seed_from_u64(6);
    let chances = (0..1500).map(|_| vec![(5, rng.random_range(0.0..1.0))]).collect();
    let far_apart = (0..60).map(|key| vec![(if key % 2 == 0 { 1 } else { 1 << 40 }, 0.4)]).collect();
    for keys in [chances, random_keys(&mut rng, 60, 300), far_apart] {
        assert_close(table(&keys).sum(&Context::default()).unwrap(), &plain_sum(&keys));
    }
}

#[test]
fn top_k_agrees_with_the_listing() {
    for keys in cases() {
        for k in 1..=4 {
            let mut expected = BTreeMap::new();
            for (world, p) in worlds(&keys) {
                let tops = world.iter().filter(|row| world.iter().filter(|other| other.1 > row.1).count() < k);
                tops.for_each(|row| *expected.entry(row.0).or_insert(0.0) += p);
            }
            assert_close(table(&keys).top_k(k, &Context::default()).unwrap().into_iter().enumerate(), &expected);
        }
    }
}

/// The least expected distance to `count` of the scores, by trying every choice.
fn least_distance(scores: &BTreeMap<i64, f64>, chosen: &[i64], count: usize) -> f64 {
    if count == 0 {
        let nearest = |score: i64| chosen.iter().map(|own| own.abs_diff(score)).min().unwrap_or(0);
        return scores.iter().map(|(&score, p)| nearest(score) as f64 * p).sum();
    }
    let later = scores.keys().filter(|&score| chosen.last().is_none_or(|last| score > last));
    later.map(|&next| least_distance(scores, &[chosen, &[next]].concat(), count - 1)).fold(f64::INFINITY, f64::min)
}

#[test]
fn typical_vectors_agree_with_the_listing() {
    for (case, keys) in cases().enumerate() {
        let (k, c) = (1 + case % 4, 1 + case / 4 % 3);
        let mut vectors = listed(&keys, |world| {
            let mut ranked = world.clone();
            ranked.sort_by(|a, b| b.1.cmp(&a.1).then(b.2.total_cmp(&a.2)));
            ranked.iter().take(k).map(|row| (row.0, row.1)).collect::<Vec<_>>()
        });
        vectors.retain(|vector, _| vector.len() == k);
        let score = |vector: &[(usize, i64)]| vector.iter().map(|member| member.1).sum::<i64>();
        let scores = added(vectors.iter().map(|(vector, &p)| (score(vector), p)));

        let found = table(&keys).typical_top_k(k, c, &Context::default()).unwrap();
        assert_eq!(found.len(), c.min(scores.len()));
        if scores.len() <= 40 {
            let chosen: Vec<_> = found.iter().map(|vector| vector.score).collect();
            assert!(least_distance(&scores, &chosen, 0) <= least_distance(&scores, &[], found.len()) * (1.0 + 1e-9));
        }
        for typical in found {
            let members: Vec<_> = typical.members.iter().map(|member| (member.key, member.value)).collect();
            let rivals = vectors.iter().filter(|(vector, _)| score(vector) == typical.score);
            let likeliest = rivals.fold(0.0, |most: f64, (_, &p)| most.max(p));
            assert_eq!(score(&members), typical.score);
            assert!((typical.p_score - scores[&typical.score]).abs() < 1e-12);
            assert!((typical.p - likeliest).abs() < 1e-12 && (vectors[&members] - likeliest).abs() < 1e-12);
        }
    }
}

#[test]
fn a_long_ranking_is_swept_only_as_far_as_it_matters() {
    let (mut rng, context) = (Random::seed_from_u64(7), Context::default());
    let distinct = table(&random_keys(&mut rng, 20_000, 1 << 40));
    assert!((distinct.top_k(25, &context).unwrap().iter().sum::<f64>() - 25.0).abs() < 1e-9);
    let coarse = table(&random_keys(&mut rng, 20_000, 5000));
    let scores = coarse.typical_top_k(10, usize::MAX, &context).unwrap();
    assert!((scores.iter().map(|vector| vector.p_score).sum::<f64>() - 1.0).abs() < 1e-9);
    let highest = coarse.typical_top_k(1, usize::MAX, &context).unwrap();
    assert_close(highest.iter().map(|vector| (Some(vector.score), vector.p_score)), &added(coarse.max()));
}

#[test]
fn rounded_probabilities_are_rescaled_and_others_are_not() {
    let presence = |p: f64| {
        let mut table = UncertainTable::default();
        table.push_key(&mut [(Some(1), 0.5), (Some(2), p)]).map(|()| table.presence()[0])
    };
    assert_eq!([0.25, 0.499_999, 0.53, 0.75].map(presence), [Ok(0.75), Ok(1.0), Ok(1.0), Err(1.25)]);
}

#[test]
fn too_many_totals_are_refused() {
    let (fine, context) = (table(&random_keys(&mut Random::seed_from_u64(8), 2000, 1 << 40)), Context::default());
    assert_eq!(fine.sum(&context).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(fine.typical_top_k(20, 3, &context).unwrap_err().kind(), ErrorKind::Limit);
    let huge = table(&vec![vec![(i64::MAX, 0.5)], vec![(i64::MAX, 0.5)]]);
    assert!(huge.sum(&context).unwrap_err().to_string().contains("64-bit"));
    assert!(huge.typical_top_k(2, 1, &context).unwrap_err().to_string().contains("64-bit"));
}
