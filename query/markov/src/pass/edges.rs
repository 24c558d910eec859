//! A block's moves as rows of edges, whatever their encoding.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use markhive_types::Result;
use markhive_types::chain::{Chain, Column, Columns, Lookahead, Matrix, Moves, StateId, TILE, each_tile, edge_key};

use super::track::{Lanes, Track};
use super::wide::{Values, Wide};

/// P(`to` | the row's state) is `factor` times the column, times the row's scale. In a filtered stream that is
/// P(the row's state | `to`), with the scale of `to`.
#[derive(Clone, Copy)]
pub struct Edge {
    pub to: StateId,
    pub tiles: u64,
    pub factor: f64,
    pub position: usize,
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    ColumnPerEdge,
    Matrix(&'a Matrix),
    /// A row's edges all share the column of its own state.
    Backward(&'a Matrix),
    /// Every state leads to every other.
    Complete,
}

/// The edges out of any state.
#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    pub columns: Columns<'a>,
    shape: Shape<'a>,
}

impl<'a> Adjacency<'a> {
    /// Whether the stored rows already sum to 1, as nearly as `f32` can.
    #[inline(always)]
    pub fn is_scaled(&self) -> bool {
        matches!(self.shape, Shape::ColumnPerEdge)
    }

    #[inline]
    pub fn each_edge<E>(&self, from: StateId, mut visit: impl FnMut(Edge) -> Result<(), E>) -> Result<(), E> {
        let heads = self.columns.heads();
        let mut lead = |to, position: usize, factor| visit(Edge { to, tiles: heads[position].tiles, factor, position });
        let mut edge = |position: usize, factor| lead(heads[position].state(), position, factor);
        match self.shape {
            Shape::ColumnPerEdge => (self.columns.seek(edge_key(from, 0))..heads.len())
                .take_while(|&position| heads[position].key >> 16 == u32::from(from))
                .try_for_each(|position| edge(position, 1.0)),
            Shape::Matrix(matrix) => matrix
                .row(from)
                .iter()
                .try_for_each(|&(to, p)| self.columns.find(to.into()).map_or(Ok(()), |position| edge(position, p))),
            Shape::Backward(matrix) => self
                .columns
                .find(from.into())
                .map_or(Ok(()), |position| matrix.row(from).iter().try_for_each(|&(to, p)| lead(to, position, p))),
            Shape::Complete => (0..heads.len()).try_for_each(|position| edge(position, 1.0)),
        }
    }

    /// How many edges [`Self::each_edge`] looks at.
    pub fn most_edges(&self, from: StateId) -> usize {
        match self.shape {
            Shape::ColumnPerEdge => {
                self.columns.seek(edge_key(from, StateId::MAX)) - self.columns.seek(edge_key(from, 0))
            }
            Shape::Matrix(matrix) | Shape::Backward(matrix) => matrix.row(from).len(),
            Shape::Complete => self.columns.heads().len(),
        }
    }

    /// Every edge, in order of the state that it leads to.
    fn incoming(&self) -> Vec<Edge> {
        let shift = if self.is_scaled() { StateId::BITS } else { 0 };
        let mut edges = Vec::new();
        for row in self.columns.heads().chunk_by(|a, b| a.key >> shift == b.key >> shift) {
            let Ok(()) = self.each_edge::<Infallible>((row[0].key >> shift) as StateId, |edge| {
                edges.push(edge);
                Ok(())
            });
        }
        edges.sort_by_key(|edge| edge.to);
        edges
    }

    #[inline(always)]
    pub fn column(&self, edge: &Edge) -> Result<Column<'a>> {
        self.columns.column(edge.position)
    }
}

struct Row {
    from: StateId,
    edges: Range<usize>,
    /// One over the row's sum, in the tiles where that has been needed.
    scale: Option<Track>,
}

/// A position among the rows that have been listed.
pub type RowId = usize;

/// A block's edges, and the scales that make each row sum to exactly 1. In a filtered stream they do so for the edges
/// into each state.
pub struct Edges<'a> {
    pub adjacency: Adjacency<'a>,
    rows: Vec<Row>,
    listed: Vec<Edge>,
    /// In a filtered stream. Listed when a scale is first needed.
    incoming: Option<OnceCell<Vec<Edge>>>,
    /// The marginals and moves of the block that comes next, if it is known, and those that it is likely to read.
    upcoming: Option<[Columns<'a>; 2]>,
    pub lookahead: Lookahead<'a>,
    /// Whether the block before has done the same for this one, so that long columns need not be asked for again.
    pub is_cached: bool,
}

impl<'a> Edges<'a> {
    pub fn of(chain: &Chain<'a>) -> Self {
        match chain.moves {
            Moves::Explicit(columns) => Self::new(columns, Shape::ColumnPerEdge),
            Moves::Factored { matrix, weights } => Self::new(weights, Shape::Matrix(matrix)),
            Moves::Backward { matrix, weights } => Self::new(weights, Shape::Backward(matrix)),
            // Independent steps are merged into classes first, except in a filtered stream, where they all start runs.
            Moves::Independent => Self::new(Columns::default(), Shape::ColumnPerEdge),
        }
    }

