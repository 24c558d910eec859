//! Bitmaps as slices of words.

use std::ops::Range;

#[inline]
pub fn get(bits: &[u64], at: usize) -> bool {
    bits[at / 64] >> (at % 64) & 1 == 1
}

pub fn set(bits: &mut [u64], at: usize) {
    bits[at / 64] |= 1 << (at % 64);
}

/// The first set bit in a range.
#[inline]
pub fn first_in(bits: &[u64], range: Range<usize>) -> Option<usize> {
    let mut at = range.start;
    while at < range.end {
        let word = bits[at / 64] >> (at % 64);
        if word != 0 {
            return Some(at + word.trailing_zeros() as usize).filter(|&found| found < range.end);
        }
        at = (at | 63) + 1;
    }
    None
}

/// The last set bit in a range.
#[inline]
pub fn last_in(bits: &[u64], range: Range<usize>) -> Option<usize> {
    let mut end = range.end;
    while end > range.start {
        let at = end - 1;
        let word = bits[at / 64] << (63 - at % 64);
        if word != 0 {
            return Some(at - word.leading_zeros() as usize).filter(|&found| found >= range.start);
        }
        end = at & !63;
    }
    None
}

/// The set bits of a word, lowest first.
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    (0..word.count_ones()).map(move |_| {
        let at = word.trailing_zeros() as usize;
        word &= word - 1;
        at
    })
}

/// Sets the bit of each item that passes.
#[inline]
pub fn mark<T: Copy>(bits: &mut [u64], items: &[T], passes: impl Fn(T) -> bool) {
    for (word, items) in bits.iter_mut().zip(items.chunks(64)) {
        // The tests vectorise into bytes, and one product gathers eight bytes into bits.
        let mut bytes = [0u8; 64];
        bytes.iter_mut().zip(items).for_each(|(byte, &item)| *byte = u8::from(passes(item)));
        for (at, &eight) in bytes.as_chunks().0.iter().enumerate() {
            *word |= (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * at);
        }
    }
}

/// A range, cut where words begin.
pub fn by_word(range: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
    let words = range.start / 64..range.end.div_ceil(64);
    words.map(move |word| (word, range.start.max(word * 64)..range.end.min(word * 64 + 64)))
}
