//! A column's distribution, and how often each threshold on it would have fired.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::datatypes::Field;
use markhive_types::{Error, Result};
use rayon::prelude::*;

use super::features;
use super::grouping::{count_field, counts};
use super::job::Job;
use crate::Rows;
use crate::columns::{number_field, numbers, text_field};

/// The most distinct values that are each a threshold, and the most round steps across the bulk of the others.
const STEPS: usize = 25;
const BAR_WIDTH: usize = 30;

pub fn fields() -> Vec<Field> {
    let fired = ["above", "below"].map(|side| [count_field(side), number_field(&format!("{side}_share"))]);
    [&[number_field("threshold"), count_field("rows")], fired.as_flattened(), &[text_field("histogram")]].concat()
}

pub fn thresholds(job: &Job, rows: Rows, column: usize) -> Result<Rows> {
    let (mut values, mut len) = (Vec::new(), 0);
    for batch in rows {
        let batch = batch?;
        job.context.check_cancelled()?;
        len += batch.num_rows();
        job.context.afford(len * size_of::<f64>(), "a value for each row")?;
        values.extend(features::numbers(batch.column(column))?.iter().filter(|x| !x.is_nan()).map(|x| x + 0.0));
    }
    if values.is_empty() {
        return Err(job.placed(Error::invalid(format!("`{:.60}` has no values", job.name(column)))));
    } else if values.len() < len {
        job.context.notice(format_args!("rows with no value never fire: {} of {len}", len - values.len()));
    }
    values.par_sort_unstable_by(f64::total_cmp);
    let mut thresholds = if job.options.at.is_empty() { choose(&values) } else { job.options.at.clone() };
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();

    let up_to: Vec<usize> = thresholds.iter().map(|threshold| values.partition_point(|x| x <= threshold)).collect();
    let below: Vec<usize> = thresholds.iter().map(|threshold| values.partition_point(|x| x < threshold)).collect();
    let above: Vec<usize> = up_to.iter().map(|count| values.len() - count).collect();
    let bins: Vec<usize> = up_to.iter().zip([0].iter().chain(&up_to)).map(|(count, before)| count - before).collect();
    let tallest = bins.iter().copied().fold(1, usize::max);
    let bars = StringArray::from_iter_values(bins.iter().map(|bin| "#".repeat((bin * BAR_WIDTH).div_ceil(tallest))));
    let fired = |fired: Vec<usize>| {
        let shares = numbers(fired.iter().map(|&count| count as f64 / len as f64).collect());
        [counts(fired), shares]
    };
    let columns = [numbers(thresholds), counts(bins)].into_iter().chain(fired(above)).chain(fired(below));
    Ok(job.one_batch(columns.chain([Arc::new(bars) as _]).collect()))
}

/// The distinct values, if they are few. Otherwise round steps from the 1st to the 99th percentile, and a few in each
/// tail, so that a wild value does not squeeze the rest into one step.
fn choose(sorted: &[f64]) -> Vec<f64> {
    let distinct: Vec<f64> = sorted.chunk_by(|a, b| a == b).map(|equal| equal[0]).take(STEPS + 1).collect();
    if distinct.len() <= STEPS {
        return distinct;
    }
    let finite =
        &sorted[sorted.partition_point(|&x| x == f64::NEG_INFINITY)..sorted.partition_point(|&x| x < f64::INFINITY)];
    let ends = |left_out: usize| (finite[left_out], finite[finite.len() - 1 - left_out]);
    let (low, high) = Some(ends(finite.len() / 100)).filter(|(low, high)| low < high).unwrap_or(ends(0));
    let least_step = high / STEPS as f64 - low / STEPS as f64;
    let exponent = (least_step.log10().floor() as i32).max(f64::MIN_10_EXP);
    // Dividing by a power of ten gives 0.3, where multiplying by 0.1 would not.
    let scaled = |units: f64| if exponent < 0 { units / 10f64.powi(-exponent) } else { units * 10f64.powi(exponent) };
    let step = [1.0, 2.0, 5.0].into_iter().find(|&step| scaled(step) >= least_step).unwrap_or(10.0);
    let (down, up) = (|x: f64| (x / scaled(step)).floor(), |x: f64| (x / scaled(step)).ceil());
    let mut steps: Vec<f64> = (0..STEPS + 2).map(|number| up(high).min(down(low) + number as f64)).collect();
    for share in std::iter::successors(Some(1000), |&share| (share <= finite.len()).then(|| share * 10)) {
        let (low, high) = ends(finite.len() / share);
        steps.extend([down(low), up(high)]);
    }
    steps.into_iter().map(|steps| scaled(steps * step) + 0.0).collect()
}
