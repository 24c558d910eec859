//! Turns steps into blocks of columns.
//!
//! Invariant: whatever is possible in the steps stays possible in the block, however small it is.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    BLOCK, Chain, Columns, Head, Matrix, Move, Moves, Sheet, StateId, Step, StepLists, StepMoves, StepReader, TILE,
    Tile, edge_key,
};

/// The least value that is stored. It is a normal `f32`, so no pass meets a denormal.
pub(super) const FLOOR: f64 = 1e-37;

/// Columns in memory, in the form that segments store.
#[derive(Default)]
pub struct OwnedColumns {
    pub heads: Vec<Head>,
    pub values: Vec<Tile>,
}

impl OwnedColumns {
    pub fn view(&self) -> Columns<'_> {
        Columns::trusted(&self.heads, &self.values)
    }

    /// Adds a column, whose key must be the largest so far.
    pub fn push(&mut self, head: Head, values: impl IntoIterator<Item = Tile>) {
        self.heads.push(Head { offset: self.values.len() as u32, ..head });
        self.values.extend(values);
    }
}

/// Tiles are kept in the order in which they were begun, so those being filled lie together.
#[derive(Default)]
struct ColumnsBuilder {
    /// The position of each key's column. Keys small enough to be states need no hashing.
    small_keys: Vec<Option<u32>>,
    large_keys: FxHashMap<u32, Option<u32>>,
    /// Each `offset` is that of the column's latest tile.
    heads: Vec<Head>,
    tiles: Vec<Tile>,
    /// The position of each tile's column.
    owners: Vec<u32>,
}

impl ColumnsBuilder {
    fn bytes(&self) -> usize {
        self.heads.len() * 2 * size_of::<Head>() + self.tiles.len() * (size_of::<Tile>() + size_of::<u32>())
    }

    #[inline]
    fn column(&mut self, key: u32) -> usize {
        self.small_keys.get(key as usize).copied().flatten().unwrap_or_else(|| self.find_or_add(key)) as usize
    }

    fn find_or_add(&mut self, key: u32) -> u32 {
        let position = if key <= StateId::MAX.into() {
            self.small_keys.resize(self.small_keys.len().max(key as usize + 1), None);
            &mut self.small_keys[key as usize]
        } else {
            self.large_keys.entry(key).or_default()
        };
        *position.get_or_insert_with(|| {
            self.heads.push(Head { key, ..Head::default() });
            self.heads.len() as u32 - 1
        })
    }

    /// Sets some columns' values at one step.
    #[inline]
    fn set(&mut self, step: usize, values: impl Iterator<Item = (u32, f64)>) {
        for (key, value) in values {
            let position = self.column(key);
            self.tile(position, step / TILE)[step % TILE] = if value > FLOOR { value } else { FLOOR } as f32;
        }
    }

    /// Sets one column's values from step `first` on.
    fn set_stretch(&mut self, key: u32, first: usize, values: &[f32]) {
        let mut set = |step: usize, values: &[f32]| {
            if values.iter().fold(0, |bits, value| bits | value.to_bits()) != 0 {
                let position = self.column(key);
                let tile = self.tile(position, step / TILE);
                match values.first_chunk() {
                    Some(whole) => *tile = *whole,
                    None => tile[step % TILE..][..values.len()].copy_from_slice(values),
                }
            }
        };
        let (head, rest) = values.split_at(values.len().min(first.next_multiple_of(TILE) - first));
        set(first, head);
        (first + head.len()..).step_by(TILE).zip(rest.chunks(TILE)).for_each(|(step, values)| set(step, values));
    }

    /// A column's latest tile, or a later one.
    #[inline]
    fn tile(&mut self, position: usize, tile: usize) -> &mut Tile {
        let head = &mut self.heads[position];
        if head.tiles >> tile == 0 {
            head.tiles |= 1 << tile;
            head.offset = self.tiles.len() as u32;
            self.tiles.push([0.0; TILE]);
            self.owners.push(position as u32);
        }
        &mut self.tiles[head.offset as usize]
    }

    /// Takes the columns, and keeps the memory for the next block.
    fn finish(&mut self) -> OwnedColumns {
        let mut order: Vec<_> = (0..self.heads.len()).collect();
        order.sort_unstable_by_key(|&position| self.heads[position].key);
        let mut offset = 0;
        let place = |position: usize| {
            let head = &mut self.heads[position];
            head.offset = offset;
            offset += head.tiles.count_ones();
            *head
        };
        let heads = order.into_iter().map(place).collect();
        let mut values = vec![[0.0; TILE]; self.tiles.len()];
        for (tile, owner) in self.tiles.drain(..).zip(self.owners.drain(..)) {
            let offset = &mut self.heads[owner as usize].offset;
            values[*offset as usize] = tile;
            *offset += 1;
        }
        self.small_keys.clear();
        self.large_keys.clear();
        self.heads.clear();
        OwnedColumns { heads, values }
    }
}

#[derive(Clone)]
enum Encoding {
    Explicit,
    Factored(Arc<Matrix>),
    Backward(Arc<Matrix>),
    Independent,
}

/// A finished block, which owns its columns.
pub struct Block {
    pub len: usize,
    pub run_starts: Vec<u16>,
    pub marginals: OwnedColumns,
    /// Edges if the block is explicit, weights if it is factored.
    pub moves: OwnedColumns,
    encoding: Encoding,
}

