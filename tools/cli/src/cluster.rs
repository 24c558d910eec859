//! `markhive cluster`, and the options that `markhive explore` shares with it.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use markhive::{ClusterCount, ClusterFiles, ClusterOptions, ColumnType, Distance, Init, Missing, ReadOptions, Result};

use crate::Shell;
use crate::bench::{median_seconds, print_line};
use crate::ingest::typed_column;
use crate::output::Output;

const EXAMPLES: &str = "\
Every column of numbers is a feature. The result has a line for each row, in the file's order.

Examples:
  markhive cluster days.csv --k 4 --scale
  markhive cluster days.csv --k auto --describe
  markhive cluster days.csv --thresholds litres";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Cluster {
    /// CSV, TSV, JSON, JSON Lines, Parquet, Arrow or NumPy files, or globs; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The number of clusters
    #[arg(long, short, value_name = "K|auto")]
    k: Option<ClusterCount>,
    /// Name the columns of files that have no header
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Set a column's type: text, integer, float, boolean, date, time or timestamp; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    types: Vec<(String, ColumnType)>,
    /// Where the rows are in nested JSON, as in data.items; * stands for every key
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// How times are written, in strftime's notation [default: recognised]
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    #[command(flatten)]
    clustering: Clustering,
    #[command(flatten)]
    output: Output,
}

impl Cluster {
    fn open(self, shell: &Shell) -> Result<(ClusterFiles, ClusterOptions, Output)> {
        let Self { files, k, columns, types, records, time_format, clustering, output } = self;
        let read = ReadOptions { columns, types, records, time_format, ..ReadOptions::default() };
        Ok((ClusterFiles::open(&files, &read, &shell.context)?, clustering.options(k), output))
    }

    pub fn run(self, shell: &Shell) -> Result<()> {
        let (files, options, output) = self.open(shell)?;
        output.write(files.cluster(&options, &shell.context)?).map(drop)
    }

    pub fn bench(self, shell: &Shell) -> Result<()> {
        let began = Instant::now();
        let (files, options, _) = self.open(shell)?;
        let bench = files.bench(&options, &shell.context)?;
        let reading = began.elapsed().as_secs_f64();
        let (seconds, (rows, cost, rounds)) = median_seconds(|| bench.run())?;
        print_line(&serde_json::json!({
            "seconds": seconds, "rows": rows, "inertia": cost, "rounds": rounds, "reading_seconds": reading,
        }))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Clusters")]
pub struct Clustering {
    /// Only these columns are features; * stands for any text
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    features: Vec<String>,
    /// These columns are not features; * stands for any text
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// What a null or a NaN counts as [default: it is refused]
    #[arg(long, value_name = "zero|mean")]
    missing: Option<Missing>,
    /// Weigh each feature by how seldom it is other than 0
    #[arg(long)]
    tf_idf: bool,
    /// Give each feature a mean of 0 and a standard deviation of 1
    #[arg(long)]
    scale: bool,
    /// euclidean, manhattan, chebyshev, or the p of an Lp distance; all but the first give k-medoids [default: euclidean]
    #[arg(long, value_name = "NAME|P")]
    distance: Option<Distance>,
    /// Find k-medoids even for the Euclidean distance
    #[arg(long)]
    medoids: bool,
    /// Where the centres start; `first` makes one run from the first K rows [default: k-means++]
    #[arg(long, value_name = "k-means++|first")]
    init: Option<Init>,
    /// The number of starts, of which the best is kept [default: 10]
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
    /// Chooses the starts
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The most rounds from each start [default: 100]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// Score the clusters against these true classes
    #[arg(long, value_name = "COLUMN|FILE")]
    labels: Option<String>,
    /// Print each cluster's size, its most typical row, and the features that set it apart
    #[arg(long, help_heading = "Reports")]
    describe: bool,
    /// Print the clusters' cost and, with --labels, their purity, F2, Rand index and NMI
    #[arg(long, help_heading = "Reports")]
    scores: bool,
    /// Print the rows most like this one: its number from 1, or as in entity=2,start=2010-02-03
    #[arg(long, value_name = "ROW", help_heading = "Reports")]
    like: Option<String>,
    /// How many rows --like prints, or features --describe names [default: 10, 3]
    #[arg(long, value_name = "N", help_heading = "Reports")]
    top: Option<usize>,
    /// Print this column's distribution, and how often each threshold would have fired
    #[arg(long, value_name = "COLUMN", help_heading = "Reports")]
    thresholds: Option<String>,
    /// The thresholds to try [default: the column's values, or round numbers]
    #[arg(long, value_name = "X,...", value_delimiter = ',', allow_hyphen_values = true, help_heading = "Reports")]
    at: Vec<f64>,
}

impl Clustering {
    /// Each command has its own name for `k`.
    pub fn options(self, k: Option<ClusterCount>) -> ClusterOptions {
        ClusterOptions {
            k,
            features: self.features,
            ignore: self.ignore,
            missing: self.missing,
            tf_idf: self.tf_idf,
            scale: self.scale,
            distance: self.distance.unwrap_or_default(),
            medoids: self.medoids,
            init: self.init.unwrap_or_default(),
            restarts: self.restarts,
            seed: self.seed,
            iterations: self.iterations,
            labels: self.labels,
            describe: self.describe,
            scores: self.scores,
            like: self.like,
            top: self.top,
            thresholds: self.thresholds,
            at: self.at,
        }
    }
}
