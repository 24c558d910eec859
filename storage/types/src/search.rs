//! Searches in what is sorted.

/// The first of `start..end` that is not `before`, or else `end`. The nearer it is, the sooner it is found.
#[inline]
pub fn gallop(mut start: usize, mut end: usize, before: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while start + step <= end && before(start + step - 1) {
        start += step;
        step *= 2;
    }
    end = end.min(start + step - 1);
    while start < end {
        let middle = start.midpoint(end);
        if before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
