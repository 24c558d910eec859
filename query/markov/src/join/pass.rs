//! The pass over joint steps. Each party's moves are applied in turn, to just the cells that hold mass.

use markhive_automata::Lettering;
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result};

use super::bands::{Bands, Mover, Turn};
use super::routes::{EVERY, MATCHED, OPENING};
use super::{Routes, Strip};
use crate::Layer;

/// Less mass is dropped, which keeps bands short and denormals out.
const NEGLIGIBLE: f64 = 1e-24;
/// So that a cell's number fits in 32 bits.
const MOST_CELLS: usize = 1 << 28;
/// The share of the matched mass that may be out of line with the marginal, once the chains have forgotten it.
const FORGOTTEN: f64 = 1e-6;

/// The parties' layers at one joint step.
#[derive(Clone, Copy)]
pub struct JointStep<'a> {
    pub strips: &'a [Strip],
    /// Which of each strip's layers it is. The first has no edges, and a later one has some even if it starts a run.
    pub number: usize,
    pub starts_run: bool,
    pub ends_run: bool,
}

impl<'a> JointStep<'a> {
    #[inline]
    pub(super) fn layers(self) -> impl DoubleEndedIterator<Item = Layer<'a>> {
        self.strips.iter().map(move |strip| strip.layer(self.number))
    }

    pub(super) fn cells(self) -> usize {
        self.layers().map(|layer| layer.letters.len()).fold(1, usize::saturating_mul)
    }

    pub(super) fn spell(self, lettering: &Lettering, letters: &mut Vec<StateId>) {
        lettering.spell(|party| self.strips[party].layer(self.number).letters, letters);
    }

    #[inline]
    pub(super) fn marginal(self, cell: usize) -> f64 {
        let (mut rest, mut p) = (cell as u32, 1.0);
        for Layer { marginal, .. } in self.layers().rev() {
            p *= marginal[(rest % marginal.len() as u32) as usize];
            rest /= marginal.len() as u32;
        }
        p
    }
}

/// A pass's mass, and its working space. It must be given the same routes from one start to the next.
#[derive(Default)]
pub struct JointPass {
    mass: Bands,
    is_under_way: bool,
    /// Whether a path leaves at its first match.
    takes_first: bool,
    mover: Mover,
    routed: Bands,
    letters: Vec<StateId>,
    /// By cell, the number of its band plus 1, or 0.
    slots: Vec<u32>,
    /// One cell's mass by node. All zero between cells.
    by_node: Vec<f64>,
}

impl JointPass {
    /// Makes the next step the first that the pass has seen.
    pub fn restart(&mut self) {
        self.mass.clear();
        self.is_under_way = false;
    }

    /// Goes on from where `other` is, with forward routes, and from now on reports only each path's first match.
    pub fn take_first_matches(&mut self, other: &Self) {
        self.mass.clone_from(&other.mass);
        (self.is_under_way, self.takes_first) = (other.is_under_way, true);
    }

    /// Whether having matched says nothing more of the parties' states, and so nothing of what they do from now on.
    pub fn has_forgotten(&self) -> bool {
        let masses = self.mass.list.iter().map(|band| [MATCHED, EVERY].map(|node| self.mass.mass(band, node)));
        let [matched, all] = masses.clone().fold([0.0; 2], |sums, cell| [sums[0] + cell[0], sums[1] + cell[1]]);
        let apart: f64 = masses.map(|cell| (cell[0] * all - cell[1] * matched).abs()).sum();
        apart <= FORGOTTEN * matched
    }

    /// The probability that a match ends at the step.
    pub fn advance(
        &mut self,
        step: JointStep,
        routes: &Routes,
        lettering: &Lettering,
        context: &Context,
    ) -> Result<f64> {
        // Every thread may have a pass, and each holds its mass a few times over.
        let copies = 4 * rayon::current_num_threads();
        let afford = |bytes: usize| context.afford(bytes.saturating_mul(copies), "a step of so many joined states");
        let cells = step.cells();
        if cells > MOST_CELLS {
            let cause = format!("a joint step has more than the limit of {MOST_CELLS} combinations of possible states");
            return Err(Error::limit(cause).fix("join fewer partners"));
        }
        afford(2 * cells)?;
        if step.starts_run && self.takes_first && step.number > 0 {
            self.reopen();
        } else if step.starts_run {
            self.restart();
        }
        if !self.mass.list.is_empty() {
            let states_before = |strip: &Strip| strip.layer(step.number - 1).letters.len();
            let mut later: usize = step.strips.iter().map(states_before).product();
            for (strip, layer) in step.strips.iter().zip(step.layers()) {
                later /= states_before(strip);
                let turn = Turn { edges: layer.edges, states: [states_before(strip), layer.letters.len()], later };
                self.mover.apply(&mut self.mass, turn, afford)?;
            }
        }
        step.spell(lettering, &mut self.letters);
        self.read_letters(step, routes, afford)
    }

    /// Sends the paths that have not matched back to the automaton's start.
    fn reopen(&mut self) {
        self.routed.clear();
        for band in &self.mass.list {
            let mut masses = [MATCHED, EVERY, OPENING].map(|node| self.mass.mass(band, node));
            masses[OPENING] = masses[EVERY] - masses[MATCHED];
            self.routed.push(band.cell, MATCHED, masses.into_iter());
        }
        std::mem::swap(&mut self.mass, &mut self.routed);
    }

    fn read_letters(&mut self, step: JointStep, routes: &Routes, afford: impl Fn(usize) -> Result<()>) -> Result<f64> {
        let Self { mass, routed, letters, slots, by_node, takes_first, .. } = self;
        let is_first = !std::mem::replace(&mut self.is_under_way, true);
        let entries = if is_first { routes.entries[usize::from(step.starts_run)].as_slice() } else { &[] };
        slots.clear();
        slots.resize(letters.len(), 0);
        (1..).zip(&mass.list).for_each(|(slot, band)| slots[band.cell] = slot);
        by_node.resize(routes.leaving.len(), 0.0);
        routed.clear();
        let mut p = 0.0;
        for (cell, (&letter, &slot)) in letters.iter().zip(slots.iter()).enumerate() {
            let is_fed = routes.wakes[usize::from(letter)] || !entries.is_empty();
            if slot == 0 && !is_fed {
                continue;
            }
            let (mut lowest, mut highest) = (usize::MAX, 0);
            let mut send = |node: usize, mass: f64| {
                for route in routes.leaving[node].iter().filter(|route| routes.filters[route.filter].contains(letter)) {
                    let accepts = route.accepts[usize::from(step.ends_run)];
                    p += if accepts { mass } else { 0.0 };
                    if let Some(to) = if accepts && *takes_first { Some(MATCHED) } else { route.to } {
                        by_node[to] += mass;
                        (lowest, highest) = (lowest.min(to), highest.max(to));
                    }
                }
            };
            if is_fed {
                let marginal = step.marginal(cell);
                routes.sources.iter().chain(entries).for_each(|&node| send(node, marginal));
            }
            if let Some(band) = slot.checked_sub(1).map(|band| &mass.list[band as usize]) {
                let held = band.nodes.clone().zip(mass.values(band)).filter(|&(_, &mass)| mass > NEGLIGIBLE);
                held.for_each(|(node, &mass)| send(node, mass));
            }
            if lowest <= highest {
                routed.push(cell, lowest, by_node[lowest..=highest].iter_mut().map(std::mem::take));
                afford(routed.bytes())?;
            }
        }
        std::mem::swap(mass, routed);
        Ok(p)
    }
}
