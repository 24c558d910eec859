//! The distribution of the number of steps at which a table accepts.
//!
//! Each pair of node and state holds a band of counts, and a step adds up whole bands, in SIMD. Now and then the
//! bands' tails are trimmed. If the count has by then become independent of the pair, as it does where a step is certain
//! or the last match is long forgotten, it is set aside and the bands start again from one count.

mod bands;
mod few;
mod many;

use std::mem;

use fearless_simd::{Level, dispatch};
use markhive_automata::Table;
use markhive_types::chain::StateId;

use crate::distribution::tail_length;
use crate::{Distribution, Layer};
use bands::{Bands, MOST_STEPS};
use few::Few;
use many::Many;

/// Mass that is dropped wherever it is, which also keeps denormals out.
const NEGLIGIBLE: f64 = 1e-20;
/// Mass too small to keep a tally from being settled.
const DRAINED: f64 = 1e-13;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    node: u32,
    state: u32,
}

impl Pair {
    #[inline]
    fn after(table: &Table, node: u32, letter: StateId, state: u32) -> Self {
        Self { node: table.next(node, table.class_of(letter)), state }
    }
}

/// The joint distribution of a table's node, the state, and the number of steps so far at which the node accepted.
#[derive(Clone)]
pub struct Tally<'a> {
    table: &'a Table,
    pairs: Vec<Pair>,
    bands: Bands,
    spare: Bands,
    /// A part of the count that is independent of the pair. The bands hold the rest.
    aside: Distribution,
    few: Option<Few>,
    many: Many,
    steps: usize,
    /// The sum of the bands, while they are trimmed.
    sums: Vec<f64>,
    level: Level,
}

impl<'a> Tally<'a> {
    pub fn new(table: &'a Table) -> Self {
        let (few, pairs) = Few::new(table).unzip();
        let (pairs, mut bands) = (pairs.unwrap_or_default(), Bands::default());
        bands.lay_out(pairs.len(), 1);
        Self {
            table,
            pairs,
            bands,
            spare: Bands::default(),
            aside: Distribution::default(),
            few,
            many: Many::default(),
            steps: 0,
            sums: Vec::new(),
            level: Level::new(),
        }
    }

    /// A layer that starts a run begins at the table's start, and any other without edges midway. Counts from then on
    /// add to those before.
    pub fn push(&mut self, layer: Layer) {
        let is_linked_start = layer.starts_run && !layer.edges.is_empty();
        if self.few.is_some() && (is_linked_start || !Few::suits(layer)) {
            self.leave_few();
        }
        self.steps += 1;
        if layer.edges.is_empty() || self.steps == 1 {
            return self.open(layer);
        }
        if is_linked_start {
            self.pairs.iter_mut().for_each(|pair| pair.node = self.table.start());
        }
        if self.steps.is_multiple_of(MOST_STEPS) {
            self.trim();
        }
        let Self { table, pairs, bands, spare, many, .. } = self;
        let spilled = match &mut self.few {
            Some(few) => dispatch!(self.level, simd => few.step(simd, table, layer, bands, spare)),
            None => dispatch!(self.level, simd => many.step(simd, table, pairs, layer, bands, spare)),
        };
        mem::swap(bands, spare);
        if spilled > 0.0 && spilled > self.allowance() {
            self.bands.widen();
        }
    }

    /// Pushes a layer while every count is 0, and drops the paths that it accepts. Returns their mass, and that left.
    pub fn push_until_accepted(&mut self, layer: Layer) -> (f64, f64) {
        self.push(layer);
        (0..self.pairs.len()).fold((0.0, 0.0), |(accepted, left), row| {
            let band = self.bands.row_mut(row);
            (accepted + mem::take(&mut band[1]), left + band[0])
        })
    }

    /// Counts go back to 0, and the mass stays where it is.
    pub fn restart(&mut self) {
        self.aside = Distribution::default();
        self.collapse();
    }

    pub fn counts(&self) -> Distribution {
        if self.steps == 0 { Distribution::default() } else { self.counts_where(|_| true) }
    }

    /// Not rescaled: its total is the mass on those nodes.
    pub fn counts_where(&self, nodes: impl Fn(u32) -> bool) -> Distribution {
        let mut p = Vec::new();
        self.bands.sum_of((0..self.pairs.len()).filter(|&row| nodes(self.pairs[row].node)), &mut p);
        p.truncate(p.iter().rposition(|&p| p > 0.0).map_or(1, |last| last + 1));
        let least = p.iter().position(|&p| p > 0.0).unwrap_or(0);
        p.drain(..least);
        self.with_aside(Distribution { least: least as i64, p })
    }

