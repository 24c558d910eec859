//! The mass on each place at each step of a tile, and the sums that lead from one step to the next.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use markhive_types::chain::{TILE, each_tile};

use super::listing::{self, AHEAD, Listing};
use super::narrow::{self, MOST_SUMS, NO_LANE};
use crate::pass::NEGLIGIBLE;
use crate::pass::wide::{Aligned, Values, Wide};

/// A place is a byte, so that it needs no check of bounds.
const PLACES: usize = 256;
/// The last place belongs to no state, and never has mass.
pub const NOWHERE: u8 = u8::MAX;
/// A sum has this many terms whatever its place's edges, so that a step is one loop with no other branch.
pub const TERMS: usize = 4;
/// How many places are cleared or copied at once.
pub const LANES: usize = 8;

/// The mass at one step. Its padding keeps a place's steps in different sets of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [f64; PLACES + LANES]);

impl Row {
    /// What one sum takes from it to the next `step`.
    #[inline(always)]
    fn sum(&self, sources: &[u8; TERMS], weights: &[Aligned; TERMS], step: usize) -> f64 {
        let term = |term: usize| self.0[usize::from(sources[term])] * weights[term].0[step % TILE];
        (term(0) + term(1)) + (term(2) + term(3))
    }
}

pub struct Table {
    /// The block's places, rounded up to whole vectors.
    places: usize,
    /// The mass that is carried from tile to tile, and then that at each of a tile's steps.
    rows: [Row; TILE + 1],
    /// How many sums the tile has. Each has the place that it adds to, and the source and the weights of each term.
    sums: usize,
    targets: Vec<u8>,
    sources: Vec<[u8; TERMS]>,
    weights: Vec<[Aligned; TERMS]>,
    /// Whether each place has one sum at most, and they are so few that the steps' rows are in order of sum.
    is_narrow: bool,
    /// For each place, the next term of its latest sum, counted through all sums. A multiple of `TERMS` stands for none.
    next_terms: [u16; PLACES],
    /// For each place, the total of its edges, and then what they must be multiplied by.
    scales: [Aligned; PLACES],
    /// The places that have edges in the tile.
    left: [u8; PLACES],
}

