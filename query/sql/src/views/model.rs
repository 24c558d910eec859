//! One group of a view, whether it is a curve or a field.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, TimestampNanosecondArray};
use arrow::datatypes::{DataType, Float64Type, TimestampNanosecondType};
use markhive_engine::views::{At, Axis, Field, Sample, Signal, View};
use markhive_types::{Context, Result};

use super::question::Limits;

/// There is one of either for each value.
pub enum Model {
    Curves(Vec<Signal>),
    Fields(Vec<Option<Arc<Field>>>, Vec<Axis>),
}

/// For each value, its sample at each point.
pub type Samples = Vec<Vec<Option<Sample>>>;

impl Model {
    pub fn open(view: &Arc<View>, group: usize, context: &Context) -> Result<Self> {
        let values = 0..view.definition().values.len();
        Ok(match &view.variable_types()[..] {
            [_] => Self::Curves(values.map(|value| view.signal(group, &[value], context)).collect()),
            kinds => {
                let fields = values.map(|value| view.field(group, value)).collect::<Result<_>>()?;
                Self::Fields(fields, kinds.iter().map(axis_of).collect())
            }
        })
    }

    /// How far any of its values reaches without extrapolation.
    pub fn extent(&self, variable: usize) -> Limits {
        let each: Vec<_> = match self {
            Self::Curves(curves) => curves.iter().filter_map(Signal::extent).collect(),
            Self::Fields(fields, axes) => {
                let at = |numbers: &[f64]| at_number(axes[variable], numbers[variable]);
                fields.iter().flatten().map(|field| (at(&field.extent().low), at(&field.extent().high))).collect()
            }
        };
        each.into_iter().map(|(first, last)| Limits(first, last)).fold(Limits::EMPTY, Limits::or)
    }

    /// `points` has the positions along each variable.
    pub fn read(&mut self, points: &[Vec<At>]) -> Result<Samples> {
        match self {
            Self::Curves(curves) => curves.iter_mut().map(|curve| curve.read(0, &points[0])).collect(),
            Self::Fields(fields, axes) => {
                let mut point = vec![0.0; axes.len()];
                let mut sample = |field: &Option<Arc<Field>>, row: usize| {
                    (0..axes.len()).for_each(|variable| point[variable] = axes[variable].number(points[variable][row]));
                    field.as_ref()?.read(&point)
                };
                Ok(fields.iter().map(|field| (0..points[0].len()).map(|row| sample(field, row)).collect()).collect())
            }
        }
    }

    /// Drops the points that have no value at all, and gives the places of the others.
    pub fn keep_defined(samples: &mut Samples) -> Vec<u32> {
        let is_defined = |&row: &u32| samples.iter().any(|value| value[row as usize].is_some());
        let kept: Vec<_> = (0..samples[0].len() as u32).filter(is_defined).collect();
        if kept.len() < samples[0].len() {
            samples.iter_mut().for_each(|value| *value = kept.iter().map(|&row| value[row as usize]).collect());
        }
        kept
    }
}

pub fn axis_of(kind: &DataType) -> Axis {
    if matches!(kind, DataType::Timestamp(..)) { Axis::Time } else { Axis::Number }
}

/// The inverse of [`Axis::number`].
pub fn at_number(axis: Axis, number: f64) -> At {
    axis.offset(At::default(), number)
}

/// Of a column that has a variable's type.
pub fn position(column: &ArrayRef, row: usize) -> Option<At> {
    column.is_valid(row).then(|| match column.as_primitive_opt::<TimestampNanosecondType>() {
        Some(times) => At(times.value(row)),
        None => At::of_number(column.as_primitive::<Float64Type>().value(row)),
    })
}

pub fn positions(kind: &DataType, all: impl Iterator<Item = Option<At>>) -> ArrayRef {
    match axis_of(kind) {
        Axis::Time => {
            Arc::new(TimestampNanosecondArray::from_iter(all.map(|at| Some(at?.0))).with_data_type(kind.clone()))
        }
        Axis::Number => Arc::new(Float64Array::from_iter(all.map(|at| Some(Axis::Number.number(at?))))),
    }
}
