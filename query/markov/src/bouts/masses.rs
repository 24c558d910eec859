//! Many vectors of probability that move through the same edges.

use fearless_simd::{Level, dispatch};

use crate::{Edge, Layer};

/// A row for each state of a layer, and a column for each vector. A row is zero past its end.
#[derive(Default)]
pub struct Masses {
    /// There may be empty rows past the layer's last state, so that their memory is kept.
    rows: Vec<Vec<f64>>,
    spare: Vec<Vec<f64>>,
}

impl Masses {
    pub fn row(&self, state: usize) -> &[f64] {
        self.rows.get(state).map_or(&[], Vec::as_slice)
    }

    pub fn row_mut(&mut self, state: usize) -> &mut Vec<f64> {
        grown(&mut self.rows, state)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.rows.iter_mut()
    }

    pub fn set(&mut self, state: usize, column: usize, mass: f64) {
        *grown(self.row_mut(state), column) = mass;
    }

    /// Each state's mass in one column.
    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        self.rows.iter().map(move |row| row.get(column).copied().unwrap_or(0.0))
    }

    pub fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Moves on to the next layer.
    pub fn carry(&mut self, edges: impl Iterator<Item = Edge>) {
        multiply(&self.rows, edges, &mut self.spare);
        std::mem::swap(&mut self.rows, &mut self.spare);
    }

    /// Becomes what `earlier` sends along `edges`.
    pub fn receive(&mut self, earlier: &Self, edges: impl Iterator<Item = Edge>) {
        multiply(&earlier.rows, edges, &mut self.rows);
    }

    /// Drops columns from the front, `most` at most, while each holds no more than `floor`. Says how many.
    pub fn trim(&mut self, most: usize, floor: f64) -> usize {
        let count = (0..most).take_while(|&column| self.column(column).sum::<f64>() <= floor).count();
        if count > 0 {
            self.rows.iter_mut().for_each(|row| drop(row.drain(..count.min(row.len()))));
        }
        count
    }

    pub fn bytes(&self) -> usize {
        self.rows.iter().chain(&self.spare).map(|row| size_of_val(row) + row.capacity() * size_of::<f64>()).sum()
    }
}

/// The item at `index`, which is added if the list is too short.
#[inline(always)]
pub fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

/// Moves one vector into `layer`.
pub fn carry(before: &[f64], layer: Layer, after: &mut Vec<f64>) {
    after.clear();
    after.resize(layer.letters.len(), 0.0);
    layer.edges.iter().for_each(|edge| after[edge.to as usize] += before[edge.from as usize] * edge.p);
}

fn multiply(rows: &[Vec<f64>], edges: impl Iterator<Item = Edge>, product: &mut Vec<Vec<f64>>) {
    product.iter_mut().for_each(Vec::clear);
    dispatch!(Level::new(), _ => for Edge { from, to, p } in edges {
        let Some(row) = rows.get(from as usize).filter(|row| !row.is_empty()) else { continue };
        let sums = grown(product, to as usize);
        let (row, past) = row.split_at(row.len().min(sums.len()));
        for (sum, mass) in sums.iter_mut().zip(row) {
            *sum += mass * p;
        }
        sums.extend(past.iter().map(|mass| mass * p));
    });
}
