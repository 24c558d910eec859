//! `markhive match`.

use clap::Args;
use markhive::{Group, MatchOptions, Per, Plan, Report, Result};

use crate::output::{Output, spare_archive};
use crate::{Shell, Target};

const PATTERNS: &str = "\
Patterns:
  hall  \"living room\"   one step in that state       a b   a | b   ( )    then, or, grouping
  .  [a b]  [^a b]      any, one of, none of         ^  $                 the start and end of a run
  * + ? {3} {2,} {1,5}  repeats                      {5m}  {30s,2h}       repeats as durations
  @asleep               any state of a group

With --join or --pairs:
  anna:lab              a partner in that state      =anna  !=anna        in the same state, or not
  a & b                 both tests, at one step

Examples:
  markhive match lab.hive sleep '[wake n1] rem' --per all
  markhive match lab.hive sleep '[^wake] wake' --counts
  markhive match lab.hive rooms '=anna{10m}' --entity bob --join anna --episodes";

// Which steps are reported, and how they are grouped.
#[derive(Args, Clone)]
pub struct Steps {
    /// Only this entity; may be repeated
    #[arg(long = "entity", value_name = "ENTITY", allow_negative_numbers = true)]
    pub entities: Vec<String>,
    /// Report steps at this time or later; a match may begin earlier
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    pub since: Option<String>,
    /// Report steps before this time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    pub until: Option<String>,
    /// Report on each entity in buckets of this width: 1d, 30m, 100 or all
    #[arg(long, value_name = "DURATION|all")]
    pub per: Option<Per>,
    /// Where buckets start: a time of day such as 12:00, or a time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    pub origin: Option<String>,
    /// Name some states, for use as @NAME; may be repeated
    #[arg(long = "group", value_name = "NAME=STATE,...")]
    pub groups: Vec<Group>,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "In place of each step's p, or each bucket's p_any and expected")]
struct Reports {
    /// A row for each stretch of steps whose p is at least --min-p
    #[arg(long)]
    episodes: bool,
    /// The distribution of the number of steps at which a match ends
    #[arg(long)]
    counts: bool,
    /// The distribution of the time of each run's first match; a row with no time is for never
    #[arg(long)]
    first: bool,
    /// The distribution of the number of entities that have a match
    #[arg(long)]
    across: bool,
    /// The pairs of entities likeliest to match; the pattern calls the second `other`
    #[arg(long)]
    pairs: bool,
}

impl Reports {
    fn chosen(&self) -> Report {
        let flags = [
            (self.episodes, Report::Episodes),
            (self.counts, Report::Counts),
            (self.first, Report::First),
            (self.across, Report::Across),
            (self.pairs, Report::Pairs),
        ];
        flags.into_iter().find_map(|(is_given, report)| is_given.then_some(report)).unwrap_or_default()
    }
}

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    pub target: Target,
    /// A regular expression over states, such as '[wake n1] rem'
    pub pattern: String,
    /// In an event stream, the column that holds each row's state
    #[arg(long, value_name = "COLUMN")]
    state: Option<String>,
    #[command(flatten)]
    steps: Steps,
    /// The least p, or p_any, to report [default: 0.01, or 0 with --per, --top or a distribution]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    min_p: Option<f64>,
    /// Only the K likeliest rows, by falling probability
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// Let steps test another entity, or another stream, at the same time; may be repeated
    #[arg(long = "join", value_name = "ENTITY|STREAM|NAME=STREAM/ENTITY", allow_negative_numbers = true)]
    joins: Vec<String>,
    /// Estimate from N drawn paths, with a 95% interval: for patterns too large to answer exactly
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// Seeds those draws
    #[arg(long, default_value_t = 0, requires = "samples")]
    seed: u64,
    /// auto, scan, btree or bitmap; all give the same answers [default: auto]
    #[arg(long)]
    pub plan: Option<Plan>,
    #[command(flatten)]
    reports: Reports,
}

impl Query {
    pub fn options(&self) -> MatchOptions {
        let Steps { entities, since, until, per, origin, groups } = self.steps.clone();
        MatchOptions {
            state: self.state.clone(),
            entities,
            since,
            until,
            min_p: self.min_p,
            top: self.top,
            per,
            origin,
            groups,
            plan: self.plan.unwrap_or_default(),
            report: self.reports.chosen(),
            joins: self.joins.clone(),
            samples: self.samples,
            seed: self.seed,
        }
    }
}

#[derive(Args)]
#[command(after_help = PATTERNS)]
pub struct Match {
    /// Also print, to standard error, the plan, its estimate, and the blocks and bytes read
    #[arg(long, display_order = 800)]
    explain: bool,
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    output: Output,
}

impl Match {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Query { target, pattern, .. } = &self.query;
        spare_archive(&target.archive, self.output.output.as_deref())?;
        let archive = shell.archive(&target.archive);
        let stream = archive.any_stream(&target.stream)?;
        let (rows, explanation) = stream.matches_explained(pattern, &self.query.options())?;
        self.output.write(rows)?;
        if self.explain {
            shell.console.say(explanation);
            archive.traffic().inspect(|traffic| shell.console.say(markhive::messages::fetched(traffic)));
        }
        Ok(())
    }
}
