//! The distributions of the steps in each of many sets, and of their bouts.
//!
//! Each state has one row, in which the bands of all these counts lie side by side. A step moves whole rows, whatever
//! they count, and then shifts a set's bands in the rows of its own states. Between two batches of steps the bands are
//! trimmed. A count that has become independent of the state is set aside, and has no band until it can rise again.
//!
//! Only quantiles are read from these counts, so single precision and a larger budget serve, unlike in a `Tally`.

mod band;
mod batch;
mod sheet;

use std::mem;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::inflows::Inflows;
use super::members::Member;
use crate::Distribution;
use band::{Band, Totals};
use batch::Batch;
use sheet::Sheet;

const LANES: usize = 8;
/// The mass that a count may lose or misplace over all its steps.
const BUDGET: f64 = 5e-7;
/// A batch may end early, but not before so many steps.
const LEAST_STEPS: usize = 4;
/// It always ends at either of these.
const MOST_STEPS: usize = 32;
const MOST_EDGES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Steps,
    Bouts,
}

pub struct Counts {
    /// By set, and then by kind.
    bands: Vec<[Band; 2]>,
    /// The bands that are on the sheet, from left to right, and then with no columns those that the batch adds.
    placed: Vec<(usize, Kind, Range<usize>)>,
    /// As it was before the batch.
    sheet: Sheet,
    trimmed: Sheet,
    /// The mass of each of the sheet's rows in double precision, to which a trim scales it back.
    sheet_masses: Vec<f64>,
    /// The same after the batch.
    masses: Vec<f64>,
    masses_before: Vec<f64>,
    batch: Batch,
    totals: Totals,
    /// A step's share of the budget.
    allowance: f64,
    level: Level,
}

impl Counts {
    /// It will be given about so many steps.
    pub fn new(sets: usize, steps: u64) -> Self {
        Self {
            bands: (0..sets).map(|_| Default::default()).collect(),
            placed: Vec::new(),
            sheet: Sheet::default(),
            trimmed: Sheet::default(),
            sheet_masses: vec![1.0],
            masses: vec![1.0],
            masses_before: Vec::new(),
            batch: Batch::new(sets),
            totals: Totals::default(),
            allowance: BUDGET / (steps + 1000) as f64,
            level: Level::new(),
        }
    }

    /// `was_inside` is given a set, and a position in the layer before.
    pub fn push(&mut self, inflows: &Inflows, members: &[Member], was_inside: impl Fn(usize, usize) -> bool) {
        // A count is likeliest to be independent of the state where few are possible.
        let was_narrow = self.batch.steps() >= LEAST_STEPS && 2 * self.masses.len() <= inflows.states();
        if was_narrow || self.batch.steps() >= MOST_STEPS || self.batch.edges() >= MOST_EDGES {
            self.run_batch();
        }
        self.batch.add_step(inflows);
        for &Member { position, set } in members {
            self.batch.add_visit(set, position, inflows.to(position), |from| was_inside(set, from));
            for kind in [Kind::Steps, Kind::Bouts] {
                if !mem::replace(&mut self.bands[set][kind as usize].is_placed, true) {
                    self.placed.push((set, kind, 0..0));
                }
            }
        }
        mem::swap(&mut self.masses, &mut self.masses_before);
        self.masses.clear();
        self.masses.resize(inflows.states(), 0.0);
        for edge in inflows.all() {
            self.masses[edge.to as usize] += self.masses_before[edge.from as usize] * edge.p;
        }
    }

    fn run_batch(&mut self) {
        let Self { bands, placed, sheet, trimmed, sheet_masses, batch, totals, .. } = self;
        let earned = self.allowance * batch.steps() as f64;
        let most = placed.iter().map(|(.., columns)| columns.len() + batch.steps() + LANES).sum();
        trimmed.reshape(sheet_masses.len(), most);
        let mut used = 0;
        dispatch!(self.level, _ => for (set, kind, columns) in placed.iter_mut() {
            let (band, rise) = (&mut bands[*set][*kind as usize], batch.rise(*set, *kind));
            let kept = band.trim(sheet, columns.clone(), earned, rise > 0, totals);
            band.is_placed = rise > 0 || !kept.is_empty();
            let width = if band.is_placed { (kept.len().max(1) + rise).next_multiple_of(LANES) } else { 0 };
            *columns = used..used + width;
            used += width;
            for (row, &mass) in sheet_masses.iter().enumerate().filter(|_| width > 0) {
                let (cells, room) = trimmed.cells_mut(row, columns.clone()).split_at_mut(kept.len());
                room.fill(0.0);
                if kept.is_empty() {
                    room[0] = mass as f32;
                    continue;
                }
                let scale = mass / totals.rows[row];
                for (cell, &old) in cells.iter_mut().zip(sheet.cells(row, kept.clone())) {
                    *cell = (f64::from(old) * scale) as f32;
                }
            }
        });
        placed.retain(|(.., columns)| !columns.is_empty());
        dispatch!(self.level, simd => batch.run(simd, placed, trimmed, sheet));
        sheet_masses.clone_from(&self.masses);
    }

    pub fn bytes(&self) -> usize {
        let aside: usize = self.bands.as_flattened().iter().map(Band::bytes).sum();
        aside + self.sheet.bytes() + self.trimmed.bytes() + self.batch.bytes()
    }

    /// For each set, the distributions of its steps and of its bouts.
    pub fn finish(mut self) -> impl Iterator<Item = [Distribution; 2]> {
        self.run_batch();
        for (set, kind, columns) in self.placed {
            self.totals.add_up(&self.sheet, columns);
            self.bands[set][kind as usize].set_aside(&self.totals.columns);
        }
        self.bands.into_iter().map(|bands| bands.map(Band::finish))
    }
}
