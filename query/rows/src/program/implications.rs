//! Drops the choices that what is known about the conditions rules out.
//!
//! The automaton over the bitmaps builds only states that real rows lead to, so this matters most at a window's open
//! end, where an impossible branch would keep a match waiting.

use rustc_hash::FxHashSet;

use super::Node;
use crate::matches::Mark;
use crate::{Search, Variable};

pub struct Implications<'a> {
    search: &'a Search,
    /// By variable, those whose bitmaps hold its own, itself included.
    implied: Vec<Vec<Variable>>,
    is_impossible: Vec<bool>,
}

impl<'a> Implications<'a> {
    pub fn new(search: &'a Search) -> Self {
        let mut implied: Vec<_> = (0..search.variables).map(|variable| vec![variable as Variable]).collect();
        for &(narrow, wide) in &search.implies {
            implied[usize::from(narrow)].push(wide);
        }
        let excludes: FxHashSet<_> = search.excludes.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).collect();
        let clashes =
            |of: &Vec<Variable>| of.iter().any(|&wide| [of[0], wide].iter().any(|&a| excludes.contains(&(a, wide))));
        Self { search, is_impossible: implied.iter().map(clashes).collect(), implied }
    }

    /// Keeps the positions that some row can pass without passing a preferred one that is sure to end in a match.
    pub fn prune(&self, positions: &mut Vec<u32>, marks: &[Mark], nodes: &[Node]) {
        let mut sure = FxHashSet::default();
        positions.retain(|&position| {
            let variable = marks[position as usize].variable();
            let at = usize::from(variable);
            if self.is_impossible[at] || self.implied[at].iter().any(|wide| sure.contains(wide)) {
                return false;
            }
            if nodes[position as usize].accepts && self.search.needs[at].is_none() {
                sure.insert(variable);
            }
            true
        });
    }
}
