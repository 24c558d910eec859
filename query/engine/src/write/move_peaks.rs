//! What the index keeps of a block's moves: the largest joint probability of each, in each tile.
//!
//! Staying in a state rules out little, so the key of a stay stands for arriving in that state from any other.

use std::array;

use markhive_sets::{IndexBuilder, Tier};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, Chain, Column, Columns, Matrix, Moves, StateId, TILE, each_tile, edge_key};

/// An arrival is a difference of values that agree only to within the accuracy, and must not come out too small.
const ROUNDING: f32 = 1e-5;

/// P(`to` | some state) is `factor` times the column, over the same sum for all of that state's edges.
struct Edge<'a> {
    to: StateId,
    factor: f64,
    column: Column<'a>,
}

/// Explicit moves are indexed, and factored ones if their matrix is sparse. Working out those of a dense one would cost
/// as much as inferring them did.
pub(super) fn add_moves(index: &mut IndexBuilder, block: usize, chain: &Chain) -> Result<()> {
    let numbered = |tile: usize| (block * (BLOCK / TILE) + tile) as u32;
    let (mut row, mut shares) = (Vec::new(), [[0.0; TILE]; BLOCK / TILE]);
    for marginal in chain.marginals.all() {
        let (head, marginal) = marginal?;
        let is_likely = |&tile: &usize| peak(|step| marginal.stored_tile(tile)[step]) >= Tier::LIKELY.floor();
        let likely = each_tile(head.tiles).filter(is_likely).fold(0, |tiles, tile| tiles | 1 << tile);
        let (from, leaving) = (head.state(), likely | likely << 1 | u64::from(head.before >= Tier::LIKELY.floor()));
        if leaving == 0 {
            continue;
        }
        row.clear();
        match chain.moves {
            Moves::Explicit(edges) => explicit_row(edges, from, &mut row)?,
            Moves::Factored { matrix, weights } if matrix.row(from).len() * 2 <= matrix.states() => {
                factored_row(matrix, weights, from, &mut row)?;
            }
            _ => {
                index.forget_moves();
                return Ok(());
            }
        }
        for tile in each_tile(leaving) {
            shares[tile] = before_over_sum(&marginal, &row, tile);
        }
        let joint = |edge: &Edge, tile: usize| -> [f32; TILE] {
            let values = edge.column.tile(tile);
            array::from_fn(|step| (shares[tile][step] * edge.factor * f64::from(values[step])) as f32)
        };
        let stay = row.iter().find(|edge| edge.to == from);
        let arrival = |tile| {
            let (now, stays) = (marginal.stored_tile(tile), stay.map_or([0.0; TILE], |stay| joint(stay, tile)));
            (numbered(tile), peak(|step| now[step] - stays[step]) + ROUNDING)
        };
        index.push_move(edge_key(from, from), each_tile(likely).map(arrival));
        for edge in row.iter().filter(|edge| edge.to != from) {
            let largest = |tile| {
                let joint = joint(edge, tile);
                (numbered(tile), peak(|step| joint[step]))
            };
            index.push_move(edge_key(from, edge.to), each_tile(edge.column.tiles() & leaving).map(largest));
        }
    }
    Ok(())
}

fn explicit_row<'a>(edges: Columns<'a>, from: StateId, row: &mut Vec<Edge<'a>>) -> Result<()> {
    let heads = edges.heads().iter().enumerate().skip(edges.seek(edge_key(from, 0)));
    for (position, head) in heads.take_while(|(_, head)| head.key == edge_key(from, head.state())) {
        row.push(Edge { to: head.state(), factor: 1.0, column: edges.column(position)? });
    }
    Ok(())
}

fn factored_row<'a>(matrix: &Matrix, weights: Columns<'a>, from: StateId, row: &mut Vec<Edge<'a>>) -> Result<()> {
    for &(to, factor) in matrix.row(from) {
        if let Some(position) = weights.find(to.into()) {
            row.push(Edge { to, factor, column: weights.column(position)? });
        }
    }
    Ok(())
}

/// At each of a tile's steps, the marginal at the step before over the sum of the row, or zero where it has no moves.
fn before_over_sum(marginal: &Column, row: &[Edge], tile: usize) -> [f64; TILE] {
    let (before, mut sums) = (marginal.tile_before(tile), [0.0; TILE]);
    for edge in row {
        sums.iter_mut().zip(edge.column.tile(tile)).for_each(|(sum, &value)| *sum += edge.factor * f64::from(value));
    }
    array::from_fn(|step| if sums[step] > 0.0 { f64::from(before[step]) / sums[step] } else { 0.0 })
}

/// The largest value in a tile, or zero. Their bits order as they do, and integers' maxima vectorise.
#[inline]
fn peak(value: impl Fn(usize) -> f32) -> f32 {
    f32::from_bits((0..TILE).map(|step| value(step).to_bits().cast_signed()).fold(0, i32::max).cast_unsigned())
}
