//! Watches one entity's readings, and says when a pattern has probably matched of late.
//!
//! The exact probability takes a pass over the window, from a belief that trails behind it. Few steps need one. A reading
//! can raise a probability at most by its *surprise*: its greatest likelihood in any state, over its probability. So the
//! newest belief gives bounds for next to nothing.

use markhive_automata::Table;
use markhive_markov::LANES;
use serde::{Deserialize, Serialize};

use super::forward::{Forward, Held, Likelihoods};
use super::link::Link;
use super::shares::{self, Follower, Share, Sums};
use crate::Model;

/// Stands in for a probability that may have underflowed.
const LEAST_BOUND: f64 = 1e-300;
/// The trailing belief catches up no more often than this, so that it is fetched from memory seldom.
const LEAST_CATCH_UP: usize = 8;

/// When to alert.
#[derive(Clone, Copy, Debug)]
pub struct Trigger {
    /// A match counts if it ends less than this long before the step, or at it.
    pub within: i64,
    /// How many later readings a step waits for.
    pub lag: usize,
    pub threshold: f64,
}

/// The first step of an episode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alert {
    pub step: i64,
    pub p: f64,
}

/// The model gives a reading no chance, after those before it.
#[derive(Debug)]
pub struct Impossible;

/// The distribution of the state and of the pattern's node.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Joint {
    belief: Held,
    shares: Vec<Share>,
}

#[derive(Serialize, Deserialize)]
struct Seen {
    time: i64,
    /// The probability that a match ends here, given the readings up to here.
    ending: f64,
    surprise: f64,
}

/// All that is remembered of one run. The default knows of no step.
#[derive(Default, Serialize, Deserialize)]
pub struct Watched {
    newest: Joint,
    /// Just before the first of `steps`.
    trailing: Joint,
    steps: Vec<Seen>,
    readings: Vec<f64>,
    /// How many of the steps are before the window.
    expired: usize,
    /// At least the probability that a match ended in the window or since.
    bound: f64,
    /// The step that began the episode under way.
    fired: Option<i64>,
}

impl Watched {
    pub fn bytes(&self) -> usize {
        let of = |joint: &Joint| joint.belief.bytes() + joint.shares.capacity() * size_of::<Share>();
        let recent = self.steps.capacity() * size_of::<Seen>() + self.readings.capacity() * size_of::<f64>();
        of(&self.newest) + of(&self.trailing) + recent
    }
}

/// One thread's room to work in.
pub struct Workspace {
    forward: Forward,
    link: Link,
    likelihoods: Vec<f64>,
    sums: Sums,
}

/// A model, a pattern and a trigger, which any number of entities share.
pub struct Alarm {
    model: Model,
    follower: Follower,
    trigger: Trigger,
}

impl Alarm {
    /// The pattern must have no `$`.
    pub fn new(model: Model, pattern: Table, trigger: Trigger) -> Self {
        // Or rounding would keep a threshold of 1 from ever being met.
        let trigger = Trigger { threshold: trigger.threshold * (1.0 - 1e-9), ..trigger };
        Self { model, follower: Follower::new(pattern), trigger }
    }

    pub fn workspace(&self) -> Workspace {
        let states = self.model.states().len();
        let mut forward = Forward::new(states, None).expect("there is no stored belief to be damaged");
        forward.take_up(&self.model);
        let likelihoods = vec![0.0; states.next_multiple_of(LANES)];
        Workspace { forward, link: Link::default(), likelihoods, sums: Sums::new(states) }
    }

    /// Takes in a step, and judges the one whose lag has now passed. After an error the run can only be finished.
    pub fn step(
        &self,
        run: &mut Watched,
        time: i64,
        reading: &[f64],
        room: &mut Workspace,
    ) -> Result<Option<Alert>, Impossible> {
        let surprise = self.follow(&mut run.newest, reading, false, room).ok_or(Impossible)?;
        let ending = self.follower.ending(&run.newest.shares, &run.newest.belief.probabilities);
        let seen = Seen { time, ending, surprise };
        run.bound = raised(run.bound, &seen);
        run.steps.push(seen);
        run.readings.extend_from_slice(reading);
        Ok((run.steps.len() - 1).checked_sub(self.trigger.lag).and_then(|step| self.judge(run, step, room)))
    }

