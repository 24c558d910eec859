//! The memory of a table's states. Numbers become the result without a copy.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;

use super::pages::{HUGE_PAGE, Page, SparePages};

/// A list of states, which begin as those of no rows.
pub trait States: DerefMut<Target = [Self::State]> {
    type State;

    fn empty(count: usize, spare: &SparePages) -> Self;
}

impl<S: Clone + Default> States for Vec<S> {
    type State = S;

    fn empty(count: usize, _: &SparePages) -> Self {
        vec![S::default(); count]
    }
}

/// States that are plain numbers. There may be more than were asked for.
pub enum Numbers<T> {
    Allocated(Vec<T>),
    Paged(Page, PhantomData<T>),
}

impl<T: Pod> States for Numbers<T> {
    type State = T;

    fn empty(count: usize, spare: &SparePages) -> Self {
        let fills_a_page = (HUGE_PAGE / 4 * 3..=HUGE_PAGE).contains(&(count * size_of::<T>()));
        let page = fills_a_page.then(|| spare.zeroed()).flatten();
        page.map_or_else(|| Self::Allocated(vec![T::zeroed(); count]), |page| Self::Paged(page, PhantomData))
    }
}

impl<T: Pod> Deref for Numbers<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Allocated(numbers) => numbers,
            Self::Paged(page, _) => bytemuck::cast_slice(page.as_ref()),
        }
    }
}

impl<T: Pod> DerefMut for Numbers<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Allocated(numbers) => numbers,
            Self::Paged(page, _) => bytemuck::cast_slice_mut(page.as_mut()),
        }
    }
}

impl<T: ArrowNativeType> From<Numbers<T>> for ScalarBuffer<T> {
    fn from(numbers: Numbers<T>) -> Self {
        match numbers {
            Numbers::Allocated(numbers) => numbers.into(),
            Numbers::Paged(page, _) => Buffer::from(bytes::Bytes::from_owner(page)).into(),
        }
    }
}
