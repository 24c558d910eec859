//! Reads a segment in place. Opening checks the footer and the entities; all else is checked on first use.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use markhive_types::chain::{BLOCK, Chain, Columns, Head, Matrix, Moves, Tile};
use markhive_types::{Error, ErrorKind, Result};
use serde::Serialize;

use super::cache::CachedBlocks;
use super::records::{
    BACKWARD, BlockRecord, Codec, ColumnsRecord, EXPLICIT, EntityRecord, Extent, FACTORED, Footer, INDEPENDENT,
    PieceRecord, own_checksum, slice_at,
};
use super::{BlockTimes, HeldChain, MatrixPool, Tail, matrices};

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

/// An open segment.
pub struct Segment {
    name: String,
    pub(super) file: Bytes,
    footer: Footer,
    pub(super) codec: Codec,
    /// Absent if the blocks are read in place.
    pub(super) cached: Option<CachedBlocks>,
    checked_blocks: Vec<Checked>,
    checked_columns: Vec<AtomicBool>,
    matrices: Vec<(Extent, OnceLock<Option<Arc<Matrix>>>)>,
    pool: MatrixPool,
}

impl Segment {
    /// `name` is how errors refer to the file, which must be aligned as a store aligns it.
    pub fn open(name: &str, file: Bytes, pool: &MatrixPool) -> Result<Self> {
        Self::read_footer(name, file, pool)
            .filter(|segment| segment.check_entities().is_some())
            .ok_or_else(|| Error::damaged("the segment's table of contents").in_file(name))
    }

    fn read_footer(name: &str, file: Bytes, pool: &MatrixPool) -> Option<Self> {
        let footer: Footer = slice_at(&file, file.len().checked_sub(size_of::<Footer>())? as u64, 1)?[0];
        let codec = Codec::ALL.into_iter().find(|codec| codec.magic() == footer.magic)?;
        if footer.checksum != own_checksum(&footer) {
            return None;
        }
        let blocks = slice_at::<BlockRecord>(&file, footer.blocks_offset, (footer.steps as usize).div_ceil(BLOCK))?;
        let heads = slice_at::<Head>(&file, footer.heads_offset, footer.heads as usize)?;
        Some(Self {
            name: name.to_owned(),
            footer,
            codec,
            cached: (codec != Codec::Plain).then(CachedBlocks::new),
            checked_blocks: bytemuck::zeroed_vec(blocks.len()),
            checked_columns: bytemuck::zeroed_vec(heads.len()),
            matrices: footer.matrices.read(&file)?.iter().map(|&extent| (extent, OnceLock::new())).collect(),
            pool: pool.clone(),
            file,
        })
    }

    /// Establishes what [`Self::entities`] and [`Self::pieces`] rely on.
    fn check_entities(&self) -> Option<()> {
        let names = str::from_utf8(self.footer.names.read(&self.file)?).ok()?;
        let pieces: &[PieceRecord] = self.footer.pieces.read(&self.file)?;
        let follows = |end, piece: &PieceRecord| (end <= piece.start && piece.start < piece.end).then_some(piece.end);
        let steps = pieces.iter().try_fold(0, follows)?;
        let (mut name_start, mut pieces_start) = (0, 0);
        for entity in self.footer.entities.read::<EntityRecord>(&self.file)? {
            names.get(name_start..entity.name_end as usize)?;
            pieces.get(pieces_start..entity.pieces_end as usize)?.first()?;
            (name_start, pieces_start) = (entity.name_end as usize, entity.pieces_end as usize);
        }
        (steps == self.footer.steps).then_some(())
    }

    pub fn blocks(&self) -> usize {
        self.checked_blocks.len()
    }

    /// Ghosts included.
    pub fn steps(&self) -> usize {
        self.footer.steps as usize
    }

    pub fn bytes(&self) -> u64 {
        self.file.len() as u64
    }

    #[inline]
    fn table<T: bytemuck::Pod>(&self, extent: &Extent) -> &[T] {
        extent.read_again(&self.file).expect("opening checked the tables")
    }

