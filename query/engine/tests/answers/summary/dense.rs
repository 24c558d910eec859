//! A long run, across blocks and appends, against plain tables of (state, what is known of the past).

use std::collections::BTreeMap;

use markhive_datasets::random::{Correlation, Random, Run, SeedableRng};
use markhive_engine::{Question, SummaryOptions};
use rustc_hash::FxHashMap;

use super::listing::assert_quantile;
use super::{ask, run_of, world_of};
use crate::worlds::{Fixture, assert_close};

/// The distribution of the first number of what `remember` makes of a path, from zeros.
fn follow(run: &Run, mut remember: impl FnMut([usize; 2], usize, f64) -> [usize; 2]) -> BTreeMap<usize, f64> {
    let mut masses = FxHashMap::from_iter([((0, [0; 2]), 1.0)]);
    for step in 0..run.marginals.len() {
        for ((from, known), mass) in std::mem::take(&mut masses).into_iter().filter(|&(_, mass)| mass > 1e-13) {
            let row = if step == 0 { &run.marginals[0] } else { &run.tables[step - 1][from] };
            for (to, p) in row.iter().enumerate().filter(|&(_, &p)| p > 0.0) {
                *masses.entry((to, remember(known, to, mass * p))).or_default() += mass * p;
            }
        }
    }
    let mut distribution = BTreeMap::new();
    masses.iter().for_each(|((_, known), mass)| *distribution.entry(known[0]).or_default() += mass);
    distribution
}

/// A few of six states are possible at a time.
fn long_run() -> Run {
    let rng = &mut Random::seed_from_u64(5);
    let matrix = Run::random_matrix(rng, 6);
    let changes = |run: &Run| run.weights.windows(2).filter(|pair| (pair[0][0] > 0.0) != (pair[1][0] > 0.0)).count();
    let mut runs = std::iter::repeat_with(|| Run::random(rng, 6, 1500, Correlation::Weighted(&matrix)));
    runs.find(|run| (15..60).contains(&changes(run))).unwrap()
}

#[test]
fn a_long_run_agrees_with_plain_tables() {
    let (fixture, run) = (Fixture::default(), long_run());
    let stream = fixture.store_in_parts("s", &world_of(run.clone()), &[300, 1400]);
    let groups = vec!["pair=s1,s2".parse().unwrap()];
    for (name, members) in [("s0", &[0][..]), ("@pair", &[1, 2])] {
        let options = SummaryOptions { groups: groups.clone(), states: vec![name.into()], ..Default::default() };
        let inside = |state| usize::from(members.contains(&state));

        let mut at_least = BTreeMap::<usize, f64>::new();
        let longest = follow(&run, |[longest, current], state, mass| {
            let current = inside(state) * (current + 1);
            *at_least.entry(current).or_default() += mass;
            [longest.max(current), current]
        });
        let longest = longest.into_iter().map(|(length, p)| (length.to_string(), p)).collect();
        assert_close(&ask(&stream, Question::LongestBout(options.clone())).by(&["length"], "p"), &longest, name);
        let exactly = |(&length, bouts): (&usize, &f64)| {
            (length.to_string(), bouts - at_least.get(&(length + 1)).unwrap_or(&0.0))
        };
        let bouts = at_least.range(1..).map(exactly).collect();
        assert_close(&ask(&stream, Question::Bouts(options.clone())).by(&["length"], "expected"), &bouts, name);

        // The second number is 0 before the clock starts, and then 1 outside the set and 2 inside it.
        let side = |before: usize, state| if before > 0 || state == 3 { 1 + inside(state) } else { 0 };
        let time = follow(&run, |[time, before], state, _| [time + side(before, state) / 2, side(before, state)]);
        let bouts = follow(&run, |[bouts, before], state, _| {
            [bouts + usize::from(before < 2 && side(before, state) == 2), side(before, state)]
        });
        let summary = ask(&stream, Question::Summary(SummaryOptions { after: Some("s3".into()), ..options }));
        for (column, distribution) in [("time", time), ("bouts", bouts)] {
            let samples: Vec<_> = distribution.into_iter().map(|(value, p)| (value as f64, p)).collect();
            let mean = samples.iter().map(|(value, p)| value * p).sum();
            assert_close(&summary.by(&["state"], column), &[(name.to_owned(), mean)].into(), column);
            for (share, end) in [(0.05, "low"), (0.95, "high")] {
                assert_quantile(&samples, share, summary.numbers(&format!("{column}_{end}"))[0].unwrap(), column);
            }
        }
    }
}

/// Long stays make bands hundreds of counts wide. Twice the chain forgets its past, and for a while `s3` is impossible.
#[test]
fn wide_counts_of_many_sets_agree_with_plain_tables() {
    let table = |step: usize| {
        let weight = |from: usize, to: usize| match (step, to) {
            (330 | 610, _) => f64::from(to == 1),
            (400..520, 3) => 0.0,
            _ if from == to => 1.0,
            _ => 0.002 * (1 + (from + 2 * to + step) % 7) as f64,
        };
        let row = |from| (0..4).map(|to| weight(from, to) / (0..4).map(|to| weight(from, to)).sum::<f64>()).collect();
        (0..4).map(row).collect()
    };
    let (fixture, run) = (Fixture::default(), run_of(vec![0.25; 4], (0..700).map(table).collect()));
    let options = SummaryOptions { groups: vec!["pair=s1,s3".parse().unwrap()], ..Default::default() };
    let summary = ask(&fixture.store("s", &world_of(run.clone())), Question::Summary(options));
    for (row, members) in [&[0][..], &[1], &[2], &[3], &[1, 3]].into_iter().enumerate() {
        let inside = |state| usize::from(members.contains(&state));
        let time = follow(&run, |[time, _], state, _| [time + inside(state), 0]);
        let bouts = follow(&run, |[bouts, before], state, _| [bouts + inside(state) * (1 - before), inside(state)]);
        for (column, distribution) in [("time", time), ("bouts", bouts)] {
            let samples: Vec<_> = distribution.into_iter().map(|(value, p)| (value as f64, p)).collect();
            for (share, end) in [(0.05, "low"), (0.95, "high")] {
                let found = summary.numbers(&format!("{column}_{end}"))[row].unwrap();
                assert_quantile(&samples, share, found, (column, members));
            }
        }
    }
}
