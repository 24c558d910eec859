//! Reads a segment in place. Opening checks the footer and the entities; all else is checked on first use.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use markhive_types::chain::{BLOCK, Chain, Columns, Head, Matrix, Moves, Tile};
use markhive_types::{Error, ErrorKind, Paged, Result, Source, get_or_try};
use serde::Serialize;

use super::cache::CachedBlocks;
use super::records::{
    BACKWARD, BlockRecord, Codec, ColumnsRecord, EXPLICIT, EntityRecord, Extent, FACTORED, Footer, INDEPENDENT,
    PieceRecord, own_checksum, slice_at,
};
use super::remote::RemoteBlocks;
use super::{BlockTimes, HeldChain, MatrixPool, Tail, matrices};

/// How much of a remote file's end comes with the footer, which is often all of its tables.
const LIKELY_END: usize = 2 << 10;

/// The steps of one run that lie in one segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub steps: Range<usize>,
    /// Whether the run began in an earlier segment.
    pub continues: bool,
}

/// How many blocks have each encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Encodings {
    pub explicit: u64,
    pub factored: u64,
    pub independent: u64,
}

/// Which of a block's parts have passed their checksums.
#[derive(bytemuck::Zeroable)]
struct Checked {
    record: AtomicBool,
    chain: AtomicBool,
    times: AtomicBool,
}

#[inline]
fn check_once(passed: &AtomicBool, check: impl FnOnce() -> Option<()>) -> Option<()> {
    if !passed.load(Ordering::Relaxed) {
        check()?;
        passed.store(true, Ordering::Relaxed);
    }
    Some(())
}

/// A table that opening has checked.
#[inline]
fn table<T: bytemuck::Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::cast_slice(bytes)
}

/// An open segment.
pub struct Segment {
    name: String,
    file: Paged,
    pub(super) remote: Option<Arc<RemoteBlocks>>,
    footer: Footer,
    names: Bytes,
    pieces: Bytes,
    entities: Bytes,
    pub(super) codec: Codec,
    /// Absent if the blocks are read in place.
    pub(super) cached: Option<CachedBlocks>,
    checked_blocks: Vec<Checked>,
    checked_columns: Vec<AtomicBool>,
    matrices: Vec<(Extent, OnceLock<Arc<Matrix>>)>,
    pool: MatrixPool,
}

impl Segment {
    /// `name` is how errors refer to the file, which must be aligned as a store aligns it.
    pub fn open(name: &str, file: Paged, pool: &MatrixPool) -> Result<Self> {
        Self::read_footer(name, file.clone(), pool)
            .filter(|segment| segment.check_entities().is_some())
            .ok_or_else(|| file.blame(Error::damaged("the segment's table of contents").in_file(name)))
    }

    fn read_footer(name: &str, file: Paged, pool: &MatrixPool) -> Option<Self> {
        file.request(std::iter::once(file.size().saturating_sub(LIKELY_END)..file.size()));
        let footer: Footer = bytemuck::pod_read_unaligned(&file.end(size_of::<Footer>())?);
        let codec = Codec::ALL.into_iter().find(|codec| codec.magic() == footer.magic)?;
        let (blocks, heads) = ((footer.steps as usize).div_ceil(BLOCK), footer.heads as usize);
        let fits = |offset: u64, bytes: usize| offset.saturating_add(bytes as u64) <= file.size() as u64;
        if footer.checksum != own_checksum(&footer)
            || !fits(footer.blocks_offset, blocks * size_of::<BlockRecord>())
            || !fits(footer.heads_offset, heads * size_of::<Head>())
        {
            return None;
        }
        let tables = [footer.names, footer.pieces, footer.entities, footer.matrices];
        file.request(tables.map(|table| table.range()));
        let [names, pieces, entities, matrices] = tables.map(|table| table.fetch(&file));
        let matrices = bytemuck::try_cast_slice(&matrices?).ok()?.iter().map(|&own| (own, OnceLock::new())).collect();
        let remote = || Arc::new(RemoteBlocks::new(file.clone(), name, footer.blocks_offset as usize, blocks));
        Some(Self {
            name: name.to_owned(),
            remote: file.is_remote().then(remote),
            footer,
            names: names?,
            pieces: pieces?,
            entities: entities?,
            codec,
            cached: (codec != Codec::Plain || file.is_remote()).then(CachedBlocks::new),
            checked_blocks: bytemuck::zeroed_vec(blocks),
            checked_columns: bytemuck::zeroed_vec(if file.is_remote() { 0 } else { heads }),
            matrices,
            pool: pool.clone(),
            file,
        })
    }

