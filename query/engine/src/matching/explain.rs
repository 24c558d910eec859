//! What a query planned, and what it read.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use markhive_automata::{Automaton, Direction};
use markhive_types::chain::{TILE, each_tile};

use super::{Candidates, Query};
use crate::{Reading, Share};

/// Prints a query's plan and estimate, and what has been read of its stream since that was opened.
pub struct Explanation(Planned);

enum Planned {
    Markov(Arc<Query>),
    Described { plan: String, automaton: String, steps: u64 },
    Events { partitions: usize, rows: Share, reading: Reading },
}

impl Explanation {
    pub(super) fn of_markov(query: Arc<Query>) -> Self {
        Self(Planned::Markov(query))
    }

    pub(super) fn of_events(partitions: usize, rows: Share, reading: Reading) -> Self {
        Self(Planned::Events { partitions, rows, reading })
    }

    /// For a job that uses no index, and reads about so many steps.
    pub(crate) fn described(plan: impl fmt::Display, automaton: impl fmt::Display, steps: u64) -> Self {
        Self(Planned::Described { plan: plan.to_string(), automaton: automaton.to_string(), steps })
    }

    /// At how many steps the indexes leave it open whether a match ends.
    pub fn candidate_steps(&self) -> u64 {
        match &self.0 {
            Planned::Markov(query) => query.candidate_steps(),
            Planned::Described { steps, .. } => *steps,
            Planned::Events { rows, .. } => rows.read,
        }
    }

    /// The same among some of the selected positions.
    pub(crate) fn candidates_among(&self, positions: Range<u64>) -> u64 {
        match &self.0 {
            Planned::Markov(query) => query.candidates_among(positions),
            _ => positions.end - positions.start,
        }
    }

    /// The blocks that this query has read so far, or the pages of an event stream.
    pub(crate) fn blocks_read(&self) -> Option<Share> {
        match &self.0 {
            Planned::Markov(query) => Some(query.blocks_read.share()),
            Planned::Described { .. } => None,
            Planned::Events { reading: Reading { pages, .. }, .. } => Some(*pages),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Planned::Markov(query) => query.explain(f),
            Planned::Described { plan, automaton, steps } => {
                write!(f, "plan:      {plan}\nautomaton: {automaton}\nestimate:  a match can end at {steps} steps")
            }
            Planned::Events { partitions, rows, reading } => {
                let [rows, segments, row_groups, pages] =
                    [rows, &reading.segments, &reading.row_groups, &reading.pages]
                        .map(|Share { read, total }| format!("{read} of {total}"));
                writeln!(f, "plan:      scan in {partitions} {}", if *partitions == 1 { "part" } else { "parts" })?;
                writeln!(f, "automaton: forward, built as the rows need it")?;
                writeln!(f, "estimate:  a match can end at {rows} steps")?;
                write!(f, "read:      {segments} segments, {row_groups} row groups and {pages} pages")
            }
        }
    }
}

fn described(automaton: &Automaton) -> String {
    let direction = if automaton.direction == Direction::Forward { "forward" } else { "reversed" };
    let looping: usize = automaton.stages.iter().filter(|stage| stage.is_loop).map(|stage| stage.nodes.len()).sum();
    format!("{direction}, {} states, {looping} in loops", automaton.nodes.len())
}

impl Query {
    fn candidate_steps(&self) -> u64 {
        self.selection.from(0).map(|positions| self.candidates_among(positions)).sum()
    }

    fn candidates_among(&self, positions: Range<u64>) -> u64 {
        let steps = self.visits(positions).flat_map(|visit| {
            let steps = visit.window.steps;
            each_tile(visit.tiles).map(move |tile| steps.end.min((tile + 1) * TILE) - steps.start.max(tile * TILE))
        });
        steps.sum::<usize>() as u64
    }

    fn explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stream, automaton, candidates, .. } = self;
        let mut plans = BTreeMap::new();
        candidates.iter().filter_map(|found| found.plan).for_each(|plan| *plans.entry(plan).or_insert(0) += 1);
        let plans: Vec<_> =
            plans.iter().map(|(plan, count)| format!("{plan} on {count} of {} segments", candidates.len())).collect();
        let bounds = if candidates.iter().any(|found| !found.bounds.is_empty()) { ", with block bounds" } else { "" };
        writeln!(
            f,
            "plan:      {}{bounds}",
            if plans.is_empty() { "nothing to read".to_owned() } else { plans.join(", ") }
        )?;

        write!(f, "automaton: {}", described(automaton))?;
        if let Some(rival) = &self.rival {
            let segments = candidates.iter().filter(|found| found.takes_rival).count();
            write!(f, "; on {segments} of {} segments, {}", candidates.len(), described(rival))?;
        }
        writeln!(f)?;
        writeln!(f, "estimate:  a match can end at {} of {} steps", self.candidate_steps(), stream.steps())?;
        let milliseconds = |cost: fn(&Candidates) -> f64| candidates.iter().map(cost).sum::<f64>() / 1e6;
        writeln!(
            f,
            "cost:      about {:.3} ms to look up and {:.3} ms to compute, against {:.3} ms to scan",
            milliseconds(|found| found.look_up_cost),
            milliseconds(Candidates::work),
            milliseconds(|found| found.scan_cost)
        )?;

        let (mut blocks, mut bytes) = ([0, 0], [0, 0]);
        for segment in stream.segments() {
            let (blocks_read, bytes_read) = segment.read_so_far();
            blocks = [blocks[0] + blocks_read, blocks[1] + segment.blocks()];
            bytes = [bytes[0] + bytes_read, bytes[1] + segment.bytes()];
        }
        let index_bytes: usize = candidates.iter().map(|found| found.index_bytes).sum::<usize>()
            + self.gaps.index_bytes()
            + stream.index_contents_read()
            + self.later_index_bytes.load(Ordering::Relaxed);
        write!(
            f,
            "read:      {} of {} blocks, {} of {} bytes, and {index_bytes} bytes of index{}",
            blocks[0], blocks[1], bytes[0], bytes[1], self.gaps
        )
    }
}
