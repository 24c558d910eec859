//! The memory of a table's states.
//!
//! A wide table of sums is mostly zeros, and most of its cost is the system's, in handing over fresh pages. So it asks
//! for huge ones, which come zeroed, and then becomes the result without a copy.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use memmap2::MmapMut;

pub const HUGE_PAGE: usize = 2 << 20;

/// A list of states, which begin as those of no rows.
pub trait States: DerefMut<Target = [Self::State]> {
    type State;

    fn empty(count: usize) -> Self;
}

impl<S: Clone + Default> States for Vec<S> {
    type State = S;

    fn empty(count: usize) -> Self {
        vec![S::default(); count]
    }
}

/// States that are plain numbers. There may be more than were asked for.
pub enum Numbers<T> {
    Few(Vec<T>),
    Many(MmapMut, PhantomData<T>),
}

impl<T: Pod> States for Numbers<T> {
    type State = T;

    fn empty(count: usize) -> Self {
        let bytes = count * size_of::<T>();
        let mapped = (4 * bytes >= 3 * HUGE_PAGE).then(|| huge_pages(bytes)).flatten();
        mapped.map_or_else(|| Self::Few(vec![T::zeroed(); count]), |pages| Self::Many(pages, PhantomData))
    }
}

fn huge_pages(bytes: usize) -> Option<MmapMut> {
    let pages = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).ok()?;
    // Both are only hints. Without the second, a page that is read before it is written would fault twice.
    #[cfg(target_os = "linux")]
    for advice in [memmap2::Advice::HugePage, memmap2::Advice::PopulateWrite] {
        let _ = pages.advise(advice);
    }
    Some(pages)
}

impl<T: Pod> Deref for Numbers<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Few(numbers) => numbers,
            Self::Many(pages, _) => bytemuck::cast_slice(pages),
        }
    }
}

impl<T: Pod> DerefMut for Numbers<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Few(numbers) => numbers,
            Self::Many(pages, _) => bytemuck::cast_slice_mut(pages),
        }
    }
}

impl<T: ArrowNativeType> From<Numbers<T>> for ScalarBuffer<T> {
    fn from(numbers: Numbers<T>) -> Self {
        match numbers {
            Numbers::Few(numbers) => numbers.into(),
            Numbers::Many(pages, _) => Buffer::from(bytes::Bytes::from_owner(pages)).into(),
        }
    }
}
