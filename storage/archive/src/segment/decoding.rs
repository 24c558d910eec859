//! Decodes the blocks of a compressed, lossy or remote segment. Every reader's chains come through here.

use std::sync::Arc;

use bytes::Bytes;
use markhive_types::Result;

use super::held::{Decoded, Fetched};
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
            let (record, parts) = self.chain_parts(block)?;
            let decoded = self.unpack_lossy(block, &record, &parts)?;
            let bytes = decoded.bytes();
            Some((decoded, bytes))
        };
        let cached = self.cached.as_ref().filter(|_| self.codec == Codec::Lossy);
        cached.and_then(|cached| cached.get(block, decode)).ok_or_else(|| self.damaged(block))
    }

    pub(super) fn decode(&self, block: usize) -> Option<Arc<Decoded>> {
        self.cached.as_ref()?.get(block, || {
            let (record, parts) = self.chain_parts(block)?;
            let [marginals, moves, run_starts] = &parts;
            let mut decoded = Decoded::default();
            if self.codec == Codec::Lossy {
                let approximation = self.unpack_lossy(block, &record, &parts)?.approximation();
                (decoded.marginals, decoded.moves) = (approximation.marginals, approximation.moves);
            } else if self.codec == Codec::Compressed {
                (decoded.marginals, decoded.moves) = (unpack(marginals)?, unpack(moves)?);
                from_residuals(&mut decoded.marginals, self.moves(record.encoding, decoded.moves.view())?).ok()?;
            }
            decoded.fetched = self.remote.as_ref().map(|remote| Fetched {
                encoding: record.encoding,
                run_starts: bytemuck::pod_collect_to_vec(run_starts),
                columns: (self.codec == Codec::Plain).then(|| remote.columns(block, record, [marginals, moves])),
            });
            let bytes = decoded.bytes();
            Some((decoded, bytes))
        })
    }

    fn unpack_lossy(&self, block: usize, record: &BlockRecord, parts: &[Bytes; 3]) -> Option<LossyBlock> {
        let [_, packed, run_starts] = parts;
        let run_starts = bytemuck::try_cast_slice(run_starts).ok()?;
        LossyBlock::unpack(packed, self.block_len(block), run_starts, record.encoding == INDEPENDENT)
    }
}
