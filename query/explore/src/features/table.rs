//! A state for each feature of each event in a batch. Rows go to leaves, and the other features merge those.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use fearless_simd::{Level, dispatch};

use super::states::{Numbers, States};
use super::{Cell, Space};

/// It is held column by column, so that a roll-up runs along whole columns and the result needs no transposing.
pub struct Table<L> {
    space: Arc<Space>,
    /// The length of a column.
    events: usize,
    /// A column for each feature, one for the totals, and one for the rows that count nowhere.
    states: Option<L>,
}

/// A batch's states, column after column.
pub struct Finished<L> {
    pub states: L,
    /// Where the totals begin, and then each feature.
    pub starts: Vec<usize>,
}

/// One event's states.
pub struct Event<'a, S> {
    pub states: &'a mut [S],
    stride: usize,
    total: usize,
}

impl<L: States> Table<L> {
    pub fn new(space: Arc<Space>) -> Self {
        Self { events: space.batch_events(), space, states: None }
    }

    /// A row in no feature goes straight to the total.
    #[inline]
    pub fn event(&mut self, event: usize) -> Event<'_, L::State> {
        let states = self.states.get_or_insert_with(|| L::empty(self.space.columns() * self.events, &self.space.spare));
        Event { states: &mut states[event..], stride: self.events, total: self.space.names().len() }
    }

    /// Rolls up the first `events`, and leaves the table empty.
    pub fn finish(&mut self, events: usize, merge: impl Fn(&L::State, &L::State) -> L::State) -> Finished<L> {
        let mut states =
            self.states.take().unwrap_or_else(|| L::empty(self.space.columns() * self.events, &self.space.spare));
        dispatch!(Level::new(), _ => self.roll_up(&mut states, events, merge));
        let total = self.space.names().len();
        Finished { states, starts: [total].into_iter().chain(0..total).map(|feature| feature * self.events).collect() }
    }

    #[inline(always)]
    fn roll_up<S>(&self, states: &mut [S], events: usize, merge: impl Fn(&S, &S) -> S) {
        let column = |feature: usize| feature * self.events..feature * self.events + events;
        let total = (self.space.names().len(), vec![self.space.root]);
        for (whole, shares) in self.space.merges.iter().chain([&total]) {
            for &share in shares {
                let [whole, share] =
                    states.get_disjoint_mut([column(*whole), column(share)]).expect("no feature is a share of itself");
                for (whole, share) in whole.iter_mut().zip(share) {
                    *whole = merge(whole, share);
                }
            }
        }
    }
}

impl<S> Event<'_, S> {
    /// Where a cell's state is among `states`.
    #[inline]
    pub fn place(&self, cell: Cell) -> usize {
        cell.leaf().unwrap_or(self.total + usize::from(!cell.is_kept())) * self.stride
    }

    #[inline]
    pub fn state(&mut self, cell: Cell) -> &mut S {
        &mut self.states[self.place(cell)]
    }
}

impl<S: ArrowNativeType> Finished<Numbers<S>> {
    /// The totals and the features of so many events. They share one buffer.
    pub fn columns<T: ArrowPrimitiveType<Native = S>>(self, events: usize) -> Vec<ArrayRef> {
        let all = ScalarBuffer::from(self.states);
        let column = |&start: &usize| Arc::new(PrimitiveArray::<T>::new(all.slice(start, events), None)) as ArrayRef;
        self.starts.iter().map(column).collect()
    }
}
