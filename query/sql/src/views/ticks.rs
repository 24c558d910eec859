//! The positions that a grid has along one variable.

use arrow::datatypes::DataType;
use markhive_engine::views::{At, Axis};
use markhive_types::time::{Buckets, Clock, FIRST_MONDAY, Tz, Width, parse_zone, to_local};
use markhive_types::{Error, Result};

use super::question::Limits;

#[derive(Clone, Copy)]
pub struct Ticks {
    spacing: Spacing,
    /// From the first to the last, if the query gives them.
    pub range: Limits,
}

#[derive(Clone, Copy)]
enum Spacing {
    /// The edges of `time_bucket`.
    Times(Buckets),
    Numbers {
        origin: f64,
        step: f64,
    },
}

impl Ticks {
    /// `range` has the first position and the last. Messages call the variable `name`.
    pub fn new(kind: &DataType, step: &str, range: Option<[&str; 2]>, name: &str) -> Result<Self> {
        let not_positive = || Error::invalid(format!("the step of `{name}` must be more than zero"));
        if let DataType::Timestamp(_, zone) = kind {
            let zone = zone.as_deref().map_or(Ok(Tz::UTC), parse_zone)?;
            let clock = Clock::Timestamp(zone);
            let width = Width::Fixed(clock.span(step.parse()?, name)?);
            let (origin, range) = match range.map(|ends| ends.map(|end| clock.parse(end, name))) {
                Some([first, last]) => (to_local(zone, first.clone()?), Limits(At(first?), At(last?))),
                None => (FIRST_MONDAY, Limits::OPEN),
            };
            let buckets = Buckets::aligned(zone, width, origin).map_err(|_| not_positive())?;
            return Ok(Self { spacing: Spacing::Times(buckets), range });
        }
        let number = |text: &str| {
            let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| Error::invalid(format!("`{name}` is a number, and `{text}` is not")))
        };
        let step = Some(number(step)?).filter(|&step| step > 0.0).ok_or_else(not_positive)?;
        let (origin, range) = match range {
            Some([first, last]) => {
                (number(first)?, Limits(At::of_number(number(first)?), At::of_number(number(last)?)))
            }
            None => (0.0, Limits::OPEN),
        };
        Ok(Self { spacing: Spacing::Numbers { origin, step }, range })
    }

    /// Those in the range, in order.
    pub fn over(&self, Limits(first, last): Limits) -> impl Iterator<Item = At> + Clone + Send + use<> {
        let spacing = self.spacing;
        let mut next = match spacing {
            Spacing::Times(buckets) => buckets.containing(first.0).start,
            Spacing::Numbers { origin, step } => ((Axis::Number.number(first) - origin) / step - 1.0).floor() as i64,
        };
        let all = std::iter::from_fn(move || {
            let this = Some(next).filter(|&next| next < i64::MAX && first <= last)?;
            Some(match spacing {
                Spacing::Times(buckets) => {
                    next = buckets.containing(this).end;
                    At(this)
                }
                Spacing::Numbers { origin, step } => {
                    next += 1;
                    At::of_number(decimal(origin + this as f64 * step, step))
                }
            })
        });
        all.skip_while(move |&at| at < first).take_while(move |&at| at <= last)
    }
}

/// Drops the rounding error that makes three steps of 0.1 differ from 0.3.
fn decimal(number: f64, step: f64) -> f64 {
    const SCALE: f64 = 1e9;
    let rounded = (number * SCALE).round() / SCALE;
    let noise = 4.0 * f64::EPSILON * number.abs().max(1e3 * step);
    if number.abs() < 1e6 && (rounded - number).abs() <= noise { rounded } else { number }
}
