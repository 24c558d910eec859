//! Alarms, against a smoothing of everything that each step may see.

use markhive_automata::Table;
use markhive_datasets::random::{Random, RngExt, SeedableRng};
use markhive_hmm::{Alarm, Alert, Trigger, Watched};

use super::patterns::{parse, random_pattern};
use super::twin::{Hmm, seen};
use super::two_states;

/// The steps that begin episodes.
fn episodes(times: &[i64], p: &[f64], Trigger { within, threshold, .. }: Trigger) -> Vec<Alert> {
    let (mut alerts, mut is_on) = (Vec::<Alert>::new(), false);
    for (&step, &p) in times.iter().zip(p) {
        if !is_on && p >= threshold {
            alerts.push(Alert { step, p });
        }
        is_on = p >= threshold || alerts.last().is_some_and(|last| step - last.step < within);
    }
    alerts
}

#[test]
fn alerts_begin_the_episodes_of_the_exact_probability() {
    let mut fired = 0;
    for seed in 0..300 {
        let rng = &mut Random::seed_from_u64(seed);
        let states = rng.random_range(2..11);
        let (hmm, (mut reference, pattern)) = (Hmm::random(rng, states), random_pattern(rng, states));
        let values = hmm.readings(rng, 60, [0.0, 0.05][seed as usize % 2]);
        let times: Vec<i64> = (0..60).map(|step| step * 3 + rng.random_range(0..3)).collect();
        let (within, lag) = ([1, 7, 20, 90][rng.random_range(0..4)], [0, 0, 1, 5, 70][rng.random_range(0..5)]);
        let trigger = Trigger { within, lag, threshold: rng.random_range(0.02..0.98) };
        let exact = (0..values.len()).map(|step| {
            let first = times.partition_point(|&time| times[step] - time >= within);
            reference.p_any(&hmm.posterior(seen(&values, step, lag)).0, first..step + 1)
        });
        let (Some(exact), Ok(table)) = (exact.collect::<Option<Vec<_>>>(), Table::of(&pattern)) else { continue };
        let (alarm, mut run) = (Alarm::new(hmm.model(), table, trigger), Watched::default());
        let room = &mut alarm.workspace();
        let steps = times.iter().zip(&values);
        let mut alerts: Vec<_> =
            steps.filter_map(|(&time, &value)| alarm.step(&mut run, time, &[value], room).unwrap()).collect();
        alerts.extend(alarm.finish(&mut run, room));
        let wanted = episodes(&times, &exact, trigger);
        let agrees = |(a, b): (&Alert, &Alert)| a.step == b.step && (a.p - b.p).abs() < 1e-7;
        assert!(
            alerts.len() == wanted.len() && alerts.iter().zip(&wanted).all(agrees),
            "{seed}: {alerts:?} {wanted:?}"
        );
        fired += alerts.len();
    }
    assert!(fired > 200, "{fired}");
}

#[test]
fn memory_does_not_grow_with_the_run() {
    let trigger = Trigger { within: 10, lag: 3, threshold: 0.9 };
    let alarm = Alarm::new(two_states(), Table::of(&parse("s0 s1", 2)).unwrap(), trigger);
    let (mut run, room) = (Watched::default(), &mut alarm.workspace());
    for time in 0..10_000 {
        alarm.step(&mut run, time, &[(time / 40 % 2) as f64], room).unwrap();
        assert!(run.bytes() < 2000);
    }
    assert!(alarm.step(&mut run, 10_000, &[2.0], room).is_err());
}