    /// Establishes what [`Self::entities`] and [`Self::pieces`] rely on.
    fn check_entities(&self) -> Option<()> {
        let names = str::from_utf8(&self.names).ok()?;
        let pieces: &[PieceRecord] = bytemuck::try_cast_slice(&self.pieces).ok()?;
        let follows = |end, piece: &PieceRecord| (end <= piece.start && piece.start < piece.end).then_some(piece.end);
        let steps = pieces.iter().try_fold(0, follows)?;
        let (mut name_start, mut pieces_start) = (0, 0);
        for entity in bytemuck::try_cast_slice::<u8, EntityRecord>(&self.entities).ok()? {
            names.get(name_start..entity.name_end as usize)?;
            pieces.get(pieces_start..entity.pieces_end as usize)?.first()?;
            (name_start, pieces_start) = (entity.name_end as usize, entity.pieces_end as usize);
        }
        (steps == self.footer.steps).then_some(())
    }

    pub fn blocks(&self) -> usize {
        self.checked_blocks.len()
    }

    /// Whether a block can be opened without being fetched or decoded.
    pub fn is_in_place(&self) -> bool {
        self.cached.is_none()
    }

    /// Ghosts included.
    pub fn steps(&self) -> usize {
        self.footer.steps as usize
    }

    pub fn bytes(&self) -> u64 {
        self.file.size() as u64
    }

    /// Says that a block is about to be read, so that a remote segment can fetch it along with others.
    pub fn announce(&self, block: usize) {
        self.remote.iter().for_each(|remote| remote.announce(block));
    }

