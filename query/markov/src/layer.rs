//! A step over just the states that are possible at it: the form in which distributions are worked out.

/// P(the state at `to`, given the one at `from` a step before). Both are positions in their layers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub p: f64,
}

/// One step of one chain, or of several that are joined.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    /// What a pattern sees of each possible state: its number or, in a join, which tests it passes.
    pub letters: &'a [markhive_types::chain::StateId],
    pub marginal: &'a [f64],
    /// In order of `from` and `to`, and those from one state sum to 1. There are none where a run or a read starts,
    /// except that a join's run has them if one of its chains carries on from the run before.
    pub edges: &'a [Edge],
    pub starts_run: bool,
    pub ends_run: bool,
}
