//! Arithmetic on logarithms of probabilities.

/// Turns log scores into probabilities, and returns the log of their sum.
pub(crate) fn leave_logs<T>(items: &mut [T], value: impl Fn(&mut T) -> &mut f64) -> f64 {
    let peak = items.iter_mut().map(&value).fold(f64::MIN, |peak, score| peak.max(*score));
    let mut sum = 0.0;
    for score in items.iter_mut().map(&value) {
        *score = (*score - peak).exp();
        sum += *score;
    }
    items.iter_mut().map(&value).for_each(|p| *p /= sum);
    peak + sum.ln()
}
