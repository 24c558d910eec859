//! Merges sorted blocks that are in memory.
//!
//! Each block holds an entity's rows side by side. So it is these stretches that are put in order and copied, and
//! single rows only where an entity's stretches overlap in time.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, interleave_record_batch};
use markhive_types::{Error, Result, gallop};
use rayon::prelude::*;

use super::keyed::Keyed;
use super::{in_flight, is_enough};
use crate::events::keys::Entity;

/// Pieces this long on average are copied whole, and shorter ones row by row.
const LONG_PIECE: usize = 64;

/// Consecutive rows of one block.
#[derive(Clone, Copy)]
struct Piece {
    block: u32,
    start: u32,
    end: u32,
}

impl Piece {
    fn rows(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The rows of all the blocks in order, gathered as they are taken. Of tied rows, the earlier block's come first.
pub(super) struct Weave {
    blocks: Vec<Keyed>,
    pieces: Vec<Piece>,
    next_piece: usize,
    batch_bytes: usize,
    ready: VecDeque<Result<RecordBatch>>,
}

impl Weave {
    /// The batches take about `batch_bytes` each, if no block takes more.
    pub fn new(blocks: Vec<Keyed>, batch_bytes: usize) -> Self {
        Self { pieces: plan(&blocks), blocks, next_piece: 0, batch_bytes, ready: VecDeque::new() }
    }

    /// The pieces of the next batch.
    fn cut(&mut self) -> Option<Range<usize>> {
        let (first, mut rows, mut bytes) = (self.next_piece, 0, 0);
        while let Some(piece) = self.pieces.get(self.next_piece).filter(|_| !is_enough(rows, bytes, self.batch_bytes)) {
            rows += piece.rows().len();
            bytes += self.blocks[piece.block as usize].bytes(piece.rows());
            self.next_piece += 1;
        }
        (self.next_piece > first).then_some(first..self.next_piece)
    }

    fn gather(&self, pieces: &[Piece]) -> Result<RecordBatch> {
        let batch = |piece: &Piece| &self.blocks[piece.block as usize].batch;
        let rows: usize = pieces.iter().map(|piece| piece.rows().len()).sum();
        let gathered = if rows >= LONG_PIECE * pieces.len() {
            let slice = |piece: &Piece| batch(piece).slice(piece.start as usize, piece.rows().len());
            concat_batches(batch(&pieces[0]).schema_ref(), &pieces.iter().map(slice).collect::<Vec<_>>())
        } else {
            let mut places = Vec::with_capacity(rows);
            pieces.iter().for_each(|piece| places.extend(piece.rows().map(|row| (piece.block as usize, row))));
            interleave_record_batch(&self.blocks.iter().map(|block| &block.batch).collect::<Vec<_>>(), &places)
        };
        gathered.map_err(Error::limit)
    }
}

impl Iterator for Weave {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() {
            let cuts: Vec<_> = std::iter::from_fn(|| self.cut()).take(in_flight()).collect();
            self.ready = cuts.into_par_iter().map(|cut| self.gather(&self.pieces[cut])).collect();
        }
        self.ready.pop_front()
    }
}

fn plan(blocks: &[Keyed]) -> Vec<Piece> {
    let mut stretches: Vec<_> = blocks.par_iter().enumerate().flat_map_iter(stretches_of).collect();
    stretches.par_sort_by_key(|&(entity, _)| entity);
    let mut pieces = Vec::<Piece>::new();
    let mut add = |piece: Piece| match pieces.last_mut() {
        Some(last) if (last.block, last.end) == (piece.block, piece.start) => last.end = piece.end,
        _ => pieces.push(piece),
    };
    let time = |block: u32, row: u32| blocks[block as usize].time(row as usize);
    let mut rows = Vec::new();
    for entity in stretches.chunk_by(|a, b| a.0 == b.0) {
        let entity = entity.iter().map(|&(_, stretch)| stretch);
        if entity.clone().is_sorted_by(|a, b| time(a.block, a.end - 1) <= time(b.block, b.start)) {
            entity.for_each(&mut add);
            continue;
        }
        for Piece { block, start, end } in entity {
            rows.extend((start..end).map(|row| (time(block, row), block, row)));
        }
        rows.par_sort_by_key(|&(time, ..)| time);
        rows.drain(..).for_each(|(_, block, row)| add(Piece { block, start: row, end: row + 1 }));
    }
    pieces
}

fn stretches_of((number, block): (usize, &Keyed)) -> impl Iterator<Item = (Entity<'_>, Piece)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = Some(end).filter(|&start| start < block.len())?;
        let entity = block.entity(start);
        end = gallop(start + 1, block.len(), |row| block.entity(row) == entity);
        Some((entity, Piece { block: number as u32, start: start as u32, end: end as u32 }))
    })
}