impl Table {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            places: 0,
            rows: [Row([0.0; _]); _],
            sums: 0,
            is_narrow: false,
            targets: Vec::new(),
            sources: Vec::new(),
            weights: Vec::new(),
            next_terms: [0; _],
            scales: [Aligned::default(); _],
            left: [0; _],
        })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(self.weights.as_slice())
    }

    /// Begins with this mass on so many places. One that is listed twice gets the sum.
    pub fn set_mass(&mut self, places: usize, mass: impl Iterator<Item = (u8, f64)>) {
        self.places = places.next_multiple_of(LANES);
        let Row(row) = &mut self.rows[0];
        row[..self.places].fill(0.0);
        mass.for_each(|(place, mass)| row[usize::from(place)] += mass);
    }

    /// Visits each place that has mass after the last step so far.
    #[inline(always)]
    pub fn each_mass<S: Simd>(&self, simd: S, mut visit: impl FnMut(usize, f64)) {
        for (first, masses) in (0..self.places).step_by(LANES).zip(self.rows[0].0.as_chunks::<LANES>().0) {
            let held = f64x8::from_slice(simd, masses).abs().simd_gt(0.0).to_bitmask();
            each_tile(held).for_each(|lane| visit(first + lane, masses[lane % LANES]));
        }
    }

    /// Reads the tile's edges into sums, and scales those out of each place to add up to 1. `EXPLICIT` edges have no
    /// factors, and nearly do so already.
    #[inline(always)]
    pub fn weigh<S: Simd, const EXPLICIT: bool>(
        &mut self,
        simd: S,
        listing: &Listing,
        spare: &listing::Spare,
        tile: usize,
    ) {
        let most = self.places + listing.count() / TERMS + MOST_SUMS;
        if self.targets.len() < most {
            self.targets.resize(most, NOWHERE);
            self.sources.resize(most, [NOWHERE; TERMS]);
            self.weights.resize(most, Default::default());
        }
        let Self { next_terms, scales, left, .. } = self;
        let (targets, sources, weights) =
            (&mut self.targets[..most], &mut self.sources[..most], &mut self.weights[..most]);
        *next_terms = [0; _];
        let (mut sums, mut rows, mut last, mut total) = (0, 0, usize::MAX, Wide::splat(simd, 0.0));
        let mut spills = false;
        listing.each_route(
            spare,
            #[inline(always)]
            |route| {
                route.column.prefetch_after(tile, AHEAD);
                let stored = Wide::widen(simd, route.column.stored_tile(tile));
                let values = if EXPLICIT { stored } else { stored * route.factor };
                // Without branches, since the edges of a tile are hard to predict.
                let goes_on = std::mem::replace(&mut last, route.from.into()) == route.from.into();
                total = total * [0.0, 1.0][usize::from(goes_on)] + values;
                total.store(&mut scales[usize::from(route.from)].0);
                if !EXPLICIT {
                    left[rows % PLACES] = route.from;
                    rows += usize::from(!goes_on);
                }
                if route.to != NOWHERE {
                    let next = &mut next_terms[usize::from(route.to)];
                    let is_new = usize::from(*next).is_multiple_of(TERMS);
                    spills |= is_new & (*next != 0);
                    let term = std::hint::select_unpredictable(is_new, sums * TERMS, usize::from(*next));
                    (targets[sums], sources[sums]) = (route.to, [NOWHERE; TERMS]);
                    sources.as_flattened_mut()[term] = route.from;
                    values.store(&mut weights.as_flattened_mut()[term].0);
                    (*next, sums) = (term as u16 + 1, sums + usize::from(is_new));
                }
            },
        );
        for &place in &left[..rows] {
            let Aligned(scale) = &mut scales[usize::from(place)];
            Wide::load(simd, scale).inverse().store(scale);
        }
        // An unused term keeps what an earlier tile left in it, which this keeps from growing.
        scales[usize::from(NOWHERE)].0 = [f64::from(u8::from(EXPLICIT)); TILE];
        for (sources, weights) in sources[..sums].iter().zip(weights) {
            for (&from, Aligned(weight)) in sources.iter().zip(weights) {
                let scale = Wide::load(simd, &scales[usize::from(from)].0);
                (Wide::load(simd, weight) * if EXPLICIT { scale.inverse_near_one() } else { scale }).store(weight);
            }
        }
        (self.sums, self.is_narrow) = (sums, !spills);
    }

    /// Readies the tile's steps for inflow to the `fed` places.
    #[inline(always)]
    pub fn clear<S: Simd>(&mut self, simd: S, fed: impl Iterator<Item = u8>) {
        self.is_narrow &= narrow::is_quick::<S>() && self.sums <= MOST_SUMS;
        if self.is_narrow {
            for place in fed {
                if self.next_terms[usize::from(place)] == 0 {
                    (self.targets[self.sums], self.sources[self.sums]) = (place, [NOWHERE; TERMS]);
                    self.next_terms[usize::from(place)] = (self.sums * TERMS + 1) as u16;
                    self.sums += 1;
                }
            }
            self.is_narrow = self.sums <= MOST_SUMS;
        }
        for first in (0..if self.is_narrow { MOST_SUMS } else { self.places.min(PLACES) }).step_by(LANES) {
            for Row(row) in &mut self.rows[1..] {
                f64x8::splat(simd, 0.0).store_slice(&mut row[first..first + LANES]);
            }
        }
    }

    /// The number of a place's sum, in a narrow tile.
    #[inline(always)]
    fn lane(&self, place: u8) -> u8 {
        (self.next_terms[usize::from(place)].wrapping_sub(1) / TERMS as u16).min(NO_LANE.into()) as u8
    }

    /// Where the rows of the tile's steps have a place.
    #[inline(always)]
    fn column(&self, place: u8) -> usize {
        match self.lane(place) {
            _ if !self.is_narrow => place.into(),
            NO_LANE => NOWHERE.into(),
            lane => lane.into(),
        }
    }

    #[inline(always)]
    pub fn feed(&mut self, place: u8, inflow: &Values) {
        let column = self.column(place);
        self.rows[1..].iter_mut().zip(inflow).for_each(|(Row(row), &mass)| row[column] = mass);
    }

    /// Carries the mass over some of the tile's steps.
    #[inline(always)]
    pub fn propagate<S: Simd>(&mut self, simd: S, steps: Range<usize>) {
        if narrow::is_quick::<S>() && self.is_narrow {
            return self.propagate_narrow(simd, steps);
        }
        let sums = self.targets[..self.sums].iter().zip(&self.sources).zip(&self.weights);
        let mut last = 0;
        for step in steps {
            let (earlier, later) = self.rows.split_at_mut(step + 1);
            for ((&to, sources), weights) in sums.clone() {
                later[0].0[usize::from(to)] += earlier[last].sum(sources, weights, step);
            }
            last = step + 1;
        }
        let [Row(carried), rows @ ..] = &mut self.rows;
        let pairs = carried.as_chunks_mut::<LANES>().0.iter_mut().zip(rows[last - 1].0.as_chunks::<LANES>().0);
        for (carried, mass) in pairs.take(self.places / LANES) {
            let mass = f64x8::from_slice(simd, mass);
            mass.abs().simd_gt(NEGLIGIBLE).select(mass, f64x8::splat(simd, 0.0)).store_slice(carried);
        }
    }

    /// The first step brings the mass from its places into lanes.
    #[inline(always)]
    fn propagate_narrow<S: Simd>(&mut self, simd: S, steps: Range<usize>) {
        let mut lanes = [[NO_LANE; MOST_SUMS]; TERMS];
        for sum in 0..self.sums.min(MOST_SUMS) {
            let sources = &self.sources[sum];
            self.rows[steps.start + 1].0[sum] += self.rows[0].sum(sources, &self.weights[sum], steps.start);
            lanes.iter_mut().zip(sources).for_each(|(lanes, &place)| lanes[sum] = self.lane(place));
        }
        let [Row(carried), rows @ ..] = &mut self.rows;
        if self.sums <= LANES {
            narrow::propagate::<_, 1>(simd, &lanes, &self.weights, rows, steps.clone());
        } else {
            narrow::propagate::<_, 2>(simd, &lanes, &self.weights, rows, steps.clone());
        }
        carried[..self.places].fill(0.0);
        for (&place, &mass) in self.targets[..self.sums].iter().zip(&rows[steps.end - 1].0) {
            carried[usize::from(place)] = std::hint::select_unpredictable(mass.abs() > NEGLIGIBLE, mass, 0.0);
        }
    }

    /// A place's mass at each step of the tile.
    #[inline(always)]
    pub fn history(&self, place: u8) -> Values {
        let column = self.column(place);
        std::array::from_fn(|step| self.rows[step + 1].0[column])
    }
}