    /// The entities' names, in order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &str> {
        let names = str::from_utf8(&self.names).expect("opening checked the names");
        let mut start = 0;
        let ends = table::<EntityRecord>(&self.entities).iter().map(|entity| entity.name_end as usize);
        ends.map(move |end| &names[std::mem::replace(&mut start, end)..end])
    }

    /// The pieces of one of [`Self::entities`], in order.
    #[inline]
    pub fn pieces(&self, entity: usize) -> impl Iterator<Item = Piece> {
        let entities: &[EntityRecord] = table(&self.entities);
        let pieces: &[PieceRecord] = table(&self.pieces);
        let first = entities[..entity].last().map_or(0, |before| before.pieces_end as usize);
        (first..entities[entity].pieces_end as usize).map(move |number| {
            let PieceRecord { start, end } = pieces[number];
            let continues = start > pieces[..number].last().map_or(0, |before| before.end);
            Piece { steps: start as usize..end as usize, continues }
        })
    }

    /// The steps that are in no piece, in order.
    pub(super) fn ghosts(&self) -> impl Iterator<Item = usize> {
        let mut end = 0;
        let pieces = table::<PieceRecord>(&self.pieces).iter();
        pieces.flat_map(move |piece| std::mem::replace(&mut end, piece.end) as usize..piece.start as usize)
    }

    /// The last step here of one of [`Self::entities`].
    pub fn tail(&self, entity: usize) -> Result<Tail> {
        let extent = table::<EntityRecord>(&self.entities)[entity].tail;
        self.file.read_ahead(&extent.range());
        let tail = extent.fetch(&self.file).and_then(|bytes| Tail::decode(&bytes));
        tail.ok_or_else(|| self.damaged_part("an entity's last step"))
    }

    /// Some steps of a block, with the last run left open.
    #[inline]
    pub fn chain(&self, block: usize, steps: Range<usize>) -> Result<HeldChain<'_>> {
        if let Some(remote) = &self.remote {
            return self.fetch_chain(remote, block, steps).ok_or_else(|| self.damaged(block));
        }
        self.read_chain(block, steps).ok_or_else(|| self.damaged(block))
    }

    #[inline]
    pub fn times(&self, block: usize) -> Result<BlockTimes<'_>> {
        if let Some(remote) = &self.remote {
            return self.fetch_times(remote, block).ok_or_else(|| self.damaged(block));
        }
        let times = self.record(block).and_then(|record| {
            check_once(&self.checked_blocks[block].times, || record.times.read::<u8>(self.file.near()).map(drop))?;
            BlockTimes::decode(record.times.read_again(self.file.near())?, self.block_len(block))
        });
        times.ok_or_else(|| self.damaged(block))
    }

    /// Names this file in an error about damage. A chain's columns do not know where they are from.
    pub fn locate(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Damaged { error.in_file(&self.name) } else { error }
    }

    pub fn encodings(&self) -> Result<Encodings> {
        let mut counts = Encodings::default();
        self.remote.iter().for_each(|remote| remote.request_every_record());
        for block in 0..self.blocks() {
            match self.any_record(block).ok_or_else(|| self.damaged(block))?.encoding {
                INDEPENDENT => counts.independent += 1,
                EXPLICIT => counts.explicit += 1,
                _ => counts.factored += 1,
            }
        }
        Ok(counts)
    }

    /// How many blocks, and how many of their bytes, have been read since the segment was opened.
    pub fn read_so_far(&self) -> (usize, u64) {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        let mut bytes = self.remote.as_ref().map_or(0, |remote| remote.column_bytes.load(Ordering::Relaxed));
        let mut blocks = 0;
        for (block, checked) in self.checked_blocks.iter().enumerate().filter(|(_, checked)| is_set(&checked.record)) {
            let Some(record) = self.any_record(block) else { continue };
            if is_set(&checked.chain) {
                blocks += 1;
                bytes += record.chain_parts().iter().map(|part| u64::from(part.bytes)).sum::<u64>();
            }
            bytes +=
                size_of::<BlockRecord>() as u64 + u64::from(is_set(&checked.times)) * u64::from(record.times.bytes);
        }
        let heads = slice_at::<Head>(self.file.near(), self.footer.heads_offset, self.checked_columns.len());
        let columns = heads.into_iter().flatten().zip(&self.checked_columns).filter(|(_, checked)| is_set(checked));
        (blocks, bytes + columns.map(|(head, _)| (head.extent().len() * size_of::<Tile>()) as u64).sum::<u64>())
    }

    /// Checks every byte, and that every part can be read.
    pub fn verify(&self) -> Result<()> {
        (0..self.blocks()).for_each(|block| self.announce(block));
        for block in 0..self.blocks() {
            let held = self.chain(block, 0..self.block_len(block))?;
            let chain = held.view();
            if chain.marginals.all().chain(chain.moves.columns().all()).any(|column| column.is_err()) {
                return Err(self.damaged(block));
            }
            self.times(block)?;
        }
        (0..self.entities().len()).try_for_each(|entity| self.tail(entity).map(drop))?;
        if self.file.checksum(0..self.file.size() - size_of::<Footer>()) != Some(self.footer.body_checksum) {
            return Err(self.damaged_part("the segment"));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn damaged(&self, block: usize) -> Error {
        self.damaged_part(format_args!("block {block}"))
    }

    fn damaged_part(&self, part: impl std::fmt::Display) -> Error {
        self.file.blame(Error::damaged(part).in_file(&self.name))
    }

    pub(super) fn block_len(&self, block: usize) -> usize {
        BLOCK.min(self.steps() - block * BLOCK)
    }

    #[inline]
    fn record(&self, block: usize) -> Option<&BlockRecord> {
        let record: &BlockRecord = &slice_at(self.file.near(), self.footer.blocks_offset, self.blocks())?[block];
        check_once(&self.checked_blocks[block].record, || (record.checksum == own_checksum(record)).then_some(()))?;
        Some(record)
    }

    /// A record whose [`chain_parts`](BlockRecord::chain_parts) have passed their checksums.
    #[inline]
    fn checked_record(&self, block: usize) -> Option<&BlockRecord> {
        let record = self.record(block)?;
        check_once(&self.checked_blocks[block].chain, || {
            record.chain_parts().into_iter().try_for_each(|part| part.read::<u8>(self.file.near()).map(drop))
        })?;
        Some(record)
    }

    #[inline]
    fn read_chain(&self, block: usize, steps: Range<usize>) -> Option<HeldChain<'_>> {
        let record = self.checked_record(block)?;
        let moves = self.moves(record.encoding, self.columns(&record.moves)?)?;
        let decoded = if self.codec == Codec::Plain { None } else { Some(self.decode(block)?) };
        let (run_starts, marginals) =
            (record.run_starts.read_again(self.file.near())?, self.columns(&record.marginals)?);
        Some(HeldChain { chain: Chain { steps, run_starts, closes_run: false, marginals, moves }, decoded })
    }

    #[inline]
    pub(super) fn moves<'a>(&'a self, encoding: u32, columns: Columns<'a>) -> Option<Moves<'a>> {
        Some(match encoding {
            INDEPENDENT => Moves::Independent,
            EXPLICIT => Moves::Explicit(columns),
            code @ BACKWARD.. => Moves::Backward { matrix: self.matrix(code - BACKWARD)?, weights: columns },
            code => Moves::Factored { matrix: self.matrix(code - FACTORED)?, weights: columns },
        })
    }

    fn any_record(&self, block: usize) -> Option<BlockRecord> {
        self.remote.as_ref().map_or_else(|| self.record(block).copied(), |remote| remote.record(block))
    }

    /// A record, with its checked [`chain_parts`](BlockRecord::chain_parts).
    pub(super) fn chain_parts(&self, block: usize) -> Option<(BlockRecord, [Bytes; 3])> {
        let Some(remote) = &self.remote else {
            let record = self.checked_record(block)?;
            let [marginals, moves, run_starts] = record.chain_parts().map(|part| self.file.read(part.range()));
            return Some((*record, [marginals?, moves?, run_starts?]));
        };
        let Checked { record, chain, .. } = &self.checked_blocks[block];
        [record, chain].iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
        remote.note_read(block);
        remote.chain_parts(block)
    }

    #[cold]
    fn fetch_chain(&self, remote: &RemoteBlocks, block: usize, steps: Range<usize>) -> Option<HeldChain<'_>> {
        remote.note_read(block);
        let (decoded, none) = (self.decode(block)?, Columns::default());
        let moves = self.moves(decoded.fetched.as_ref()?.encoding, none)?;
        let chain = Chain { steps, run_starts: &[], closes_run: false, marginals: none, moves };
        Some(HeldChain { chain, decoded: Some(decoded) })
    }

    #[cold]
    fn fetch_times(&self, remote: &RemoteBlocks, block: usize) -> Option<BlockTimes<'_>> {
        let Checked { record, times, .. } = &self.checked_blocks[block];
        [record, times].iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
        remote.note_read(block);
        BlockTimes::copied(&remote.times(block)?, self.block_len(block))
    }

    /// There are none in place, unless the segment is plain.
    #[inline]
    fn columns(&self, record: &ColumnsRecord) -> Option<Columns<'_>> {
        if self.codec != Codec::Plain {
            return Some(Columns::default());
        }
        let heads: &[Head] = record.heads.read_again(self.file.near())?;
        let offset = u64::from(record.first_tile) * size_of::<Tile>() as u64;
        let first_head = record.heads.offset.checked_sub(self.footer.heads_offset)? as usize / size_of::<Head>();
        let checked = self.checked_columns.get(first_head..first_head + heads.len())?;
        Some(Columns::stored(heads, slice_at(self.file.near(), offset, record.tiles as usize)?, checked))
    }

    #[inline]
    fn matrix(&self, number: u32) -> Option<&Arc<Matrix>> {
        let (extent, decoded) = self.matrices.get(number as usize)?;
        get_or_try(decoded, || Some(self.pool.share(&Arc::new(matrices::decode(&extent.fetch(&self.file)?)?))))
    }
}
