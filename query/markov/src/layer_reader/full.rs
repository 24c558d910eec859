//! Layers that list every state and every move, possible or not. Among few states that is quicker than leaving some
//! out, since a whole tile is worked out at once and no branch depends on the data.

use markhive_types::Result;
use markhive_types::chain::{Chain, Moves, StateId, TILE, Tile};

use super::{inverses, stored};
use crate::Edge;

pub const MOST_STATES: usize = 8;

type Lanes = [f64; TILE];

/// One tile's probabilities.
pub struct FullTile {
    /// By state.
    marginals: Vec<Lanes>,
    /// By `from`, and then `to`.
    moves: Vec<Lanes>,
}

impl FullTile {
    pub fn new(states: usize) -> Self {
        Self { marginals: vec![[0.0; TILE]; states], moves: vec![[0.0; TILE]; states * states] }
    }

    pub fn letters(&self) -> Vec<StateId> {
        (0..self.marginals.len() as StateId).collect()
    }

    pub fn edges(&self) -> Vec<Edge> {
        let states = self.marginals.len() as u32;
        (0..states * states).map(|edge| Edge { from: edge / states, to: edge % states, p: 0.0 }).collect()
    }

    /// Sets the probabilities of one step.
    #[inline]
    pub fn step(&self, lane: usize, marginal: &mut [f64], edges: &mut [Edge]) {
        marginal.iter_mut().zip(&self.marginals).for_each(|(p, lanes)| *p = lanes[lane % TILE]);
        edges.iter_mut().zip(&self.moves).for_each(|(edge, lanes)| edge.p = lanes[lane % TILE]);
    }

    pub fn open(&mut self, chain: &Chain, tile: usize) -> Result<()> {
        let states = self.marginals.len();
        self.marginals.fill([0.0; TILE]);
        for (position, head) in chain.marginals.heads().iter().enumerate() {
            let lanes = self.marginals.get_mut(usize::from(head.state()));
            if let Some((lanes, values)) = lanes.zip(stored(chain.marginals, position, tile)?) {
                *lanes = values.map(f64::from);
            }
        }
        let scale = inverses(sum(&self.marginals));
        self.marginals.iter_mut().for_each(|lanes| *lanes = std::array::from_fn(|lane| lanes[lane] * scale[lane]));
        self.read_moves(chain, tile)?;
        let first = chain.steps.start.saturating_sub(tile * TILE);
        for (row, own) in self.moves.chunks_exact_mut(states).zip(&self.marginals) {
            let scale = inverses(sum(row));
            // Zeros spare the reader work. The step before the first is not at hand, so it may have been anywhere.
            let leaves: Lanes =
                std::array::from_fn(|lane| if lane <= first || own[lane - 1] > 0.0 { 1.0 } else { 0.0 });
            for (lanes, marginal) in row.iter_mut().zip(&self.marginals) {
                // A state with no moves says nothing of the next.
                let p = |lane: usize| if scale[lane] > 0.0 { lanes[lane] * scale[lane] } else { marginal[lane] };
                *lanes = std::array::from_fn(|lane| p(lane) * leaves[lane]);
            }
        }
        Ok(())
    }

    /// In proportion, and only into states that are possible.
    fn read_moves(&mut self, chain: &Chain, tile: usize) -> Result<()> {
        let (states, columns) = (self.marginals.len(), chain.moves.columns());
        self.moves.fill([0.0; TILE]);
        let mut set = |from: usize, to: usize, values: &Tile, factor: f64| {
            if let Some((lanes, marginal)) = self.moves.get_mut(from * states + to).zip(self.marginals.get(to)) {
                *lanes = std::array::from_fn(
                    |lane| if marginal[lane] > 0.0 { f64::from(values[lane]) * factor } else { 0.0 },
                );
            }
        };
        for (position, head) in columns.heads().iter().enumerate() {
            let Some(values) = stored(columns, position, tile)? else { continue };
            let Moves::Factored { matrix, .. } = chain.moves else {
                set((head.key >> 16) as usize, head.state().into(), values, 1.0);
                continue;
            };
            for from in 0..states {
                let entry = matrix.row(from as StateId).iter().find(|&&(to, _)| to == head.state());
                entry.inspect(|&&(to, factor)| set(from, to.into(), values, factor));
            }
        }
        Ok(())
    }
}

#[inline]
fn sum(rows: &[Lanes]) -> Lanes {
    rows.iter().fold([0.0; TILE], |sums, lanes| std::array::from_fn(|lane| sums[lane] + lanes[lane]))
}
