//! Writes a segment's file from front to back.

use std::io::Write;
use std::sync::Arc;

use bytemuck::Pod;
use markhive_types::chain::{Block, Head, Matrix, Moves, OwnedColumns, Tile};
use markhive_types::{Error, Result};

use super::packing::pack;
use super::prediction::to_residuals;
use super::records::{
    ALIGNMENT, BACKWARD, BlockRecord, Codec, ColumnsRecord, EXPLICIT, EntityRecord, Extent, FACTORED, Footer,
    INDEPENDENT, own_checksum,
};
use super::{Contents, Layout, LossyBlock, TimedBlock, matrices, times};

fn narrow(number: impl TryInto<u32>) -> Result<u32> {
    number.try_into().map_err(|_| Error::limit("a part of a segment is too large for the file format"))
}

struct Output<W: Write> {
    file: W,
    offset: u64,
    checksum: crc32fast::Hasher,
}

impl<W: Write> Output<W> {
    /// Writes values and their padding, and returns their offset.
    fn put<T: Pod>(&mut self, values: &[T]) -> Result<u64> {
        let (offset, bytes): (_, &[u8]) = (self.offset, bytemuck::cast_slice(values));
        for bytes in [bytes, &[0; ALIGNMENT][..bytes.len().next_multiple_of(ALIGNMENT) - bytes.len()]] {
            self.file.write_all(bytes)?;
            self.checksum.update(bytes);
            self.offset += bytes.len() as u64;
        }
        Ok(offset)
    }

    fn extent<T: Pod>(&mut self, values: &[T]) -> Result<Extent> {
        let checksum = crc32fast::hash(bytemuck::cast_slice(values));
        Ok(Extent { offset: self.put(values)?, bytes: narrow(size_of_val(values))?, checksum })
    }

    /// Nothing but tiles may have been written so far.
    fn tiles(&mut self, tiles: &[Tile]) -> Result<ColumnsRecord> {
        let first_tile = narrow(self.put(tiles)? / size_of::<Tile>() as u64)?;
        Ok(ColumnsRecord { first_tile, tiles: narrow(tiles.len())?, heads: Extent::default() })
    }
}

/// What is kept of a block until the end.
#[derive(Default)]
struct Pending {
    record: BlockRecord,
    /// The values are kept only in the separated layout.
    marginals: OwnedColumns,
    packed_marginals: Vec<u8>,
    move_heads: Vec<Head>,
    run_starts: Vec<u16>,
    times: Vec<u8>,
}

/// Takes the blocks of a [`SegmentBuilder`](super::SegmentBuilder), in order.
pub struct SegmentWriter<W: Write> {
    output: Output<W>,
    layout: Layout,
    codec: Codec,
    blocks: Vec<Pending>,
    matrices: Vec<Arc<Matrix>>,
    steps: usize,
}

impl TimedBlock {
    /// At most how much memory a writer keeps for this block, until it finishes.
    pub fn kept_bytes(&self, layout: Layout) -> usize {
        let (marginals, moves) = (&self.block.marginals, &self.block.moves);
        let tiles = if layout == Layout::Separated { marginals.values.capacity() } else { 0 };
        let heads = marginals.heads.capacity() + moves.heads.capacity();
        let steps = size_of_val(self.block.run_starts.as_slice()) + size_of_val(self.times.as_slice());
        size_of::<Pending>() + tiles * size_of::<Tile>() + heads * size_of::<Head>() + steps
    }
}

impl<W: Write> SegmentWriter<W> {
    /// `file` should be buffered.
    pub fn new(file: W, layout: Layout) -> Self {
        let output = Output { file, offset: 0, checksum: crc32fast::Hasher::new() };
        Self { output, layout, codec: Codec::Plain, blocks: Vec::new(), matrices: Vec::new(), steps: 0 }
    }

