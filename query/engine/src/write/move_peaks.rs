//! What the index keeps of a block's moves: the largest joint probability of each, in each tile.
//!
//! Staying in a state rules out little, so the key of a stay stands for arriving in that state from any other.

use markhive_sets::{IndexBuilder, Tier};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, Chain, Moves, TILE, each_tile, edge_key};

/// An arrival is a difference of rounded values, and must not come out too small.
const ROUNDING: f32 = 1e-6;

/// Only explicit moves are indexed. Working out factored ones would cost as much as inferring them did.
pub(super) fn add_moves(index: &mut IndexBuilder, block: usize, chain: &Chain) -> Result<()> {
    let Moves::Explicit(edges) = chain.moves else {
        index.forget_moves();
        return Ok(());
    };
    let numbered = |tile: usize| (block * (BLOCK / TILE) + tile) as u32;
    for marginal in chain.marginals.all() {
        let (head, marginal) = marginal?;
        let is_likely = |&tile: &usize| peak(|step| marginal.stored_tile(tile)[step]) >= Tier::LIKELY.floor();
        let likely = each_tile(head.tiles).filter(is_likely).fold(0, |tiles, tile| tiles | 1 << tile);
        let stay_key = edge_key(head.state(), head.state());
        let stay = edges.find(stay_key).map(|position| edges.column(position)).transpose()?.unwrap_or_default();
        let arrival = |tile| {
            let (now, before, stay) = (marginal.stored_tile(tile), marginal.tile_before(tile), stay.tile(tile));
            (numbered(tile), peak(|step| now[step] - before[step] * stay[step]) + ROUNDING)
        };
        index.push_move(stay_key, each_tile(likely).map(arrival));

        let row = edges.heads().iter().enumerate().skip(edges.seek(edge_key(head.state(), 0)));
        let row = row.take_while(|(_, edge)| edge.key >> 16 == stay_key >> 16);
        for (position, edge) in row.filter(|(_, edge)| edge.key != stay_key) {
            let column = edges.column(position)?;
            let joint = |tile| {
                let (before, given) = (marginal.tile_before(tile), column.stored_tile(tile));
                (numbered(tile), peak(|step| before[step] * given[step]))
            };
            index.push_move(edge.key, each_tile(edge.tiles & (likely | likely << 1 | 1)).map(joint));
        }
    }
    Ok(())
}

/// The largest value in a tile, or zero. Their bits order as they do, and integers' maxima vectorise.
#[inline]
fn peak(value: impl Fn(usize) -> f32) -> f32 {
    f32::from_bits((0..TILE).map(|step| value(step).to_bits().cast_signed()).fold(0, i32::max).cast_unsigned())
}
