//! One source's rows that are waiting for their time.

use markhive_types::{Result, gallop};
use serde::{Deserialize, Serialize};

use crate::Events;

/// Runs in order of time, the oldest and longest first. Merging like lengths moves a row only logarithmically often.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reorder {
    pub runs: Vec<Events>,
}

fn in_order(events: Events) -> Result<Events> {
    if events.times.is_sorted() {
        return Ok(events);
    }
    let mut order: Vec<_> = events.times.iter().copied().zip(0u32..).collect();
    order.sort_by_key(|&(time, _)| time);
    events.take(&order.into_iter().map(|(_, row)| row).collect::<Vec<_>>())
}

/// Ties stay in order of arrival.
fn merged(runs: &[Events]) -> Result<Events> {
    match runs {
        [only] => Ok(only.clone()),
        _ => in_order(Events::concat(runs[0].rows.schema_ref(), runs)?),
    }
}

impl Reorder {
    pub fn add(&mut self, events: Events) -> Result<()> {
        // A longer run is no cheaper to keep, and would hold on to the rows that have left it.
        const LONG: usize = 1 << 15;
        if events.is_empty() {
            return Ok(());
        }
        self.runs.push(in_order(events)?);
        while let [.., earlier, later] = &self.runs[..]
            && earlier.len() < LONG.min(2 * later.len())
        {
            let pair = self.runs.split_off(self.runs.len() - 2);
            self.runs.push(merged(&pair)?);
        }
        Ok(())
    }

    /// Removes the rows whose times are `due`, which must be the earliest.
    pub fn release(&mut self, due: impl Fn(i64) -> bool) -> Result<Option<Events>> {
        let mut parts = Vec::new();
        self.runs.retain_mut(|run| {
            let count = gallop(0, run.len(), |row| due(run.times[row]));
            if count > 0 {
                parts.push(run.slice(0, count));
                *run = run.slice(count, run.len() - count);
            }
            !run.is_empty()
        });
        (!parts.is_empty()).then(|| merged(&parts)).transpose()
    }

    pub fn first_time(&self) -> Option<i64> {
        self.runs.iter().map(|run| run.times[0]).min()
    }

    pub fn bytes(&self) -> usize {
        self.runs.iter().map(Events::bytes).sum()
    }
}