    /// A lossy segment takes its blocks through [`Self::write_lossy`], and any other through [`Self::write`].
    #[must_use]
    pub fn with_codec(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    pub fn write(&mut self, TimedBlock { block, times }: TimedBlock) -> Result<()> {
        let encoding = match block.chain().moves {
            Moves::Independent => INDEPENDENT,
            Moves::Explicit(_) => EXPLICIT,
            Moves::Factored { matrix, .. } => FACTORED + self.matrix_number(matrix),
            Moves::Backward { matrix, .. } => BACKWARD + self.matrix_number(matrix),
        };
        let mut pending = self.begin_block(&block, &times, encoding);
        match self.codec {
            Codec::Plain => self.put_tiles(block, &mut pending)?,
            _ => self.put_packed(block, &mut pending)?,
        }
        self.blocks.push(pending);
        Ok(())
    }

    /// Writes `lossy` in the place of the block that it was made from.
    pub fn write_lossy(&mut self, TimedBlock { block, times }: &TimedBlock, lossy: &LossyBlock) -> Result<()> {
        let mut pending = self.begin_block(block, times, if lossy.is_independent() { INDEPENDENT } else { EXPLICIT });
        pending.record.moves.heads = self.output.extent(&lossy.pack()?)?;
        self.blocks.push(pending);
        Ok(())
    }

    fn begin_block(&mut self, block: &Block, times: &[i64], encoding: u32) -> Pending {
        self.steps += block.len;
        Pending {
            record: BlockRecord { encoding, ..BlockRecord::default() },
            times: times::encode(times, &block.run_starts),
            run_starts: block.run_starts.clone(),
            ..Pending::default()
        }
    }

    fn put_packed(&mut self, mut block: Block, pending: &mut Pending) -> Result<()> {
        let mut residuals = std::mem::take(&mut block.marginals);
        to_residuals(&mut residuals, block.chain().moves)?;
        let mut marginals = pack(&residuals)?;
        if self.layout == Layout::Interleaved {
            pending.record.marginals.heads = self.output.extent(&marginals)?;
        } else {
            marginals.shrink_to_fit();
            pending.packed_marginals = marginals;
        }
        pending.record.moves.heads = self.output.extent(&pack(&block.moves)?)?;
        Ok(())
    }

    fn put_tiles(&mut self, mut block: Block, pending: &mut Pending) -> Result<()> {
        let record = &mut pending.record;
        for OwnedColumns { heads, values } in [&mut block.marginals, &mut block.moves] {
            for head in heads {
                head.checksum = crc32fast::hash(bytemuck::cast_slice(&values[head.extent()]));
            }
        }
        if self.layout == Layout::Interleaved {
            record.marginals = self.output.tiles(&std::mem::take(&mut block.marginals.values))?;
        }
        record.moves = self.output.tiles(&block.moves.values)?;
        (pending.marginals, pending.move_heads) = (block.marginals, block.moves.heads);
        Ok(())
    }

    fn matrix_number(&mut self, matrix: &Arc<Matrix>) -> u32 {
        let known = self.matrices.iter().position(|known| Arc::ptr_eq(known, matrix));
        known.unwrap_or_else(|| {
            self.matrices.push(matrix.clone());
            self.matrices.len() - 1
        }) as u32
    }

    /// Writes all that follows the blocks, and gives the file back.
    pub fn finish(mut self, contents: &Contents) -> Result<W> {
        let mut footer = Footer { magic: self.codec.magic(), steps: narrow(self.steps)?, ..Footer::default() };
        self.finish_blocks(&mut footer)?;
        let mut output = self.output;
        footer.pieces = output.extent(&contents.pieces)?;
        footer.names = output.extent(contents.names.as_bytes())?;
        let entities = contents.entities.iter().map(|entity| {
            let (name_end, pieces_end) = (narrow(entity.name_end)?, narrow(entity.pieces_end)?);
            Ok(EntityRecord { name_end, pieces_end, tail: output.extent(&entity.tail)? })
        });
        let entities = entities.collect::<Result<Vec<_>>>()?;
        let matrices = self.matrices.iter().map(|matrix| output.extent(&matrices::encode(matrix)));
        let matrices = matrices.collect::<Result<Vec<_>>>()?;
        footer.entities = output.extent(&entities)?;
        footer.matrices = output.extent(&matrices)?;
        footer.body_checksum = output.checksum.clone().finalize();
        footer.checksum = own_checksum(&footer);
        output.put(&[footer])?;
        Ok(output.file)
    }

    fn finish_tiles(&mut self, footer: &mut Footer) -> Result<()> {
        let Self { output, blocks, .. } = self;
        if self.layout == Layout::Separated {
            for block in blocks.iter_mut() {
                block.record.marginals = output.tiles(&block.marginals.values)?;
            }
        }
        footer.heads_offset = output.offset;
        for block in blocks.iter_mut() {
            block.record.marginals.heads = output.extent(&block.marginals.heads)?;
        }
        for block in blocks.iter_mut() {
            block.record.moves.heads = output.extent(&block.move_heads)?;
        }
        footer.heads = narrow((output.offset - footer.heads_offset) / size_of::<Head>() as u64)?;
        Ok(())
    }

    fn finish_blocks(&mut self, footer: &mut Footer) -> Result<()> {
        if self.codec == Codec::Plain {
            self.finish_tiles(footer)?;
        }
        let Self { output, blocks, .. } = self;
        for block in blocks.iter_mut().filter(|block| !block.packed_marginals.is_empty()) {
            block.record.marginals.heads = output.extent(&block.packed_marginals)?;
        }
        for Pending { record, run_starts, times, .. } in blocks.iter_mut() {
            record.run_starts = output.extent(run_starts)?;
            record.times = output.extent(times)?;
            record.checksum = own_checksum(record);
        }
        footer.blocks_offset = output.offset;
        blocks.iter().try_for_each(|block| output.put(&[block.record]).map(drop))
    }
}
