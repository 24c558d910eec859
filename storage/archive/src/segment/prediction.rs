//! A marginal follows from the one before it and the step's moves, so a compressed block stores only how far it is
//! from that: nearly always a last bit or nothing.
//!
//! Invariant: the prediction is part of the format. It uses only basic `f64` operations, in a fixed order, so that it is
//! the same on every machine. However wrong it is, the values come back exactly.

use markhive_types::Result;
use markhive_types::chain::{BLOCK, Head, Moves, OwnedColumns, StateId, TILE, edge_key};

/// With more moves than this for each state, predicting would take several times as long as the rest of decoding.
const MOST_FACTORED_MOVES: usize = 8;

/// Replaces each value above zero with a small number, whose bits are not all zero.
pub(super) fn to_residuals(marginals: &mut OwnedColumns, moves: Moves) -> Result<()> {
    predict(marginals, moves, |cell, predicted| {
        let (value, difference) = (*cell, cell.to_bits().wrapping_sub(predicted.to_bits()) as i32);
        *cell = f32::from_bits(((difference << 1 ^ difference >> 31) as u32).wrapping_add(1));
        value
    })
}

pub(super) fn from_residuals(marginals: &mut OwnedColumns, moves: Moves) -> Result<()> {
    predict(marginals, moves, |cell, predicted| {
        let folded = cell.to_bits() - 1;
        *cell = f32::from_bits(predicted.to_bits().wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg()));
        *cell
    })
}

/// A move's probability along one tile. Its states are places among the marginals' columns.
struct Edge {
    from: usize,
    to: usize,
    p: [f64; TILE],
}

/// Calls `convert` with each cell that is not zero, step by step, and its prediction. It returns the true value.
#[inline]
fn predict(marginals: &mut OwnedColumns, moves: Moves, convert: impl Fn(&mut f32, f32) -> f32) -> Result<()> {
    let is_predicted = match moves {
        Moves::Explicit(_) => true,
        Moves::Factored { matrix, .. } => {
            let rows = (0..=StateId::MAX).take(matrix.states());
            rows.map(|from| matrix.row(from).len()).sum::<usize>() <= MOST_FACTORED_MOVES * matrix.states()
        }
        Moves::Backward { .. } | Moves::Independent => false,
    };
    if !is_predicted {
        return Ok(());
    }
    let (heads, cells) = (&marginals.heads, marginals.values.as_flattened_mut());
    let mut previous: Vec<f64> = heads.iter().map(|head| head.before.into()).collect();
    let (mut next, mut edges, mut stored) = (vec![0.0; heads.len()], Vec::new(), Vec::new());
    let mut cursors: Vec<_> = heads.iter().map(|head| head.offset as usize).collect();
    for tile in 0..BLOCK / TILE {
        stored.clear();
        edges.clear();
        for (place, head) in heads.iter().enumerate() {
            if head.tiles >> tile & 1 == 1 {
                stored.push((place, cursors[place]));
                cursors[place] += 1;
            }
            if head.tiles_after() >> tile & 1 == 1 {
                add_row(heads, moves, place, tile, &mut edges)?;
            }
        }
        for lane in 0..TILE {
            edges.iter().for_each(|edge| next[edge.to] += previous[edge.from] * edge.p[lane]);
            if lane == 0 {
                previous.fill(0.0);
            }
            for &(place, cursor) in &stored {
                let (cell, predicted) =
                    (&mut cells[cursor * TILE + lane], std::mem::take(&mut next[place]).min(1.0) as f32);
                previous[place] = if cell.to_bits() == 0 { 0.0 } else { convert(cell, predicted).into() };
            }
        }
    }
    Ok(())
}

/// Adds the moves out of one state, into those that the tile stores.
fn add_row(heads: &[Head], moves: Moves, from: usize, tile: usize, edges: &mut Vec<Edge>) -> Result<()> {
    let (state, columns, first) = (heads[from].state(), moves.columns(), edges.len());
    let mut add = |position: usize, factor: f64| -> Result<()> {
        let (own, is_stored) = (&columns.heads()[position], |head: &Head| head.tiles >> tile & 1 == 1);
        if is_stored(own)
            && let Ok(to) = heads.binary_search_by_key(&own.state(), Head::state)
            && is_stored(&heads[to])
        {
            let p = columns.column(position)?.stored_tile(tile).map(|value| f64::from(value) * factor);
            edges.push(Edge { from, to, p });
        }
        Ok(())
    };
    let Moves::Factored { matrix, .. } = moves else {
        let own = columns.heads().iter().enumerate().skip(columns.seek(edge_key(state, 0)));
        let mut own = own.take_while(|(_, head)| head.key <= edge_key(state, StateId::MAX));
        return own.try_for_each(|(position, _)| add(position, 1.0));
    };
    for &(to, factor) in matrix.row(state) {
        columns.find(to.into()).map_or(Ok(()), |position| add(position, factor))?;
    }
    let mut sums = [0.0; TILE];
    edges[first..].iter().for_each(|edge| sums.iter_mut().zip(edge.p).for_each(|(sum, p)| *sum += p));
    let scales = sums.map(|sum| if sum > 1e-300 { 1.0 / sum } else { 0.0 });
    edges[first..].iter_mut().for_each(|edge| edge.p.iter_mut().zip(scales).for_each(|(p, scale)| *p *= scale));
    Ok(())
}
