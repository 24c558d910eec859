//! Independent steps, with the states that the pattern cannot tell apart merged into one.
//!
//! Every state follows every other in such a block, so merging turns work that is quadratic in the states into work
//! that is quadratic in the pattern's classes.

use std::collections::BTreeMap;

use markhive_automata::Automaton;
use markhive_types::Result;
use markhive_types::chain::{Chain, Head, OwnedColumns, StateId, TILE, each_tile};

use super::edges::Edges;
use super::wide::Values;
use super::{PassState, marginal_before};

pub struct Merged {
    marginals: OwnedColumns,
    weights: OwnedColumns,
}

fn representative(automaton: &Automaton, state: StateId) -> StateId {
    automaton.representatives.get(usize::from(state)).copied().unwrap_or(state)
}

fn merged(automaton: &Automaton, mass: &[(StateId, f64)]) -> BTreeMap<StateId, f64> {
    let mut classes = BTreeMap::new();
    mass.iter().for_each(|&(state, mass)| *classes.entry(representative(automaton, state)).or_default() += mass);
    classes
}

impl Merged {
    /// Merges what is needed to compute `tiles`, and the mass in `state` too.
    pub fn new(automaton: &Automaton, chain: &Chain, tiles: u64, state: &mut PassState) -> Result<Self> {
        let mut classes: BTreeMap<StateId, (Head, f64, Box<[Values; 64]>)> = BTreeMap::new();
        for column in chain.marginals.all() {
            let (head, column) = column?;
            let class = representative(automaton, head.state());
            let empty = || (Head { key: class.into(), ..Head::default() }, 0.0, Box::new([[0.0; TILE]; 64]));
            let (merged, before, sums) = classes.entry(class).or_insert_with(empty);
            *before += f64::from(head.before);
            merged.tiles |= head.tiles & (tiles | tiles >> 1);
            for tile in each_tile(head.tiles & (tiles | tiles >> 1)) {
                sums[tile].iter_mut().zip(column.stored_tile(tile)).for_each(|(sum, &p)| *sum += f64::from(p));
            }
        }
        let (mut marginals, mut weights) = (OwnedColumns::default(), OwnedColumns::default());
        for (head, before, mut sums) in classes.into_values() {
            let head = Head { before: before as f32, ..head };
            marginals.push(head, each_tile(head.tiles).map(|tile| sums[tile].map(|sum| sum as f32)));
            chain.starts().for_each(|step| sums[step / TILE][step % TILE] = 0.0);
            weights.push(head, each_tile(head.tiles).map(|tile| sums[tile].map(|sum| sum as f32)));
        }
        for carry in state.carries.iter_mut().filter(|carry| !carry.mass.is_empty()) {
            carry.mass = merged(automaton, &carry.mass).into_iter().collect();
        }
        Ok(Self { marginals, weights })
    }

    pub fn chain<'a>(&'a self, chain: &Chain<'a>) -> (Chain<'a>, Edges<'a>) {
        (Chain { marginals: self.marginals.view(), ..chain.clone() }, Edges::complete(self.weights.view()))
    }

    /// Shares each class's mass out among its states again, since the next block may have correlations.
    pub fn spread(&self, automaton: &Automaton, chain: &Chain, state: &mut PassState) -> Result<()> {
        if state.carries.iter().all(|carry| carry.mass.is_empty()) {
            return Ok(());
        }
        let last = marginal_before(chain.marginals, chain.steps.end)?;
        let totals = merged(automaton, &last);
        for carry in state.carries.iter_mut().filter(|carry| !carry.mass.is_empty()) {
            let masses = merged(automaton, &carry.mass);
            let share = |&(state, p): &(StateId, f64)| {
                let class = representative(automaton, state);
                Some((state, masses.get(&class)? * p / totals[&class]))
            };
            carry.mass = last.iter().filter_map(share).collect();
        }
        Ok(())
    }
}
