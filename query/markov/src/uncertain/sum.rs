//! The distribution of the sum of a table's values.

use markhive_types::{Context, Result};
use num_integer::gcd;

use super::sparse::{MOST_VALUES, NEGLIGIBLE, merged, too_large, too_many_totals};
use super::{Alternative, UncertainTable, reported};
use crate::{Distribution, Sum};

const WHAT: &str = "the sum";
/// The most multiplications in arrays, which take some seconds.
const MOST_DENSE_WORK: f64 = 6e10;
/// The most entries that lists may have yet to merge.
const MOST_SPARSE_WORK: usize = 500_000_000;
/// An entry of a list costs as much as so many of an array.
const SPARSE_COST: f64 = 16.0;

/// What one key adds, by rising value. The first value is 0.
type Term = Vec<(i64, f64)>;

impl UncertainTable {
    /// The distribution of the sum of the values that are present, rising.
    pub fn sum(&self, context: &Context) -> Result<Vec<(i64, f64)>> {
        let (mut terms, mut least, mut range) = (Vec::new(), 0_i128, 0_i128);
        for mut term in self.by_key().map(outcomes) {
            let (low, high) = (term[0].0, term[term.len() - 1].0);
            (least, range) = (least + i128::from(low), range + i128::from(high) - i128::from(low));
            term.iter_mut().for_each(|(value, _)| *value = value.wrapping_sub(low));
            terms.extend((low < high).then_some(term));
        }
        if [least, range, least + range].into_iter().any(|bound| i64::try_from(bound).is_err()) {
            return Err(too_large(WHAT));
        }
        let step = terms.iter().flatten().fold(0, |step, &(value, _)| gcd(value, step));
        terms.iter_mut().flatten().for_each(|(value, _)| *value /= step);
        // The sum then stays narrow for as long as it can.
        terms.sort_by_key(|term| span(term));
        let totals = reported(add_up(&terms, context)?);
        Ok(totals.into_iter().map(|(steps, p)| (least as i64 + steps * step, p)).collect())
    }
}

/// A key's values, with 0 for its absence.
fn outcomes(own: &[Alternative]) -> Vec<(i64, f64)> {
    let absence = [(0, own[0].below)];
    merged(&absence[..usize::from(own[0].below > 0.0)], own.iter().map(|each| (each.value, each.p)), |a, b| a + b)
}

fn span(term: &[(i64, f64)]) -> i64 {
    term[term.len() - 1].0
}

fn variance(term: &[(i64, f64)]) -> f64 {
    let mean: f64 = term.iter().map(|&(value, p)| value as f64 * p).sum();
    term.iter().map(|&(value, p)| (value as f64 - mean).powi(2) * p).sum()
}

/// Takes the cheapest of three ways: a tree of arrays, one array that takes each term in turn, or lists.
fn add_up(terms: &[Term], context: &Context) -> Result<Vec<(i64, f64)>> {
    let over = |measure: fn(&[(i64, f64)]) -> f64| terms.iter().map(move |term| measure(term));
    let (keys, rows) = (terms.len() as f64, over(|term| term.len() as f64).sum::<f64>());
    let likely = 17.0 * over(variance).sum::<f64>().sqrt() + terms.last().map_or(0.0, |term| 4.0 * span(term) as f64);
    let width = 1.0 + likely.min(over(|term| span(term) as f64).sum());
    let as_tree = width * width / 2.0 * (keys + 1.0).log2();
    let in_turn = width * (rows + 8.0 * keys);
    let is_sparse = over(|term| term.len() as f64).product::<f64>() * SPARSE_COST < width;
    if is_sparse || width > MOST_VALUES as f64 || as_tree.min(in_turn) > MOST_DENSE_WORK {
        return add_lists(terms, context);
    }
    context.afford(width as usize * size_of::<(i64, f64)>(), WHAT)?;
    let (mut tree, mut sum) = (Sum::default(), Distribution::default());
    for term in terms {
        context.check_cancelled()?;
        let mut array = Distribution { least: 0, p: vec![0.0; span(term) as usize + 1] };
        term.iter().for_each(|&(value, p)| array.p[value as usize] = p);
        if as_tree < in_turn {
            tree.add(array);
        } else {
            sum = sum.convolved(&array);
        }
    }
    tree.add(sum);
    let sum = tree.finish();
    Ok((sum.least..).zip(sum.p).collect())
}

fn add_lists(terms: &[Term], context: &Context) -> Result<Vec<(i64, f64)>> {
    let mut rows_left: usize = terms.iter().map(Vec::len).sum();
    let mut totals = vec![(0, 1.0)];
    for term in terms {
        let mut longer = Vec::new();
        for &(value, p) in term {
            context.check_cancelled()?;
            longer = merged(&longer, totals.iter().map(|&(total, mass)| (total + value, mass * p)), |a, b| a + b);
            rows_left -= 1;
            if longer.len() > MOST_VALUES || longer.len().saturating_mul(rows_left) > MOST_SPARSE_WORK {
                return Err(too_many_totals(WHAT));
            }
            context.afford(2 * size_of_val(longer.as_slice()), WHAT)?;
        }
        longer.retain(|&(_, mass)| mass > NEGLIGIBLE);
        totals = longer;
    }
    Ok(totals)
}
