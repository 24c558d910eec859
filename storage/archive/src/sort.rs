//! A stable sort of fixed-size records, which spills to scratch files whatever does not fit in its memory.
//!
//! Input usually comes in long ordered stretches. Both the sort of a chunk and the merge of the spilled
//! chunks move along those without comparing record by record.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use markhive_types::{Result, gallop};
use rayon::slice::ParallelSliceMut;

use crate::Scratch;

/// Bytes in the smallest read that is worth its system call. This bounds how many chunks are merged at once.
const LEAST_READ: usize = 16 << 10;
/// Bytes in the largest read, which still stays in the processor's cache until it is used.
const LARGEST_READ: usize = 256 << 10;

/// An order of records, which may still be learning its keys while records arrive.
pub trait Order<R>: Sync {
    type Key: Ord + Copy;

    /// Makes keys ready for every record so far. Keys may change, but not how two earlier records compare.
    fn refresh(&mut self) {}

    fn key(&self, record: &R) -> Self::Key;
}

/// Collects records. Those with equal keys keep the order in which they came.
pub struct Sorter<R> {
    chunk: Vec<R>,
    memory: usize,
    scratch: Scratch,
    spilled: Option<Spill>,
}

impl<R: Pod + Send> Sorter<R> {
    /// The sorter uses about `memory` bytes at most, and its result half as many.
    pub fn new(memory: usize, scratch: Scratch) -> Self {
        Self { chunk: Vec::new(), memory, scratch, spilled: None }
    }

    pub fn extend(&mut self, mut records: &[R], order: &mut impl Order<R>) -> Result<()> {
        // Sorting a chunk needs as much room again.
        let capacity = (self.memory / 2 / size_of::<R>()).max(1);
        while !records.is_empty() {
            if self.chunk.len() == capacity {
                self.sort_chunk(order);
                self.spill_chunk()?;
            }
            let now;
            (now, records) = records.split_at(records.len().min(capacity - self.chunk.len()));
            let needed = self.chunk.len() + now.len();
            self.chunk.reserve_exact(needed.next_power_of_two().min(capacity) - self.chunk.len());
            self.chunk.extend_from_slice(now);
        }
        Ok(())
    }

    pub fn finish(mut self, order: &mut impl Order<R>) -> Result<Sorted<R>> {
        self.sort_chunk(order);
        if self.spilled.is_some() {
            self.spill_chunk()?;
            self.chunk = Vec::new();
        }
        let memory = self.memory / 2;
        let fan_in = (memory / LEAST_READ).max(2);
        while let Some(spill) = self.spilled.as_ref().filter(|spill| spill.chunks.len() > fan_in) {
            let mut longer = Spill::new(&self.scratch)?;
            for chunks in spill.chunks.chunks(fan_in) {
                let mut merge = Merge::spilled(spill, chunks, memory, order)?;
                let mut pending = Vec::new();
                while let records @ [_, ..] = merge.peek()? {
                    pending.extend_from_slice(records);
                    let count = records.len();
                    merge.consume(count);
                    if size_of_val(pending.as_slice()) >= LEAST_READ {
                        longer.write(&pending)?;
                        pending.clear();
                    }
                }
                longer.write(&pending)?;
                longer.end_chunk();
            }
            self.spilled = Some(longer);
        }
        Ok(Sorted { held: self.chunk, spilled: self.spilled, memory })
    }

    fn sort_chunk(&mut self, order: &mut impl Order<R>) {
        order.refresh();
        if !self.chunk.is_sorted_by_key(|record| order.key(record)) {
            self.chunk.par_sort_by_key(|record| order.key(record));
        }
    }

    fn spill_chunk(&mut self) -> Result<()> {
        let spill = match &mut self.spilled {
            Some(spill) => spill,
            none => none.insert(Spill::new(&self.scratch)?),
        };
        spill.write(&self.chunk)?;
        spill.end_chunk();
        self.chunk.clear();
        Ok(())
    }
}

/// Sorted chunks, end to end in one file. It is read and not mapped, so that it never counts as memory.
struct Spill {
    file: Mutex<File>,
    length: u64,
    /// In bytes.
    chunks: Vec<Range<u64>>,
}

impl Spill {
    fn new(scratch: &Scratch) -> Result<Self> {
        Ok(Self { file: Mutex::new(scratch.file()?), length: 0, chunks: Vec::new() })
    }

    fn write<R: Pod>(&mut self, records: &[R]) -> Result<()> {
        self.length += size_of_val(records) as u64;
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        Ok(file.write_all(bytemuck::cast_slice(records))?)
    }

    fn end_chunk(&mut self) {
        self.chunks.push(self.chunks.last().map_or(0, |chunk| chunk.end)..self.length);
    }

    fn read<R: Pod>(&self, offset: u64, records: &mut [R]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.read_exact(bytemuck::cast_slice_mut(records))?)
    }
}

/// The result of a sort, which can be read any number of times.
pub struct Sorted<R> {
    /// All the records, unless any were spilled.
    held: Vec<R>,
    spilled: Option<Spill>,
    memory: usize,
}

impl<R: Pod> Sorted<R> {
    /// `order` must be the one that sorted the records.
    pub fn read<'a, O: Order<R>>(&'a self, order: &'a O) -> Result<Merge<'a, R, O>> {
        match &self.spilled {
            Some(spill) => Merge::spilled(spill, &spill.chunks, self.memory, order),
            None => Ok(Merge::of(&self.held, Vec::new(), order)),
        }
    }
}

/// A place in one spilled chunk.
struct Cursor<'a, R> {
    spill: &'a Spill,
    unread: Range<u64>,
    buffer: Vec<R>,
    next: usize,
}

