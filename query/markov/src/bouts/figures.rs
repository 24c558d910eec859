//! The time in each set, the number of its bouts, and the first arrival in it.

use markhive_types::chain::StateId;

use super::arrival::Arrival;
use super::counts::Counts;
use super::inflows::Inflows;
use super::masses::grown;
use super::members::{Member, Members};
use super::{Audience, INTERVAL, Moment, Watch};
use crate::Layer;

/// An expected value, with its 5% and 95% quantiles if they are known exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    pub interval: Option<[f64; 2]>,
}

/// What an [`Occupancy`] found about one set. Times are in the units of its moments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    pub time: Estimate,
    pub bouts: f64,
    pub bout_interval: [i64; 2],
    pub p_arrival: f64,
    /// Given that there is one.
    pub arrival: Option<Estimate>,
}

impl Default for Figures {
    fn default() -> Self {
        let time = Estimate { mean: 0.0, interval: Some([0.0; 2]) };
        Self { time, bouts: 0.0, bout_interval: [0; 2], p_arrival: 0.0, arrival: None }
    }
}

/// Works out each set's [`Figures`].
pub struct Occupancy {
    members: Members,
    accounts: Vec<Account>,
    counts: Counts,
    arrivals: Watch<Arrival>,
    marginal_before: Vec<f64>,
    members_before: Vec<Member>,
    inflows: Inflows,
}

/// One set's expected values.
#[derive(Default)]
struct Account {
    time: f64,
    bouts: f64,
    durations: Durations,
    /// Its possible states at this step, and their mass.
    present: (usize, f64),
    /// For the positions of the layer before, up to the last that is in the set, whether each is.
    was_inside: Vec<bool>,
}

/// What turns a count of steps into a time. That is possible if all the steps that are in doubt last equally long.
#[derive(Default)]
struct Durations {
    certain_steps: i64,
    certain_time: f64,
    doubtful: Option<i64>,
    are_uneven: bool,
}

impl Durations {
    fn add(&mut self, duration: i64, is_certain: bool) {
        if is_certain {
            self.certain_steps += 1;
            self.certain_time += duration as f64;
        } else {
            self.are_uneven |= *self.doubtful.get_or_insert(duration) != duration;
        }
    }

    fn time_of(&self, steps: i64) -> f64 {
        self.certain_time + (steps - self.certain_steps) as f64 * self.doubtful.unwrap_or(0) as f64
    }
}

impl Account {
    #[inline(always)]
    fn was_inside(&self, position: usize) -> bool {
        self.was_inside.get(position) == Some(&true)
    }
}

impl Audience for Occupancy {
    type Found = Figures;

    const SETS_AT_ONCE: usize = 12;

    fn new(sets: &[&[StateId]], steps: u64) -> Self {
        Self {
            members: Members::new(sets),
            accounts: sets.iter().map(|_| Account::default()).collect(),
            counts: Counts::new(sets.len(), steps),
            arrivals: Watch::new(sets, steps),
            marginal_before: vec![1.0],
            members_before: Vec::new(),
            inflows: Inflows::default(),
        }
    }

    fn push(&mut self, layer: Layer, started: &[f64], moment: Moment) {
        self.arrivals.push(layer, started, moment);
        self.members.list(layer);
        self.inflows.list(layer);
        let Self { accounts, inflows, marginal_before, .. } = self;
        let members = self.members.listed();
        self.counts.push(inflows, members, |set, from| accounts[set].was_inside(from));
        for &Member { position, set } in members {
            let account = &mut accounts[set];
            let entrances = inflows.to(position).iter().filter(|edge| !account.was_inside(edge.from as usize));
            account.bouts += entrances.map(|edge| marginal_before[edge.from as usize] * edge.p).sum::<f64>();
            account.present = (account.present.0 + 1, account.present.1 + layer.marginal[position]);
        }
        self.members_before.iter().for_each(|member| accounts[member.set].was_inside.clear());
        let possible = layer.marginal.iter().filter(|&&p| p > 0.0).count();
        for &Member { position, set } in members {
            let account = &mut accounts[set];
            *grown(&mut account.was_inside, position) = true;
            if let (states @ 1.., p) = std::mem::take(&mut account.present) {
                account.durations.add(moment.duration, states == possible);
                account.time += if states == possible { 1.0 } else { p } * moment.duration as f64;
            }
        }
        members.clone_into(&mut self.members_before);
        layer.marginal.clone_into(marginal_before);
    }

    fn bytes(&self) -> usize {
        self.arrivals.bytes() + self.counts.bytes() + size_of_val(self.accounts.as_slice())
    }

    fn finish(self) -> impl Iterator<Item = Figures> {
        let parts = self.accounts.into_iter().zip(self.counts.finish()).zip(self.arrivals.finish());
        parts.map(|((Account { time, bouts, durations, .. }, counts), arrival)| {
            let [steps, bout_interval] = counts.map(|counts| INTERVAL.map(|share| counts.quantile(share)));
            // A path with no doubtful step in the set has the same time whatever they last.
            let is_exact = !durations.are_uneven || steps[1] == durations.certain_steps;
            let interval = is_exact.then(|| steps.map(|steps| durations.time_of(steps)));
            let (p_arrival, arrival) = arrival.finish();
            Figures { time: Estimate { mean: time, interval }, bouts, bout_interval, p_arrival, arrival }
        })
    }
}