impl Block {
    /// All the block's steps, with the last run left open.
    pub fn chain(&self) -> Chain<'_> {
        let moves = match &self.encoding {
            Encoding::Explicit => Moves::Explicit(self.moves.view()),
            Encoding::Factored(matrix) => Moves::Factored { matrix, weights: self.moves.view() },
            Encoding::Backward(matrix) => Moves::Backward { matrix, weights: self.moves.view() },
            Encoding::Independent => Moves::Independent,
        };
        let marginals = self.marginals.view();
        Chain { steps: 0..self.len, run_starts: &self.run_starts, closes_run: false, marginals, moves }
    }
}

/// Collects steps. A block keeps the encoding of its steps, and becomes explicit if they differ in it
/// or if their weights span more than `f32` can hold.
#[derive(Default)]
pub struct BlockBuilder {
    len: usize,
    run_starts: Vec<u16>,
    marginals: ColumnsBuilder,
    moves: ColumnsBuilder,
    encoding: Option<Encoding>,
    before_block: Vec<(StateId, f64)>,
    previous: Vec<(StateId, f64)>,
    listed: Vec<Move>,
}

impl BlockBuilder {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_full(&self) -> bool {
        self.len == BLOCK
    }

    /// The memory that the unfinished block holds.
    pub fn bytes(&self) -> usize {
        self.marginals.bytes() + self.moves.bytes()
    }

    /// The marginal of the last step that was pushed.
    pub fn last_marginal(&self) -> &[(StateId, f64)] {
        &self.previous
    }

    /// Adds a step to a block that is not full.
    pub fn push(&mut self, step: Step) {
        assert!(!self.is_full(), "a full block must be finished first");
        if self.len == 0 {
            self.before_block.clone_from(&self.previous);
        }
        self.push_moves(step);
        self.marginals.set(self.len, step.marginal.iter().map(|&(state, p)| (state.into(), p)));
        self.previous.clear();
        self.previous.extend_from_slice(step.marginal);
        self.len += 1;
    }

    /// Adds some steps of a sheet, for which the block must have room. `matrix` equals the sheet's.
    pub fn push_sheet(&mut self, sheet: &Sheet, steps: Range<usize>, matrix: &Arc<Matrix>) {
        let lists = &mut StepLists::default();
        let same = |own: &Encoding| matches!(own, Encoding::Factored(own) if Arc::ptr_eq(own, matrix));
        if !self.encoding.as_ref().is_none_or(same) {
            return steps.for_each(|step| self.push(sheet.step(step, matrix, lists)));
        }
        assert!((1..=BLOCK - self.len).contains(&steps.len()), "a full block must be finished first");
        if self.len == 0 {
            self.before_block.clone_from(&self.previous);
        }
        self.encoding = Some(Encoding::Factored(matrix.clone()));
        for (columns, values) in [(&mut self.marginals, &sheet.marginals), (&mut self.moves, &sheet.weights)] {
            for (key, column) in (0..).zip(values.chunks_exact(sheet.pitch())) {
                columns.set_stretch(key, self.len, &column[steps.clone()]);
            }
        }
        self.previous.clear();
        self.previous.extend_from_slice(sheet.step(steps.end - 1, matrix, lists).marginal);
        self.len += steps.len();
    }

    fn push_moves(&mut self, step: Step) {
        match (step.moves, &self.encoding) {
            (StepMoves::Start, _) => return self.run_starts.push(self.len as u16),
            (StepMoves::Independent, None | Some(Encoding::Independent)) => {
                return self.encoding = Some(Encoding::Independent);
            }
            (StepMoves::Factored { matrix, weights } | StepMoves::Backward { matrix, weights }, encoding) => {
                let largest =
                    weights.iter().fold(0.0, |largest, &(_, weight)| if weight > largest { weight } else { largest });
                let fits = weights.iter().all(|&(_, weight)| weight >= largest * FLOOR);
                let same = |own: &Encoding| matches!(own, Encoding::Factored(own) | Encoding::Backward(own) if Arc::ptr_eq(own, matrix));
                if fits && encoding.as_ref().is_none_or(same) {
                    self.encoding.get_or_insert_with(|| match step.moves {
                        StepMoves::Backward { .. } => Encoding::Backward(matrix.clone()),
                        _ => Encoding::Factored(matrix.clone()),
                    });
                    return self.moves.set(self.len, weights.iter().map(|&(to, weight)| (to.into(), weight / largest)));
                }
            }
            _ => {}
        }
        self.become_explicit();
        let moves = if let StepMoves::Explicit(moves) = step.moves {
            moves
        } else {
            step.list_moves(&self.previous, &mut self.listed);
            &self.listed
        };
        self.moves.set(self.len, moves.iter().map(|&Move { from, to, p }| (edge_key(from, to), p)));
    }

    fn become_explicit(&mut self) {
        if matches!(self.encoding, None | Some(Encoding::Explicit)) {
            return self.encoding = Some(Encoding::Explicit);
        }
        let block = self.finish();
        self.previous = mem::take(&mut self.before_block);
        self.encoding = Some(Encoding::Explicit);
        let again = StepReader::default().read(&block.chain(), |_, step| {
            self.push(step);
            Ok(())
        });
        again.expect("columns in memory have no checksum to fail");
    }

    /// Takes the block. The next one follows on from its last step.
    pub fn finish(&mut self) -> Block {
        for &(state, p) in &self.before_block {
            let position = self.marginals.column(state.into());
            self.marginals.heads[position].before = p.max(FLOOR) as f32;
        }
        Block {
            len: mem::take(&mut self.len),
            run_starts: mem::take(&mut self.run_starts),
            marginals: self.marginals.finish(),
            moves: self.moves.finish(),
            encoding: self.encoding.take().unwrap_or(Encoding::Independent),
        }
    }
}
