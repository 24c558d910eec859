//! Keys, which are bytes that sort as their values do, and sets of them. A text is its own key.

use std::ops::{Bound, Range};

/// Above every key: a number has eight bytes, and UTF-8 has no 0xFF.
const TOP: [u8; 9] = [0xFF; 9];

#[inline]
pub fn integer_key(value: i64) -> [u8; 8] {
    (value ^ i64::MIN).to_be_bytes()
}

/// Undoes [`integer_key`]. Bytes past the eighth are ignored, and missing ones count as zero.
#[inline]
pub fn key_integer(key: &[u8]) -> i64 {
    i64::from_be_bytes(std::array::from_fn(|index| key.get(index).copied().unwrap_or(0))) ^ i64::MIN
}

/// -0 has the key of 0, and every NaN has one key, above all numbers.
#[inline]
pub fn float_key(value: f64) -> [u8; 8] {
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    integer_key(if bits < 0 { bits ^ i64::MAX } else { bits })
}

/// The least bytes above `key`.
fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// A set of keys, and perhaps null. The default is empty.
#[derive(Clone, Debug, Default)]
pub struct KeySet {
    /// In order, apart, and none empty.
    pub(super) ranges: Vec<Range<Vec<u8>>>,
    pub null: bool,
}

impl KeySet {
    pub fn only_null() -> Self {
        Self { ranges: Vec::new(), null: true }
    }

    pub fn not_null() -> Self {
        Self::between(Bound::Unbounded, Bound::Unbounded)
    }

    pub fn between(lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Self {
        let start = match lower {
            Bound::Included(key) => key.to_vec(),
            Bound::Excluded(key) => successor(key),
            Bound::Unbounded => Vec::new(),
        };
        let end = match upper {
            Bound::Included(key) => successor(key),
            Bound::Excluded(key) => key.to_vec(),
            Bound::Unbounded => TOP.to_vec(),
        };
        Self { ranges: (start < end).then_some(start..end).into_iter().collect(), null: false }
    }

    pub fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for set in sets {
            all.ranges.extend(set.ranges);
            all.null |= set.null;
        }
        all.ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        all.ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches && next.end > kept.end {
                kept.end = std::mem::take(&mut next.end);
            }
            touches
        });
        all
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut ranges = Vec::new();
        for own in &self.ranges {
            let overlapping = other.ending_after(&own.start).iter().take_while(|range| range.start < own.end);
            let shared = |range: &Range<_>| (&own.start).max(&range.start).clone()..(&own.end).min(&range.end).clone();
            ranges.extend(overlapping.map(shared));
        }
        Self { ranges, null: self.null && other.null }
    }

    /// Whether some member lies from `least` to `greatest`.
    pub(super) fn meets(&self, least: &[u8], greatest: &[u8]) -> bool {
        self.ending_after(least).first().is_some_and(|range| range.start.as_slice() <= greatest)
    }

    fn ending_after(&self, key: &[u8]) -> &[Range<Vec<u8>>] {
        &self.ranges[self.ranges.partition_point(|range| range.end.as_slice() <= key)..]
    }
}