    /// The entities' names, in order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &str> {
        let names = str::from_utf8(self.table(&self.footer.names)).expect("opening checked the names");
        let mut start = 0;
        let ends = self.table::<EntityRecord>(&self.footer.entities).iter().map(|entity| entity.name_end as usize);
        ends.map(move |end| &names[std::mem::replace(&mut start, end)..end])
    }

    /// The pieces of one of [`Self::entities`], in order.
    #[inline]
    pub fn pieces(&self, entity: usize) -> impl Iterator<Item = Piece> {
        let entities: &[EntityRecord] = self.table(&self.footer.entities);
        let pieces: &[PieceRecord] = self.table(&self.footer.pieces);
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
        let pieces = self.table::<PieceRecord>(&self.footer.pieces).iter();
        pieces.flat_map(move |piece| std::mem::replace(&mut end, piece.end) as usize..piece.start as usize)
    }

    /// The last step here of one of [`Self::entities`].
    pub fn tail(&self, entity: usize) -> Result<Tail> {
        let bytes = self.table::<EntityRecord>(&self.footer.entities)[entity].tail.read(&self.file);
        bytes.and_then(Tail::decode).ok_or_else(|| Error::damaged("an entity's last step").in_file(&self.name))
    }

    /// Some steps of a block, with the last run left open.
    #[inline]
    pub fn chain(&self, block: usize, steps: Range<usize>) -> Result<HeldChain<'_>> {
        self.read_chain(block, steps).ok_or_else(|| self.damaged(block))
    }

    #[inline]
    pub fn times(&self, block: usize) -> Result<BlockTimes<'_>> {
        let times = self.record(block).and_then(|record| {
            check_once(&self.checked_blocks[block].times, || record.times.read::<u8>(&self.file).map(drop))?;
            BlockTimes::decode(record.times.read_again(&self.file)?, self.block_len(block))
        });
        times.ok_or_else(|| self.damaged(block))
    }

    /// Names this file in an error about damage. A chain's columns do not know where they are from.
    pub fn locate(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Damaged { error.in_file(&self.name) } else { error }
    }

    pub fn encodings(&self) -> Result<Encodings> {
        let mut counts = Encodings::default();
        for block in 0..self.blocks() {
            match self.record(block).ok_or_else(|| self.damaged(block))?.encoding {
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
        let (mut blocks, mut bytes) = (0, 0);
        for (block, checked) in self.checked_blocks.iter().enumerate().filter(|(_, checked)| is_set(&checked.record)) {
            let Some(record) = self.record(block) else { continue };
            if is_set(&checked.chain) {
                blocks += 1;
                bytes += record.chain_parts().iter().map(|part| u64::from(part.bytes)).sum::<u64>();
            }
            bytes +=
                size_of::<BlockRecord>() as u64 + u64::from(is_set(&checked.times)) * u64::from(record.times.bytes);
        }
        let heads = slice_at::<Head>(&self.file, self.footer.heads_offset, self.checked_columns.len());
        let columns = heads.into_iter().flatten().zip(&self.checked_columns).filter(|(_, checked)| is_set(checked));
        (blocks, bytes + columns.map(|(head, _)| (head.extent().len() * size_of::<Tile>()) as u64).sum::<u64>())
    }

    /// Checks every byte, and that every part can be read.
    pub fn verify(&self) -> Result<()> {
        for block in 0..self.blocks() {
            let held = self.chain(block, 0..self.block_len(block))?;
            let chain = held.view();
            if chain.marginals.all().chain(chain.moves.columns().all()).any(|column| column.is_err()) {
                return Err(self.damaged(block));
            }
            self.times(block)?;
        }
        (0..self.entities().len()).try_for_each(|entity| self.tail(entity).map(drop))?;
        if crc32fast::hash(&self.file[..self.file.len() - size_of::<Footer>()]) != self.footer.body_checksum {
            return Err(Error::damaged("the segment").in_file(&self.name));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn damaged(&self, block: usize) -> Error {
        Error::damaged(format_args!("block {block}")).in_file(&self.name)
    }

    pub(super) fn block_len(&self, block: usize) -> usize {
        BLOCK.min(self.steps() - block * BLOCK)
    }

    #[inline]
    fn record(&self, block: usize) -> Option<&BlockRecord> {
        let record: &BlockRecord = &slice_at(&self.file, self.footer.blocks_offset, self.blocks())?[block];
        check_once(&self.checked_blocks[block].record, || (record.checksum == own_checksum(record)).then_some(()))?;
        Some(record)
    }

    /// A record whose [`chain_parts`](BlockRecord::chain_parts) have passed their checksums.
    #[inline]
    pub(super) fn checked_record(&self, block: usize) -> Option<&BlockRecord> {
        let record = self.record(block)?;
        check_once(&self.checked_blocks[block].chain, || {
            record.chain_parts().into_iter().try_for_each(|part| part.read::<u8>(&self.file).map(drop))
        })?;
        Some(record)
    }

    #[inline]
    fn read_chain(&self, block: usize, steps: Range<usize>) -> Option<HeldChain<'_>> {
        let record = self.checked_record(block)?;
        let moves = match record.encoding {
            INDEPENDENT => Moves::Independent,
            EXPLICIT => Moves::Explicit(self.columns(&record.moves)?),
            code @ BACKWARD.. => {
                Moves::Backward { matrix: self.matrix(code - BACKWARD)?, weights: self.columns(&record.moves)? }
            }
            code => Moves::Factored { matrix: self.matrix(code - FACTORED)?, weights: self.columns(&record.moves)? },
        };
        let decoded = if self.codec == Codec::Plain { None } else { Some(self.decode(block, record, moves)?) };
        let (run_starts, marginals) = (record.run_starts.read_again(&self.file)?, self.columns(&record.marginals)?);
        Some(HeldChain { chain: Chain { steps, run_starts, closes_run: false, marginals, moves }, decoded })
    }

    /// There are none in place, unless the segment is plain.
    #[inline]
    fn columns(&self, record: &ColumnsRecord) -> Option<Columns<'_>> {
        if self.codec != Codec::Plain {
            return Some(Columns::default());
        }
        let heads: &[Head] = record.heads.read_again(&self.file)?;
        let offset = u64::from(record.first_tile) * size_of::<Tile>() as u64;
        let first_head = record.heads.offset.checked_sub(self.footer.heads_offset)? as usize / size_of::<Head>();
        let checked = self.checked_columns.get(first_head..first_head + heads.len())?;
        Some(Columns::stored(heads, slice_at(&self.file, offset, record.tiles as usize)?, checked))
    }

    #[inline]
    fn matrix(&self, number: u32) -> Option<&Arc<Matrix>> {
        let (extent, decoded) = self.matrices.get(number as usize)?;
        decoded.get_or_init(|| Some(self.pool.share(&Arc::new(matrices::decode(extent.read(&self.file)?)?)))).as_ref()
    }
}
