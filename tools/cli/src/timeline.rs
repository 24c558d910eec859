//! `markhive timeline`.

use clap::Args;
use markhive::{Group, Result, TimelineOptions};

use crate::output::{Output, spare_archive};
use crate::{Shell, Target};

const EXAMPLE: &str = "\
Each row is a state's mean probability at one point, which covers the steps from its start to its end.

Example:
  markhive timeline lab.hive sleep --entity ada --points 200";

#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Timeline {
    #[command(flatten)]
    target: Target,
    /// The entity [default: the only one]
    #[arg(long, allow_negative_numbers = true)]
    entity: Option<String>,
    /// Only the step that is under way at this time, and later ones
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    since: Option<String>,
    /// Only steps before this time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    until: Option<String>,
    /// The most points [default: 1000]
    #[arg(long, value_name = "N")]
    points: Option<usize>,
    /// Name only the K likeliest states, and sum the others
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// In place of the states, give this pattern's largest p at each point, and what its plan skipped
    #[arg(long)]
    pattern: Option<String>,
    /// A smaller p counts as 0 [default: 0.01]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    min_p: Option<f64>,
    /// Name some states, for use as @NAME; may be repeated
    #[arg(long = "group", value_name = "NAME=STATE,...")]
    groups: Vec<Group>,
    /// In place of the probabilities, give the best path's commonest state at each point
    #[arg(long)]
    best_path: bool,
    #[command(flatten)]
    output: Output,
}

impl Timeline {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { target, entity, since, until, points, top, pattern, min_p, groups, best_path, output } = self;
        spare_archive(&target.archive, output.output.as_deref())?;
        let options = TimelineOptions { entity, since, until, points, top, pattern, min_p, groups, best_path };
        output.write(shell.archive(&target.archive).stream(&target.stream)?.timeline(&options)?).map(drop)
    }
}
