//! The ways out of a state along one chain, in any encoding. They are looked up when a path first comes to the state.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use markhive_types::chain::{Chain, Column, Moves, StateId, TILE, Tile, edge_key, tiles_of};
use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;

use super::noise::RANGE;

/// Past this, what was looked up is forgotten.
const MOST_BYTES: usize = 2 << 20;
/// A bar is raised by this factor, which covers the rounding of the longest sum in `f32`.
const MARGIN: f32 = 1.01;
/// More than `f32` can lose to underflow in a row.
const UNDERFLOW: f32 = 1e-30;

/// The odds of moving to a state are its factor times its column.
#[derive(Clone, Copy, Default)]
struct Exit<'a> {
    to: StateId,
    factor: f64,
    column: Column<'a>,
}

/// One state's exits.
struct Row {
    /// The last is the stay, even if that is impossible.
    exits: Range<usize>,
    /// The place of its first tile's bars, and the tiles whose bars are worked out.
    bars: usize,
    ready: u64,
}

pub struct Exits<'a> {
    chain: Chain<'a>,
    row_of: FxHashMap<StateId, usize>,
    rows: Vec<Row>,
    exits: Vec<Exit<'a>>,
    bars: Vec<Tile>,
    sums: Vec<f64>,
}

impl<'a> Exits<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        let (rows, exits, bars, sums) = Default::default();
        Self { chain, row_of: FxHashMap::default(), rows, exits, bars, sums }
    }

    pub fn steps(&self) -> Range<usize> {
        self.chain.steps.clone()
    }

    /// The number of the state's row, which holds until the next call.
    #[inline(always)]
    pub fn row(&mut self, state: StateId) -> Result<usize> {
        match self.row_of.get(&state) {
            Some(&row) => Ok(row),
            None => self.add_row(state),
        }
    }

    fn add_row(&mut self, state: StateId) -> Result<usize> {
        if size_of_val(self.exits.as_slice()) + size_of_val(self.bars.as_slice()) > MOST_BYTES {
            *self = Self::new(self.chain.clone());
        }
        let (first, tiles) = (self.exits.len(), tiles_of(&self.chain.steps));
        let columns = match self.chain.moves {
            Moves::Independent => self.chain.marginals,
            moves => moves.columns(),
        };
        let mut stay = Exit { to: state, ..Exit::default() };
        let mut add = |position: usize, factor: f64| -> Result<()> {
            let head = &columns.heads()[position];
            if head.tiles & tiles != 0 {
                let exit = Exit { to: head.state(), factor, column: columns.column(position)? };
                if exit.to == state { stay = exit } else { self.exits.push(exit) }
            }
            Ok(())
        };
        match self.chain.moves {
            Moves::Independent => (0..columns.heads().len()).try_for_each(|position| add(position, 1.0))?,
            Moves::Explicit(_) => (columns.seek(edge_key(state, 0))..columns.heads().len())
                .take_while(|&position| columns.heads()[position].key >> 16 == u32::from(state))
                .try_for_each(|position| add(position, 1.0))?,
            Moves::Factored { matrix, .. } => (matrix.row(state).iter())
                .try_for_each(|&(to, p)| columns.find(to.into()).map_or(Ok(()), |position| add(position, p)))?,
            Moves::Backward { .. } => return Err(Error::invalid("a filtered stream has no paths to draw")),
        }
        self.exits.push(stay);
        self.rows.push(Row { exits: first..self.exits.len(), bars: self.bars.len(), ready: 0 });
        self.bars.resize(self.bars.len() + tiles.count_ones() as usize, [0.0; TILE]);
        self.row_of.insert(state, self.rows.len() - 1);
        Ok(self.rows.len() - 1)
    }

    /// For each step of a tile, a bar: with a random number above it, [`Self::choose`] is sure to choose the stay.
    #[inline(always)]
    pub fn bars<S: Simd>(&mut self, simd: S, row: usize, tile: usize) -> f32x16<S> {
        let row = &mut self.rows[row];
        let bars = &mut self.bars[row.bars + tile - self.chain.steps.start / TILE];
        if row.ready >> tile & 1 == 0 {
            let (mut leaving, mut total) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, UNDERFLOW));
            for exit in &self.exits[row.exits.clone()] {
                leaving = total;
                total += f32x16::from_slice(simd, exit.column.tile(tile)) * exit.factor as f32;
            }
            (leaving / total * (MARGIN * RANGE as f32)).store_slice(bars);
            row.ready |= 1 << tile;
        }
        f32x16::from_slice(simd, bars)
    }

    /// The state at `step` that lies at `share` of the way through the row's odds.
    #[inline(always)]
    pub fn choose(&mut self, row: usize, step: usize, share: f64) -> Result<StateId> {
        match pick(&self.exits[self.rows[row].exits.clone()], step, share, &mut self.sums) {
            Some(state) => Ok(state),
            // Pruning can leave a state of negligible mass with no way out.
            None => self.choose_afresh(step, share),
        }
    }

    /// The same, through the step's marginal.
    pub fn choose_afresh(&mut self, step: usize, share: f64) -> Result<StateId> {
        let marginals = self.chain.marginals;
        let stored = marginals.heads().iter().enumerate().filter(|(_, head)| head.tiles >> (step / TILE) & 1 == 1);
        let exits = stored.map(|(at, head)| Ok(Exit { to: head.state(), factor: 1.0, column: marginals.column(at)? }));
        pick(&exits.collect::<Result<Vec<_>>>()?, step, share, &mut self.sums)
            .ok_or_else(|| Error::damaged("a column of probabilities"))
    }
}

/// `None` if every exit is impossible.
#[inline(always)]
fn pick(exits: &[Exit], step: usize, share: f64, sums: &mut Vec<f64>) -> Option<StateId> {
    let mut total = 0.0;
    sums.resize(sums.len().max(exits.len()), 0.0);
    for (sum, exit) in sums.iter_mut().zip(exits) {
        total += exit.factor * f64::from(exit.column.value(step));
        *sum = total;
    }
    let passed = sums[..exits.len()].iter().filter(|&&sum| sum <= share * total).count();
    exits.get(passed).map(|exit| exit.to)
}
