//! The special functions that gamma and von Mises distributions need.

use std::f64::consts::TAU;

/// `ln x - digamma(x)`, which falls from infinity to 0. It is computed as one, since the two nearly cancel.
pub fn log_minus_digamma(x: f64) -> f64 {
    let (mut far, mut sum) = (x, 0.0);
    while far < 20.0 {
        sum += far.recip();
        far += 1.0;
    }
    let square = far.powi(-2);
    let series = [1.0 / 132.0, -1.0 / 240.0, 1.0 / 252.0, -1.0 / 120.0, 1.0 / 12.0];
    sum + (x / far).ln() + 0.5 / far + series.into_iter().fold(0.0, |tail, term| (tail + term) * square)
}

/// The modified Bessel function of the first kind, of `order` 0 or 1, times `e^-x`.
pub fn scaled_bessel(order: f64, x: f64) -> f64 {
    let series =
        |terms: u32, ratio: &dyn Fn(f64) -> f64| (1..terms).rev().fold(1.0, |tail, k| 1.0 + ratio(k.into()) * tail);
    if x < 30.0 {
        (-x).exp() * (x / 2.0).powf(order) * series(60, &|k| x * x / (4.0 * k * (k + order)))
    } else {
        series(20, &|k| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k * x)) / (TAU * x).sqrt()
    }
}

/// Where a rising function reaches `target`, from about 1e-13 to 1e13.
pub fn invert(rising: impl Fn(f64) -> f64, target: f64) -> f64 {
    let (mut low, mut high) = (-30.0, 30.0);
    for _ in 0..56 {
        let middle = f64::midpoint(low, high);
        if rising(middle.exp()) < target { low = middle } else { high = middle }
    }
    f64::exp(high)
}
