//! Some steps, which a strip of columns takes all at once so that it stays in the fastest cache.

use std::mem;
use std::ops::Range;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::sheet::Sheet;
use super::{Kind, LANES};
use crate::Edge;
use crate::bouts::inflows::Inflows;

/// The vectors that are summed in registers at once.
const VECTORS: usize = 12;
const STRIP: usize = VECTORS * LANES;
/// Every sum starts from this, which keeps denormals out at no cost.
const FLOOR: f32 = 1e-30;

/// One state's part of a strip.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Row([[f32; LANES]; VECTORS]);

#[derive(Clone, Copy)]
struct Inflow {
    from: u32,
    p: f32,
}

impl From<&Edge> for Inflow {
    #[inline]
    fn from(edge: &Edge) -> Self {
        Self { from: edge.from, p: (edge.p as f32).max(FLOOR) }
    }
}

/// A step at which one of a set's states is possible.
struct Visit {
    step: u32,
    row: u32,
    /// Where its inflows from outside the set begin, then those from inside, and where these end.
    inflows: [u32; 3],
    /// For each kind of count, the mass that rose out of the last strip.
    risen: [f32; 2],
}

/// The part of a band that lies in the strip.
struct Piece {
    set: usize,
    kind: Kind,
    vectors: Range<usize>,
    next_visit: usize,
}

#[derive(Default)]
pub struct Batch {
    inflows: Vec<Inflow>,
    /// For each step and then each of its states, how many inflows it has.
    degrees: Vec<u32>,
    /// For each step, how many states it has.
    states: Vec<usize>,
    /// By set.
    visits: Vec<Vec<Visit>>,
    visit_inflows: Vec<Inflow>,
    pieces: Vec<Piece>,
    strips: [Vec<Row>; 2],
}

impl Batch {
    pub fn new(sets: usize) -> Self {
        Self { visits: (0..sets).map(|_| Vec::new()).collect(), ..Self::default() }
    }

    pub fn steps(&self) -> usize {
        self.states.len()
    }

    pub fn edges(&self) -> usize {
        self.inflows.len() + self.visit_inflows.len()
    }

    pub fn add_step(&mut self, inflows: &Inflows) {
        self.inflows.extend(inflows.all().iter().map(Inflow::from));
        self.degrees.extend(inflows.degrees());
        self.states.push(inflows.states());
    }

    /// Notes that a state of the last step is in a set.
    #[inline]
    pub fn add_visit(&mut self, set: usize, row: usize, edges: &[Edge], was_inside: impl Fn(usize) -> bool) {
        let mut inflows = [self.visit_inflows.len() as u32; 3];
        for (end, side) in [(1, false), (2, true)] {
            let own = edges.iter().filter(|edge| was_inside(edge.from as usize) == side);
            own.for_each(|edge| self.visit_inflows.push(edge.into()));
            inflows[end] = self.visit_inflows.len() as u32;
        }
        self.visits[set].push(Visit { step: self.states.len() as u32 - 1, row: row as u32, inflows, risen: [0.0; 2] });
    }

    /// The most that a count can rise by.
    pub fn rise(&self, set: usize, kind: Kind) -> usize {
        let steps = self.visits[set].chunk_by(|one, next| one.step == next.step).map(|visits| visits[0].step);
        let (mut rise, mut earliest) = (0, 0);
        for step in steps {
            if step >= earliest {
                (rise, earliest) = (rise + 1, step + if kind == Kind::Bouts { 2 } else { 1 });
            }
        }
        rise
    }

