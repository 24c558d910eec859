//! Reads the chosen pages of a chain of segments, in order.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use markhive_sets::members;
use markhive_types::{Error, Result};
use roaring::RoaringBitmap;

use super::runs::{Run, copy_runs};
use super::threads::map_sharing;
use super::{Plan, Selection};
use crate::events::keys::Keys;
use crate::events::segment::Request;
use crate::events::segment::layout::{PAGE_ROWS, rows_of};

/// Pages in a batch, at most.
const BATCH_PAGES: usize = 16;

/// Some rows of one segment, never none.
pub(super) struct Piece {
    pub batch: RecordBatch,
    /// Read only when there is something to merge.
    pub keys: Keys,
    pub selection: usize,
}

pub(super) struct Cursor {
    partition: usize,
    selections: std::vec::IntoIter<usize>,
    /// The selection that is being read, and its rows in this partition.
    selection: usize,
    rows: Range<usize>,
    /// Its row groups that are still to be read, each with its pages.
    groups: VecDeque<(usize, u64)>,
    ready: VecDeque<Piece>,
}

impl Cursor {
    pub fn new(partition: usize, chain: Vec<usize>) -> Self {
        let (groups, ready) = Default::default();
        Self { partition, selections: chain.into_iter(), selection: 0, rows: 0..0, groups, ready }
    }

    pub fn next_piece(&mut self, plan: &Plan) -> Result<Option<Piece>> {
        while self.ready.is_empty() {
            plan.context.check_cancelled()?;
            if let Some(request) = self.next_request(plan) {
                self.read(plan, &request)?;
            } else if let Some(selection) = self.selections.next() {
                (self.selection, self.rows) = (selection, plan.rows_in(self.partition, selection)?);
                let mut pages = plan.selections[selection].segment.pages_holding(self.rows.clone());
                pages.intersect(&plan.selections[selection].pages);
                self.groups = pages.blocks().iter().copied().enumerate().filter(|&(_, pages)| pages != 0).collect();
            } else {
                break;
            }
        }
        Ok(self.ready.pop_front())
    }

    fn next_request(&mut self, plan: &Plan) -> Option<Request> {
        let (group, pages) = self.groups.pop_front()?;
        let Selection { segment, pages: selected, .. } = &plan.selections[self.selection];
        let (all, at_once) = (segment.group_rows(group).len().div_ceil(PAGE_ROWS), plan.pages_at_once());
        let is_broad = all <= at_once && 3 * selected.blocks()[group].count_ones() as usize >= all;
        let mut stretches: Vec<Range<usize>> = Vec::new();
        for page in members(pages) {
            if let Some(last) =
                stretches.last_mut().filter(|last| is_broad && last.end == page && last.len() < BATCH_PAGES)
            {
                last.end += 1;
            } else if stretches.len() < at_once {
                stretches.push(page..page + 1);
            } else {
                self.groups.push_front((group, pages >> page << page));
                break;
            }
        }
        Some(Request { group, stretches, is_broad })
    }

    fn read(&mut self, plan: &Plan, request: &Request) -> Result<()> {
        let keys = [plan.shape.entity, plan.shape.time].map(|key| key.filter(|_| plan.chains.len() > 1));
        let mut columns = plan.columns.clone();
        let [entity, time] = keys.map(|key| {
            let place = columns.iter().position(|&column| Some(column) == key);
            place.or_else(|| key.inspect(|&key| columns.push(key)).map(|_| columns.len() - 1))
        });
        let Selection { segment, rows: wanted, .. } = &plan.selections[self.selection];
        segment.announce(
            &columns,
            [(request.group, request.decoded_pages())].into_iter().chain(self.groups.iter().copied()),
        );
        let read = |&column: &usize| plan.read(self.selection, column, request);
        // Few rows make one partition, however many pages must be decoded for them.
        let read = match plan.partitions.count() == 1 && wanted.is_some() {
            true => map_sharing(&columns, read)?,
            false => columns.iter().map(read).collect::<Result<_>>()?,
        };
        let group = segment.group_rows(request.group);
        let mut push = |mut arrays: Vec<ArrayRef>, count: usize| -> Result<()> {
            let keys = Keys::new(entity.map(|place| &arrays[place]), time.map(|place| &arrays[place]));
            arrays.truncate(plan.columns.len());
            self.ready.push_back(Piece { batch: plan.batch(arrays, count)?, keys, selection: self.selection });
            Ok(())
        };
        // Each stretch's first row, and those of its rows that are in the partition.
        let stretches = request.stretches.iter().map(|pages| {
            let own = rows_of(pages.clone(), group.len());
            let first = group.start + own.start;
            (first, first.max(self.rows.start)..(group.start + own.end).min(self.rows.end))
        });
        let is_sparse = |wanted: &&RoaringBitmap| {
            wanted.range_cardinality(group.start as u32..group.end as u32) <= PAGE_ROWS as u64
        };
        if let Some(wanted) = wanted.as_ref().filter(is_sparse) {
            // A piece for each page would cost more than its few rows do.
            let mut runs: Vec<Run> = Vec::new();
            for (stretch, (first, rows)) in stretches.enumerate() {
                let mut own = wanted.range(rows.start as u32..rows.end as u32);
                while let Some(run) = own.next_range() {
                    runs.push((stretch, *run.start() as usize - first..*run.end() as usize + 1 - first));
                }
            }
            let count = runs.iter().map(|(_, run)| run.len()).sum();
            let pick = |arrays: &Vec<ArrayRef>| copy_runs(arrays, &runs, count).map_err(Error::limit);
            return if count == 0 { Ok(()) } else { push(read.iter().map(pick).collect::<Result<_>>()?, count) };
        }
        for (stretch, (first, rows)) in stretches.enumerate() {
            let picks = wanted.as_ref().map(|wanted| {
                let rows = wanted.range(rows.start as u32..rows.end as u32);
                UInt32Array::from(rows.map(|row| row - first as u32).collect::<Vec<_>>())
            });
            let count = picks.as_ref().map_or(rows.len(), UInt32Array::len);
            let keep = |arrays: &Vec<ArrayRef>| match &picks {
                Some(picks) if count < rows.len() => take(&arrays[stretch], picks, None).map_err(Error::limit),
                _ => Ok(arrays[stretch].slice(rows.start - first, count)),
            };
            if count > 0 {
                push(read.iter().map(keep).collect::<Result<_>>()?, count)?;
            }
        }
        Ok(())
    }
}

impl Plan {
    /// An array for each stretch of the request.
    fn read(&self, selection: usize, column: usize, request: &Request) -> Result<Vec<ArrayRef>> {
        let kind = self.shape.schema.field(column).data_type();
        self.selections[selection].segment.read(column, kind, request, self.cache.as_ref())
    }
}
