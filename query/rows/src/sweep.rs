//! The commonest search, in one forward pass with no branch that depends on the rows: every condition is a bitmap, and
//! matches do not overlap.

use std::sync::Arc;

use crate::liveness::Liveness;
use crate::matcher::Cursor;
use crate::matches::Mark;
use crate::program::Program;
use crate::window::Partition;
use crate::{Matches, bits};

/// Past this, the table would take more memory than the sets that it is built from.
const MOST_NODES: usize = 32;

/// What one row does.
#[derive(Clone, Copy)]
struct Move {
    node: u8,
    /// Bit 0: the row is in a match. Bit 1: a match starts at it.
    flags: u8,
    mark: Mark,
}

#[derive(Clone)]
pub struct Sweep {
    program: Arc<Program>,
    /// By the row's set of live positions, and the node that the row before led to.
    moves: Vec<[Move; MOST_NODES]>,
    generation: u64,
}

impl Sweep {
    pub fn suits(program: &Program) -> bool {
        program.nodes.len() <= MOST_NODES
    }

    pub fn new(program: Arc<Program>) -> Self {
        Self { program, moves: Vec::new(), generation: 0 }
    }

    pub fn run(&mut self, liveness: &Liveness, partition: &Partition, cursor: &mut Cursor, found: &mut Matches) {
        self.learn(liveness);
        let (idle, before) = (self.program.entry(false), found.len());
        let mut node = self.program.entry(partition.has_start && cursor.row == partition.rows.start);
        let (mut marks, mut starts, mut offsets) = ([Mark::default(); 64], [0; 64], [0; 64]);
        for (word, rows) in bits::by_word(cursor.row..partition.horizon) {
            if node == idle && liveness.starts[word] == 0 {
                continue;
            }
            let (mut marked, mut started, first_mark) = (0, 0, found.marks.len());
            // Every row is written down, and kept only if the count moves past it.
            for (row, set) in rows.clone().zip(liveness.sets_at(rows)) {
                let step = &self.moves[set][node % MOST_NODES];
                node = step.node.into();
                marks[marked % 64] = step.mark;
                (starts[started % 64], offsets[started % 64]) = (row as u32, (first_mark + marked) as u32);
                marked += usize::from(step.flags & 1);
                started += usize::from(step.flags >> 1);
            }
            found.marks.extend_from_slice(&marks[..marked]);
            found.starts.extend_from_slice(&starts[..started]);
            found.offsets.extend_from_slice(&offsets[..started]);
        }
        cursor.row = partition.horizon;
        let is_undecided = !partition.has_end && node < idle && !self.program.nodes[node].is_final();
        if is_undecided && let (Some(start), Some(offset)) = (found.starts.pop(), found.offsets.pop()) {
            found.marks.truncate(offset as usize);
            cursor.row = start as usize;
        }
        cursor.number += (found.len() - before) as u64;
    }

    /// Adds the moves for sets that are new.
    fn learn(&mut self, liveness: &Liveness) {
        if std::mem::replace(&mut self.generation, liveness.generation) != liveness.generation {
            self.moves = Vec::new();
        }
        let (program, idle) = (&self.program, self.program.entry(false));
        for set in self.moves.len()..liveness.count() {
            let take = |node: usize, flags: u8| {
                let choice = program.choices_of(node).iter().find(|choice| liveness.has(set, choice.position))?;
                Some(Move { node: choice.position as u8, flags, mark: choice.mark })
            };
            let begin = |entry: usize| {
                let flags = u8::from(program.nodes[entry].accepts) << 1;
                take(entry, 0b11).unwrap_or(Move { node: idle as u8, flags, mark: Mark::default() })
            };
            // A live position with no live choice has finished its match, so the next one may start.
            let afresh = begin(idle);
            self.moves.push(std::array::from_fn(|node| match node {
                _ if node < idle => take(node, 0b01).unwrap_or(afresh),
                _ if node == program.entry(true) => begin(node),
                _ => afresh,
            }));
        }
    }
}
