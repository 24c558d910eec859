//! The distributions of a count, a length and an angle.

use std::f64::consts::TAU;

use libm::lgamma;
use markhive_types::Result;
use serde_json::Value;

use super::scalar::{Features, Law};
use super::special::{invert, log_minus_digamma, scaled_bessel};
use super::{EmissionType, Estimator, LEAST_COUNT};
use crate::json::{MEAN, NOT_NEGATIVE, Object, POSITIVE, PROBABILITY};

#[derive(Clone, Copy, Debug)]
pub struct Poisson {
    pub rate: f64,
}

impl Law for Poisson {
    const TYPE: EmissionType = EmissionType::Poisson;

    fn read(object: &Object, states: usize) -> Result<Vec<Self>> {
        Ok(object
            .field("rate")?
            .numbers("state", states, &NOT_NEGATIVE)?
            .into_iter()
            .map(|rate| Self { rate })
            .collect())
    }

    fn write(laws: &[Self], emission: &mut Value) {
        emission["rate"] = laws.iter().map(|law| law.rate).collect();
    }

    fn features(count: f64) -> Features {
        [1.0, count, lgamma(count + 1.0), 0.0]
    }

    fn coefficients(self) -> Features {
        [-self.rate, self.rate.ln(), -1.0, 0.0]
    }

    fn estimate(self, [weight, total, ..]: Features, _: usize, estimator: &mut Estimator) -> Self {
        if weight < LEAST_COUNT || self.rate == 0.0 {
            return self;
        }
        // A state that has only seen zeros must still explain a count.
        Self { rate: (total / weight).max(estimator.floor) }
    }

    fn parameters(self) -> usize {
        usize::from(self.rate > 0.0)
    }

    fn mean(self) -> f64 {
        self.rate
    }
}

/// A reading is exactly 0 with probability `zero`, and otherwise has a gamma distribution.
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    pub shape: f64,
    pub scale: f64,
    pub zero: f64,
}

impl Law for Gamma {
    const TYPE: EmissionType = EmissionType::Gamma;

    fn read(object: &Object, states: usize) -> Result<Vec<Self>> {
        let shape = object.field("shape")?.numbers("state", states, &POSITIVE)?;
        let scale = object.field("scale")?.numbers("state", states, &POSITIVE)?;
        let zero = match object.optional("zero")? {
            Some(field) => field.numbers("state", states, &PROBABILITY)?,
            None => vec![0.0; states],
        };
        Ok((0..states).map(|state| Self { shape: shape[state], scale: scale[state], zero: zero[state] }).collect())
    }

    fn write(laws: &[Self], emission: &mut Value) {
        emission["shape"] = laws.iter().map(|law| law.shape).collect();
        emission["scale"] = laws.iter().map(|law| law.scale).collect();
        emission["zero"] = laws.iter().map(|law| law.zero).collect();
    }

    fn features(length: f64) -> Features {
        if length > 0.0 { [0.0, 1.0, length, length.ln()] } else { [1.0, 0.0, 0.0, 0.0] }
    }

    fn coefficients(self) -> Features {
        let Self { shape, scale, zero } = self;
        [zero.ln(), (-zero).ln_1p() - lgamma(shape) - shape * scale.ln(), -scale.recip(), shape - 1.0]
    }

    fn estimate(self, [zeros, weight, total, logs]: Features, column: usize, estimator: &mut Estimator) -> Self {
        let zero = estimator.distribution(&[self.zero, 1.0 - self.zero], [zeros, weight])[0];
        if weight < LEAST_COUNT {
            return Self { zero, ..self };
        }
        let mean = total / weight;
        let shape = estimator.sharpness(column, invert(|shape| -log_minus_digamma(shape), logs / weight - mean.ln()));
        Self { shape, scale: (mean / shape).max(POSITIVE.least), zero }
    }

    fn parameters(self) -> usize {
        2 + usize::from(self.zero > 0.0)
    }

    fn mean(self) -> f64 {
        (1.0 - self.zero) * self.shape * self.scale
    }
}

/// An angle, in radians.
#[derive(Clone, Copy, Debug)]
pub struct VonMises {
    pub mean: f64,
    pub concentration: f64,
}

impl Law for VonMises {
    const TYPE: EmissionType = EmissionType::VonMises;

    fn read(object: &Object, states: usize) -> Result<Vec<Self>> {
        let means = object.field("mean")?.numbers("state", states, &MEAN)?;
        let concentrations = object.field("concentration")?.numbers("state", states, &NOT_NEGATIVE)?;
        Ok(means.into_iter().zip(concentrations).map(|(mean, concentration)| Self { mean, concentration }).collect())
    }

    fn write(laws: &[Self], emission: &mut Value) {
        emission["mean"] = laws.iter().map(|law| law.mean).collect();
        emission["concentration"] = laws.iter().map(|law| law.concentration).collect();
    }

    fn features(angle: f64) -> Features {
        [1.0, angle.cos(), angle.sin(), 0.0]
    }

    fn coefficients(self) -> Features {
        let Self { mean, concentration } = self;
        let log_total = concentration + (TAU * scaled_bessel(0.0, concentration)).ln();
        [-log_total, concentration * mean.cos(), concentration * mean.sin(), 0.0]
    }

    fn estimate(self, [weight, cosines, sines, _]: Features, column: usize, estimator: &mut Estimator) -> Self {
        if weight < LEAST_COUNT {
            return self;
        }
        let concentration = invert(|x| scaled_bessel(1.0, x) / scaled_bessel(0.0, x), cosines.hypot(sines) / weight);
        Self { mean: sines.atan2(cosines), concentration: estimator.sharpness(column, concentration) }
    }

    fn parameters(self) -> usize {
        2
    }

    fn mean(self) -> f64 {
        self.mean
    }
}
