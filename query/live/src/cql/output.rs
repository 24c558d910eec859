//! ISTREAM, DSTREAM and RSTREAM: the result's changes as a stream.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::row::{RowConverter, SortField};
use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::BATCH_ROWS;
use super::changes::{Changes, Move, Step, entry, of_step};
use super::held::Held;
use super::query::{Query, Report};
use super::results::Results;
use crate::take_rows;

#[derive(Serialize, Deserialize)]
pub struct Output {
    rows: Held,
    /// For RSTREAM: the tags by their ranks, which is the order in which they entered, and each tag's rank.
    order: BTreeMap<u64, u32>,
    ranks: Vec<u64>,
    entered: u64,
    /// The last window that it reported.
    window: Range<i64>,
}

/// Held rows to report, each at its step.
#[derive(Default)]
struct Listing {
    rows: Vec<u32>,
    steps: Vec<Step>,
}

impl Output {
    pub fn new(query: &Query) -> Self {
        let rows = Held::new(query.select.schema.clone());
        Self { rows, order: BTreeMap::new(), ranks: Vec::new(), entered: 0, window: 0..0 }
    }

    pub fn apply(&mut self, query: &Query, changes: &Changes, steps: &[Step], results: &mut Results) -> Result<()> {
        match query.report {
            Report::Entering => {
                let entering = changes.moves.iter().filter(|change| change.enters);
                return results.push(&changes.rows, entering.map(|change| &steps[change.step as usize]));
            }
            Report::Whole => self.whole(query, changes, steps, results)?,
            Report::Inserted => self.differences(changes, steps, true, results)?,
            Report::Deleted => self.differences(changes, steps, false, results)?,
        }
        self.rows.tidy()
    }

    /// Reports the rows that enter, or those that leave, but for each that an equal row cancels in the same step.
    fn differences(&mut self, changes: &Changes, steps: &[Step], enters: bool, results: &mut Results) -> Result<()> {
        let (mut next, mut rows, mut moves) = (self.rows.push(&changes.rows)?, Vec::new(), Vec::new());
        for &change in &changes.moves {
            let old = if change.enters { self.rows.put(change.tag, next) } else { self.rows.take(change.tag) };
            rows.extend(old);
            moves.extend(old.map(|_| Move { enters: false, ..change }));
            if change.enters {
                rows.push(next);
                moves.push(change);
                next += 1;
            }
        }
        let rows = self.rows.gather(&rows)?;
        let fields = rows.columns().iter().map(|column| SortField::new(column.data_type().clone()));
        let bytes = RowConverter::new(fields.collect()).and_then(|converter| converter.convert_columns(rows.columns()));
        let bytes = bytes.map_err(Error::invalid)?;
        let (mut start, mut kept) = (0, Vec::new());
        for of_step in moves.chunk_by(|a, b| a.step == b.step) {
            let places = start..start + of_step.len();
            start = places.end;
            let wanted = places.clone().filter(|&place| moves[place].enters == enters);
            let others = places.filter(|&place| moves[place].enters != enters);
            if of_step.len() <= 2 {
                kept.extend(wanted.filter(|&place| others.clone().all(|other| bytes.row(other) != bytes.row(place))));
                continue;
            }
            let mut counts = FxHashMap::<_, usize>::default();
            others.for_each(|place| *counts.entry(bytes.row(place)).or_default() += 1);
            kept.extend(wanted.filter(|&place| {
                counts.get_mut(&bytes.row(place)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
            }));
        }
        let rows = take_rows(&rows, &kept.iter().map(|&place| place as u32).collect::<Vec<_>>())?;
        results.push(&rows, kept.iter().map(|&place| &steps[moves[place].step as usize]))
    }

    fn whole(&mut self, query: &Query, changes: &Changes, steps: &[Step], results: &mut Results) -> Result<()> {
        let (mut next, mut rest, mut listing) =
            (self.rows.push(&changes.rows)?, &changes.moves[..], Listing::default());
        for (number, &(mut step)) in (0..).zip(steps) {
            self.repeat(query, |window| (window.end, window.start) < (step.time, step.start), &mut listing, results)?;
            for change in of_step(&mut rest, number) {
                if change.enters {
                    if self.rows.put(change.tag, next).is_none() {
                        self.entered += 1;
                        *entry(&mut self.ranks, change.tag, 0) = self.entered;
                        self.order.insert(self.entered, change.tag);
                    }
                    (next, step.counts) = (next + 1, true);
                } else if self.rows.take(change.tag).is_some() {
                    self.order.remove(&self.ranks[change.tag as usize]);
                    step.counts = true;
                }
            }
            if step.counts {
                self.list(step, &mut listing, results)?;
            }
        }
        self.report(&mut listing, results)
    }

    /// The next window that it would report even if nothing changed.
    pub fn next_window(&self, query: &Query) -> Option<Range<i64>> {
        query.slides.filter(|_| !self.order.is_empty())?.after(&self.window)
    }

    pub fn catch_up(&mut self, query: &Query, now: i64, results: &mut Results) -> Result<()> {
        let mut listing = Listing::default();
        self.repeat(query, |window| window.end <= now, &mut listing, results)?;
        self.report(&mut listing, results)
    }

    fn repeat(
        &mut self,
        query: &Query,
        is_due: impl Fn(&Range<i64>) -> bool,
        listing: &mut Listing,
        results: &mut Results,
    ) -> Result<()> {
        while let Some(window) = self.next_window(query).filter(&is_due) {
            self.list(Step::closing(window.start, window.end), listing, results)?;
        }
        Ok(())
    }

    fn list(&mut self, step: Step, listing: &mut Listing, results: &mut Results) -> Result<()> {
        self.window = step.start..step.time;
        listing.rows.extend(self.order.values().map(|&tag| self.rows.row(tag)));
        listing.steps.resize(listing.rows.len(), step);
        if listing.rows.len() >= BATCH_ROWS { self.report(listing, results) } else { Ok(()) }
    }

    fn report(&self, listing: &mut Listing, results: &mut Results) -> Result<()> {
        let Listing { rows, steps } = std::mem::take(listing);
        if rows.is_empty() { Ok(()) } else { results.push(&self.rows.gather(&rows)?, steps.iter()) }
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes() + 24 * self.order.len() + size_of_val(&self.ranks[..])
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        (self.order, self.ranks, self.entered, self.window) = (saved.order, saved.ranks, saved.entered, saved.window);
        self.rows.restore(saved.rows)
    }
}