impl<R: Pod> Cursor<'_, R> {
    /// The records that are buffered and not yet consumed. None are left only at the chunk's end.
    fn fill(&mut self) -> Result<&[R]> {
        if self.next == self.buffer.len() {
            let left = (self.unread.end - self.unread.start) / size_of::<R>() as u64;
            self.buffer.truncate(left.try_into().unwrap_or(usize::MAX));
            self.spill.read(self.unread.start, &mut self.buffer)?;
            self.unread.start += size_of_val(self.buffer.as_slice()) as u64;
            self.next = 0;
        }
        Ok(&self.buffer[self.next..])
    }
}

/// Reads sorted records, a stretch at a time.
pub struct Merge<'a, R, O: Order<R>> {
    held: &'a [R],
    order: &'a O,
    cursors: Vec<Cursor<'a, R>>,
    /// The next key of each cursor but the leading one. A tie goes to the earlier chunk.
    waiting: BinaryHeap<Reverse<(O::Key, usize)>>,
    leader: usize,
    /// How many of the leader's records come before those of any other cursor.
    lead: usize,
}

impl<'a, R: Pod, O: Order<R>> Merge<'a, R, O> {
    fn of(held: &'a [R], cursors: Vec<Cursor<'a, R>>, order: &'a O) -> Self {
        Self { held, order, cursors, waiting: BinaryHeap::new(), leader: 0, lead: 0 }
    }

    fn spilled(spill: &'a Spill, chunks: &[Range<u64>], memory: usize, order: &'a O) -> Result<Self> {
        let length = ((memory / chunks.len()).min(LARGEST_READ) / size_of::<R>()).max(1);
        let cursor = |unread| Cursor { spill, unread, buffer: vec![R::zeroed(); length], next: length };
        let mut merge = Self::of(&[], chunks.iter().cloned().map(cursor).collect(), order);
        (1..chunks.len()).try_for_each(|number| merge.enqueue(number))?;
        Ok(merge)
    }

    /// Some of the next records, in order. There are none only at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<&[R]> {
        if self.cursors.is_empty() {
            return Ok(self.held);
        }
        if self.lead == 0 {
            self.choose_leader()?;
        }
        let leader = &self.cursors[self.leader];
        Ok(&leader.buffer[leader.next..][..self.lead])
    }

    /// Moves past the first `count` of the records that [`peek`](Self::peek) gave.
    #[inline]
    pub fn consume(&mut self, count: usize) {
        match self.cursors.get_mut(self.leader) {
            Some(leader) => (leader.next, self.lead) = (leader.next + count, self.lead - count),
            None => self.held = &self.held[count..],
        }
    }

    fn enqueue(&mut self, number: usize) -> Result<()> {
        let first = self.cursors[number].fill()?.first();
        self.waiting.extend(first.map(|record| Reverse((self.order.key(record), number))));
        Ok(())
    }

    fn choose_leader(&mut self) -> Result<()> {
        self.enqueue(self.leader)?;
        let Some(Reverse((_, leader))) = self.waiting.pop() else { return Ok(()) };
        let records = self.cursors[leader].fill()?;
        self.leader = leader;
        self.lead = match self.waiting.peek() {
            Some(&Reverse(rival)) => gallop(0, records.len(), |at| (self.order.key(&records[at]), leader) < rival),
            None => records.len(),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::{Archive, MemoryStore};

    /// A key, and the position in the input.
    type Pair = [u32; 2];

    /// Keys that change at each refresh, as ranks do.
    struct Shifting(u64);

    impl Order<Pair> for Shifting {
        type Key = u64;

        fn refresh(&mut self) {
            self.0 += 1000;
        }

        fn key(&self, record: &Pair) -> u64 {
            u64::from(record[0]) + self.0
        }
    }

    fn read_all(sorted: &Sorted<Pair>, order: &Shifting, at_once: usize) -> Vec<Pair> {
        let (mut merge, mut all) = (sorted.read(order).unwrap(), Vec::new());
        while let records @ [_, ..] = merge.peek().unwrap() {
            let count = records.len().min(at_once);
            all.extend_from_slice(&records[..count]);
            merge.consume(count);
        }
        all
    }

    #[test]
    fn agrees_with_a_stable_sort_in_any_memory() {
        let scratch = Scratch(Archive::with_store(Arc::new(MemoryStore::default())));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let shuffled = (0..50_000).map(|_| random.random_range(0..3000)).collect();
        let stretches = (0..50_000).map(|position| position % 7001 / 3).collect();
        let inputs: [Vec<u32>; 5] = [vec![], vec![7], shuffled, stretches, (0..16_384).rev().collect()];
        for keys in inputs {
            let records: Vec<Pair> = keys.into_iter().zip(0..).map(Pair::from).collect();
            let mut expected = records.clone();
            expected.sort_by_key(|record| record[0]);
            // These take many rounds of merging, a few, one, and none.
            for memory in [1 << 10, 128 << 10, 256 << 10, 16 << 20] {
                let (mut sorter, mut order) = (Sorter::new(memory, scratch.clone()), Shifting(0));
                records.chunks(999).for_each(|some| sorter.extend(some, &mut order).unwrap());
                assert!(sorter.chunk.capacity() * size_of::<Pair>() <= memory / 2);
                let sorted = sorter.finish(&mut order).unwrap();
                assert_eq!(sorted.spilled.is_some(), size_of_val(records.as_slice()) > memory / 2);
                assert!(sorted.spilled.iter().all(|spill| spill.chunks.len() <= (memory / 2 / LEAST_READ).max(2)));
                for at_once in [3, usize::MAX] {
                    assert!(read_all(&sorted, &order, at_once) == expected, "{} in {memory} bytes", records.len());
                }
            }
        }
    }
}
