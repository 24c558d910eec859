//! What can be asked of `match`.

use std::fmt;
use std::str::FromStr;

use markhive_types::time::{Buckets, Clock, Duration};
use markhive_types::{Error, Result, suggestion};

use crate::Group;
use crate::narrowing::Period;

/// How to find the steps at which a match can end. Every plan gives the same answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

/// The buckets that matches are summed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Per {
    /// One bucket for each entity.
    All,
    Every(Duration),
}

impl FromStr for Per {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") { Ok(Self::All) } else { text.parse().map(Self::Every) }
    }
}

/// The options of a pattern query. Times are text, since their meaning depends on the stream.
#[derive(Clone, Debug, Default)]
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
}

impl MatchOptions {
    /// The least `p` to report, if the options make sense together.
    pub(super) fn checked_min_p(&self) -> Result<f64> {
        if self.origin.is_some() && !matches!(self.per, Some(Per::Every(_))) {
            return Err(
                Error::invalid("--origin moves the edges of buckets").fix("give their width too, as in --per 1d")
            );
        }
        let min_p = self.min_p.unwrap_or(if self.per.is_some() || self.top.is_some() { 0.0 } else { 0.01 });
        if !(0.0..=1.0).contains(&min_p) {
            return Err(Error::invalid(format!("--min-p is {min_p}")).fix("give a probability from 0 to 1"));
        }
        Ok(min_p)
    }

    pub(super) fn period(&self, clock: Clock) -> Result<Period> {
        let time = |text: &Option<String>, option| text.as_deref().map(|text| clock.parse(text, option)).transpose();
        let (since, until) = (time(&self.since, "--since")?, time(&self.until, "--until")?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::invalid("--since is later than --until"));
        }
        Ok(Period { since, until })
    }

    /// `None` unless buckets have a width.
    pub(crate) fn buckets(&self, clock: Clock) -> Result<Option<Buckets>> {
        let Some(Per::Every(width)) = self.per else { return Ok(None) };
        Buckets::new(clock, width, self.origin.as_deref()).map(Some)
    }
}
