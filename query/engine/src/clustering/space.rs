//! A table's rows as points.

use std::sync::Arc;

use arrow::array::RecordBatch;
use markhive_clusters::{Axis, Centres, Points, Precision, spread_sample};
use markhive_types::Result;

use super::table::Table;

/// The rows from which the origin and the precision are chosen.
const SAMPLE_ROWS: usize = 256;
/// A table of fewer cells is quick in any precision.
const LEAST_SINGLE_CELLS: usize = 1 << 20;

/// The table's axes, moved so that the origin is among the rows. An offset such as a Unix time then costs no digits.
pub struct Space {
    pub table: Arc<Table>,
    pub axes: Vec<Axis>,
    pub precision: Precision,
}

impl Space {
    /// The table must have a row.
    pub fn of(table: &Arc<Table>) -> Result<Self> {
        table.check_is_complete()?;
        let rows = spread_sample(table.held.len(), SAMPLE_ROWS, 0);
        let sample = table.held.take(&rows)?;
        // The median, since one wild value would take a mean far from all the others.
        let centred = |(axis, values): (&Axis, &[f64])| {
            let mut values: Vec<f64> = values.iter().map(|&x| if x.is_nan() { axis.fill } else { x }).collect();
            Axis { origin: *values.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1, ..*axis }
        };
        let columns = table.numbers(&sample)?;
        let axes: Vec<Axis> = table.axes.iter().zip(columns.iter().map(|column| &column[..])).map(centred).collect();
        let mut space = Self { table: table.clone(), axes, precision: Precision::Double };
        if table.held.len() * space.axes.len() >= LEAST_SINGLE_CELLS {
            let filled = space.axes.iter().zip(&table.statistics).filter(|(_, of)| of.least <= of.most);
            let squares = filled.map(|(axis, of)| axis.place(of.least).powi(2).max(axis.place(of.most).powi(2)));
            space.precision = Precision::needed(&space.exact(&sample)?, squares.sum::<f64>().sqrt());
        }
        Ok(space)
    }

    /// These rows, which must be in order.
    pub fn points(&self, rows: &[usize]) -> Result<Points> {
        let (mut points, mut first) = (Points::zeros(rows.len(), self.axes.len(), self.precision), 0);
        for batch in self.table.held.some(rows)? {
            let batch = batch?;
            self.put(&mut points, first, &batch)?;
            first += batch.num_rows();
        }
        Ok(points)
    }

    /// In double precision.
    pub fn exact(&self, batch: &RecordBatch) -> Result<Points> {
        let mut points = Points::zeros(batch.num_rows(), self.axes.len(), Precision::Double);
        self.put(&mut points, 0, batch).map(|()| points)
    }

    /// For each of these rows, which must be in order, its nearest centre and the distance to it.
    pub fn nearest(&self, centres: &Centres, rows: &[usize]) -> Result<(Vec<u32>, Vec<f64>)> {
        let mut nearest = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for batch in self.table.held.some(rows)? {
            nearest.extend(centres.nearest(&self.exact(&batch?)?));
        }
        Ok(nearest)
    }

    fn put(&self, points: &mut Points, first: usize, batch: &RecordBatch) -> Result<()> {
        let columns = self.table.numbers(batch)?;
        points.put(first, &columns.iter().map(|column| &column[..]).collect::<Vec<_>>(), &self.axes);
        Ok(())
    }
}
