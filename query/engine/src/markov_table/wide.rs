//! A row for each step, and a column for each state.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use markhive_types::Result;
use markhive_types::chain::{Column, Columns, StateId, TILE};

use super::steps::{Demand, Form, places};
use crate::narrowing::least_p;
use crate::noise::without_noise;
use crate::{Condition, MarkovStream, columns};

const FIRST_STATE: usize = 2;
const KEYS: [&str; FIRST_STATE] = ["entity", "time"];
const BATCH_CELLS: usize = 512 << 10;

/// The values of each wanted state.
pub struct Wide(BTreeMap<usize, Vec<f32>>);

impl Wide {
    /// A state that is named like a key, in any letter case, gets `p_` in front until its name is free.
    pub fn fields(stream: &MarkovStream) -> Vec<Field> {
        let states = stream.states().list();
        let mut taken: HashSet<_> = states.iter().cloned().collect();
        let field = |state: &String| {
            let mut name = state.clone();
            if KEYS.iter().any(|key| key.eq_ignore_ascii_case(state)) {
                while !taken.insert(name.clone()) {
                    name.insert_str(0, "p_");
                }
            }
            columns::number_field(&name)
        };
        states.iter().map(field).collect()
    }

    pub fn new(columns: &[usize]) -> Self {
        Self(columns.iter().filter_map(|column| Some((column.checked_sub(FIRST_STATE)?, Vec::new()))).collect())
    }
}

impl Form for Wide {
    fn demands(&self, stream: &MarkovStream, condition: &Condition) -> Vec<Demand> {
        let demand =
            |state| Demand { states: vec![state as StateId], least_p: least_p(condition, FIRST_STATE + state) };
        (0..stream.states().list().len()).map(demand).filter(|demand| demand.least_p > 0.0).collect()
    }

    fn batch_rows(&self) -> usize {
        (BATCH_CELLS / self.0.len().max(1)).min(16 << 10)
    }

    fn rows_per_step(&self, _: Columns) -> usize {
        1
    }

    fn push(&mut self, marginals: Columns, steps: &Range<usize>, tiles: u64, offsets: &mut Vec<u16>) -> Result<()> {
        for (tile, places) in places(steps, tiles) {
            offsets.extend(places.map(|place| (tile * TILE + place) as u16));
        }
        for (&state, values) in &mut self.0 {
            let column = marginals.find(state as u32).map_or(Ok(Column::default()), |found| marginals.column(found))?;
            places(steps, tiles).for_each(|(tile, places)| values.extend_from_slice(&column.tile(tile)[places]));
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Result<ArrayRef> {
        Ok(columns::numbers(self.0[&(column - FIRST_STATE)].iter().map(|&p| without_noise(p.into())).collect()))
    }

    fn clear(&mut self) {
        self.0.values_mut().for_each(Vec::clear);
    }
}
