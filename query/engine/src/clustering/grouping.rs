//! Finding a table's clusters, and reporting them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field};
use markhive_clusters::{Clusters, Points, Scores, Start, spread_sample};
use markhive_types::{Context, Result};

use super::labels::Labels;
use super::space::Space;
use super::table::Table;
use super::{ClusterCount, describe};
use crate::Rows;
use crate::columns::{number_field, numbers};

/// What is kept for every row of the table, and what a search adds for each of its points, besides two rows.
const RESULT_BYTES: usize = 32;
const SEARCH_BYTES: usize = 64;

/// A cluster is too small to vouch for its rows if an even share is more than this many times its size.
const SMALL: usize = 10;

/// Equal rows may be this far from their mean, for its size.
const ROUNDING: f64 = 1e-14;

/// Below this mean silhouette, the usual reading is that the rows have no real clusters.
const WEAK_SILHOUETTE: f64 = 0.25;

pub fn count_field(name: &str) -> Field {
    Field::new(name, DataType::Int64, false)
}

pub fn counts(counts: impl IntoIterator<Item = usize>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(counts.into_iter().map(|count| count as i64)))
}

/// What is added to each row.
pub fn row_fields(has_label: bool) -> Vec<Field> {
    let label = has_label.then(|| Field::new("label", DataType::Utf8, true));
    label.into_iter().chain([count_field("cluster"), number_field("distance"), number_field("outlier")]).collect()
}

pub fn score_fields(has_labels: bool) -> Vec<Field> {
    let scores = ["purity", "f2", "rand_index", "nmi"].map(number_field).into_iter().filter(|_| has_labels);
    [count_field("rows"), count_field("clusters"), number_field("cost")].into_iter().chain(scores).collect()
}

/// A table that is ready to be clustered.
pub struct Grouping {
    space: Space,
    /// Every row, or an even sample of as many as fit in half the memory.
    points: Points,
    labels: Option<Arc<Labels>>,
}

impl Grouping {
    pub fn new(table: &Arc<Table>) -> Result<Self> {
        let (job, len) = (&table.job, table.held.len());
        let count = if let Some(ClusterCount::Exactly(count)) = job.options.k { count } else { 1 };
        if len < count {
            return Err(job.too_few(len, count));
        }
        job.context.afford(len * RESULT_BYTES, "a cluster for each row")?;
        let (labels, space) = (Labels::read(table)?.map(Arc::new), Space::of(table)?);
        // A row's bounds take no more than the row itself, nor than 64 of its values.
        let row_bytes = |width: usize| space.precision.row_bytes(width);
        let point_bytes = row_bytes(space.axes.len()) + row_bytes(space.axes.len().min(64)) + SEARCH_BYTES;
        let mut rows = spread_sample(len, job.context.memory() / 2 / point_bytes, job.options.seed);
        job.context.afford(count * point_bytes * 4, "so many clusters' centres")?;
        if rows.len() < len {
            if job.options.search()?.start == Start::First {
                rows.retain(|&row| row >= count);
                rows.splice(..0, 0..count);
            }
            job.context.notice(format_args!(
                "the centres are fitted to {} of the {len} rows; a larger --memory would take more",
                rows.len()
            ));
        }
        Ok(Self { points: space.points(&rows)?, space, labels })
    }

