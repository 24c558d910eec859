//! `markhive match`.

use clap::Args;
use markhive::{Group, MatchOptions, Per, Plan, Result};

use crate::output::{Output, spare_archive};
use crate::{Shell, Target};

const PATTERNS: &str = "\
Patterns:
  hall  \"living room\"   one step in that state       a b   a | b   ( )    then, or, grouping
  .  [a b]  [^a b]      any, one of, none of         ^  $                 the start and end of a run
  * + ? {3} {2,} {1,5}  repeats                      {5m}  {30s,2h}       repeats as durations
  @asleep               any state of a group

Example:
  markhive match lab.hive sleep '[wake n1] rem' --per all";

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    pub target: Target,
    /// A regular expression over states, such as '[wake n1] rem'
    pub pattern: String,
    /// In an event stream, the column that holds each row's state
    #[arg(long, value_name = "COLUMN")]
    state: Option<String>,
    /// Only this entity; may be repeated
    #[arg(long = "entity", value_name = "ENTITY", allow_negative_numbers = true)]
    entities: Vec<String>,
    /// Report steps at this time or later; a match may begin earlier
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    since: Option<String>,
    /// Report steps before this time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    until: Option<String>,
    /// The least p, or p_any, to report [default: 0.01, or 0 with --per or --top]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    min_p: Option<f64>,
    /// Only the K likeliest rows, by falling probability
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// For each entity and bucket, the probability of any match and the expected number: 1d, 30m, 100 or all
    #[arg(long, value_name = "DURATION|all")]
    per: Option<Per>,
    /// Where buckets start: a time of day such as 12:00, or a time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    origin: Option<String>,
    /// Name some states, for use as @NAME; may be repeated
    #[arg(long = "group", value_name = "NAME=STATE,...")]
    groups: Vec<Group>,
    /// auto, scan, btree or bitmap; all give the same answers [default: auto]
    #[arg(long)]
    pub plan: Option<Plan>,
}

impl Query {
    pub fn options(&self) -> MatchOptions {
        MatchOptions {
            state: self.state.clone(),
            entities: self.entities.clone(),
            since: self.since.clone(),
            until: self.until.clone(),
            min_p: self.min_p,
            top: self.top,
            per: self.per,
            origin: self.origin.clone(),
            groups: self.groups.clone(),
            plan: self.plan.unwrap_or_default(),
        }
    }
}

#[derive(Args)]
#[command(after_help = PATTERNS)]
pub struct Match {
    #[command(flatten)]
    query: Query,
    /// Also print, to standard error, the plan, its estimate, and the blocks and bytes read
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    output: Output,
}

impl Match {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Query { target, pattern, .. } = &self.query;
        spare_archive(&target.archive, self.output.output.as_deref())?;
        let stream = shell.archive(&target.archive).any_stream(&target.stream)?;
        let (rows, explanation) = stream.matches_explained(pattern, &self.query.options())?;
        self.output.write(rows)?;
        if self.explain {
            shell.console.say(explanation);
        }
        Ok(())
    }
}
