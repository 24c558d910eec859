//! Features of an aggregate that cannot be merged, such as a median. Each is worked out from its own rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::{concat, take};
use markhive_types::{Context, Error, Result};
use markhive_windows::Aggregate;

use super::{Cell, Space, Tally};

/// What a row needs while it is aggregated, besides copies of its arguments.
const ROW_BYTES: usize = 64;

/// Features that share no row, so that they are the groups of one call.
#[derive(Clone, Default)]
struct Layer {
    features: Vec<usize>,
    /// For each leaf feature, the place of the one here that holds it.
    holders: Vec<Option<u32>>,
}

pub struct AnyAggregate {
    layers: Vec<Layer>,
    features: usize,
    measure: Arc<dyn Aggregate>,
    context: Context,
    /// For each argument, the batch's rows in parts.
    parts: Vec<Vec<ArrayRef>>,
    /// Each row's event and cell.
    rows: Vec<(u32, Cell)>,
    bytes: usize,
}

impl AnyAggregate {
    pub fn new(space: Arc<Space>, measure: Arc<dyn Aggregate>, context: Context) -> Self {
        let features = space.names().len();
        let mut leaves: Vec<_> = (0..features).map(|feature| vec![feature]).collect();
        for (whole, shares) in &space.merges {
            leaves[*whole] = shares.iter().flat_map(|&share| leaves[share].clone()).collect();
        }
        let empty = Layer { features: Vec::new(), holders: vec![None; space.leaves()] };
        let mut layers = vec![empty; space.layers.iter().max().map_or(0, |last| last + 1)];
        for (feature, (&layer, leaves)) in space.layers.iter().zip(leaves).enumerate() {
            let Layer { features, holders } = &mut layers[layer];
            leaves.into_iter().for_each(|leaf| holders[leaf] = Some(features.len() as u32));
            features.push(feature);
        }
        let parts = vec![Vec::new(); measure.arguments().len()];
        Self { layers, features, measure, context, parts, rows: Vec::new(), bytes: 0 }
    }

    /// A value for each of `events` in each of so many `columns`. A row goes to the column that its cell has.
    fn values(
        &self,
        arguments: &[ArrayRef],
        (columns, events): (usize, usize),
        column_of: impl Fn(Cell) -> Option<u32>,
    ) -> Result<ArrayRef> {
        self.context.check_cancelled()?;
        let member = |(row, &(event, cell)): (u32, &(u32, Cell))| {
            Some((row, column_of(cell)? as usize * events + event as usize))
        };
        let (rows, groups): (Vec<_>, Vec<_>) = (0..).zip(&self.rows).filter_map(member).unzip();
        let rows = UInt32Array::from(rows);
        let members = |all: &ArrayRef| if rows.len() == all.len() { Ok(all.clone()) } else { take(all, &rows, None) };
        let arguments = arguments.iter().map(members).collect::<Result<Vec<_>, _>>().map_err(Error::limit)?;
        self.measure.evaluate(&arguments, &groups, columns * events)
    }
}

impl Tally for AnyAggregate {
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()> {
        for (parts, all) in self.parts.iter_mut().zip(arguments) {
            parts.push(all.slice(rows.start, rows.len()));
            self.bytes += 3 * all.get_buffer_memory_size() * rows.len() / all.len().max(1);
        }
        self.rows.extend(cells.iter().map(|&cell| (event as u32, cell)));
        self.bytes += ROW_BYTES * rows.len();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>> {
        let mut arguments = Vec::new();
        for (parts, argument) in self.parts.iter_mut().zip(self.measure.arguments()) {
            parts.push(new_empty_array(argument.data_type()));
            arguments.push(concat(&parts.iter().map(|part| &**part).collect::<Vec<_>>()).map_err(Error::limit)?);
            parts.clear();
        }
        let total = self.values(&arguments, (1, events), |cell| cell.is_kept().then_some(0))?;
        let mut columns = vec![total; 1 + self.features];
        for Layer { features, holders } in &self.layers {
            let values = self.values(&arguments, (features.len(), events), |cell| holders[cell.leaf()?])?;
            for (place, feature) in features.iter().enumerate() {
                columns[1 + feature] = values.slice(place * events, events);
            }
        }
        (self.rows, self.bytes) = (Vec::new(), 0);
        Ok(columns)
    }
}
