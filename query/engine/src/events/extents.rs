//! The least and the greatest key of every few rows of a page of numbers, so that a search looks at few of its rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};

use super::preload::preload;
use crate::Comparison;

const WORD_ROWS: usize = 64;
/// In a line of the processor's cache.
const LINE_KEYS: usize = 8;

/// Is in the order of SQL, where the two zeros are equal, and every NaN is the greatest number.
pub(super) fn float_order(number: f64) -> i64 {
    let bits = if number.is_nan() { i64::MAX } else { (number + 0.0).to_bits() as i64 };
    bits ^ (bits >> 63 & i64::MAX)
}

fn integers(page: &ArrayRef) -> Cow<'_, ScalarBuffer<i64>> {
    let converted = || Some(cast(page, &DataType::Int64).ok()?.as_primitive::<Int64Type>().values().clone());
    let own = page.as_primitive_opt::<Int64Type>().map(|own| Cow::Borrowed(own.values()));
    own.unwrap_or_else(|| Cow::Owned(converted().unwrap_or_default()))
}

/// Two keys for each word of rows. Whatever lies under a null counts too.
pub(super) fn extents(page: &ArrayRef) -> ArrayRef {
    fn measure<T: Copy>(values: &[T], key: impl Fn(T) -> i64) -> Vec<i64> {
        let widen = |[least, greatest]: [i64; 2], &value: &T| [least.min(key(value)), greatest.max(key(value))];
        values.chunks(WORD_ROWS).flat_map(|word| word.iter().fold([i64::MAX, i64::MIN], widen)).collect()
    }
    Arc::new(Int64Array::from(match page.as_primitive_opt::<Float64Type>() {
        Some(floats) => measure(floats.values(), float_order),
        None => measure(&integers(page), |integer| integer),
    }))
}

/// Readies some pages' extents for [`search`].
pub(super) fn preload_extents(pages: &[ArrayRef]) {
    let keys: Vec<&[i64]> = pages.iter().map(|page| page.as_primitive::<Int64Type>().values().as_ref()).collect();
    keys.into_iter().for_each(|keys| preload(keys.chunks(LINE_KEYS).map(|line| line[0])));
}

/// The rows whose keys compare so with `key`. A null may pass or not.
pub(super) fn search(page: &ArrayRef, extents: &ArrayRef, comparison: Comparison, key: i64) -> BooleanBuffer {
    let (low, high, is_negated) = match comparison {
        Comparison::Equal => (key, key, false),
        Comparison::NotEqual => (key, key, true),
        Comparison::Less => (key, i64::MAX, true),
        Comparison::LessOrEqual => (i64::MIN, key, false),
        Comparison::Greater => (i64::MIN, key, true),
        Comparison::GreaterOrEqual => (key, i64::MAX, false),
    };
    let extents = extents.as_primitive::<Int64Type>().values();
    let mut words = match page.as_primitive_opt::<Float64Type>() {
        Some(floats) => between(floats.values(), float_order, extents, low, high),
        None => between(&integers(page), |integer| integer, extents, low, high),
    };
    if is_negated {
        words.iter_mut().for_each(|word| *word = !*word);
    }
    BooleanBuffer::new(words.into(), 0, page.len())
}

fn between<T: Copy>(values: &[T], key: impl Fn(T) -> i64, extents: &[i64], low: i64, high: i64) -> Vec<u64> {
    let test = |(word, &[least, greatest]): (&[T], &[i64; 2])| {
        if greatest < low || high < least {
            0
        } else if low <= least && greatest <= high {
            u64::MAX
        } else {
            preload(word.chunks(LINE_KEYS).map(|line| line[0]));
            let passes = |value: T| key(value).wrapping_sub(low) as u64 <= high.abs_diff(low);
            word.iter().rfold(0, |bits, &value| bits << 1 | u64::from(passes(value)))
        }
    };
    values.chunks(WORD_ROWS).zip(extents.as_chunks().0).map(test).collect()
}
