//! Parts of a file that never move or leave, so that they can be borrowed while others are added.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytes::Bytes;

#[derive(Default)]
pub(super) struct Kept {
    /// Each range's number, from 1.
    numbers: Mutex<HashMap<Range<usize>, usize>>,
    /// Shelf `n` has the numbers from `2^n`.
    shelves: [OnceLock<Box<[OnceLock<Bytes>]>>; 32],
}

impl Kept {
    pub fn get(&self, range: Range<usize>, fetch: impl FnOnce() -> Option<Bytes>) -> Option<&[u8]> {
        let number = {
            let mut numbers = self.numbers.lock().unwrap_or_else(PoisonError::into_inner);
            let next = numbers.len() + 1;
            *numbers.entry(range).or_insert(next)
        };
        let first = 1 << number.ilog2();
        let shelf = self.shelves.get(number.ilog2() as usize)?.get_or_init(|| vec![OnceLock::new(); first].into());
        super::get_or_try(&shelf[number - first], fetch).map(|bytes| &bytes[..])
    }
}
