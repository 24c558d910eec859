//! The match so far, and the two traits through which conditions look at it.

use std::ops::Range;

use markhive_types::Result;

use crate::window::moved;
use crate::{Search, Variable, Variables};

/// An aggregate's value over some rows, or a handle to it. Equal states must have equal futures.
pub type State = [u64; 2];

/// The parts of conditions that are not in the bitmaps.
pub trait Expr {
    /// Whether `scene.row()`, which has passed the variable's bitmap, passes the rest of its condition. It is asked
    /// only about variables that have [`crate::Needs`].
    fn holds(&mut self, variable: Variable, scene: &Scene, aggregates: &mut impl Aggregate) -> Result<bool>;
}

/// The aggregates in conditions. No state is kept from one call of [`crate::Matcher::advance`] to the next.
pub trait Aggregate {
    fn empty(&mut self, aggregate: usize) -> State;

    /// The state after one more row. The old state must stay usable.
    fn add(
        &mut self,
        aggregate: usize,
        state: State,
        row: usize,
        variable: Variable,
        match_number: u64,
    ) -> Result<State>;

    /// Says that no state given so far, other than an empty one, will be used again.
    fn forget(&mut self);
}

/// A pointer, whose variables have become an index into `Scene::members`, or `None` if they are all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub set: Option<usize>,
    pub from_last: bool,
    pub logical: usize,
    pub physical: isize,
}

/// What a row of one variable is added to.
#[derive(Clone, Default)]
struct Memberships {
    sets: Vec<usize>,
    aggregates: Vec<usize>,
}

/// The match so far. The row under test counts as part of it.
#[derive(Clone)]
pub struct Scene {
    pub(crate) routes: Vec<Route>,
    memberships: Vec<Memberships>,
    pub(crate) partition: Range<usize>,
    pub(crate) start: usize,
    pub(crate) number: u64,
    pub(crate) labels: Vec<Variable>,
    /// The rows of each set of variables. Like the labels and states they are stacks, so a step back is a pop.
    members: Vec<Vec<u32>>,
    states: Vec<Vec<State>>,
}

impl Scene {
    /// The row under test.
    #[inline]
    pub fn row(&self) -> usize {
        self.start + self.labels.len() - 1
    }

    /// The row of one of the search's pointers, if there is one in the partition.
    #[inline(always)]
    pub fn pointer(&self, pointer: usize) -> Option<usize> {
        let route = &self.routes[pointer];
        let count = self.count(route.set);
        if route.logical >= count {
            return None;
        }
        let row = self.member(route.set, if route.from_last { count - 1 - route.logical } else { route.logical });
        if route.physical == 0 { Some(row) } else { moved(row, route.physical, &self.partition) }
    }

    /// `None` for a row outside the match so far.
    #[inline]
    pub fn label_at(&self, row: usize) -> Option<Variable> {
        self.labels.get(row.wrapping_sub(self.start)).copied()
    }

    #[inline]
    pub fn aggregate(&self, aggregate: usize) -> State {
        let states = &self.states[aggregate];
        states[states.len() - 1]
    }

    /// Counts from 1 in each partition.
    #[inline]
    pub fn match_number(&self) -> u64 {
        self.number
    }

    pub(crate) fn new(search: &Search) -> Self {
        let mut sets: Vec<&Variables> = Vec::new();
        let mut routes = Vec::new();
        for pointer in &search.pointers {
            let set = (pointer.variables.iter().len() < search.variables).then(|| {
                sets.iter().position(|&set| *set == pointer.variables).unwrap_or_else(|| {
                    sets.push(&pointer.variables);
                    sets.len() - 1
                })
            });
            routes.push(Route {
                set,
                from_last: pointer.from_last,
                logical: pointer.logical,
                physical: pointer.physical,
            });
        }
        let mut memberships = vec![Memberships::default(); search.variables];
        for (set, variables) in sets.iter().enumerate() {
            variables.iter().for_each(|variable| memberships[usize::from(variable)].sets.push(set));
        }
        for (aggregate, variables) in search.aggregates.iter().enumerate() {
            variables.iter().for_each(|variable| memberships[usize::from(variable)].aggregates.push(aggregate));
        }
        let (members, states) = (vec![Vec::new(); sets.len()], vec![Vec::new(); search.aggregates.len()]);
        Self { routes, memberships, partition: 0..0, start: 0, number: 1, labels: Vec::new(), members, states }
    }

    #[inline]
    pub(crate) fn count(&self, set: Option<usize>) -> usize {
        set.map_or(self.labels.len(), |set| self.members[set].len())
    }

    #[inline]
    pub(crate) fn member(&self, set: Option<usize>, index: usize) -> usize {
        set.map_or(self.start + index, |set| self.members[set][index] as usize)
    }

    pub(crate) fn is_in(&self, set: Option<usize>, variable: Variable) -> bool {
        set.is_none_or(|set| self.memberships[usize::from(variable)].sets.contains(&set))
    }

    /// The most memory that one row of a match takes.
    pub(crate) fn bytes_per_row(&self) -> usize {
        let bytes = |of: &Memberships| of.sets.len() * size_of::<u32>() + of.aggregates.len() * size_of::<State>();
        size_of::<Variable>() + self.memberships.iter().map(bytes).max().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn begin(&mut self, start: usize, number: u64, aggregates: &mut impl Aggregate) {
        (self.start, self.number) = (start, number);
        self.labels.clear();
        self.members.iter_mut().for_each(Vec::clear);
        for (aggregate, states) in self.states.iter_mut().enumerate() {
            states.clear();
            states.push(aggregates.empty(aggregate));
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, variable: Variable, aggregates: &mut impl Aggregate) -> Result<()> {
        let row = self.start + self.labels.len();
        self.labels.push(variable);
        let memberships = &self.memberships[usize::from(variable)];
        for &set in &memberships.sets {
            self.members[set].push(row as u32);
        }
        for &aggregate in &memberships.aggregates {
            let state = aggregates.add(aggregate, self.aggregate(aggregate), row, variable, self.number)?;
            self.states[aggregate].push(state);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) {
        let Some(variable) = self.labels.pop() else { return };
        let memberships = &self.memberships[usize::from(variable)];
        for &set in &memberships.sets {
            self.members[set].pop();
        }
        for &aggregate in &memberships.aggregates {
            self.states[aggregate].pop();
        }
    }
}
