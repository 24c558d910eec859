//! A view's columns: its keys, its variables, its values, and then what is known about each value.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_engine::views::{Sample, View, ViewDefinition, ViewModel};
use markhive_types::time::Tz;
use markhive_types::{Error, Result};

/// What a column other than a key stands for. Variables and values are counted as the definition lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Variable(usize),
    Value(usize),
    Observed(usize),
    Error(usize),
    Noise(usize),
    Start(usize),
    End(usize),
    /// How much of a field's box is in the region.
    Share,
}

/// The columns of a point, after the keys.
pub fn roles(view: &ViewDefinition) -> Vec<Role> {
    let details = if matches!(view.model, ViewModel::Fit { .. }) { 3 } else { 1 };
    let of_value = |value| [Role::Observed(value), Role::Error(value), Role::Noise(value)].into_iter().take(details);
    let (variables, values) = (0..view.variables.len(), 0..view.values.len());
    variables.map(Role::Variable).chain(values.clone().map(Role::Value)).chain(values.flat_map(of_value)).collect()
}

/// The columns of a curve's interval, or of a field's box.
pub fn interval_roles(view: &ViewDefinition) -> Vec<Role> {
    let ends = (0..view.variables.len()).flat_map(|variable| [Role::Start(variable), Role::End(variable)]);
    ends.chain((view.variables.len() > 1).then_some(Role::Share)).collect()
}

impl Role {
    pub fn is_of_interval(self) -> bool {
        matches!(self, Self::Start(_) | Self::End(_) | Self::Share)
    }

    pub fn name(self, view: &ViewDefinition) -> String {
        let detail = |value: usize, name: &str| match view.values.len() {
            1 => name.to_owned(),
            _ => format!("{}_{name}", view.values[value].name),
        };
        let end = |variable: usize, name: &str| match view.variables.len() {
            1 => name.to_owned(),
            _ => format!("{}_{name}", view.variables[variable].name),
        };
        match self {
            Self::Variable(variable) => view.variables[variable].name.clone(),
            Self::Value(value) => view.values[value].name.clone(),
            Self::Observed(value) => detail(value, "observed"),
            Self::Error(value) => detail(value, "std_error"),
            Self::Noise(value) => detail(value, "noise"),
            Self::Start(variable) => end(variable, "start"),
            Self::End(variable) => end(variable, "end"),
            Self::Share => "share".to_owned(),
        }
    }

    pub fn data_type(self, view: &View) -> DataType {
        match self {
            Self::Variable(variable) | Self::Start(variable) | Self::End(variable) => {
                view.variable_types()[variable].clone()
            }
            Self::Observed(_) => DataType::Boolean,
            Self::Value(_) | Self::Error(_) | Self::Noise(_) | Self::Share => DataType::Float64,
        }
    }

    /// This column at some points, given each value's samples there, if the samples give it.
    pub fn column(self, samples: &[Vec<Option<Sample>>]) -> Option<ArrayRef> {
        let numbers = |value: usize, part: fn(&Sample) -> Option<f64>| -> ArrayRef {
            Arc::new(samples[value].iter().map(|sample| sample.as_ref().and_then(part)).collect::<Float64Array>())
        };
        Some(match self {
            Self::Value(value) => numbers(value, |sample| Some(sample.value)),
            Self::Error(value) => numbers(value, |sample| sample.error),
            Self::Noise(value) => numbers(value, |sample| sample.noise),
            Self::Observed(value) => {
                let observed = samples[value].iter().map(|sample| sample.as_ref().map(|sample| sample.observed));
                Arc::new(observed.collect::<BooleanArray>())
            }
            Self::Variable(_) | Self::Start(_) | Self::End(_) | Self::Share => return None,
        })
    }
}

/// The columns of the view's points.
pub fn schema(view: &View) -> SchemaRef {
    schema_of(view, &roles(view.definition()))
}

pub fn schema_of(view: &View, roles: &[Role]) -> SchemaRef {
    let keys = view.keys().schema_ref().fields().iter().map(|key| key.as_ref().clone().with_nullable(true));
    let others = roles.iter().map(|role| Field::new(role.name(view.definition()), role.data_type(view), true));
    Arc::new(Schema::new(keys.chain(others).collect::<Vec<_>>()))
}

/// That of its first variable or key that is not in UTC.
pub fn zone(view: &View) -> Option<Tz> {
    let keys = view.keys().columns().iter().map(|key| key.data_type().clone());
    view.variable_types().into_iter().chain(keys).find_map(|kind| match kind {
        DataType::Timestamp(_, zone) => zone?.parse().ok().filter(|&zone| zone != Tz::UTC),
        _ => None,
    })
}

/// Refuses a definition that would give two columns one name.
pub fn check_names(view: &ViewDefinition) -> Result<()> {
    let others = roles(view).into_iter().chain(interval_roles(view)).map(|role| role.name(view));
    let names: Vec<_> = view.keys.iter().map(|key| key.name.clone()).chain(others).map(|n| n.to_lowercase()).collect();
    match (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        Some(twice) => {
            Err(Error::invalid(format!("the view would have two columns `{}`", names[twice])).fix("rename one with AS"))
        }
        None => Ok(()),
    }
}
