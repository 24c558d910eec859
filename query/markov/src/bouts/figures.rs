//! The time in a set, the number of its bouts, and the first arrival in it.

use std::sync::LazyLock;

use markhive_automata::Table;

use super::arrival::Arrival;
use super::{INSIDE, INTERVAL, Sight, Watcher};
use crate::Tally;

/// Accepts at each step inside the set.
static STEPS: LazyLock<Table> = LazyLock::new(|| table(&[0, 1, 0, 1]));
/// Accepts at the first step of each bout.
static BOUTS: LazyLock<Table> = LazyLock::new(|| table(&[0, 1, 0, 2, 0, 2]));

/// `next` is where each node goes outside the set, and inside it. Node 0 starts, and node 1 accepts.
fn table(next: &[u32]) -> Table {
    let accepts: Vec<_> = (0..next.len() / 2).map(|node| node == 1).collect();
    Table::new(vec![0, 1], next.to_vec(), accepts.clone(), accepts, 0)
}

/// An expected value, with its 5% and 95% quantiles if they are known exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    pub interval: Option<[f64; 2]>,
}

/// What an [`Occupancy`] found. Times are in the units of its moments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    pub time: Estimate,
    pub bouts: f64,
    pub bout_interval: [i64; 2],
    pub p_arrival: f64,
    /// Given that there is one.
    pub arrival: Option<Estimate>,
}

/// Works out one set's [`Figures`].
#[derive(Default)]
pub struct Occupancy {
    /// Of steps and of bouts, from the first layer on.
    tallies: Option<Box<[Tally<'static>; 2]>>,
    expected_time: f64,
    expected_bouts: f64,
    durations: Durations,
    arrival: Arrival,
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

impl Watcher for Occupancy {
    fn push(&mut self, sight: Sight) {
        let tallies = self.tallies.get_or_insert_with(|| Box::new([Tally::new(&STEPS), Tally::new(&BOUTS)]));
        tallies.iter_mut().for_each(|tally| tally.push(sight.layer));
        self.arrival.push(sight);
        let p: f64 = sight.inside().map(|(_, mass)| mass).sum();
        if p > 0.0 {
            let mut states = sight.layer.letters.iter().zip(sight.layer.marginal);
            let is_certain = states.all(|(&letter, &mass)| letter == INSIDE || mass == 0.0);
            self.durations.add(sight.moment.duration, is_certain);
            self.expected_time += if is_certain { 1.0 } else { p } * sight.moment.duration as f64;
            self.expected_bouts += sight.entering().map(|(_, mass)| mass).sum::<f64>();
        }
    }

    fn bytes(&self) -> usize {
        self.arrival.bytes() + self.tallies.as_deref().map_or(0, |[steps, bouts]| steps.bytes() + bouts.bytes())
    }
}

impl Occupancy {
    pub fn finish(self) -> Figures {
        let interval = |tally: &Tally| {
            let counts = tally.counts();
            INTERVAL.map(|share| counts.quantile(share))
        };
        let [steps, bouts] = self.tallies.as_deref().map_or([[0; 2]; 2], |tallies| tallies.each_ref().map(interval));
        // A path with no doubtful step in the set has the same time whatever they last.
        let is_exact = !self.durations.are_uneven || steps[1] == self.durations.certain_steps;
        let times = is_exact.then(|| steps.map(|steps| self.durations.time_of(steps)));
        let (p_arrival, arrival) = self.arrival.finish();
        Figures {
            time: Estimate { mean: self.expected_time, interval: times },
            bouts: self.expected_bouts,
            bout_interval: bouts,
            p_arrival,
            arrival,
        }
    }
}