    /// Whether all mass is on nodes that neither accept nor are ever left, so that the rest of the run changes nothing.
    pub fn is_settled(&self) -> bool {
        let is_idle = |(row, pair): (usize, &Pair)| self.table.is_dead(pair.node) || self.bands.mass(row) < DRAINED;
        self.steps > 0 && self.pairs.iter().enumerate().all(is_idle)
    }

    pub fn bytes(&self) -> usize {
        self.bands.bytes() + self.spare.bytes() + self.many.bytes() + size_of_val(self.aside.p.as_slice())
    }

    /// The mass that this step may lose. It shrinks so that all steps together lose 1e-8, and trimming twice that.
    #[inline]
    fn allowance(&self) -> f64 {
        let age = (self.steps + 1000) as f64;
        (1e-5 / (age * age)).max(1e-16)
    }

    fn with_aside(&self, counts: Distribution) -> Distribution {
        match (self.aside.p.len(), counts.p.len()) {
            (1, _) => Distribution { least: counts.least + self.aside.least, ..counts },
            (_, 1) => Distribution {
                least: counts.least + self.aside.least,
                p: self.aside.p.iter().map(|p| p * counts.p[0]).collect(),
            },
            _ => self.aside.convolved(&counts),
        }
    }

    /// Sets aside the count so far, given the mass that is left.
    fn set_aside(&mut self) {
        let mut counts = self.counts();
        let total = counts.total();
        if total > 0.0 {
            counts.p.iter_mut().for_each(|p| *p /= total);
            self.aside = counts;
        }
    }

    fn open(&mut self, layer: Layer) {
        self.set_aside();
        let (table, node) = (self.table, if layer.starts_run { self.table.start() } else { self.table.midway() });
        if let Some(few) = &mut self.few {
            few.remember(layer);
        } else {
            self.pairs.clear();
            self.pairs.extend((0..).zip(layer.letters).map(|(state, &letter)| Pair::after(table, node, letter, state)));
            layer.marginal.clone_into(&mut self.many.masses);
        }
        self.bands.lay_out(self.pairs.len(), 2);
        for (row, pair) in self.pairs.iter().enumerate() {
            let position = self.few.as_ref().map_or(Some(row), |few| few.position(pair.state));
            let is_entered = |&position: &usize| Pair::after(table, node, layer.letters[position], pair.state) == *pair;
            if let Some(position) = position.filter(is_entered) {
                self.bands.row_mut(row)[usize::from(table.accepts(pair.node, layer.ends_run))] =
                    layer.marginal[position];
            }
        }
    }

    fn leave_few(&mut self) {
        let Some(few) = self.few.take() else { return };
        // A letter that the last layer lacked has no mass, so any position serves for it.
        self.pairs.iter_mut().for_each(|pair| pair.state = few.position(pair.state).unwrap_or(0) as u32);
        self.many.masses = (0..self.pairs.len()).map(|row| self.bands.mass(row)).collect();
    }

    /// Puts all of each pair's mass on its first count.
    fn collapse(&mut self) {
        self.spare.lay_out(self.pairs.len(), 1);
        (0..self.pairs.len()).for_each(|row| self.spare.row_mut(row)[0] = self.bands.mass(row));
        mem::swap(&mut self.bands, &mut self.spare);
    }

    fn trim(&mut self) {
        let allowance = self.allowance() * MOST_STEPS as f64 / 2.0;
        self.bands.sum_of(0..self.pairs.len(), &mut self.sums);
        let end = self.bands.width() - tail_length(self.sums[1..].iter().rev(), allowance);
        let first = tail_length(self.sums[..end - 1].iter(), allowance);
        if end - first > 1 && self.is_independent(2.0 * allowance) {
            self.set_aside();
            return self.collapse();
        }
        self.spare.lay_out(self.pairs.len(), end - first);
        for row in 0..self.pairs.len() {
            for (kept, &p) in self.spare.row_mut(row).iter_mut().zip(&self.bands.row(row)[first..end]) {
                *kept = if p > NEGLIGIBLE { p } else { 0.0 };
            }
        }
        self.aside.least += first as i64;
        mem::swap(&mut self.bands, &mut self.spare);
    }

    /// Whether every band has the shape of their sum, but for so much mass in all.
    fn is_independent(&self, mut allowance: f64) -> bool {
        let total: f64 = self.sums.iter().sum();
        (0..self.pairs.len()).all(|row| {
            let share = self.bands.mass(row) / total;
            self.bands.row(row).iter().zip(&self.sums).all(|(p, sum)| {
                allowance -= (p - share * sum).abs();
                allowance >= 0.0
            })
        })
    }
}
