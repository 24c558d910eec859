//! `markhive summary`.

use clap::Args;
use markhive::{Result, SummaryOptions};

use crate::output::{Output, spare_archive};
use crate::query::Steps;
use crate::{Shell, Target};

const COLUMNS: &str = "\
Each figure is an expected value over all paths. Its _low and _high columns hold an exact 90% interval.

Example:
  markhive summary lab.hive sleep --group asleep=n1,n2,n3,rem --after @asleep --unit 1m";

#[derive(Args)]
#[command(after_help = COLUMNS)]
pub struct Summary {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    steps: Steps,
    /// Only these states and @groups [default: every state, then every group]
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    states: Vec<String>,
    /// Start the clock where this pattern first matches
    #[arg(long, value_name = "PATTERN")]
    after: Option<String>,
    /// The unit of durations, such as 1m, or `step` [default: seconds, or the unit of integer times]
    #[arg(long, value_name = "DURATION|step")]
    unit: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Summary {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { target, steps, states, after, unit, output } = self;
        spare_archive(&target.archive, output.output.as_deref())?;
        let Steps { entities, since, until, per, origin, groups } = steps;
        let scope = markhive::Scope { entities, since, until };
        let options = SummaryOptions { scope, per, origin, groups, states, after, unit };
        output.write(shell.archive(&target.archive).stream(&target.stream)?.summary(&options)?).map(drop)
    }
}
