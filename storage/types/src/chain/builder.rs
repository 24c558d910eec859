//! Turns steps into blocks of columns.
//!
//! Invariant: whatever is possible in the steps stays possible in the block, however small it is.

use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    BLOCK, Chain, Columns, Head, Matrix, Move, Moves, StateId, Step, StepMoves, StepReader, TILE, Tile, edge_key,
};

/// The least value that is stored. It is a normal `f32`, so no pass meets a denormal.
const FLOOR: f64 = 1e-37;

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

#[derive(Default)]
struct ColumnsBuilder {
    positions: FxHashMap<u32, usize>,
    columns: Vec<(Head, Vec<Tile>)>,
    bytes: usize,
}

impl ColumnsBuilder {
    #[inline]
    fn column(&mut self, key: u32) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            self.columns.push((Head { key, ..Head::default() }, Vec::new()));
            self.bytes += 2 * size_of::<(Head, Vec<Tile>)>();
            self.columns.len() - 1
        })
    }

    #[inline]
    fn set(&mut self, key: u32, step: usize, value: f64) {
        let position = self.column(key);
        let (head, values) = &mut self.columns[position];
        if head.tiles >> (step / TILE) == 0 {
            head.tiles |= 1 << (step / TILE);
            values.push([0.0; TILE]);
            self.bytes += size_of::<Tile>();
        }
        let last = values.len() - 1;
        values[last][step % TILE] = value.max(FLOOR) as f32;
    }

    fn finish(mut self) -> OwnedColumns {
        self.columns.sort_unstable_by_key(|(head, _)| head.key);
        let mut columns = OwnedColumns::default();
        columns.values.reserve(self.bytes / size_of::<Tile>());
        self.columns.into_iter().for_each(|(head, values)| columns.push(head, values));
        columns
    }
}

#[derive(Clone)]
enum Encoding {
    Explicit,
    Factored(Arc<Matrix>),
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
        self.marginals.bytes + self.moves.bytes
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
        for &(state, p) in step.marginal {
            self.marginals.set(state.into(), self.len, p);
        }
        self.previous.clear();
        self.previous.extend_from_slice(step.marginal);
        self.len += 1;
    }

    fn push_moves(&mut self, step: Step) {
        match (step.moves, &self.encoding) {
            (StepMoves::Start, _) => return self.run_starts.push(self.len as u16),
            (StepMoves::Independent, None | Some(Encoding::Independent)) => {
                return self.encoding = Some(Encoding::Independent);
            }
            (StepMoves::Factored { matrix, weights }, encoding) => {
                let largest = weights.iter().fold(0.0, |largest, &(_, weight)| weight.max(largest));
                let fits = weights.iter().all(|&(_, weight)| weight >= largest * FLOOR);
                let same = |own: &Encoding| matches!(own, Encoding::Factored(own) if Arc::ptr_eq(own, matrix));
                if fits && encoding.as_ref().is_none_or(same) {
                    self.encoding.get_or_insert_with(|| Encoding::Factored(matrix.clone()));
                    return weights
                        .iter()
                        .for_each(|&(to, weight)| self.moves.set(to.into(), self.len, weight / largest));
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
        moves.iter().for_each(|&Move { from, to, p }| self.moves.set(edge_key(from, to), self.len, p));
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
            self.marginals.columns[position].0.before = p.max(FLOOR) as f32;
        }
        Block {
            len: mem::take(&mut self.len),
            run_starts: mem::take(&mut self.run_starts),
            marginals: mem::take(&mut self.marginals).finish(),
            moves: mem::take(&mut self.moves).finish(),
            encoding: self.encoding.take().unwrap_or(Encoding::Independent),
        }
    }
}
