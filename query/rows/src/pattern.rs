//! Patterns whose leaves are variables.

use markhive_automata::Pattern;
use markhive_types::{Error, Result, limits};

/// A primary pattern variable, by number.
pub type Variable = u16;

/// A set of primary variables: one of them, a `SUBSET`, or all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variables(Vec<Variable>);

impl Variables {
    pub fn all(count: usize) -> Self {
        (0..=Variable::MAX).take(count).collect()
    }

    pub fn contains(&self, variable: Variable) -> bool {
        self.0.binary_search(&variable).is_ok()
    }

    /// In rising order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Variable> + '_ {
        self.0.iter().copied()
    }
}

impl FromIterator<Variable> for Variables {
    fn from_iter<I: IntoIterator<Item = Variable>>(variables: I) -> Self {
        let mut variables = Vec::from_iter(variables);
        variables.sort_unstable();
        variables.dedup();
        Self(variables)
    }
}

/// One row of a pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub variable: Variable,
    /// Whether it stands inside `{- -}`.
    pub is_excluded: bool,
}

/// `()` is an empty sequence.
pub type RowPattern = Pattern<Step>;

/// Every order of the parts, preferred lexicographically.
pub fn permute(parts: Vec<RowPattern>) -> Result<RowPattern> {
    let orders = (1..=parts.len()).fold(1, usize::saturating_mul);
    check(orders.saturating_mul(parts.iter().map(size).fold(0, usize::saturating_add)))?;
    let mut order: Vec<usize> = (0..parts.len()).collect();
    let mut options = Vec::with_capacity(orders);
    loop {
        options.push(Pattern::Sequence(order.iter().map(|&part| parts[part].clone()).collect()));
        let Some(pivot) = order.windows(2).rposition(|pair| pair[0] < pair[1]) else {
            return Ok(Pattern::Either(options));
        };
        let successor = pivot + order[pivot + 1..].partition_point(|&part| part > order[pivot]);
        order.swap(pivot, successor);
        order[pivot + 1..].reverse();
    }
}

/// Refuses a pattern that is too large to write out. [`crate::Matcher::new`] does so too.
pub fn check_size(pattern: &RowPattern) -> Result<()> {
    check(size(pattern))
}

fn check(size: usize) -> Result<()> {
    if size <= limits::AUTOMATON_STATES {
        return Ok(());
    }
    let most = limits::AUTOMATON_STATES;
    Err(Error::limit(format!(
        "the row pattern has more than {most} steps once its counts and PERMUTEs are written out"
    ))
    .fix("use smaller counts, or permute fewer parts"))
}

/// Empty groups count too, since they also take time to write out.
fn size(pattern: &RowPattern) -> usize {
    match pattern {
        Pattern::Step(_) | Pattern::Start | Pattern::End => 1,
        Pattern::Sequence(parts) | Pattern::Either(parts) => {
            parts.iter().map(size).fold(0, usize::saturating_add).max(1)
        }
        Pattern::Repeat { body, least, most, .. } => size(body).saturating_mul(most.unwrap_or(*least).max(1)),
    }
}

/// The variables to which every match gives a row.
pub fn required_variables(pattern: &RowPattern) -> Variables {
    match pattern {
        Pattern::Step(step) => Variables(vec![step.variable]),
        Pattern::Start | Pattern::End | Pattern::Repeat { least: 0, .. } => Variables(Vec::new()),
        Pattern::Repeat { body, .. } => required_variables(body),
        Pattern::Sequence(parts) => parts.iter().flat_map(|part| required_variables(part).0).collect(),
        Pattern::Either(options) => {
            let common = |a: Variables, b: Variables| a.iter().filter(|&variable| b.contains(variable)).collect();
            options.iter().map(required_variables).reduce(common).unwrap_or(Variables(Vec::new()))
        }
    }
}
