//! A block's moves as rows of edges, whatever their encoding.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::chain::{Chain, Column, Columns, Matrix, Moves, StateId, TILE, each_tile, edge_key};

use super::track::{Lanes, Track, Wide};

/// P(`to` | the row's state) is `factor` times the column, times the row's scale.
#[derive(Clone, Copy)]
pub struct Edge {
    pub to: StateId,
    pub tiles: u64,
    pub factor: f64,
    position: usize,
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    ColumnPerEdge,
    Matrix(&'a Matrix),
    /// Every state leads to every other.
    Complete,
}

/// The edges out of any state.
#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    columns: Columns<'a>,
    shape: Shape<'a>,
}

impl<'a> Adjacency<'a> {
    /// Whether the stored rows already sum to 1, as nearly as `f32` can.
    pub fn is_scaled(&self) -> bool {
        matches!(self.shape, Shape::ColumnPerEdge)
    }

    #[inline]
    pub fn each_edge(&self, from: StateId, mut visit: impl FnMut(Edge) -> Result<()>) -> Result<()> {
        let heads = self.columns.heads();
        let mut edge = |position: usize, factor| {
            visit(Edge { to: heads[position].state(), tiles: heads[position].tiles, factor, position })
        };
        match self.shape {
            Shape::ColumnPerEdge => (self.columns.seek(edge_key(from, 0))..heads.len())
                .take_while(|&position| heads[position].key >> 16 == u32::from(from))
                .try_for_each(|position| edge(position, 1.0)),
            Shape::Matrix(matrix) => matrix
                .row(from)
                .iter()
                .try_for_each(|&(to, p)| self.columns.find(to.into()).map_or(Ok(()), |position| edge(position, p))),
            Shape::Complete => (0..heads.len()).try_for_each(|position| edge(position, 1.0)),
        }
    }

    #[inline]
    pub fn column(&self, edge: &Edge) -> Result<Column<'a>> {
        self.columns.column(edge.position)
    }
}

struct Row {
    terms: Range<usize>,
    /// One over the row's sum, in the tiles where that has been needed.
    scale: Track,
}

/// A position among the rows that have been read whole.
pub type RowId = usize;

/// A block's edges, and the scales that make each row sum to exactly 1.
pub struct Edges<'a> {
    pub adjacency: Adjacency<'a>,
    rows: Vec<Row>,
    terms: Vec<(f64, Column<'a>)>,
}

impl<'a> Edges<'a> {
    pub fn of(chain: &Chain<'a>) -> Self {
        match chain.moves {
            Moves::Explicit(columns) => Self::new(columns, Shape::ColumnPerEdge),
            Moves::Factored { matrix, weights } => Self::new(weights, Shape::Matrix(matrix)),
            Moves::Independent => unreachable!("independent steps are merged into classes first"),
        }
    }

    /// Independent steps, whose `weights` are their marginals, except for zeros where runs start.
    pub fn complete(weights: Columns<'a>) -> Self {
        Self::new(weights, Shape::Complete)
    }

    fn new(columns: Columns<'a>, shape: Shape<'a>) -> Self {
        Self { adjacency: Adjacency { columns, shape }, rows: Vec::new(), terms: Vec::new() }
    }

    pub fn row(&mut self, lanes: &mut Lanes, from: StateId) -> Result<RowId> {
        if let Some(row) = lanes.rows.find(&self.rows, from, |row| row.scale.state) {
            return Ok(row);
        }
        let first = self.terms.len();
        self.adjacency.each_edge(from, |edge| {
            self.terms.push((edge.factor, self.adjacency.column(&edge)?));
            Ok(())
        })?;
        lanes.rows.remember(from, self.rows.len());
        self.rows.push(Row { terms: first..self.terms.len(), scale: lanes.track(from) });
        Ok(self.rows.len() - 1)
    }

    /// The row's scale, valid in `tiles`. It is zero at a step where the row is.
    #[inline(always)]
    pub fn scale(&mut self, row: RowId, tiles: u64) -> &Track {
        let Row { terms, scale } = &mut self.rows[row];
        for tile in each_tile(tiles & !scale.tiles) {
            let mut sum: Wide = [0.0; TILE];
            for (factor, column) in &self.terms[terms.clone()] {
                let values = column.tile(tile);
                for lane in 0..TILE {
                    sum[lane] += factor * f64::from(values[lane]);
                }
            }
            for value in &mut sum {
                *value = if *value > 1e-300 { 1.0 / *value } else { 0.0 };
            }
            scale.put(tile, &sum);
        }
        scale
    }

    pub fn release(self, lanes: &mut Lanes) {
        lanes.release(self.rows.into_iter().map(|row| row.scale));
    }
}
