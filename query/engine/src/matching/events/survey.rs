//! What a Markov stream records and an event stream does not: its names, and the gaps between its steps.

use std::sync::{Arc, OnceLock};

use markhive_archive::StreamEntry;
use markhive_types::{Context, Names, Result, limits};
use serde::{Deserialize, Serialize};

use super::names::{Numbering, is_one_of, name_at};
use super::rows::Source;
use crate::input::Histogram;
use crate::{Condition, EventStream};

/// The gaps between the rows of each entity.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RowGaps {
    /// The median of those that are not zero.
    pub usual: Option<i64>,
    /// The one gap, if they are all the same and not zero.
    pub even: Option<i64>,
}

/// Where an excerpt's description of a stream has them.
const NOTE: &str = "gaps";

impl RowGaps {
    /// A partition cannot see the whole stream's gaps, so it is told.
    pub fn note_in(self, entry: &mut StreamEntry) {
        entry.details[NOTE] = serde_json::json!(self);
    }

    pub fn noted_in(entry: &StreamEntry) -> OnceLock<Self> {
        Self::deserialize(&entry.details[NOTE]).map(OnceLock::from).unwrap_or_default()
    }
}

/// The gaps of some entities.
#[derive(Serialize, Deserialize)]
pub struct GapSurvey {
    histogram: Histogram,
    smallest: i64,
    largest: i64,
}

impl GapSurvey {
    pub fn of(stream: &Arc<EventStream>, context: &Context) -> Result<Self> {
        Source::new(stream, context)?.survey_gaps()
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.histogram.merge(other.histogram);
        Self { smallest: self.smallest.min(other.smallest), largest: self.largest.max(other.largest), ..self }
    }

    pub fn gaps(&self) -> RowGaps {
        let is_even = self.smallest == self.largest && self.largest > 0;
        RowGaps { usual: self.histogram.median(), even: is_even.then_some(self.largest) }
    }
}

impl Source {
    /// Just the `wanted` names, if `column` has them all. If not, those that it has and others to suggest.
    pub fn vocabulary(&self, column: usize, wanted: &Names) -> Result<Names> {
        // The names were checked against the whole stream, and need not be in each partition.
        if self.stream.is_partition() {
            return Ok(wanted.clone());
        }
        let mut found = Names::default();
        for some in wanted.list().chunks(limits::STATES) {
            self.look_for(column, some.to_vec(), &mut found)?;
        }
        if found.list().len() < wanted.list().len() {
            self.add_others(column, &mut found)?;
        }
        Ok(found)
    }

    /// Reads no further than it must, and asks the indexes again whenever half the names have been found.
    fn look_for(&self, column: usize, mut missing: Vec<String>, found: &mut Names) -> Result<()> {
        'ask: while !missing.is_empty() {
            let (numbering, asked) = (Numbering::new(&missing.iter().collect()), missing.clone());
            for batch in self.read(vec![column], is_one_of(&self.stream.shape().schema, column, &asked))? {
                let mut seen = vec![false; asked.len() + 1];
                numbering.of(batch?.column(0)).into_iter().for_each(|number| seen[usize::from(number)] = true);
                for (name, _) in asked.iter().zip(seen).filter(|&(_, seen)| seen) {
                    found.intern(name);
                }
                missing.retain(|name| found.number(name).is_none());
                if 2 * missing.len() <= asked.len() {
                    continue 'ask;
                }
            }
            break;
        }
        Ok(())
    }

    fn add_others(&self, column: usize, names: &mut Names) -> Result<()> {
        let mut bytes = 0;
        for batch in self.read(vec![column], Condition::Anything)? {
            let batch = batch?;
            for name in (0..batch.num_rows()).filter_map(|row| name_at(batch.column(0), row)) {
                if names.list().len() >= limits::STATES || bytes > self.context.memory() / 16 {
                    return Ok(());
                }
                bytes += names.number(&name).map_or(name.len(), |_| 0);
                names.intern(&name);
            }
        }
        Ok(())
    }

    pub fn gaps(&self) -> Result<RowGaps> {
        if let Some(&gaps) = self.stream.gaps.get() {
            return Ok(gaps);
        }
        let gaps = self.survey_gaps()?.gaps();
        Ok(*self.stream.gaps.get_or_init(|| gaps))
    }

    fn survey_gaps(&self) -> Result<GapSurvey> {
        let (mut histogram, mut smallest, mut largest) = (Histogram::default(), i64::MAX, 0);
        let mut last: Option<(String, i64)> = None;
        for batch in self.read(self.columns(None), Condition::Anything)? {
            let batch = batch?;
            for (entity, rows) in self.entities(&batch)? {
                let mut previous = last.take().filter(|(name, _)| *name == entity).map(|(_, time)| time);
                for &time in &self.times(&batch)[rows] {
                    let Some(gap) = previous.replace(time).map(|previous| time.saturating_sub(previous)) else {
                        continue;
                    };
                    (smallest, largest) = (smallest.min(gap), largest.max(gap));
                    if gap > 0 {
                        histogram.add(gap);
                    }
                }
                last = previous.map(|time| (entity, time));
            }
        }
        Ok(GapSurvey { histogram, smallest, largest })
    }
}
