//! Merges overlapping segments, a run of rows at a time. Those that do not overlap are only chained.

use std::sync::Arc;

use arrow::array::RecordBatch;
use markhive_types::{Result, gallop};

use super::cursor::{Cursor, Piece};
use super::gather::{Gather, Source};
use super::{Plan, Selection};
use crate::events::keys::Entity;

/// Deals the selections into few lists, in each of which one's rows all come before the next one's.
pub(super) fn chains(selections: &[Selection]) -> Result<Vec<Vec<usize>>> {
    if selections.len() == 1 {
        return Ok(vec![vec![0]]);
    }
    let mut spans = Vec::new();
    for (number, selection) in selections.iter().enumerate() {
        spans.push(selection.segment.ask(|index| index.ends())?.map(|position| (position, number)));
    }
    spans.sort_unstable();
    let (mut chains, mut ends) = (Vec::<Vec<usize>>::new(), Vec::new());
    for [first, last] in spans {
        if let Some(chain) = ends.iter().position(|&end| end < first) {
            chains[chain].push(first.1);
            ends[chain] = last;
        } else {
            chains.push(vec![first.1]);
            ends.push(last);
        }
    }
    Ok(chains)
}

/// A chain's next rows.
struct Head {
    cursor: Cursor,
    piece: Piece,
    row: usize,
    source: Source,
}

impl Head {
    fn next(mut cursor: Cursor, plan: &Plan) -> Result<Option<Self>> {
        Ok(cursor.next_piece(plan)?.map(|piece| Self { cursor, piece, row: 0, source: Source::default() }))
    }

    #[inline]
    fn order(&self, row: usize) -> ((Entity<'_>, i64), usize) {
        (self.piece.keys.at(row), self.piece.selection)
    }
}

/// The rows of one partition.
pub(super) struct Merge {
    plan: Arc<Plan>,
    /// The cursors that need a new piece before the merge can go on.
    waiting: Vec<Cursor>,
    /// The earliest is last. Boxed, as they move for every run.
    #[expect(clippy::vec_box)]
    heads: Vec<Box<Head>>,
    gather: Gather,
}

impl Merge {
    pub fn new(plan: Arc<Plan>, partition: usize) -> Self {
        let chains = plan.chains.iter().filter(|_| partition < plan.partitions.count());
        let waiting = chains.map(|chain| Cursor::new(partition, chain.clone())).collect();
        Self { gather: Gather::new(&plan), plan, waiting, heads: Vec::new() }
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.plan.context.check_cancelled()?;
        while !self.gather.is_full() {
            while let Some(cursor) = self.waiting.pop() {
                Head::next(cursor, &self.plan)?.into_iter().for_each(|head| self.insert(Box::new(head)));
            }
            let Some(mut head) = self.heads.pop() else { break };
            let rows = head.piece.batch.num_rows();
            let end = self.heads.last().map_or(rows, |second| {
                let limit = second.order(second.row);
                gallop(head.row + 1, rows, |row| head.order(row) < limit)
            });
            if !self.gather.push(&head.piece.batch, &mut head.source, head.row..end) {
                self.heads.push(head);
                break;
            }
            head.row = end;
            if end < rows { self.insert(head) } else { self.waiting.push(head.cursor) }
        }
        self.gather.finish(&self.plan)
    }

    fn insert(&mut self, head: Box<Head>) {
        let own = head.order(head.row);
        self.heads.insert(self.heads.partition_point(|other| other.order(other.row) > own), head);
    }
}
