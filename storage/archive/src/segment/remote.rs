//! Fetches the parts of a segment that is far away, and with each the same part of the blocks that are due next.
//!
//! Those are the blocks that a plan has announced or, without a plan, twice as many as have just been read in a row.
//! Which columns a query needs is learnt from those that it asks for.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use markhive_types::chain::{Head, RemoteColumns, Tile};
use markhive_types::{Error, Paged, READ_AHEAD};

use super::records::{BlockRecord, ColumnsRecord, EXPLICIT, own_checksum};

/// So many blocks in a row, or among [`HORIZON`] neighbours, are a scan, to which requests matter more than bytes.
pub const SCAN: usize = 16;
/// The most blocks to look ahead, in a scan and otherwise.
const SCAN_HORIZON: usize = 1024;
const HORIZON: usize = 64;
/// For how many seconds a read counts towards a row of them.
const RECENT: u32 = 10;
/// A query that has had to wait for so many of a block's columns gets the rest at once.
const MOST_WAITS: usize = 10;
/// In a scan, the bytes up to which a block's columns come together, even if few are wanted.
const FEW_SCANNED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Kind {
    Marginals,
    Moves,
}

impl Kind {
    fn of(self, record: &BlockRecord) -> ColumnsRecord {
        [record.marginals, record.moves][self as usize]
    }

    /// The bytes up to which a block's columns come together. A query needs most of a small model's moves.
    fn few_bytes(self) -> usize {
        [4 << 10, 24 << 10][self as usize]
    }
}

pub(super) struct RemoteBlocks {
    file: Paged,
    name: String,
    records_offset: usize,
    opened: Instant,
    /// For each block, whether a plan has yet to read it, and the second in which it was last read, or 0.
    announced: Vec<AtomicBool>,
    last_read: Vec<AtomicU32>,
    /// For each kind of column, the second in which a query last wanted most of a block's.
    last_broad: [AtomicU32; 2],
    /// For each kind, the first block in which a column had to be waited for.
    first_wait: [OnceLock<usize>; 2],
    pub column_bytes: AtomicU64,
}

impl RemoteBlocks {
    pub fn new(file: Paged, name: &str, records_offset: usize, blocks: usize) -> Self {
        let (announced, last_read) = (bytemuck::zeroed_vec(blocks), bytemuck::zeroed_vec(blocks));
        let (name, opened, (last_broad, first_wait, column_bytes)) =
            (name.to_owned(), Instant::now(), Default::default());
        Self { file, name, records_offset, opened, announced, last_read, last_broad, first_wait, column_bytes }
    }

    pub fn announce(&self, block: usize) {
        self.announced[block].store(true, Relaxed);
    }

    pub fn note_read(&self, block: usize) {
        self.announced[block].store(false, Relaxed);
        self.last_read[block].store(self.now(), Relaxed);
    }

    fn now(&self) -> u32 {
        self.opened.elapsed().as_secs() as u32 + RECENT + 1
    }

    /// The block and those that are due after it, and whether they are a scan.
    fn due(&self, block: usize) -> (Vec<usize>, bool) {
        let (now, later) = (self.now(), block + 1..self.announced.len());
        let is_announced = |block: &usize| self.announced[*block].load(Relaxed);
        let is_recent = |block: &usize| self.last_read[*block].load(Relaxed) + RECENT >= now;
        let behind = (0..block).rev().take(SCAN_HORIZON).take_while(is_recent).count();
        let is_scan = behind + later.clone().take(SCAN).take_while(is_announced).count() >= SCAN;
        let mut due = vec![block];
        if is_scan {
            due.extend(later.clone().take(SCAN_HORIZON).take_while(is_announced));
        } else {
            due.extend(later.clone().filter(is_announced).take(HORIZON));
        }
        if due.len() > 1 {
            return (due, is_scan);
        } else if behind > 1 {
            due.extend(later.take(2 * behind));
            return (due, is_scan);
        }
        // A pass that goes backwards, or to and fro.
        let around = block.saturating_sub(HORIZON / 2)..later.end.min(block + HORIZON / 2);
        let is_dense = around.clone().filter(is_recent).count() >= SCAN;
        due.extend(around.filter(|_| is_dense));
        (due, is_dense)
    }

    /// Requests the parts that `parts_of` gives for each block, until they are enough or it gives up.
    fn request<P: IntoIterator<Item = Range<usize>>>(&self, due: Vec<usize>, parts_of: impl FnMut(usize) -> Option<P>) {
        let mut bytes = 0;
        let fits = |part: &Range<usize>| {
            let fits = bytes < READ_AHEAD;
            bytes += part.len();
            fits
        };
        let parts: Vec<_> = due.into_iter().map_while(parts_of).flatten().take_while(fits).collect();
        self.file.request(parts);
    }

    fn record_range(&self, block: usize) -> Range<usize> {
        let start = self.records_offset + block * size_of::<BlockRecord>();
        start..start + size_of::<BlockRecord>()
    }

