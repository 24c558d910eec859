//! A view's variables, and the kernel's form of its definition.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, TimestampNanosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampNanosecondType};
use markhive_types::time::{Buckets, Clock, Duration, SECOND, Tz};
use markhive_types::{Error, Result};
use markhive_views::curve::{At, Axis, Cuts, MAX_FIT_DEGREE, Method, Recipe};
use serde::{Deserialize, Serialize};

use super::{Pieces, ViewDefinition, ViewModel};
use crate::type_name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Variable {
    Number,
    /// With its zone.
    Time(Option<String>),
}

impl Variable {
    pub fn of(kind: &DataType, sql: &str) -> Result<Self> {
        match kind {
            DataType::Timestamp(_, zone) => Ok(Self::Time(zone.as_deref().map(str::to_owned))),
            DataType::Date32 | DataType::Date64 => Ok(Self::Time(None)),
            _ if kind.is_numeric() => Ok(Self::Number),
            _ => Err(Error::invalid(format!("`{sql}` has type {}, but USING takes numbers or times", type_name(kind)))
                .fix("cast it, or put it in FOR EACH")),
        }
    }

    pub fn axis(&self) -> Axis {
        if *self == Self::Number { Axis::Number } else { Axis::Time }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Number => DataType::Float64,
            Self::Time(zone) => DataType::Timestamp(TimeUnit::Nanosecond, zone.as_deref().map(Into::into)),
        }
    }

    /// `None` for a null, and for a number that is not finite.
    pub fn positions(&self, array: &dyn Array) -> Result<Vec<Option<At>>> {
        let array = cast(array, &self.data_type()).map_err(Error::invalid)?;
        Ok(match array.as_primitive_opt::<Float64Type>() {
            Some(numbers) => numbers.iter().map(|own| own.filter(|x| x.is_finite()).map(At::of_number)).collect(),
            None => array.as_primitive::<TimestampNanosecondType>().iter().map(|time| time.map(At)).collect(),
        })
    }

    pub fn array(&self, positions: &[Option<At>]) -> ArrayRef {
        let positions = positions.iter();
        match self {
            Self::Number => {
                Arc::new(positions.map(|at| at.map(|at| Axis::Number.number(at))).collect::<Float64Array>())
            }
            Self::Time(zone) => {
                let times: TimestampNanosecondArray = positions.map(|at| at.map(|at| at.0)).collect();
                Arc::new(times.with_timezone_opt(zone.as_deref()))
            }
        }
    }

    fn clock(&self) -> Option<Clock> {
        let Self::Time(zone) = self else { return None };
        Some(Clock::Timestamp(zone.as_ref().and_then(|zone| zone.parse().ok()).unwrap_or(Tz::UTC)))
    }

    pub fn length(&self, text: &str, clause: &str) -> Result<f64> {
        let length = match self.clock() {
            Some(clock) => clock.span(text.parse()?, clause)? as f64 / SECOND as f64,
            None => number(text, clause)?,
        };
        if length > 0.0 { Ok(length) } else { Err(Error::invalid(format!("{clause} must be more than zero"))) }
    }

    fn position(&self, text: &str) -> Result<At> {
        match self.clock() {
            Some(clock) => clock.parse(text, "PIECES AT").map(At),
            None => number(text, "PIECES AT").map(At::of_number),
        }
    }

    fn cuts(&self, pieces: &Pieces) -> Result<Cuts> {
        Ok(match pieces {
            Pieces::One => Cuts::At(Vec::new()),
            Pieces::Every(widths) => {
                let [text] = &widths[..] else {
                    return Err(Error::invalid("PIECES takes one width, since the view has one variable"));
                };
                let width = self.length(text, "PIECES")?;
                match self.clock() {
                    Some(clock) => Cuts::Buckets(Buckets::new(clock, text.parse::<Duration>()?, None)?),
                    None => Cuts::Every(width),
                }
            }
            Pieces::At(texts) => {
                let mut cuts = texts.iter().map(|text| self.position(text)).collect::<Result<Vec<_>>>()?;
                cuts.sort_unstable();
                Cuts::At(cuts)
            }
            Pieces::MaxError(bound) => Cuts::MaxError(error_bound(*bound)?),
        })
    }
}

pub(super) fn error_bound(bound: f64) -> Result<f64> {
    if bound > 0.0 && bound.is_finite() {
        Ok(bound)
    } else {
        Err(Error::invalid("MAX ERROR must be a number above zero"))
    }
}

fn number(text: &str, clause: &str) -> Result<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
        Error::invalid(format!("{clause} has `{text}`, but the variable is a number")).fix("give a plain number")
    })
}

/// `None` for a field.
pub(super) fn recipe(definition: &ViewDefinition, variables: &[Variable]) -> Result<Option<Recipe>> {
    let [variable] = variables else { return super::field::check(definition, variables).map(|()| None) };
    let method = match &definition.model {
        ViewModel::Interpolate(kind) => Method::Interpolate(*kind),
        ViewModel::Fit { degree, .. } if *degree > MAX_FIT_DEGREE => {
            return Err(Error::limit(format!("DEGREE is {degree}, and the limit is {MAX_FIT_DEGREE}"))
                .fix("use a lower degree, with PIECES or MAX ERROR"));
        }
        &ViewModel::Fit { degree, ref pieces, robust } => Method::Fit { degree, cuts: variable.cuts(pieces)?, robust },
        ViewModel::Function { formulas, parameters, .. } => {
            let constants = vec![0; parameters.len()];
            let higher = |most: usize, formula| Ok::<_, Error>(most.max(super::Formula::degree(formula, &constants)?));
            Method::Given { degree: formulas.iter().try_fold(0, higher)? }
        }
    };
    let max_gap = definition.max_gap.as_ref().map(|text| variable.length(text, "MAX GAP")).transpose()?;
    Ok(Some(Recipe { axis: variable.axis(), method, max_gap, extrapolates: definition.extrapolate }))
}