    pub fn clusters(&self, context: &Context) -> Result<Clusters> {
        let table = &self.space.table;
        let search = table.job.options.search()?;
        let count = match table.job.options.k {
            Some(ClusterCount::Exactly(count)) => count,
            _ => {
                context.stage("choosing the number of clusters", None);
                let best = search.best_count(&self.points, context)?;
                if let Some((count, silhouette)) = best {
                    let doubt = if silhouette < WEAK_SILHOUETTE {
                        ", which is weak: there may be no real clusters"
                    } else {
                        ""
                    };
                    context.notice(format_args!("{count} clusters have the best silhouette, {silhouette:.2}{doubt}"));
                }
                best.map_or(1, |(count, _)| count)
            }
        };
        context.stage("clustering", Some(search.start.runs() as u64));
        let mut clusters = search.run(&self.points, count, context)?;
        if self.points.count() < table.held.len() {
            let all: Vec<usize> = (0..table.held.len()).collect();
            (clusters.labels, clusters.distances) = self.space.nearest(&clusters.centres, &all)?;
            clusters.number(search.start);
        }
        match clusters.centres.count() {
            found if found == count => {}
            1 => context.notice(format_args!("the rows are all alike, so there is one cluster, and not {count}")),
            found => context.notice(format_args!("the rows form only {found} distinct clusters, and not {count}")),
        }
        if !clusters.is_settled {
            context.notice(format_args!(
                "the clusters were still changing at round {}; --iterations allows more",
                search.rounds
            ));
        }
        Ok(clusters)
    }

    pub fn report(&self, clusters: Clusters, context: &Context) -> Result<Rows> {
        let (table, job) = (&self.space.table, &self.space.table.job);
        let scores = self.labels.as_ref().map(|labels| labels.scores(&clusters.labels)).transpose()?;
        if job.options.scores {
            let scores =
                scores.into_iter().flat_map(|scores| [scores.purity, scores.f2, scores.rand_index, scores.nmi]);
            let figures = std::iter::once(clusters.cost()).chain(scores).map(|figure| numbers(vec![figure]));
            let sizes = [counts([table.held.len()]), counts([clusters.centres.count()])];
            return Ok(job.one_batch(sizes.into_iter().chain(figures).collect()));
        }
        if let Some(Scores { purity, f2, rand_index, nmi }) = scores {
            context.notice(format_args!("purity {purity:.4}, F2 {f2:.4}, Rand index {rand_index:.4}, NMI {nmi:.4}"));
        }
        if job.options.describe {
            return describe::describe(&self.space, &clusters);
        }
        let (outliers, labels) =
            (self.outliers(&clusters)?, self.labels.clone().filter(|_| job.label_column.is_none()));
        let Clusters { labels: found, distances, .. } = clusters;
        let (distances, outliers) = (numbers(distances), numbers(outliers));
        table.clone().rows(move |first, len| {
            let found = counts(found[first..first + len].iter().map(|&cluster| cluster as usize));
            let label = labels.as_ref().map(|labels| labels.column(first..first + len));
            label.into_iter().chain([found, distances.slice(first, len), outliers.slice(first, len)]).collect()
        })
    }

    /// Each row's distance to the nearest centre of a cluster that is not small, over the mean of those distances.
    /// An odd row often gets a cluster to itself, where its distance to its own centre would be 0.
    fn outliers(&self, clusters: &Clusters) -> Result<Vec<f64>> {
        let (sizes, len, mut distances) = (clusters.sizes(), clusters.labels.len(), clusters.distances.clone());
        let is_large = |cluster: usize| sizes[cluster] > 1 && sizes[cluster] * sizes.len() * SMALL >= len;
        let large: Vec<usize> = (0..sizes.len()).filter(|&cluster| is_large(cluster)).collect();
        if !large.is_empty() && large.len() < sizes.len() {
            let rows: Vec<usize> = (0..len).filter(|&row| !is_large(clusters.labels[row] as usize)).collect();
            let (_, further) = self.space.nearest(&clusters.centres.only(&large), &rows)?;
            rows.into_iter().zip(further).for_each(|(row, distance)| distances[row] = distance);
        }
        let mean = distances.iter().sum::<f64>() / len as f64;
        let coordinates = (0..sizes.len()).flat_map(|cluster| clusters.centres.centre(cluster));
        let is_noise = mean <= ROUNDING * coordinates.fold(0.0, |largest, x| x.abs().max(largest));
        distances.iter_mut().for_each(|distance| *distance = if is_noise { 0.0 } else { *distance / mean });
        Ok(distances)
    }
}
