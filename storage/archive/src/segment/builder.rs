//! Turns the steps of one segment into blocks, and keeps track of its entities and pieces.

use std::mem;
use std::sync::Arc;

use markhive_types::chain::{BLOCK, Block, BlockBuilder, Matrix, Sheet, Step, StepMoves};

use super::records::{EntityRecord, PieceRecord};
use super::{MatrixPool, Tail};

/// A finished block, with the time of each step.
pub struct TimedBlock {
    pub block: Block,
    pub(super) times: Vec<i64>,
}

pub(super) struct Entity {
    pub name_end: usize,
    pub pieces_end: usize,
    pub tail: Vec<u8>,
}

/// Whose steps a segment's blocks hold.
#[derive(Default)]
pub struct Contents {
    pub(super) names: String,
    pub(super) entities: Vec<Entity>,
    pub(super) pieces: Vec<PieceRecord>,
}

/// Collects the steps of a segment, one entity after another, in order of name.
#[derive(Default)]
pub struct SegmentBuilder {
    block: BlockBuilder,
    times: Vec<i64>,
    steps: u32,
    contents: Contents,
    tail_bytes: usize,
    matrices: MatrixPool,
    /// The last matrix that was pushed, and its equal in the pool.
    last_matrix: Option<(Arc<Matrix>, Arc<Matrix>)>,
}

impl SegmentBuilder {
    /// Ghosts included.
    pub fn steps(&self) -> usize {
        self.steps as usize
    }

    /// The memory that the unfinished block holds.
    pub fn block_bytes(&self) -> usize {
        self.block.bytes()
    }

    /// The memory that names, pieces and tails hold.
    pub fn contents_bytes(&self) -> usize {
        let Contents { names, entities, pieces } = &self.contents;
        let records = entities.len() * (size_of::<Entity>() + size_of::<EntityRecord>());
        names.len() + records + size_of_val(pieces.as_slice()) + self.tail_bytes
    }

    /// The last step that was pushed, without a label.
    pub fn tail(&self, time: i64) -> Tail {
        Tail { time, marginal: self.block.last_marginal().to_vec(), run: None }
    }

    /// Begins an entity whose first step continues a run from another segment. Passes read the marginal that lies
    /// physically before a step, so the run's last one is repeated here as a ghost step, which is in no piece.
    #[must_use]
    pub fn continue_from(&mut self, tail: &Tail) -> Option<TimedBlock> {
        let full = self.push_to_block(tail.time, Step { marginal: &tail.marginal, moves: StepMoves::Start });
        self.begin_piece();
        full
    }

    /// Adds a step to the current entity. Returns the block, if this step fills it.
    #[must_use]
    pub fn push(&mut self, time: i64, step: Step) -> Option<TimedBlock> {
        let full = match step.moves {
            StepMoves::Start => {
                self.begin_piece();
                self.push_to_block(time, step)
            }
            StepMoves::Factored { matrix, weights } | StepMoves::Backward { matrix, weights } => {
                let pair = self.take_pair(matrix);
                let moves = match step.moves {
                    StepMoves::Backward { .. } => StepMoves::Backward { matrix: &pair.1, weights },
                    _ => StepMoves::Factored { matrix: &pair.1, weights },
                };
                let full = self.push_to_block(time, Step { moves, ..step });
                self.last_matrix = Some(pair);
                full
            }
            _ => self.push_to_block(time, step),
        };
        self.contents.pieces.last_mut().expect("an entity begins with a start or a ghost").end = self.steps;
        full
    }

    /// How many more steps fill the block.
    pub fn room(&self) -> usize {
        BLOCK - self.block.len()
    }

    /// Adds a step of the sheet for each time, from step `first` on. There must be [`room`](Self::room) for them.
    #[must_use]
    pub fn push_sheet(&mut self, times: &[i64], sheet: &Sheet, first: usize) -> Option<TimedBlock> {
        let pair = self.take_pair(sheet.matrix());
        self.block.push_sheet(sheet, first..first + times.len(), &pair.1);
        self.last_matrix = Some(pair);
        self.times.extend_from_slice(times);
        self.steps += times.len() as u32;
        self.contents.pieces.last_mut().expect("an entity begins with a start or a ghost").end = self.steps;
        self.block.is_full().then(|| self.take_block())
    }

    /// Says whose steps have been pushed since the last call.
    pub fn end_entity(&mut self, name: &str, tail: &Tail) {
        let Contents { names, entities, pieces } = &mut self.contents;
        let tail = tail.encode();
        self.tail_bytes += tail.capacity();
        names.push_str(name);
        entities.push(Entity { name_end: names.len(), pieces_end: pieces.len(), tail });
    }

    /// Returns the last, short block, if there is one.
    pub fn finish(mut self) -> (Option<TimedBlock>, Contents) {
        ((!self.block.is_empty()).then(|| self.take_block()), self.contents)
    }

    fn take_pair(&mut self, matrix: &Arc<Matrix>) -> (Arc<Matrix>, Arc<Matrix>) {
        let known = self.last_matrix.take().filter(|(given, _)| Arc::ptr_eq(given, matrix));
        known.unwrap_or_else(|| (matrix.clone(), self.matrices.share(matrix)))
    }

    fn begin_piece(&mut self) {
        self.contents.pieces.push(PieceRecord { start: self.steps, end: self.steps });
    }

    fn push_to_block(&mut self, time: i64, step: Step) -> Option<TimedBlock> {
        self.block.push(step);
        self.times.push(time);
        self.steps += 1;
        self.block.is_full().then(|| self.take_block())
    }

    fn take_block(&mut self) -> TimedBlock {
        TimedBlock { block: self.block.finish(), times: mem::replace(&mut self.times, Vec::with_capacity(BLOCK)) }
    }
}
