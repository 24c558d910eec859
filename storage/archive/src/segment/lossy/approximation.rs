//! A lossy block as an ordinary one, for the jobs that give no bounds.

use markhive_types::chain::{Block, BlockBuilder, Move, StateId, Step, StepMoves};

use super::{LossyBlock, Pair};

impl LossyBlock {
    /// Each step's marginal and moves are those of its own pairs. So a marginal is always near the original's, but
    /// follows from the one before only to within the rounding.
    pub fn approximation(&self) -> Block {
        let mut builder = BlockBuilder::default();
        builder.push(Step { marginal: &self.before, moves: StepMoves::Start });
        builder.finish();
        let (mut pairs, mut marginal, mut moves) = (Vec::new(), Vec::new(), Vec::new());
        for step in 0..self.steps() {
            pairs.clear();
            pairs.extend(self.pairs(step));
            let sum = |pairs: &[Pair]| pairs.iter().map(|pair| pair.p).sum::<f64>();
            let total = sum(&pairs);
            marginal.clear();
            marginal.extend(pairs.chunk_by(|a, b| a.to == b.to).map(|into| (into[0].to, sum(into) / total)));
            let moves = if self.starts_run(step) {
                StepMoves::Start
            } else if self.is_independent {
                StepMoves::Independent
            } else {
                list_moves(&mut pairs, builder.last_marginal(), &marginal, &mut moves);
                StepMoves::Explicit(&moves)
            };
            builder.push(Step { marginal: &marginal, moves });
        }
        builder.finish()
    }
}

/// Gives each previous state a row. One whose pairs were all pruned moves to the likeliest state.
fn list_moves(pairs: &mut [Pair], previous: &[(StateId, f64)], marginal: &[(StateId, f64)], moves: &mut Vec<Move>) {
    pairs.sort_unstable_by_key(|pair| u32::from(pair.from) << 16 | u32::from(pair.to));
    let likeliest = marginal.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |&(state, _)| state);
    let mut rows = pairs.chunk_by(|a, b| a.from == b.from).peekable();
    moves.clear();
    for &(from, _) in previous {
        while rows.next_if(|row| row[0].from < from).is_some() {}
        match rows.next_if(|row| row[0].from == from) {
            Some(row) => {
                let scale = row.iter().map(|pair| pair.p).sum::<f64>().recip();
                moves.extend(row.iter().map(|pair| Move { from, to: pair.to, p: pair.p * scale }));
            }
            None => moves.push(Move { from, to: likeliest, p: 1.0 }),
        }
    }
}
