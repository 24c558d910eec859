//! Prunes and quantises a block, and measures what that loses.

use markhive_types::chain::{Chain, Move, Moves, StepMoves, StepReader};
use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::columns::{PRUNED_SHIFT, SORTED_BYTES};
use super::{Code, LossyBlock};

/// What became of the probabilities that were rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rounding {
    pub kept: u64,
    pub pruned: u64,
    /// The sum of those that were pruned, over all steps.
    pub pruned_mass: f64,
    /// The most that rounding moved the probability of any event of two neighbouring steps.
    pub largest_error: f64,
}

impl Rounding {
    pub fn add(&mut self, other: &Self) {
        self.kept += other.kept;
        self.pruned += other.pruned;
        self.pruned_mass += other.pruned_mass;
        self.largest_error = self.largest_error.max(other.largest_error);
    }
}

impl LossyBlock {
    /// Rounds a whole block, which must not be of a filtered stream.
    pub fn of(chain: &Chain, epsilon: f64, context: &Context) -> Result<(Self, Rounding)> {
        let heads = chain.marginals.heads().iter().filter(|head| head.before > 0.0);
        let mut block = Self {
            epsilon,
            is_independent: matches!(chain.moves, Moves::Independent),
            run_starts: chain.run_starts.to_vec(),
            before: heads.map(|head| (head.state(), head.before.into())).collect(),
            codes: Vec::new(),
            edges: vec![0],
            pruned: Vec::new(),
        };
        let (mut previous, mut pairs, mut rounding) = (block.before.clone(), Vec::new(), Rounding::default());
        StepReader::default().read(chain, |_, step| {
            if matches!(step.moves, StepMoves::Start | StepMoves::Independent) {
                pairs.clear();
                pairs.extend(step.marginal.iter().map(|&(state, p)| Move { from: state, to: state, p }));
            } else {
                step.list_moves(&previous, &mut pairs);
                for row in pairs.chunk_by_mut(|a, b| a.from == b.from) {
                    let found = previous.binary_search_by_key(&row[0].from, |&(state, _)| state);
                    row.iter_mut().for_each(|pair| pair.p *= found.map_or(0.0, |found| previous[found].1));
                }
            }
            previous.clear();
            previous.extend_from_slice(step.marginal);
            rounding.add(&block.push(&mut pairs));
            context.afford(block.codes.len() * SORTED_BYTES, "a block of 1,024 steps with so many moves")
        })?;
        Ok((block, rounding))
    }

    /// Adds a step, given the probability of each pair.
    fn push(&mut self, pairs: &mut Vec<Move>) -> Rounding {
        let (scale, mut rounding) = (self.epsilon.recip(), Rounding::default());
        let code_of = |pair: &Move| (pair.p.sqrt() * scale + 0.5) as u32;
        let mut likeliest = Move { from: 0, to: 0, p: -1.0 };
        pairs.retain(|pair| {
            let is_kept = code_of(pair) > 0;
            if !is_kept && pair.p > 0.0 {
                rounding.pruned += 1;
                rounding.pruned_mass += pair.p;
                likeliest = if pair.p > likeliest.p { *pair } else { likeliest };
            }
            is_kept
        });
        let pruned = if pairs.is_empty() { 1.0 } else { rounded_up(rounding.pruned_mass) };
        if pairs.is_empty() {
            pairs.push(likeliest);
        }
        pairs.sort_unstable_by_key(|pair| u32::from(pair.to) << 16 | u32::from(pair.from));
        self.codes.extend(pairs.iter().map(|pair| Code { to: pair.to, from: pair.from, code: code_of(pair).max(1) }));
        self.edges.push(self.codes.len() as u32);
        self.pruned.push(pruned);

        let kept = || self.pairs(self.steps() - 1).map(|pair| pair.p);
        let scale = kept().sum::<f64>().recip();
        let moved: f64 = kept().zip(&*pairs).map(|(p, original)| (p * scale - original.p).abs()).sum();
        Rounding {
            kept: pairs.len() as u64,
            largest_error: ((moved + rounding.pruned_mass) / 2.0).min(1.0),
            ..rounding
        }
    }
}

/// Keeps two significant bits.
fn rounded_up(mass: f64) -> f32 {
    if mass == 0.0 {
        return 0.0;
    }
    f32::from_bits((mass as f32).next_up().to_bits().next_multiple_of(1 << PRUNED_SHIFT)).min(1.0)
}
