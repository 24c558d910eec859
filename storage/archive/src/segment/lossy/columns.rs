//! A lossy block as columns along time, which are packed as those of a compressed block are.

use markhive_types::Result;
use markhive_types::chain::{Head, OwnedColumns, StateId, TILE, each_tile, edge_key};

use super::super::packing::{pack, unpack};
use super::{Code, LossyBlock};

/// The key of the column of pruned sums. No state has the last number.
const PRUNED: u32 = u32::MAX;
/// The low bits of a pruned sum, which are zero and are not stored.
pub const PRUNED_SHIFT: u32 = 22;
/// The memory that a code takes, at most, while its block is packed.
pub const SORTED_BYTES: usize = 48;

impl LossyBlock {
    pub(in super::super) fn pack(&self) -> Result<Vec<u8>> {
        // Each is a key, a step and a value. The step before the block is `None`.
        let mut cells = Vec::with_capacity(self.codes.len() + self.steps() + self.before.len());
        cells.extend(self.before.iter().map(|&(state, p)| (edge_key(state, state), None, (p as f32).to_bits())));
        for (step, (edges, pruned)) in (0u16..).zip(self.edges.windows(2).zip(&self.pruned)) {
            let codes = &self.codes[edges[0] as usize..edges[1] as usize];
            cells.extend(codes.iter().map(|code| (edge_key(code.to, code.from), Some(step), code.code)));
            cells.extend((*pruned > 0.0).then_some((PRUNED, Some(step), pruned.to_bits() >> PRUNED_SHIFT)));
        }
        cells.sort_by_key(|&(key, ..)| key);

        let mut columns = OwnedColumns::default();
        for column in cells.chunk_by(|a, b| a.0 == b.0) {
            let (mut head, mut tiles) = (Head { key: column[0].0, ..Head::default() }, Vec::new());
            for &(_, step, bits) in column {
                let Some(step) = step.map(usize::from) else {
                    head.before = f32::from_bits(bits);
                    continue;
                };
                head.tiles |= 1 << (step / TILE);
                tiles.resize(head.tiles.count_ones() as usize, [0.0; TILE]);
                tiles.last_mut().expect("the step's tile is there")[step % TILE] = f32::from_bits(bits);
            }
            columns.push(head, tiles);
        }
        Ok([&self.epsilon.to_le_bytes()[..], &pack(&columns)?].concat())
    }

    pub(in super::super) fn unpack(
        packed: &[u8],
        steps: usize,
        run_starts: &[u16],
        is_independent: bool,
    ) -> Option<Self> {
        let (epsilon, packed) = packed.split_first_chunk()?;
        let columns = unpack(packed)?;
        let (mut edges, mut pruned) = (vec![0u32; steps + 1], vec![0.0; steps]);
        each_cell(&columns, steps, |key, step, bits| match key {
            PRUNED => pruned[step] = f32::from_bits(bits << PRUNED_SHIFT),
            _ => edges[step + 1] += 1,
        })?;
        if edges[1..].contains(&0) {
            return None;
        }
        (0..steps).for_each(|step| edges[step + 1] += edges[step]);
        let (mut codes, mut next) = (vec![Code::default(); edges[steps] as usize], edges.clone());
        each_cell(&columns, steps, |key, step, code| {
            if key != PRUNED {
                codes[next[step] as usize] = Code { to: (key >> 16) as StateId, from: key as StateId, code };
                next[step] += 1;
            }
        })?;
        let before = columns.heads.iter().filter(|head| head.before > 0.0);
        let before = before.map(|head| (head.state(), head.before.into())).collect();
        let (epsilon, run_starts) = (f64::from_le_bytes(*epsilon), run_starts.to_vec());
        Some(Self { epsilon, is_independent, run_starts, before, codes, edges, pruned })
    }
}

/// Visits the key, the step and the bits of each value that is not zero. Fails at one that lies past `steps`.
#[inline]
fn each_cell(columns: &OwnedColumns, steps: usize, mut visit: impl FnMut(u32, usize, u32)) -> Option<()> {
    for head in &columns.heads {
        for (tile, values) in each_tile(head.tiles).zip(&columns.values[head.extent()]) {
            let lanes = values.iter().rev().fold(0, |lanes, value| lanes << 1 | u64::from(value.to_bits() != 0));
            for lane in each_tile(lanes) {
                let step = Some(tile * TILE + lane).filter(|&step| step < steps)?;
                visit(head.key, step, values[lane % TILE].to_bits());
            }
        }
    }
    Some(())
}
