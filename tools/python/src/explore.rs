//! `explore` and `cluster`, whose keywords are named as the commands' flags are.

use markhive::{ClusterFiles, ClusterOptions, Distance, ExploreOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::arrays::Files;
use crate::keywords::Keywords;
use crate::table::Table;

#[pyfunction]
pub fn explore(
    archive: &Archive,
    stream: &str,
    series: &str,
    options: &Bound<'_, PyDict>,
    files: Files,
) -> PyResult<Table> {
    let (py, options) = (options.py(), explore_options(Keywords(options))?);
    archive.run(py, files, |_, job| Table::collect(archive.session()?.explore(stream, series, &options, job)?, job))
}

pub fn explore_options(keywords: Keywords<'_, '_>) -> PyResult<ExploreOptions> {
    Ok(ExploreOptions {
        by: keywords.texts("by")?,
        measure: keywords.text("measure")?,
        hybrid: keywords.flag("hybrid")?,
        roll_up: keywords.texts("roll_up")?,
        drill_down: keywords.texts("drill_down")?,
        slice: keywords.texts("slice")?,
        dice: keywords.texts("dice")?,
        groups: keywords.groups()?,
        patterns: keywords.pairs("pattern", '=', || keywords.texts("pattern"))?,
        cluster: cluster_options(keywords, "cluster")?,
    })
}

#[pyfunction]
pub fn cluster(archive: &Archive, options: &Bound<'_, PyDict>, files: Files) -> PyResult<Table> {
    let (py, keywords) = (options.py(), Keywords(options));
    let (table, options) = (keywords.ingest_options()?, cluster_options(keywords, "k")?);
    archive.run(py, files, |_, job| {
        Table::collect(ClusterFiles::open(&table.files, &table.read, job)?.cluster(&options, job)?, job)
    })
}

/// `k` is the keyword for the number of clusters.
fn cluster_options(keywords: Keywords<'_, '_>, k: &str) -> PyResult<ClusterOptions> {
    let distance = keywords.number("distance").map(|p| p.map(Distance)).or_else(|_| keywords.parsed("distance"))?;
    let like = keywords.pairs("like", '=', || keywords.texts("like"))?;
    Ok(ClusterOptions {
        k: keywords.parsed(k)?,
        features: keywords.list("features")?.unwrap_or_default(),
        ignore: keywords.list("ignore")?.unwrap_or_default(),
        missing: keywords.parsed("missing")?,
        tf_idf: keywords.flag("tf_idf")?,
        scale: keywords.flag("scale")?,
        distance: distance.unwrap_or_default(),
        medoids: keywords.flag("medoids")?,
        init: keywords.parsed("init")?.unwrap_or_default(),
        restarts: keywords.count("restarts")?,
        seed: keywords.count("seed")?.unwrap_or(0),
        iterations: keywords.count("iterations")?,
        labels: keywords.text("labels")?,
        describe: keywords.flag("describe")?,
        scores: keywords.flag("scores")?,
        like: (!like.is_empty()).then(|| like.join(",")),
        top: keywords.count("top")?,
        thresholds: keywords.text("thresholds")?,
        at: keywords.numbers("at")?,
    })
}
