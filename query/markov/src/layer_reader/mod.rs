//! Turns chains into layers. Columns are looked up, and rows summed, once for each tile.

mod full;

use std::mem;
use std::ops::{ControlFlow, Range};

use markhive_types::chain::{Chain, Columns, Moves, StateId, TILE, Tile, edge_key};
use markhive_types::{Error, Result};

use crate::{Edge, Layer};
use full::FullTile;

const MOST_EDGES: usize = 1 << 22;
const ABSENT: u32 = u32::MAX;
/// How many tiles ahead a column is asked of memory.
const AHEAD: usize = 2;

/// A state that is possible somewhere in the tile.
struct Slot<'a> {
    state: StateId,
    marginal: &'a Tile,
    /// In a factored block.
    weight: Option<&'a Tile>,
}

/// A move that may be possible in the tile, in proportion to `factor` times its value.
struct Candidate<'a> {
    slot: usize,
    factor: f64,
    values: &'a Tile,
}

/// The moves out of one state.
struct Row {
    from: StateId,
    candidates: Range<usize>,
    /// At each step, what makes them sum to 1, or 0 if there are none.
    scale: [f64; TILE],
}

/// Where a state's slot and row are. Either may be left from an earlier tile, and is checked before use.
#[derive(Clone, Copy, Default)]
struct Place {
    slot: u32,
    row: u32,
}

/// Reads consecutive chains as layers. In a filtered stream, their edges mean nothing.
#[derive(Default)]
pub struct LayerReader<'a> {
    representatives: Option<Vec<StateId>>,
    /// In place of the slots and rows, if layers list every state.
    full: Option<FullTile>,
    slots: Vec<Slot<'a>>,
    /// At each step of the tile, what makes the marginal sum to 1.
    scale: [f64; TILE],
    rows: Vec<Row>,
    candidates: Vec<Candidate<'a>>,
    /// By state.
    places: Vec<Place>,
    /// Each slot's position in the layer.
    positions: Vec<u32>,
    previous: Vec<StateId>,
    letters: Vec<StateId>,
    marginal: Vec<f64>,
    /// Never shrinks, so that an edge can be written before it is known to be wanted.
    edges: Vec<Edge>,
}

impl<'a> LayerReader<'a> {
    /// A reader whose layers serve only to follow a pattern, which cannot tell a state from its representative.
    ///
    /// Among few states they list even those that are impossible. Among many, a representative stands for its states
    /// wherever the next step does not depend on them.
    pub fn for_pattern(representatives: &[StateId]) -> Self {
        if representatives.len() > full::MOST_STATES {
            return Self { representatives: Some(representatives.to_vec()), ..Self::default() };
        }
        let (full, marginal) = (FullTile::new(representatives.len()), vec![0.0; representatives.len()]);
        Self { marginal, edges: full.edges(), full: Some(full), ..Self::default() }
    }

    /// Lets go of the last chain, so that the reader may outlive it.
    pub fn release<'b>(self) -> LayerReader<'b> {
        let Self { representatives, full, scale, rows, places, positions, previous, letters, marginal, edges, .. } =
            self;
        let (slots, candidates) = (Vec::with_capacity(self.slots.len()), Vec::with_capacity(self.candidates.len()));
        LayerReader {
            representatives,
            full,
            slots,
            scale,
            rows,
            candidates,
            places,
            positions,
            previous,
            letters,
            marginal,
            edges,
        }
    }

