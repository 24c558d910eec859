//! The table functions `explore` and `cluster`, which take the options of the commands.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::sql::sqlparser::ast::FunctionArg;
use markhive_engine::{ClusterFiles, ClusterOptions, Condition, ExploreOptions, Rows, cluster_table};
use markhive_files::ReadOptions;
use markhive_types::{Context, Error, Result};

use super::arguments::Arguments;
use super::{Access, Feed, Source, Streams, sources};

const EVENTS: &[&str] =
    &["by", "measure", "hybrid", "roll_up", "drill_down", "slice", "dice", "group", "pattern", "cluster"];
const FEATURES: &[&str] = &["features", "ignore", "missing", "tf_idf", "scale", "distance"];
const SEARCH: &[&str] = &["medoids", "init", "restarts", "seed", "iterations", "labels"];
const REPORTS: &[&str] = &["describe", "scores", "like", "top", "thresholds", "at"];

pub fn explore(arguments: &[FunctionArg], streams: &Streams, access: &Access) -> Result<Arc<dyn Source>> {
    let arguments = Arguments::read("explore('stream', 'series')".to_owned(), arguments)?;
    let [stream, series] = arguments.expect(&[EVENTS, FEATURES, SEARCH, REPORTS])?;
    let all = |option| arguments.all(option).collect();
    let options = ExploreOptions {
        by: all("by"),
        measure: arguments.text("measure"),
        hybrid: arguments.flag("hybrid")?,
        roll_up: all("roll_up"),
        drill_down: all("drill_down"),
        slice: all("slice"),
        dice: all("dice"),
        groups: arguments.parsed("group")?,
        patterns: all("pattern"),
        cluster: cluster_options(&arguments, "cluster")?,
    };
    let events = crate::explore::prepare(&streams.open(stream)?, series, &options, &access.cache, &access.context)?;
    Computed::source(move |context| events.rows(context), access)
}

pub fn cluster(arguments: &[FunctionArg], streams: &Streams, access: &Access) -> Result<Arc<dyn Source>> {
    let mut arguments = Arguments::read("cluster('stream or file', k)".to_owned(), arguments)?;
    arguments.name_rest(1, &["k"]);
    let [name] = arguments.expect(&[&["k"], FEATURES, SEARCH, REPORTS])?;
    let (name, options) = (name.to_owned(), cluster_options(&arguments, "k")?);
    let path = PathBuf::from(&name);
    if access.context.file(&path).is_some() || crate::uncertain::is_path(&name) {
        let files = ClusterFiles::open(&[path], &ReadOptions::default(), &access.context)?;
        return Computed::source(move |context| files.cluster(&options, context), access);
    }
    let table = sources::stream(streams.open(&name)?)?;
    let columns: Vec<usize> = (0..table.schema().fields().len()).collect();
    let feed = table.feed(&columns, Condition::Anything, 1, access)?;
    Computed::source(move |context| cluster_table((feed.rows)(0)?, &name, &options, context), access)
}

/// `k` is the function's name for the number of clusters.
fn cluster_options(arguments: &Arguments, k: &str) -> Result<ClusterOptions> {
    let threshold = |text: String| text.trim().parse().map_err(|_| Error::invalid(format!("at cannot be `{text}`")));
    Ok(ClusterOptions {
        k: arguments.parsed(k)?.pop(),
        features: arguments.list("features"),
        ignore: arguments.list("ignore"),
        missing: arguments.parsed("missing")?.pop(),
        tf_idf: arguments.flag("tf_idf")?,
        scale: arguments.flag("scale")?,
        distance: arguments.parsed("distance")?.pop().unwrap_or_default(),
        medoids: arguments.flag("medoids")?,
        init: arguments.parsed("init")?.pop().unwrap_or_default(),
        restarts: arguments.number("restarts")?,
        seed: arguments.number("seed")?.unwrap_or_default(),
        iterations: arguments.number("iterations")?,
        labels: arguments.text("labels"),
        describe: arguments.flag("describe")?,
        scores: arguments.flag("scores")?,
        like: arguments.text("like"),
        top: arguments.number("top")?,
        thresholds: arguments.text("thresholds"),
        at: arguments.list("at").into_iter().map(threshold).collect::<Result<_>>()?,
    })
}

type Job = dyn Fn(&Context) -> Result<Rows> + Send + Sync;

/// A job's whole result. No condition can spare it a row, since each row's cluster depends on all the others.
struct Computed {
    job: Arc<Job>,
    schema: SchemaRef,
}

impl Computed {
    fn source(
        job: impl Fn(&Context) -> Result<Rows> + Send + Sync + 'static,
        access: &Access,
    ) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Self { schema: job(&access.context)?.schema(), job: Arc::new(job) }))
    }
}

impl Source for Computed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn feed(&self, columns: &[usize], _: Condition, _: usize, access: &Access) -> Result<Feed> {
        let schema = Arc::new(self.schema.project(columns).map_err(Error::invalid)?);
        let (job, columns, context) = (self.job.clone(), columns.to_vec(), access.context.clone());
        let rows = move |_| {
            let columns = columns.clone();
            let batches = job(&context)?.map(move |batch| batch?.project(&columns).map_err(Error::invalid));
            Ok(Rows::new(schema.clone(), batches))
        };
        Ok(Feed {
            partitions: 1,
            rows: Box::new(rows),
            order: Vec::new(),
            whole_column: None,
            count: Precision::Absent,
            reading: Box::new(|| None),
        })
    }
}
