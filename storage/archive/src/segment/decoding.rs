//! Decodes the blocks of a compressed or lossy segment. Every reader's chains come through here.

use std::sync::Arc;

use markhive_types::Result;
use markhive_types::chain::Moves;

use super::held::{Decoded, with_columns};
use super::packing::unpack;
use super::prediction::from_residuals;
use super::records::{BlockRecord, Codec, INDEPENDENT};
use super::{LossyBlock, Segment};

impl Segment {
    /// Lossy segments are compressed too.
    pub fn is_compressed(&self) -> bool {
        self.codec != Codec::Plain
    }

    /// Sets the memory budget of which decoded blocks may keep a share. Until then it is the least that there is.
    pub fn fit_cache(&self, memory: usize) {
        self.cached.iter().for_each(|cached| cached.fit_into(memory));
    }

    /// What a lossy segment keeps of a block.
    pub fn lossy_block(&self, block: usize) -> Result<Arc<LossyBlock>> {
        let decode = || {
            let decoded = self.unpack_lossy(block, self.checked_record(block)?)?;
            let bytes = decoded.bytes();
            Some((decoded, bytes))
        };
        let cached = self.cached.as_ref().filter(|_| self.codec == Codec::Lossy);
        cached.and_then(|cached| cached.get(block, decode)).ok_or_else(|| self.damaged(block))
    }

    /// The record's parts must have passed their checksums.
    pub(super) fn decode(&self, block: usize, record: &BlockRecord, encoding: Moves) -> Option<Arc<Decoded>> {
        self.cached.as_ref()?.get(block, || {
            let decoded = if self.codec == Codec::Lossy {
                let approximation = self.unpack_lossy(block, record)?.approximation();
                Decoded { marginals: approximation.marginals, moves: approximation.moves }
            } else {
                let [marginals, moves] =
                    [record.marginals, record.moves].map(|columns| unpack(columns.heads.read_again(&self.file)?));
                let (mut marginals, moves) = (marginals?, moves?);
                from_residuals(&mut marginals, with_columns(encoding, &moves)).ok()?;
                Decoded { marginals, moves }
            };
            let bytes = decoded.bytes();
            Some((decoded, bytes))
        })
    }

    fn unpack_lossy(&self, block: usize, record: &BlockRecord) -> Option<LossyBlock> {
        let (packed, run_starts) =
            (record.moves.heads.read_again(&self.file)?, record.run_starts.read_again(&self.file)?);
        LossyBlock::unpack(packed, self.block_len(block), run_starts, record.encoding == INDEPENDENT)
    }
}
