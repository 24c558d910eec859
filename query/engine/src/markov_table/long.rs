//! A row for each possible state of each step.

use std::ops::Range;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::Field;
use markhive_types::Result;
use markhive_types::chain::{Columns, StateId, TILE};

use super::steps::{Demand, Form, places, texts};
use crate::matching::SLACK;
use crate::narrowing::{admits, least_p};
use crate::noise::without_noise;
use crate::{Condition, MarkovStream, columns};

const STATE: usize = 2;
const P: usize = 3;
/// Looking up more states than this costs more than it is likely to save.
const MOST_LOOKUPS: usize = 64;

pub struct Long {
    names: StringArray,
    is_wanted: Vec<bool>,
    least_p: f64,
    states: Vec<StateId>,
    p: Vec<f32>,
}

impl Long {
    pub fn fields() -> Vec<Field> {
        vec![columns::text_field("state"), columns::number_field("p")]
    }

    pub fn new(stream: &MarkovStream, condition: &Condition) -> Self {
        let names = stream.states().list();
        Self {
            names: StringArray::from_iter_values(names),
            is_wanted: names.iter().map(|name| admits(condition, STATE, name)).collect(),
            least_p: least_p(condition, P),
            states: Vec::new(),
            p: Vec::new(),
        }
    }

    fn wants(&self, state: StateId) -> bool {
        self.is_wanted.get(usize::from(state)) == Some(&true)
    }
}

impl Form for Long {
    fn demands(&self, _: &MarkovStream, _: &Condition) -> Vec<Demand> {
        let states: Vec<_> = (0..=StateId::MAX).take(self.is_wanted.len()).filter(|&state| self.wants(state)).collect();
        let helps = states.len() <= MOST_LOOKUPS && (states.len() < self.is_wanted.len() || self.least_p > 0.0);
        Vec::from_iter(helps.then_some(Demand { states, least_p: self.least_p }))
    }

    fn batch_rows(&self) -> usize {
        16 << 10
    }

    fn rows_per_step(&self, marginals: Columns) -> usize {
        // Most of a block's states are impossible at any one step, so a batch may run over rather than be tiny.
        marginals.heads().len() / 8
    }

    fn push(&mut self, marginals: Columns, steps: &Range<usize>, tiles: u64, offsets: &mut Vec<u16>) -> Result<()> {
        let floor = (self.least_p * (1.0 - SLACK)) as f32;
        let mut wanted = Vec::new();
        for (position, head) in marginals.heads().iter().enumerate() {
            if head.tiles & tiles != 0 && self.wants(head.state()) {
                wanted.push((head.state(), marginals.column(position)?));
            }
        }
        let mut stored = Vec::with_capacity(wanted.len());
        for (tile, places) in places(steps, tiles) {
            let here = wanted.iter().filter(|(_, column)| column.tiles() >> tile & 1 == 1);
            stored.clear();
            stored.extend(here.map(|(state, column)| (*state, column.stored_tile(tile))));
            let (first, first_offset, most) = (self.p.len(), offsets.len(), stored.len() * places.len());
            self.states.resize(first + most, 0);
            self.p.resize(first + most, 0.0);
            offsets.resize(first_offset + most, 0);
            let (states, p, steps) = (&mut self.states[first..], &mut self.p[first..], &mut offsets[first_offset..]);
            let mut rows = 0;
            for place in places {
                // Every value is written and only some are kept, since a branch here would be a poor guess.
                for &(state, values) in &stored {
                    (states[rows], p[rows], steps[rows]) = (state, values[place], (tile * TILE + place) as u16);
                    rows += usize::from(values[place] > floor);
                }
            }
            self.states.truncate(first + rows);
            self.p.truncate(first + rows);
            offsets.truncate(first_offset + rows);
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Result<ArrayRef> {
        match column {
            STATE => texts(self.states.iter().map(|&state| state.into()).collect(), &self.names),
            _ => Ok(columns::numbers(self.p.iter().map(|&p| without_noise(p.into())).collect())),
        }
    }

    fn clear(&mut self) {
        self.states.clear();
        self.p.clear();
    }
}
