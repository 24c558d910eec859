//! `markhive explore`.

use clap::Args;
use markhive::arrow::array::RecordBatch;
use markhive::{ClusterCount, ExploreOptions, Group, Result};

use crate::bench::{median_seconds, print_line};
use crate::cluster::Clustering;
use crate::output::{Output, spare_archive};
use crate::{Shell, Target};

const LANGUAGE: &str = "\
A series is
  [FILTER predicate]
  SIZE 9h [SLIDE 24h]  or  W-START predicate W-END predicate [FIRST|LAST] WITHIN 4h [ALLOW OVERLAP]
  [STREAM START time] [STREAM END time]

A hierarchy is
  room/fixture                 columns, from the coarsest to the finest
  litres={:10,10:100,100:}     ranges of a number
  hour, weekday                the local clock; also hour=0:24/6 or hour={night=22:6,day=6:22}
  elapsed=0:4h/1h              the time since the event began
  rooms.csv                    a file with a column for each level

Examples:
  markhive explore home.hive water \"SIZE 9h SLIDE 24h STREAM START '2026-03-01 22:00'\" \\
      --by room/fixture --by hour=22:7/3 --measure 'sum(litres)' --cluster 4
  markhive explore home.hive water \"W-START room = 'Bathroom' W-END room = 'Kitchen' LAST WITHIN 4h\"";

#[derive(Args)]
#[command(after_help = LANGUAGE)]
pub struct Explore {
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Request {
    #[command(flatten)]
    target: Target,
    /// How to cut each entity's rows into events
    series: String,
    /// Describe each event by the nodes of this hierarchy; may be repeated
    #[arg(long, value_name = "HIERARCHY")]
    by: Vec<String>,
    /// An SQL aggregate; on a Markov stream, a unit of time or `steps` [default: count(*), or seconds]
    #[arg(long, value_name = "AGGREGATE")]
    measure: Option<String>,
    /// Add the features that take a leaf of one hierarchy and an inner node of another
    #[arg(long)]
    hybrid: bool,
    /// Make this node a leaf, or take this level off; may be repeated
    #[arg(long, value_name = "NODE|LEVEL")]
    roll_up: Vec<String>,
    /// Show what lies beneath this node, or put this level back; may be repeated
    #[arg(long, value_name = "NODE|LEVEL")]
    drill_down: Vec<String>,
    /// Drop these nodes, and their rows
    #[arg(long, value_name = "NODE,...")]
    slice: Vec<String>,
    /// Keep only these nodes of their hierarchies, and their rows
    #[arg(long, value_name = "NODE,...")]
    dice: Vec<String>,
    /// On a Markov stream, a group of states; may be repeated
    #[arg(long = "group", value_name = "NAME=STATE,...")]
    groups: Vec<Group>,
    /// On a Markov stream, add this pattern's expected count to the features; may be repeated
    #[arg(long = "pattern", value_name = "[NAME=]PATTERN")]
    patterns: Vec<String>,
    /// Find so many clusters of events
    #[arg(long, value_name = "K|auto")]
    cluster: Option<ClusterCount>,
    #[command(flatten)]
    clustering: Clustering,
}

impl Explore {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let (target, series, options) = self.request.into_parts();
        spare_archive(&target.archive, self.output.output.as_deref())?;
        self.output.write(shell.archive(&target.archive).explore(&target.stream, &series, &options)?).map(drop)
    }
}

impl Request {
    pub fn bench(self, shell: &Shell) -> Result<()> {
        let (target, series, options) = self.into_parts();
        let session = shell.archive(&target.archive).sql()?;
        let explore =
            || session.explore(&target.stream, &series, &options, &shell.context)?.collect::<Result<Vec<_>>>();
        let (seconds, batches) = median_seconds(explore)?;
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        print_line(&serde_json::json!({ "seconds": seconds, "rows": rows }))
    }

    fn into_parts(self) -> (Target, String, ExploreOptions) {
        let Self { by, measure, hybrid, roll_up, drill_down, slice, dice, groups, patterns, .. } = self;
        let cluster = self.clustering.options(self.cluster);
        let options =
            ExploreOptions { by, measure, hybrid, roll_up, drill_down, slice, dice, groups, patterns, cluster };
        (self.target, self.series, options)
    }
}
