//! What the numbers in a file mean, and how a row of them becomes a distribution.

use markhive_types::limits::TOLERANCE;

/// How to read the numbers in marginals and transitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// They must sum to within 0.03 of 1, and are rescaled.
    #[default]
    Probabilities,
    /// Any weights that are not negative.
    Normalize,
    /// Natural logarithms of weights.
    Logits,
}

/// Why a row is no distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The value at this position is of no use, for the reason given.
    Value(usize, &'static str),
    Sum(f64),
}

/// Whether a difference is within the tolerance, as it was written in decimal before being rounded to `f32`.
pub fn is_tolerable(difference: f64) -> bool {
    difference.abs() <= TOLERANCE + 2.0 * f64::from(f32::EPSILON)
}

/// A number for a message, without the noise of binary fractions.
pub fn rounded(number: f64) -> f32 {
    number as f32
}

impl Weights {
    /// The value that means an impossible state.
    pub(super) fn nothing(self) -> f64 {
        if self == Self::Logits { f64::NEG_INFINITY } else { 0.0 }
    }

    /// Turns values into probabilities that sum to 1.
    #[inline]
    pub(super) fn rescale(self, values: &mut [f64]) -> Result<(), Fault> {
        let usable = self.nothing()..f64::INFINITY;
        if let Some(position) = values.iter().position(|value| !usable.contains(value)) {
            let reason = match values[position] {
                value if value.is_nan() => "empty or not a number",
                value if value.is_infinite() => "infinite",
                _ => "negative",
            };
            return Err(Fault::Value(position, reason));
        }
        if self != Self::Probabilities {
            // Relative to the largest, the sum can neither overflow nor vanish.
            let largest = values.iter().copied().fold(self.nothing(), f64::max);
            if largest == self.nothing() {
                return Err(Fault::Sum(0.0));
            }
            let relative = |value: f64| if self == Self::Logits { (value - largest).exp() } else { value / largest };
            values.iter_mut().for_each(|value| *value = relative(*value));
        }
        let sum = values.iter().fold(0.0, |sum, value| sum + value);
        if self == Self::Probabilities && !is_tolerable(sum - 1.0) {
            return Err(Fault::Sum(sum));
        }
        values.iter_mut().for_each(|value| *value /= sum);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rescaled<const N: usize>(weights: Weights, mut values: [f64; N]) -> Result<[f32; N], Fault> {
        weights.rescale(&mut values).map(|()| values.map(rounded))
    }

    #[test]
    fn rounded_probabilities_are_rescaled_up_to_the_tolerance() {
        assert_eq!(rescaled(Weights::Probabilities, [0.3333; 3]), Ok([1.0 / 3.0; 3]));
        for half in [0.485, 0.515, 0.485f32.into(), 0.515f32.into()] {
            assert_eq!(rescaled(Weights::Probabilities, [half; 2]), Ok([0.5; 2]));
        }
        assert_eq!(rescaled(Weights::Probabilities, [0.5, 0.3]), Err(Fault::Sum(0.8)));
        assert_eq!(rescaled(Weights::Probabilities, [1.0301]), Err(Fault::Sum(1.0301)));
    }

    #[test]
    fn extreme_weights_and_logits_keep_their_ratios() {
        assert_eq!(rescaled(Weights::Normalize, [f64::MAX, 0.0, f64::MAX]), Ok([0.5, 0.0, 0.5]));
        assert_eq!(rescaled(Weights::Logits, [-1000.0, -1001.0, f64::NEG_INFINITY]), Ok([0.7310586, 0.26894143, 0.0]));
        assert_eq!(rescaled(Weights::Normalize, [0.0]), Err(Fault::Sum(0.0)));
        assert_eq!(rescaled(Weights::Logits, [f64::NEG_INFINITY]), Err(Fault::Sum(0.0)));
    }

    #[test]
    fn useless_values_are_named() {
        assert_eq!(rescaled(Weights::Normalize, [1.0, -0.1]), Err(Fault::Value(1, "negative")));
        assert_eq!(rescaled(Weights::Logits, [f64::INFINITY]), Err(Fault::Value(0, "infinite")));
        assert_eq!(rescaled(Weights::Logits, [0.0, f64::NAN]), Err(Fault::Value(1, "empty or not a number")));
    }
}