    /// Visits the offset and the layer of each step in view, until `visit` breaks.
    #[inline]
    pub fn read(
        &mut self,
        chain: &Chain<'a>,
        mut visit: impl FnMut(usize, Layer) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut starts = chain.starts();
        let mut next_start = starts.next();
        for offset in chain.steps.clone() {
            let starts_run = next_start == Some(offset);
            if starts_run {
                next_start = starts.next();
            }
            let ends_run =
                if offset + 1 == chain.steps.end { chain.closes_run } else { next_start == Some(offset + 1) };
            let edges = self.decode(chain, offset, starts_run)?;
            let edges = &self.edges[..edges];
            let layer = Layer { letters: &self.letters, marginal: &self.marginal, edges, starts_run, ends_run };
            if visit(offset, layer)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Returns the number of edges.
    #[inline]
    fn decode(&mut self, chain: &Chain<'a>, offset: usize, starts_run: bool) -> Result<usize> {
        let Some(full) = &mut self.full else { return self.decode_possible(chain, offset, starts_run) };
        if offset.is_multiple_of(TILE) || offset == chain.steps.start {
            full.open(chain, offset / TILE)?;
        }
        full.step(offset % TILE, &mut self.marginal, &mut self.edges);
        if self.letters.is_empty() {
            self.letters = full.letters();
            return Ok(0);
        }
        Ok(if starts_run { 0 } else { self.edges.len() })
    }

    fn decode_possible(&mut self, chain: &Chain<'a>, offset: usize, starts_run: bool) -> Result<usize> {
        let (tile, lane) = (offset / TILE, offset % TILE);
        if lane == 0 || offset == chain.steps.start {
            self.open_tile(chain, tile)?;
        }
        mem::swap(&mut self.previous, &mut self.letters);
        if starts_run {
            self.previous.clear();
        }
        self.list_states(lane);
        if matches!(chain.moves, Moves::Explicit(_) | Moves::Factored { .. }) {
            return self.list_edges(chain, tile, lane);
        }
        if offset + 1 < chain.steps.end {
            self.merge_states();
        }
        self.make_room(self.previous.len() * self.letters.len())?;
        (0..self.previous.len()).try_fold(0, |count, from| self.forget(from, count))
    }

    fn open_tile(&mut self, chain: &Chain<'a>, tile: usize) -> Result<()> {
        self.slots.clear();
        self.rows.clear();
        self.candidates.clear();
        let mut sums = [0.0; TILE];
        for (position, head) in chain.marginals.heads().iter().enumerate() {
            if let Some(marginal) = stored(chain.marginals, position, tile)? {
                self.place(head.state()).slot = self.slots.len() as u32;
                self.slots.push(Slot { state: head.state(), marginal, weight: None });
                sums.iter_mut().zip(marginal).for_each(|(sum, &p)| *sum += f64::from(p));
            }
        }
        self.scale = inverses(sums);
        self.positions.resize(self.slots.len(), ABSENT);
        if let Moves::Factored { weights, .. } = chain.moves {
            for slot in &mut self.slots {
                slot.weight = weights.find(slot.state.into()).map_or(Ok(None), |found| stored(weights, found, tile))?;
            }
        }
        Ok(())
    }

    fn place(&mut self, state: StateId) -> &mut Place {
        if self.places.len() <= usize::from(state) {
            self.places.resize(usize::from(state) + 1, Place::default());
        }
        &mut self.places[usize::from(state)]
    }

    fn slot_of(&self, state: StateId) -> Option<usize> {
        let slot = self.places.get(usize::from(state))?.slot as usize;
        (self.slots.get(slot)?.state == state).then_some(slot)
    }

    #[inline]
    fn list_states(&mut self, lane: usize) {
        self.letters.resize(self.slots.len(), 0);
        self.marginal.resize(self.slots.len(), 0.0);
        let (letters, marginal, mut count) = (&mut self.letters[..], &mut self.marginal[..], 0);
        for (slot, position) in self.slots.iter().zip(&mut self.positions) {
            let p = slot.marginal[lane];
            (letters[count], marginal[count]) = (slot.state, f64::from(p) * self.scale[lane]);
            *position = if p > 0.0 { count as u32 } else { ABSENT };
            count += usize::from(p > 0.0);
        }
        self.letters.truncate(count);
        self.marginal.truncate(count);
    }

    fn merge_states(&mut self) {
        let Some(representatives) = &self.representatives else { return };
        let mut count = 0;
        for position in 0..self.letters.len() {
            let (letter, p) = (representatives[usize::from(self.letters[position])], self.marginal[position]);
            if let Some(found) = self.letters[..count].iter().position(|&earlier| earlier == letter) {
                self.marginal[found] += p;
            } else {
                (self.letters[count], self.marginal[count]) = (letter, p);
                count += 1;
            }
        }
        self.letters.truncate(count);
        self.marginal.truncate(count);
    }

    #[inline]
    fn list_edges(&mut self, chain: &Chain<'a>, tile: usize, lane: usize) -> Result<usize> {
        let mut count = 0;
        for from in 0..self.previous.len() {
            let state = self.previous[from];
            let mut row = self.places[usize::from(state)].row as usize;
            if self.rows.get(row).is_none_or(|row| row.from != state) {
                row = self.add_row(chain, tile, state)?;
            }
            let (candidates, scale) = (self.rows[row].candidates.clone(), self.rows[row].scale[lane]);
            if scale == 0.0 {
                count = self.forget(from, count)?;
                continue;
            }
            self.make_room(count + candidates.len())?;
            let (edges, positions) = (&mut self.edges[..], &self.positions[..]);
            for candidate in &self.candidates[candidates] {
                let (value, to) = (candidate.values[lane], positions[candidate.slot]);
                edges[count] = Edge { from: from as u32, to, p: f64::from(value) * candidate.factor * scale };
                count += usize::from((value > 0.0) & (to != ABSENT));
            }
        }
        Ok(count)
    }

    #[inline(never)]
    fn add_row(&mut self, chain: &Chain<'a>, tile: usize, from: StateId) -> Result<usize> {
        let first = self.candidates.len();
        if let Moves::Factored { matrix, .. } = chain.moves {
            for &(to, factor) in matrix.row(from) {
                let found = self.slot_of(to).and_then(|slot| Some((slot, self.slots[slot].weight?)));
                self.candidates.extend(found.map(|(slot, values)| Candidate { slot, factor, values }));
            }
        } else {
            let edges = chain.moves.columns();
            let own = edges.heads().iter().enumerate().skip(edges.seek(edge_key(from, 0)));
            for (position, head) in own.take_while(|(_, head)| head.key <= edge_key(from, StateId::MAX)) {
                let found = self.slot_of(head.state()).zip(stored(edges, position, tile)?);
                self.candidates.extend(found.map(|(slot, values)| Candidate { slot, factor: 1.0, values }));
            }
        }
        check_edges(self.candidates.len())?;
        let mut sums = [0.0; TILE];
        for candidate in &self.candidates[first..] {
            for ((sum, &value), &p) in sums.iter_mut().zip(candidate.values).zip(self.slots[candidate.slot].marginal) {
                *sum += f64::from(if p > 0.0 { value } else { 0.0 }) * candidate.factor;
            }
        }
        self.place(from).row = self.rows.len() as u32;
        self.rows.push(Row { from, candidates: first..self.candidates.len(), scale: inverses(sums) });
        Ok(self.rows.len() - 1)
    }

    /// Adds, after `count` edges, those of a state that says nothing of the next. Returns the new count.
    fn forget(&mut self, from: usize, count: usize) -> Result<usize> {
        self.make_room(count + self.marginal.len())?;
        for (edge, (to, &p)) in self.edges[count..].iter_mut().zip((0..).zip(&self.marginal)) {
            *edge = Edge { from: from as u32, to, p };
        }
        Ok(count + self.marginal.len())
    }

    #[inline]
    fn make_room(&mut self, edges: usize) -> Result<()> {
        if edges > self.edges.len() {
            check_edges(edges)?;
            self.edges.resize(edges, Edge { from: 0, to: 0, p: 0.0 });
        }
        Ok(())
    }
}

#[inline]
fn stored(columns: Columns<'_>, position: usize, tile: usize) -> Result<Option<&Tile>> {
    if columns.heads()[position].tiles >> tile & 1 == 0 {
        return Ok(None);
    }
    let column = columns.column(position)?;
    column.prefetch_after(tile, AHEAD);
    Ok(Some(column.stored_tile(tile)))
}

fn inverses(sums: [f64; TILE]) -> [f64; TILE] {
    sums.map(|sum| if sum > 1e-300 { 1.0 / sum } else { 0.0 })
}

fn check_edges(edges: usize) -> Result<()> {
    if edges <= MOST_EDGES {
        return Ok(());
    }
    Err(Error::limit(format!("more moves are possible at once than the limit of {MOST_EDGES}"))
        .fix("import the stream with fewer states, or with its unlikeliest ones set to zero"))
}