    /// Takes every band through the steps, and forgets them. `bands` lie side by side, from the first column.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, simd: S, bands: &[(usize, Kind, Range<usize>)], from: &Sheet, to: &mut Sheet) {
        let columns = bands.last().map_or(0, |(.., columns)| columns.end);
        let (last_rows, mut ahead) = (self.states.last().copied().unwrap_or(0), bands);
        let most_rows = self.states.iter().fold(from.rows(), |most, &states| most.max(states));
        self.strips.iter_mut().for_each(|strip| strip.resize(most_rows.max(strip.len()), Row::default()));
        to.reshape(last_rows, columns);
        for first in (0..columns).step_by(STRIP) {
            let end = columns.min(first + STRIP);
            ahead = &ahead[ahead.iter().take_while(|(.., columns)| columns.end <= first).count()..];
            self.pieces.clear();
            for &(set, kind, ref columns) in ahead.iter().take_while(|(.., columns)| columns.start < end) {
                let vectors = columns.start.saturating_sub(first) / LANES..(columns.end.min(end) - first) / LANES;
                self.pieces.extend((!self.visits[set].is_empty()).then_some(Piece {
                    set,
                    kind,
                    vectors,
                    next_visit: 0,
                }));
            }
            for (number, row) in self.strips[0][..from.rows()].iter_mut().enumerate() {
                row.0.as_flattened_mut()[..end - first].copy_from_slice(from.cells(number, first..end));
            }
            self.run_strip(simd);
            for (number, row) in self.strips[0][..last_rows].iter().enumerate() {
                to.cells_mut(number, first..end).copy_from_slice(&row.0.as_flattened()[..end - first]);
            }
        }
        bands.iter().for_each(|&(set, ..)| self.visits[set].clear());
        self.inflows.clear();
        self.degrees.clear();
        self.states.clear();
        self.visit_inflows.clear();
    }

    #[inline(always)]
    fn run_strip<S: Simd>(&mut self, simd: S) {
        let (mut inflows, mut degrees) = (self.inflows.as_slice(), self.degrees.as_slice());
        for (step, &states) in (0..).zip(&self.states) {
            self.strips.swap(0, 1);
            let [after, before] = &mut self.strips;
            let (after, before, own) = (&mut after[..states], before.as_slice(), &degrees[..states]);
            degrees = &degrees[states..];
            for (row, &degree) in after.iter_mut().zip(own) {
                let own;
                (own, inflows) = inflows.split_at(degree as usize);
                let sums = gather::<S, VECTORS>(simd, before, own, 0);
                for (cells, sum) in row.0.iter_mut().zip(sums) {
                    sum.store_slice(cells);
                }
            }
            for piece in &mut self.pieces {
                while let Some(visit) =
                    self.visits[piece.set].get_mut(piece.next_visit).filter(|visit| visit.step == step)
                {
                    piece.count(simd, visit, &self.visit_inflows, before, &mut after[visit.row as usize]);
                    piece.next_visit += 1;
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let visits: usize = self.visits.iter().map(Vec::capacity).sum();
        (self.inflows.capacity() + self.visit_inflows.capacity()) * size_of::<Inflow>()
            + visits * size_of::<Visit>()
            + 2 * size_of_val(self.strips[0].as_slice())
    }
}

impl Piece {
    /// Moves the mass that a visit counts one column up. A band's last column is clear, so none rises out of it.
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, visit: &mut Visit, inflows: &[Inflow], before: &[Row], row: &mut Row) {
        let mut below = f32x8::splat(simd, visit.risen[self.kind as usize]);
        if self.kind == Kind::Steps {
            for cells in &mut row.0[self.vectors.clone()] {
                let counted = f32x8::from_slice(simd, cells);
                mem::replace(&mut below, counted).slide::<{ LANES - 1 }>(counted).store_slice(cells);
            }
        } else {
            let [first, middle, end] = visit.inflows.map(|place| place as usize);
            let (entrances, stays) = (&inflows[first..middle], &inflows[middle..end]);
            for vector in self.vectors.clone() {
                let [counted] = gather(simd, before, entrances, vector);
                let [stayed] = gather(simd, before, stays, vector);
                let risen = mem::replace(&mut below, counted).slide::<{ LANES - 1 }>(counted);
                (risen + stayed).store_slice(&mut row.0[vector]);
            }
        }
        visit.risen[self.kind as usize] = below[LANES - 1];
    }
}

/// Sums `N` vectors of some inflows, from the `first` on.
#[inline(always)]
fn gather<S: Simd, const N: usize>(simd: S, before: &[Row], inflows: &[Inflow], first: usize) -> [f32x8<S>; N] {
    let mut sums = [f32x8::splat(simd, FLOOR); N];
    for &Inflow { from, p } in inflows {
        let (source, p) = (&before[from as usize].0[first..first + N], f32x8::splat(simd, p));
        for (sum, cells) in sums.iter_mut().zip(source) {
            *sum = f32x8::from_slice(simd, cells).mul_add(p, *sum);
        }
    }
    sums
}