    pub fn request_every_record(&self) {
        self.request((0..self.announced.len()).collect(), |block| Some([self.record_range(block)]));
    }

    pub fn record(&self, block: usize) -> Option<BlockRecord> {
        if self.file.lacks(&self.record_range(block)) {
            self.request(self.due(block).0, |block| Some([self.record_range(block)]));
        }
        let record: BlockRecord = bytemuck::pod_read_unaligned(&self.file.read(self.record_range(block))?);
        (record.checksum == own_checksum(&record)).then_some(record)
    }

    /// The record, and its [`chain_parts`](BlockRecord::chain_parts), checked.
    pub fn chain_parts(&self, block: usize) -> Option<(BlockRecord, [Bytes; 3])> {
        let record = self.record(block)?;
        if record.chain_parts().iter().any(|part| self.file.lacks(&part.range())) {
            self.request_chain_parts(self.due(block).0);
        }
        let [marginals, moves, run_starts] = record.chain_parts().map(|part| part.fetch(&self.file));
        Some((record, [marginals?, moves?, run_starts?]))
    }

    fn request_chain_parts(&self, due: Vec<usize>) {
        // The times lie next to the run starts, and are nearly always wanted too.
        self.request(due, |block| {
            let BlockRecord { marginals, moves, run_starts, times, .. } = self.record(block)?;
            Some([marginals.heads, moves.heads, run_starts, times].map(|part| part.range()))
        });
    }

    pub fn times(&self, block: usize) -> Option<Bytes> {
        let times = self.record(block)?.times;
        if self.file.lacks(&times.range()) {
            self.request(self.due(block).0, |block| Some([self.record(block)?.times.range()]));
        }
        times.fetch(&self.file)
    }

    /// A plain block's marginals and moves, given their heads.
    pub fn columns(self: &Arc<Self>, block: usize, record: BlockRecord, heads: [&[u8]; 2]) -> [RemoteColumns; 2] {
        [Kind::Marginals, Kind::Moves].map(|kind| {
            let heads: Vec<Head> = bytemuck::pod_collect_to_vec(heads[kind as usize]);
            let (blocks, all, [wanted, waits]) = (self.clone(), heads.len(), [0, 0].map(AtomicUsize::new));
            RemoteColumns::new(heads, move |head| {
                let range = kind.of(&record).range_of(head.extent());
                let lacks = blocks.file.lacks(&range);
                let is_most = wanted.fetch_add(1, Relaxed) == (all / 2).max(2);
                if is_most || (lacks && waits.fetch_add(1, Relaxed) >= MOST_WAITS) {
                    blocks.last_broad[kind as usize].store(blocks.now(), Relaxed);
                }
                if lacks {
                    blocks.request_columns(block, kind, head.key);
                }
                blocks.column_bytes.fetch_add(range.len() as u64, Relaxed);
                let damaged = || blocks.file.blame(Error::damaged(format_args!("block {block}")).in_file(&blocks.name));
                let values = blocks.file.checked(range, head.checksum).ok_or_else(damaged)?;
                Ok(bytemuck::pod_collect_to_vec::<u8, Tile>(&values))
            })
        })
    }

    fn request_columns(&self, block: usize, kind: Kind, key: u32) {
        let (due, is_scan) = self.due(block);
        let wants_all = self.last_broad[kind as usize].load(Relaxed) + RECENT >= self.now();
        let few_bytes = if is_scan { FEW_SCANNED_BYTES } else { kind.few_bytes() };
        // A scan's first block shows whether it wants few columns or most.
        let is_learning = *self.first_wait[kind as usize].get_or_init(|| block) == block && is_scan;
        let mut single_columns = 0..if is_learning { 1 } else { HORIZON };
        self.request_chain_parts(due.iter().copied().take(single_columns.len()).collect());
        self.request(due, |block| {
            let record = self.record(block)?;
            let (columns, marginals) = (kind.of(&record), record.marginals.range());
            let is_whole = wants_all || columns.range().len() <= few_bytes;
            if is_whole && is_scan && marginals.end == record.moves.range().start {
                // Interleaved, so leaving out the other kind would take a request for each block.
                let both = marginals.start..record.moves.range().end;
                return Some([both]);
            } else if is_whole {
                return Some([columns.range()]);
            }
            single_columns.next()?;
            // An explicit move is divided by the sum of its row.
            let shift = if matches!(kind, Kind::Moves) && record.encoding == EXPLICIT { 16 } else { 0 };
            let heads = self.file.read(columns.heads.range())?;
            let heads: &[Head] = bytemuck::try_cast_slice(&heads).ok()?;
            let heads = &heads[heads.partition_point(|head| head.key >> shift < key >> shift)..];
            let alike = &heads[..heads.partition_point(|head| head.key >> shift == key >> shift)];
            let tiles = alike.first().zip(alike.last()).map(|(first, last)| first.extent().start..last.extent().end);
            Some([columns.range_of(tiles.unwrap_or_default())])
        });
    }
}
