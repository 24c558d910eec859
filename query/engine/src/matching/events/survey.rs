//! What a Markov stream records and an event stream does not: its names, and the gaps between its steps.

use markhive_types::{Names, Result, limits};

use super::names::{Numbering, is_one_of, name_at};
use super::rows::Source;
use crate::Condition;
use crate::input::Histogram;

/// The gaps between the rows of each entity.
#[derive(Clone, Copy)]
pub struct Gaps {
    /// The median of those that are not zero.
    pub usual: Option<i64>,
    /// The one gap, if they are all the same and not zero.
    pub even: Option<i64>,
}

impl Source {
    /// Just the `wanted` names, if `column` has them all. If not, those that it has and others to suggest.
    pub fn vocabulary(&self, column: usize, wanted: &Names) -> Result<Names> {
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

    pub fn gaps(&self) -> Result<Gaps> {
        if let Some(&gaps) = self.surveyed_gaps.get() {
            return Ok(gaps);
        }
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
        let gaps = Gaps { usual: histogram.median(), even: (smallest == largest && largest > 0).then_some(largest) };
        Ok(*self.surveyed_gaps.get_or_init(|| gaps))
    }
}
