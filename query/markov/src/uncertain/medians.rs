//! The few values of a distribution that stand best for all of it.

use std::ops::Range;

use markhive_types::{Context, Result};

/// The positions of the `count` values that minimise the expected distance to the nearest of them. Values rise.
pub fn medians(masses: &[(i64, f64)], count: usize, context: &Context) -> Result<Vec<usize>> {
    let size = masses.len();
    if count >= size {
        return Ok((0..size).collect());
    }
    context.afford((count + 8) * size * 2 * size_of::<u32>(), "choosing so many typical scores")?;
    let value = |at: usize| masses[at].0.abs_diff(masses[0].0) as f64;
    let mut before = vec![(0.0, 0.0)];
    for (at, &(_, p)) in masses.iter().enumerate() {
        before.push((before[at].0 + p, before[at].1 + p * value(at)));
    }
    // The expected distance of the values `first..=last` to the one at `end`, which is the first or the last.
    let distance = |first: usize, last: usize, end: usize| {
        let (low, high): ((f64, f64), (f64, f64)) = (before[first], before[last + 1]);
        (high.1 - low.1 - (high.0 - low.0) * value(end)).abs()
    };
    // With each median in turn, the least cost of the values up to each: if it is that median, and if it is anywhere.
    let (mut as_median, mut covered) = (vec![0.0; size], vec![0.0; size]);
    let mut choices = Vec::new();
    for earlier in 0..count {
        context.check_cancelled()?;
        let (mut first_served, mut median_of) = (vec![0; size], vec![0; size]);
        let firsts = if earlier == 0 { 0..1 } else { earlier..size };
        let cost = |first: usize, at: usize| covered[first.saturating_sub(1)] + distance(first, at, at);
        minimise(earlier..size, firsts, &cost, &mut as_median, &mut first_served);
        let cost = |median: usize, at: usize| as_median[median] + distance(median, at, median);
        minimise(earlier..size, earlier..size, &cost, &mut covered, &mut median_of);
        choices.push((first_served, median_of));
    }
    let (mut chosen, mut end) = (Vec::new(), size);
    for (first_served, median_of) in choices.iter().rev() {
        let median = median_of[end - 1] as usize;
        chosen.push(median);
        end = first_served[median] as usize;
    }
    chosen.reverse();
    Ok(chosen)
}

/// Finds, for each of `places`, the option no later than it that costs least. A later place never has an earlier one.
fn minimise(
    places: Range<usize>,
    options: Range<usize>,
    cost: &impl Fn(usize, usize) -> f64,
    costs: &mut [f64],
    choices: &mut [u32],
) {
    if places.is_empty() {
        return;
    }
    let place = places.start.midpoint(places.end);
    let mut best = (f64::INFINITY, options.start);
    for option in options.start..options.end.min(place + 1) {
        let own = cost(option, place);
        if own < best.0 {
            best = (own, option);
        }
    }
    (costs[place], choices[place]) = (best.0, best.1 as u32);
    minimise(places.start..place, options.start..best.1 + 1, cost, costs, choices);
    minimise(place + 1..places.end, best.1..options.end, cost, costs, choices);
}