    pub fn filtered(chain: &Chain<'a>) -> Self {
        Self { incoming: Some(OnceCell::new()), ..Self::of(chain) }
    }

    /// Independent steps, whose `weights` are their marginals, except for zeros where runs start.
    pub fn complete(weights: Columns<'a>) -> Self {
        Self::new(weights, Shape::Complete)
    }

    fn new(columns: Columns<'a>, shape: Shape<'a>) -> Self {
        Self {
            adjacency: Adjacency { columns, shape },
            rows: Vec::new(),
            listed: Vec::new(),
            incoming: None,
            upcoming: None,
            lookahead: Lookahead::default(),
            is_cached: false,
        }
    }

    pub fn before(self, upcoming: Option<&Chain<'a>>) -> Self {
        let upcoming = upcoming.map(|chain| [chain.marginals, chain.moves.columns()]);
        upcoming.iter().flatten().for_each(Columns::prefetch_heads);
        Self { upcoming, ..self }
    }

    /// Says that the next block is likely to read this edge too.
    #[inline]
    pub fn expect(&mut self, edge: &Edge) {
        if let Some([_, moves]) = self.upcoming {
            self.lookahead.add(moves, self.adjacency.columns.heads()[edge.position].key, edge.position);
        }
    }

    /// The same for a state's marginal.
    #[inline]
    pub fn expect_marginal(&mut self, state: StateId, position: usize) {
        if let Some([marginals, _]) = self.upcoming {
            self.lookahead.add(marginals, state.into(), position);
        }
    }

    #[inline(always)]
    pub fn row(&mut self, lanes: &mut Lanes, from: StateId) -> RowId {
        lanes.rows.find(&self.rows, from, |row| row.from).unwrap_or_else(|| self.list_row(lanes, from))
    }

    #[inline(never)]
    fn list_row(&mut self, lanes: &mut Lanes, from: StateId) -> RowId {
        let first = self.listed.len();
        if first == 0 {
            self.listed.reserve(self.adjacency.columns.heads().len());
        }
        let Ok(()) = self.adjacency.each_edge::<Infallible>(from, |edge| {
            self.listed.push(edge);
            Ok(())
        });
        lanes.rows.remember(from, self.rows.len());
        self.rows.push(Row { from, edges: first..self.listed.len(), scale: None });
        self.rows.len() - 1
    }

    /// The numbers of a row's edges.
    pub fn row_edges(&self, row: RowId) -> Range<usize> {
        self.rows[row].edges.clone()
    }

    pub fn edge(&self, number: usize) -> Edge {
        self.listed[number]
    }

    #[inline(always)]
    pub fn row_slice(&self, row: RowId) -> &[Edge] {
        &self.listed[self.row_edges(row)]
    }

    /// One over the sum of the edges out of `state`, or in a filtered stream into it. It is valid in `tiles`, and zero
    /// at a step where the sum is.
    pub fn scale(&mut self, level: Level, lanes: &mut Lanes, state: StateId, tiles: u64) -> Result<&Track> {
        let row = self.row(lanes, state);
        let Row { edges, scale, .. } = &mut self.rows[row];
        let scale = scale.get_or_insert_with(|| lanes.track(state));
        let missing = tiles & !scale.tiles;
        if missing == 0 {
            return Ok(scale);
        }
        let edges = match &self.incoming {
            Some(incoming) => {
                let all = incoming.get_or_init(|| self.adjacency.incoming());
                &all[all.partition_point(|edge| edge.to < state)..all.partition_point(|edge| edge.to <= state)]
            }
            None => &self.listed[edges.clone()],
        };
        for edge in edges.iter().filter(|edge| edge.tiles & missing != 0) {
            let (column, factor) = (self.adjacency.column(edge)?, edge.factor);
            dispatch!(level, simd => scale.add_each(simd, edge.tiles & missing, #[inline(always)] |tile| {
                Wide::widen(simd, column.stored_tile(tile)) * factor
            }));
        }
        dispatch!(level, simd => for tile in each_tile(missing & scale.tiles) {
            scale.put(tile, Wide::load(simd, scale.tile(tile)).inverse());
        });
        Ok(scale)
    }

    /// A scale that has been computed for `tile`, or zero if it has no edges there.
    #[inline(always)]
    pub fn known_scale(&self, row: RowId, tile: usize) -> &Values {
        self.rows[row].scale.as_ref().filter(|scale| scale.has(tile)).map_or(&[0.0; TILE], |scale| scale.tile(tile))
    }

    pub fn release(self, lanes: &mut Lanes) {
        lanes.release(self.rows.into_iter().filter_map(|row| row.scale));
    }
}
