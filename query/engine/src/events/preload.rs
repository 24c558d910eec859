//! Scattered pages are read mostly from main memory.

/// Loads the values in a loop that does nothing else, so that the waits for them overlap.
#[inline]
pub(super) fn preload<T: Copy>(values: impl Iterator<Item = T>) {
    values.for_each(|value| _ = std::hint::black_box(value));
}
