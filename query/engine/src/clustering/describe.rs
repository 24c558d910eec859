//! A row for each cluster: its size, its most typical row, and the features that set it apart.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Field, Schema};
use markhive_clusters::Clusters;
use markhive_types::Result;
use rayon::prelude::*;

use super::grouping::{count_field, counts};
use super::space::Space;
use crate::Rows;
use crate::columns::{number_field, numbers, text_field};

const NAMED_FEATURES: usize = 3;
/// The leading columns that say which row is the typical one.
const NAMING_KEYS: usize = 3;

pub fn fields(input: &Schema, keys: &[usize]) -> Vec<Field> {
    let typical = |&key: &usize| input.field(key).clone().with_name(format!("typical_{}", input.field(key).name()));
    let leading = [count_field("cluster"), count_field("size"), number_field("spread")];
    leading.into_iter().chain(keys.iter().take(NAMING_KEYS).map(typical)).chain([text_field("features")]).collect()
}

pub fn describe(space: &Space, clusters: &Clusters) -> Result<Rows> {
    let (table, sizes) = (&space.table, clusters.sizes());
    let (mut spreads, mut typical) = (vec![0.0; sizes.len()], vec![(f64::INFINITY, 0); sizes.len()]);
    for (row, (&cluster, &distance)) in clusters.labels.iter().zip(&clusters.distances).enumerate() {
        let cluster = cluster as usize;
        spreads[cluster] += distance / sizes[cluster] as f64;
        if distance < typical[cluster].0 {
            typical[cluster] = (distance, row);
        }
    }
    let typical = table.held.take(&typical.iter().map(|&(_, row)| row).collect::<Vec<_>>())?;
    let sums = sums(space, clusters)?;
    let features =
        StringArray::from_iter_values((0..sizes.len()).map(|cluster| set_apart(space, &sums, &sizes, cluster)));
    let mut columns = vec![counts(0..sizes.len()), counts(sizes), numbers(spreads)];
    columns.extend(table.job.keys.iter().take(NAMING_KEYS).map(|&key| typical.column(key).clone()));
    columns.push(Arc::new(features) as ArrayRef);
    Ok(table.job.one_batch(columns))
}

/// For each feature, each cluster's sum of its unweighted values.
fn sums(space: &Space, clusters: &Clusters) -> Result<Vec<Vec<f64>>> {
    let mut sums = vec![vec![0.0; clusters.centres.count()]; space.axes.len()];
    for batch in space.table.held.pass()? {
        let (first, batch) = batch?;
        sums.par_iter_mut().zip(space.table.numbers(&batch)?).zip(&space.axes).for_each(|((sums, values), axis)| {
            for (&value, &cluster) in values.iter().zip(&clusters.labels[first..]) {
                sums[cluster as usize] += if value.is_nan() { axis.fill } else { value };
            }
        });
    }
    Ok(sums)
}

/// The features whose mean in the cluster is furthest from that of the other rows.
///
/// The gap as the distance sees it would favour totals, and the gap in standard deviations would favour rare trifles.
/// Their product ranks the features.
fn set_apart(space: &Space, sums: &[Vec<f64>], sizes: &[usize], cluster: usize) -> String {
    let (table, job) = (&space.table, &space.table.job);
    let mut ranked = Vec::new();
    for (feature, sums) in sums.iter().enumerate() {
        let others: f64 = sums[..cluster].iter().chain(&sums[cluster + 1..]).sum();
        let (inside, outside) =
            (sums[cluster] / sizes[cluster] as f64, others / (table.held.len() - sizes[cluster]) as f64);
        let deviation = table.statistics[feature].deviation(table.held.len(), job.options.missing);
        let rank = (inside - outside).powi(2) * space.axes[feature].weight / deviation;
        if rank > 0.0 && deviation > 0.0 {
            ranked.push((rank, feature, inside, outside));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = ranked.iter().take(job.options.top.unwrap_or(NAMED_FEATURES)).map(|&(_, feature, inside, outside)| {
        // Three digits of the gap.
        let decimals = (2.0 - (inside - outside).abs().log10().floor()).clamp(0.0, 20.0) as usize;
        format!("{} {inside:.decimals$} vs {outside:.decimals$}", job.name(job.features[feature]))
    });
    named.collect::<Vec<_>>().join("; ")
}
