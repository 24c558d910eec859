//! What can be asked of `match`.

use std::fmt;
use std::str::FromStr;

use markhive_types::time::{Buckets, Clock};
use markhive_types::{Error, Result, suggestion};
use serde::{Deserialize, Serialize};

use crate::narrowing::Period;
use crate::{Group, Per};

/// How to find the steps at which a match can end. Every plan gives the same answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Plan {
    /// Chooses for each segment, from its index's statistics.
    #[default]
    Auto,
    /// Uses no index.
    Scan,
    /// Uses the B+-tree on (state, time).
    Btree,
    /// Uses the bitmaps of each state and probability tier.
    Bitmap,
}

impl Plan {
    pub const ALL: [Self; 4] = [Self::Auto, Self::Scan, Self::Btree, Self::Bitmap];

    pub fn name(self) -> &'static str {
        ["auto", "scan", "btree", "bitmap"][self as usize]
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|plan| plan.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a plan")).fix(suggestion(text, Self::ALL.map(Self::name)))
        })
    }
}

/// What a pattern query reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// `entity,time,p`, or `entity,start,end,p_any,expected` with `per`.
    #[default]
    Matches,
    /// `entity,start,end,peak,p_any,expected`, for each stretch of steps whose `p` is at least `min_p`.
    Episodes,
    /// `entity,start,end,count,p`: the distribution of the number of steps at which a match ends.
    Counts,
    /// `entity,time,p`: when each run's first match ends. A row with no time is for never.
    First,
    /// `start,end,count,p`: the distribution of the number of entities that have a match.
    Across,
    /// `entity,other,start,end,p_any,expected`, for each pair of entities. The pattern calls the second `other`.
    Pairs,
}

impl Report {
    /// The option that asks for it.
    pub(crate) fn flag(self) -> &'static str {
        ["match", "--episodes", "--counts", "--first", "--across", "--pairs"][self as usize]
    }
}

/// The options of a pattern query. Times are text, since their meaning depends on the stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MatchOptions {
    /// Only these entities, or all if there are none.
    pub entities: Vec<String>,
    /// Report steps at this time or later. A match may begin earlier.
    pub since: Option<String>,
    /// Report steps before this time.
    pub until: Option<String>,
    /// The least `p` or `p_any` to report: by default 0.01, or 0 with `per` or `top`.
    pub min_p: Option<f64>,
    /// Keep only so many rows, the likeliest first.
    pub top: Option<usize>,
    /// Report buckets in place of steps.
    pub per: Option<Per>,
    /// A time of day, or a time, at which a bucket starts.
    pub origin: Option<String>,
    /// Groups of states, beside those stored with the stream.
    pub groups: Vec<Group>,
    pub plan: Plan,
    /// The column that holds an event stream's states.
    pub state: Option<String>,
    pub report: Report,
    /// Other entities or streams that the pattern's steps test, each as `ENTITY`, `STREAM` or `NAME=STREAM/ENTITY`.
    pub joins: Vec<String>,
    /// Estimate from so many drawn paths, and add a confidence interval.
    pub samples: Option<usize>,
    /// Seeds those draws.
    pub seed: u64,
}

impl MatchOptions {
    /// The least `p` to report, if the options make sense together.
    pub(crate) fn checked_min_p(&self) -> Result<f64> {
        let flag = self.report.flag();
        if self.per.is_some() && matches!(self.report, Report::Episodes | Report::First) {
            return Err(Error::invalid(format!("{flag} has no buckets")).fix("leave out --per"));
        }
        let has_threshold = match self.report {
            Report::Matches => self.per.is_none() && self.top.is_none(),
            Report::Episodes => true,
            Report::Pairs => self.top.is_none(),
            Report::Counts | Report::First | Report::Across => false,
        };
        let min_p = self.min_p.unwrap_or(if has_threshold { 0.01 } else { 0.0 });
        if !(0.0..=1.0).contains(&min_p) {
            return Err(Error::invalid(format!("--min-p is {min_p}")).fix("give a probability from 0 to 1"));
        }
        Ok(min_p)
    }

    /// An option that asks for more than the steps or buckets of single entities, if there is one.
    pub(crate) fn markov_flag(&self) -> Option<&'static str> {
        let report = (self.report != Report::Matches).then(|| self.report.flag());
        report.or(self.samples.map(|_| "--samples")).or(self.joins.first().map(|_| "--join"))
    }

    pub(crate) fn period(&self, clock: Clock) -> Result<Period> {
        Period::parse(self.since.as_deref(), self.until.as_deref(), clock)
    }

    /// `None` unless buckets have a width.
    pub(crate) fn buckets(&self, clock: Clock) -> Result<Option<Buckets>> {
        Per::buckets(self.per, self.origin.as_deref(), clock)
    }
}
