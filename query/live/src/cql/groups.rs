//! The groups of a grouping, and their aggregates.

use arrow::array::{ArrayRef, RecordBatch};
use markhive_types::Result;
use markhive_windows::{Fold, Leaving, Partial, Running};
use serde::{Deserialize, Serialize};

use super::changes::{Move, batch};
use super::members::Members;
use super::query::{Grouping, evaluate, key_table};
use crate::KeyTable;

/// A group is known by its key's id, which is also the tag of its row in the result.
#[derive(Serialize, Deserialize)]
pub struct Groups {
    keys: KeyTable,
    /// How many members each has.
    sizes: Vec<u64>,
    statistics: Vec<Running>,
    members: Option<Members>,
    /// Groups that have been empty since the last [`Self::tidy`].
    idle: Vec<u32>,
    /// The groups that have been noted, and each statistic's state for them.
    #[serde(skip)]
    noted: (Vec<u32>, Vec<Vec<Partial>>),
}

/// Rows that are about to enter.
pub struct Entrants {
    pub groups: Vec<u32>,
    /// Each statistic's state for each row.
    singles: Vec<Vec<Partial>>,
    /// The number of the first among the members' arguments.
    first: u32,
}

impl Groups {
    pub fn new(grouping: &Grouping) -> Result<Self> {
        let folds = grouping.aggregates.iter().filter_map(|aggregate| Fold::of(aggregate.as_ref()));
        Ok(Self {
            keys: key_table(&grouping.keys)?,
            sizes: Vec::new(),
            statistics: folds.map(|fold| Running::new(fold, grouping.leaving)).collect(),
            members: (!grouping.has_only_statistics()).then(|| Members::new(grouping)),
            idle: Vec::new(),
            noted: Default::default(),
        })
    }

    /// Whether it must know which row is which.
    pub fn needs_tags(grouping: &Grouping) -> bool {
        grouping.leaving != Leaving::Together || !grouping.has_only_statistics()
    }

    /// Every group's number is less than this.
    pub fn slots(&self) -> usize {
        self.sizes.len()
    }

    pub fn folds(&self) -> impl Iterator<Item = Fold> {
        self.statistics.iter().map(Running::fold)
    }

    /// Each row's group, and each statistic's argument.
    pub fn classify(&mut self, grouping: &Grouping, rows: &RecordBatch) -> Result<(Vec<u32>, Vec<Option<ArrayRef>>)> {
        let groups = self.keys.ids(&evaluate(&grouping.keys, rows)?, rows.num_rows())?;
        self.sizes.resize(self.keys.slots(), 0);
        self.statistics.iter_mut().for_each(|statistic| statistic.grow(self.sizes.len()));
        let statistics = grouping.aggregates.iter().filter(|aggregate| aggregate.statistic().is_some());
        let values = statistics.map(|statistic| statistic.arguments().first().map(|of| of.evaluate(rows)).transpose());
        Ok((groups, values.collect::<Result<_>>()?))
    }

    pub fn entrants(&mut self, grouping: &Grouping, rows: &RecordBatch) -> Result<Entrants> {
        let (groups, values) = self.classify(grouping, rows)?;
        let singles = self.folds().zip(values).map(|(fold, values)| fold.singles(values.as_ref(), groups.len()));
        let singles = singles.collect();
        let first = self.members.as_mut().map_or(Ok(0), |members| members.push(grouping, rows))?;
        Ok(Entrants { groups, singles, first })
    }

    /// Gives the row's seat in its group.
    #[inline]
    pub fn enter_row(&mut self, entrants: &Entrants, row: usize, tag: u32) -> u32 {
        let group = entrants.groups[row];
        if let Some(members) = &mut self.members {
            members.enter(group, tag, entrants.first + row as u32);
        }
        self.enter(group, |statistic| entrants.singles[statistic][row])
    }

    /// Adds a member that has this state for each statistic, and gives its seat.
    #[inline]
    pub fn enter(&mut self, group: u32, mut state: impl FnMut(usize) -> Partial) -> u32 {
        self.sizes[group as usize] += 1;
        let mut seat = 0;
        for (place, statistic) in self.statistics.iter_mut().enumerate() {
            seat = statistic.enter(group as usize, state(place));
        }
        seat
    }

    #[inline]
    pub fn leave(&mut self, group: u32, tag: u32, seat: u32) {
        if self.sizes[group as usize] == 1 {
            return self.clear(group);
        }
        self.sizes[group as usize] -= 1;
        self.statistics.iter_mut().for_each(|statistic| statistic.leave(group as usize, seat));
        self.members.iter_mut().for_each(|members| members.leave(group, tag));
    }

    #[inline]
    pub fn clear(&mut self, group: u32) {
        self.sizes[group as usize] = 0;
        self.statistics.iter_mut().for_each(|statistic| statistic.clear(group as usize));
        self.members.iter_mut().for_each(|members| members.clear(group));
        self.idle.push(group);
    }

    pub fn is_empty(&self, group: u32) -> bool {
        self.sizes[group as usize] == 0
    }

    /// The move that brings the result up to date with this group.
    #[inline]
    pub fn note(&mut self, grouping: &Grouping, group: u32, step: u32) -> Result<Move> {
        let enters = grouping.keeps_empty || !self.is_empty(group);
        if enters {
            let (groups, states) = &mut self.noted;
            groups.push(group);
            states.resize_with(self.statistics.len(), Vec::new);
            for (states, statistic) in states.iter_mut().zip(&self.statistics) {
                states.push(statistic.total(group as usize));
            }
            self.members.iter_mut().try_for_each(|members| members.note(grouping, group))?;
        }
        Ok(Move { step, tag: group, enters })
    }

    /// The rows of the moves that have been noted.
    pub fn take_rows(&mut self, grouping: &Grouping) -> Result<RecordBatch> {
        let (groups, states) = std::mem::take(&mut self.noted);
        let others = self.members.as_mut().map(|members| members.take_values(grouping)).transpose()?;
        let (mut others, mut states) = (others.into_iter().flatten(), states.into_iter());
        let mut columns = self.keys.columns(&groups)?;
        for aggregate in &grouping.aggregates {
            match Fold::of(aggregate.as_ref()) {
                Some(fold) => columns.push(fold.finish(&states.next().unwrap_or_default(), aggregate.data_type())?),
                None => columns.extend(others.next()),
            }
        }
        batch(&grouping.schema, columns, groups.len())
    }

    /// Has the next [`Self::tidy`] look at these groups too.
    pub fn suspect(&mut self, groups: &[u32]) {
        self.idle.extend_from_slice(groups);
    }

    /// Forgets the keys of empty groups, unless they are `awaited`.
    pub fn tidy(&mut self, grouping: &Grouping, awaited: impl Fn(u32) -> bool) {
        for group in self.idle.drain(..) {
            if !grouping.keeps_empty && self.sizes[group as usize] == 0 && !awaited(group) {
                self.keys.free(group);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let statistics: usize = self.statistics.iter().map(Running::bytes).sum();
        self.keys.bytes() + 12 * self.sizes.len() + statistics + self.members.as_ref().map_or(0, Members::bytes)
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        self.sizes = saved.sizes;
        self.statistics.iter_mut().zip(saved.statistics).for_each(|(statistic, saved)| statistic.restore(saved));
        self.members.iter_mut().zip(saved.members).try_for_each(|(members, saved)| members.restore(saved))?;
        self.keys.restore(saved.keys)
    }
}