    /// Ends the run, and judges the steps that were waiting for their lag.
    pub fn finish(&self, run: &mut Watched, room: &mut Workspace) -> Vec<Alert> {
        let run = &mut std::mem::take(run);
        let waiting = (1..=self.trigger.lag.min(run.steps.len())).rev();
        waiting.filter_map(|back| self.judge(run, run.steps.len() - back, room)).collect()
    }

    fn judge(&self, run: &mut Watched, step: usize, room: &mut Workspace) -> Option<Alert> {
        let (Trigger { within, threshold, .. }, time) = (self.trigger, run.steps[step].time);
        let is_expired = |earlier: i64| time.saturating_sub(earlier) >= within;
        run.expired += run.steps[run.expired..].iter().take_while(|seen| is_expired(seen.time)).count();
        let later = run.steps.len() - 1 - step;
        if run.expired >= LEAST_CATCH_UP.max(run.steps.len() / 2) {
            self.catch_up(run, room);
        }
        if let Some(fired) = run.fired {
            let (seen, after) = run.steps[run.steps.len() - 1 - later..].split_first()?;
            let doubt = after.iter().fold((1.0 - seen.ending).max(1e-9), |doubt, seen| doubt * seen.surprise);
            if !is_expired(fired) || 1.0 - doubt >= threshold {
                return None;
            }
        }
        if run.bound >= threshold {
            run.bound = run.bound.min(run.steps[run.expired..].iter().fold(0.0, raised));
        }
        let p = if run.bound < threshold { 0.0 } else { self.exactly(run, later, room) };
        let begins = p >= threshold && run.fired.is_none();
        run.fired = (p >= threshold).then(|| run.fired.unwrap_or(time));
        begins.then_some(Alert { step: time, p })
    }

    /// The probability of a match in the window, which ends `later` steps before the newest.
    fn exactly(&self, run: &mut Watched, later: usize, room: &mut Workspace) -> f64 {
        self.catch_up(run, room);
        let (mut joint, window) = (run.trailing.clone(), run.steps.len() - later);
        for (step, reading) in run.readings.chunks_exact(self.model.columns().len()).enumerate() {
            self.follow(&mut joint, reading, step < window, room);
        }
        let p = shares::kept(&joint.shares, &joint.belief.probabilities);
        run.bound = p.max(LEAST_BOUND) + run.steps[window..].iter().fold(0.0, raised);
        p
    }

    fn catch_up(&self, run: &mut Watched, room: &mut Workspace) {
        let (expired, width) = (std::mem::take(&mut run.expired), self.model.columns().len());
        for reading in run.readings[..expired * width].chunks_exact(width) {
            self.follow(&mut run.trailing, reading, false, room);
        }
        run.readings.drain(..expired * width);
        run.steps.drain(..expired);
    }

    /// Returns the reading's surprise, unless it is impossible.
    fn follow(&self, joint: &mut Joint, reading: &[f64], keeps_matches: bool, room: &mut Workspace) -> Option<f64> {
        let Workspace { forward, link, likelihoods, sums } = room;
        let are_logs = self.model.likelihoods(reading, likelihoods.len(), likelihoods).is_none();
        // Likelihoods that are not logs are at most 1.
        let mut log_greatest = 0.0;
        if are_logs {
            self.model.log_likelihoods(reading, likelihoods.len(), likelihoods);
            log_greatest = likelihoods.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        }
        let likelihoods = Likelihoods { values: &likelihoods[..self.model.states().len()], are_logs };
        let log_likelihood = forward.step_from(&mut joint.belief, &self.model, likelihoods, link)?;
        self.follower.step(&mut joint.shares, link, keeps_matches, sums);
        Some((log_greatest - log_likelihood).exp().clamp(1.0, f64::MAX))
    }
}

/// A bound on the probability of a match since some time, one step later.
fn raised(bound: f64, seen: &Seen) -> f64 {
    (bound * seen.surprise + seen.ending.max(LEAST_BOUND)).min(1.0)
}
