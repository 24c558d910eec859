//! Which steps a job reports on, and the buckets that it sums them in.

use std::ops::Range;

use markhive_types::time::{Buckets, Clock, Duration};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::MarkovStream;
use crate::matching::Selection;
use crate::narrowing::{Narrowing, Period};

/// Some of a stream's steps. By default, all. Times are text, since their meaning depends on the stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// Only these entities, or all if there are none.
    pub entities: Vec<String>,
    /// Only steps at this time or later.
    pub since: Option<String>,
    /// Only steps before this time.
    pub until: Option<String>,
}

impl Scope {
    /// Those of the steps that `narrowing` leaves.
    pub(crate) fn select(&self, stream: &MarkovStream, mut narrowing: Narrowing) -> Result<Selection> {
        let period = Period::parse(self.since.as_deref(), self.until.as_deref(), stream.clock())?;
        narrowing.period = narrowing.period.within(period);
        Selection::new(stream, &self.entities, &narrowing)
    }
}

/// The buckets that a job sums over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Per {
    /// One bucket for each entity.
    All,
    Every(Duration),
}

impl std::str::FromStr for Per {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") { Ok(Self::All) } else { text.parse().map(Self::Every) }
    }
}

impl Per {
    /// `None` unless buckets have a width.
    pub(crate) fn buckets(per: Option<Self>, origin: Option<&str>, clock: Clock) -> Result<Option<Buckets>> {
        match per {
            Some(Self::Every(width)) => Buckets::new(clock, width, origin).map(Some),
            _ if origin.is_some() => {
                Err(Error::invalid("--origin moves the edges of buckets").fix("give their width too, as in --per 1d"))
            }
            _ => Ok(None),
        }
    }
}

/// One entity's selected steps in one bucket.
#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    pub entity: usize,
    pub times: Range<i64>,
    /// Never empty.
    pub positions: Range<u64>,
}

impl MarkovStream {
    /// How long a step that ends a run lasts: the usual gap, but only until the entity's next step.
    pub(crate) fn last_step_duration(&self, position: u64, time: i64) -> Result<i64> {
        let usual = self.usual_gap().unwrap_or(1);
        if position + 1 == self.entity_steps(self.entity_at(position)).end {
            return Ok(usual);
        }
        Ok(usual.min(self.time_at(position + 1)?.saturating_sub(time)))
    }

    /// Cuts `positions` at the edges of entities and of `buckets`.
    pub(crate) fn buckets(
        &self,
        mut positions: Range<u64>,
        buckets: Option<Buckets>,
    ) -> impl Iterator<Item = Result<Bucket>> {
        std::iter::from_fn(move || {
            let bucket = (!positions.is_empty()).then(|| self.first_bucket(positions.clone(), buckets))?;
            positions.start = bucket.as_ref().map_or(positions.end, |bucket| bucket.positions.end);
            Some(bucket)
        })
    }

    fn first_bucket(&self, positions: Range<u64>, buckets: Option<Buckets>) -> Result<Bucket> {
        let entity = self.entity_at(positions.start);
        let own = positions.start..positions.end.min(self.entity_steps(entity).end);
        let start = self.time_at(own.start)?;
        let (times, end) = match buckets {
            None => (start..self.time_at(own.end - 1)?.saturating_add(self.usual_gap().unwrap_or(1)), own.end),
            Some(buckets) => {
                let times = buckets.containing(start);
                // The last bucket of all also holds its own end, since no later time can be written.
                let is_last = times.end == i64::MAX && buckets.containing(i64::MAX) == times;
                let end = if is_last { own.end } else { self.first_at_or_after(own.clone(), times.end)? };
                (times, end.max(own.start + 1))
            }
        };
        Ok(Bucket { entity, times, positions: own.start..end })
    }
}
