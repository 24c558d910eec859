//! Putting rows on a grid of even steps.
//!
//! Invariant: a step is labelled with its start, and depends only on rows from before its end.

mod gather;
mod sensors;
mod size;
mod walk;

use markhive_hmm::Column;
use markhive_types::Result;
use markhive_types::time::{Buckets, Duration, Tz, Width};
use rustc_hash::FxHashMap;

use super::History;
use super::intake::Raw;
use super::log::Log;
use super::prepared::Runs;
use crate::write::MaxGap;
pub use gather::Gatherer;
pub use size::MOST_IN_A_GAP;
use walk::Walk;
pub use walk::open_from;

pub struct Grid {
    pub buckets: Buckets,
    pub width: i64,
    pub max_gap: Option<MaxGap>,
}

impl Grid {
    pub fn new(raw: &Raw, step: Duration, start: Option<&str>, max_gap: Option<MaxGap>) -> Result<Self> {
        let clock = raw.input.clock;
        let width = clock.span(step, "--step")?;
        let buckets = if raw.was_numbered {
            let start = start.map_or(Ok(0), |start| clock.parse(start, "--start"))?;
            Buckets::aligned(Tz::UTC, Width::Fixed(width), start)?
        } else {
            Buckets::new(clock, step, start)?
        };
        Ok(Self { buckets, width, max_gap })
    }

    /// Whether a row at `time` starts a run, after rows that reach as far as `reach`. A `run` column has the last
    /// word, but nothing parts rows that share a step.
    pub fn breaks(&self, reach: i64, time: i64, has_new_label: Option<bool>) -> bool {
        let is_long = || matches!(self.max_gap, Some(MaxGap::Gap(max)) if time.saturating_sub(reach) > max);
        has_new_label.unwrap_or_else(is_long) && self.buckets.containing(time).start > reach
    }

    /// The steps, and what each entity carries over to an append.
    pub fn fill(
        &self,
        raw: &Raw,
        columns: &[Column],
        blank: &Gatherer,
        history: History,
        runs: &mut Runs,
    ) -> Result<(Log, FxHashMap<String, Vec<u8>>)> {
        size::check(self, raw, history)?;
        raw.input.context.stage("Making steps", None);
        let mut walk = Walk::new(self, raw, columns, blank, runs);
        let (mut carries, mut bytes) = (FxHashMap::default(), 0);
        for &entity in &raw.entities {
            if let Some(carry) = walk.entity(entity, history)? {
                bytes += carry.len();
                raw.input.context.afford(bytes, "the state of the grid for every entity")?;
                carries.insert(raw.input.entity_name(entity).to_owned(), carry);
            }
        }
        Ok((walk.finish()?, carries))
    }
}
