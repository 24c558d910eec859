//! What one question comes to for one row, on curves or on fields.

use markhive_engine::views::{At, Integral, Peak, Summary};
use markhive_types::Result;

use super::inquiry::Inquiry;
use crate::views::model::{at_number, axis_of};
use crate::views::question::Row;

/// Errors are bounds on what subdividing a field's region may have missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// The length, area or volume.
    Size,
    SizeError,
    Integral,
    IntegralError,
    Mean,
    MeanError,
    Extreme {
        is_greatest: bool,
    },
    ExtremeError {
        is_greatest: bool,
    },
    /// One variable of the point at which an extreme is reached.
    Place {
        is_greatest: bool,
        variable: usize,
    },
}

pub enum Figures {
    Curve(Summary),
    /// The least comes first. Each is found only if it is wanted.
    Field(Integral, [Option<Box<Peak>>; 2]),
}

impl Figures {
    /// `None` if the question's condition holds nowhere.
    pub fn of(inquiry: &mut Inquiry, row: Row, extremes: [bool; 2]) -> Result<Option<Self>> {
        if !inquiry.cases.is_empty() {
            let (mut signal, mut summary) = (inquiry.question.signal(inquiry.views, row)?, Summary::default());
            for (formula, test) in &inquiry.cases {
                summary.merge(&signal.summarize(formula, test)?);
            }
            return Ok(summary.least.map(|_| Self::Curve(summary)));
        }
        if !inquiry.open_fields(row)? {
            return Ok(None);
        }
        let (fields, context) = (&inquiry.fields, &inquiry.views.context);
        let (mut integral, mut peaks) = (Integral::default(), [None, None]);
        for surveyor in &mut inquiry.surveyors {
            integral.merge(&surveyor.integrate(fields, context)?);
            if extremes[0] {
                peaks[0] = further(peaks[0].take(), surveyor.extreme(false, fields, context)?, -1.0);
            }
            if extremes[1] {
                peaks[1] = further(peaks[1].take(), surveyor.extreme(true, fields, context)?, 1.0);
            }
        }
        Ok((integral.size > 0.0).then_some(Self::Field(integral, peaks)))
    }

    pub fn number(&self, figure: Figure) -> Option<f64> {
        match self {
            Self::Curve(summary) => match figure {
                Figure::Size => Some(summary.length),
                Figure::Integral => Some(summary.integral),
                Figure::Mean => summary.mean(),
                Figure::Extreme { is_greatest } => {
                    Some([summary.least, summary.greatest][usize::from(is_greatest)]?.value)
                }
                Figure::SizeError | Figure::IntegralError | Figure::MeanError | Figure::ExtremeError { .. } => {
                    Some(0.0)
                }
                Figure::Place { .. } => None,
            },
            Self::Field(integral, peaks) => match figure {
                Figure::Size => Some(integral.size),
                Figure::SizeError => Some(integral.size_error),
                Figure::Integral => Some(integral.value),
                Figure::IntegralError => Some(integral.error),
                Figure::Mean => integral.mean(),
                Figure::MeanError => integral.mean_error().or(Some(f64::INFINITY)),
                Figure::Extreme { is_greatest } => Some(peaks[usize::from(is_greatest)].as_ref()?.value),
                Figure::ExtremeError { is_greatest } => Some(peaks[usize::from(is_greatest)].as_ref()?.error),
                Figure::Place { .. } => None,
            },
        }
    }

    pub fn place(&self, is_greatest: bool, variable: usize, kind: &arrow::datatypes::DataType) -> Option<At> {
        let side = usize::from(is_greatest);
        match self {
            Self::Curve(summary) => Some([summary.least, summary.greatest][side]?.at),
            Self::Field(_, peaks) => Some(at_number(axis_of(kind), peaks[side].as_ref()?.at[variable])),
        }
    }
}

/// The further of two peaks in the direction of `sign`. Either's error may hide a further one.
fn further(one: Option<Box<Peak>>, other: Option<Peak>, sign: f64) -> Option<Box<Peak>> {
    let further =
        |a: Peak, b: Peak| Peak { error: a.error.max(b.error), ..if sign * b.value > sign * a.value { b } else { a } };
    one.map(|one| *one).into_iter().chain(other).reduce(further).map(Box::new)
}
