//! `grid(view, variable => step)`: a view's values at evenly spaced points, as ordinary rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Int64Type, SchemaRef, TimestampNanosecondType};
use datafusion::common::stats::Precision;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr};
use markhive_engine::views::{At, Relation, View};
use markhive_engine::{Comparison, Condition, Rows, Value};
use markhive_types::time::Tz;
use markhive_types::{Context, Error, Result};

use super::columns::{Role, roles, schema, zone};
use super::model::{Model, positions};
use super::question::Limits;
use super::steps::BATCH_ROWS;
use super::ticks::Ticks;
use crate::tables::{Access, Feed, Source, Streams, constant};

/// How to call `grid` on this view.
pub fn usage(view: &View) -> String {
    let step = |kind: &DataType| if kind.is_temporal() { "'1m'" } else { "0.5" };
    let variables = view.definition().variables.iter().zip(view.variable_types());
    let steps: Vec<_> = variables.map(|(variable, kind)| format!("{} => {}", variable.name, step(&kind))).collect();
    format!("grid({}, {})", view.name(), steps.join(", "))
}

pub fn grid(arguments: &[FunctionArg], streams: &Streams, access: &Access) -> Result<Arc<dyn Source>> {
    let name = match arguments.first() {
        Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(name))) => constant(name),
        _ => None,
    };
    let view = name.map(|name| streams.view(&name, &access.context)).transpose()?.flatten().ok_or_else(|| {
        Error::invalid("the first argument of grid must be a model view").fix("SHOW VIEWS lists them")
    })?;
    let refusal = |cause: String| {
        Error::invalid(cause).fix(format!("write {}, or (first, last, step) in place of a step", usage(&view)))
    };
    let variables = &view.definition().variables;
    let mut given: Vec<Option<Ticks>> = vec![None; variables.len()];
    for (place, argument) in arguments[1..].iter().enumerate() {
        let (variable, FunctionArgExpr::Expr(value)) = (match argument {
            FunctionArg::Named { name, arg, .. } => {
                (variables.iter().position(|known| known.name.to_lowercase() == name.value.to_lowercase()), arg)
            }
            FunctionArg::Unnamed(arg) | FunctionArg::ExprNamed { arg, .. } => (Some(place), arg),
        }) else {
            return Err(refusal(format!("`{argument}` is not a step")));
        };
        let variable = variable.filter(|&variable| given.get(variable).is_some_and(Option::is_none));
        let variable = variable.ok_or_else(|| refusal(format!("`{argument}` is for no variable that lacks a step")))?;
        let parts = if let Expr::Tuple(parts) = value { parts } else { std::slice::from_ref(value) };
        let parts: Option<Vec<_>> = parts.iter().map(constant).collect();
        let (range, step) = match parts.as_deref() {
            Some([step]) => (None, step),
            Some([first, last, step]) => (Some([first.as_str(), last]), step),
            _ => return Err(refusal(format!("`{argument}` is not a constant step"))),
        };
        given[variable] = Some(Ticks::new(&view.variable_types()[variable], step, range, &variables[variable].name)?);
    }
    let ticks = given
        .into_iter()
        .zip(variables)
        .map(|(ticks, variable)| ticks.ok_or_else(|| refusal(format!("the grid has no step for `{}`", variable.name))));
    Ok(Arc::new(Grid { ticks: ticks.collect::<Result<_>>()?, view: view.clone() }))
}

struct Grid {
    view: Arc<View>,
    ticks: Vec<Ticks>,
}

impl Source for Grid {
    fn schema(&self) -> SchemaRef {
        schema(&self.view)
    }

    fn zone(&self) -> Option<Tz> {
        zone(&self.view)
    }

    fn feed(&self, columns: &[usize], condition: Condition, partitions: usize, access: &Access) -> Result<Feed> {
        let keys = self.view.keys();
        let groups: Vec<_> = (0..self.view.groups()).filter(|&group| may_pass(&condition, keys, group)).collect();
        let shares: Vec<Vec<_>> = groups.chunks(groups.len().div_ceil(partitions).max(1)).map(<[_]>::to_vec).collect();
        let reading = format!("reads {} of {} groups", groups.len(), self.view.groups());
        let scan = Arc::new(Scan {
            view: self.view.clone(),
            ticks: self.ticks.clone(),
            limits: (0..self.ticks.len()).map(|variable| limits(&condition, keys.num_columns() + variable)).collect(),
            columns: columns.to_vec(),
            schema: Arc::new(self.schema().project(columns).map_err(Error::invalid)?),
            context: access.context.clone(),
        });
        Ok(Feed {
            partitions: shares.len().max(1),
            rows: Box::new(move |partition| {
                let (groups, each) = (shares.get(partition).cloned().unwrap_or_default(), scan.clone());
                let batches = groups.into_iter().flat_map(move |group| match each.clone().group(group) {
                    Ok(rows) => rows,
                    Err(error) => Rows::new(each.schema.clone(), std::iter::once(Err(error))),
                });
                Ok(Rows::new(scan.schema.clone(), batches))
            }),
            order: Vec::new(),
            whole_column: None,
            count: Precision::Absent,
            reading: Box::new(move || Some(reading.clone())),
        })
    }
}

struct Scan {
    view: Arc<View>,
    ticks: Vec<Ticks>,
    /// What the query's filters leave of each variable.
    limits: Vec<Limits>,
    columns: Vec<usize>,
    schema: SchemaRef,
    context: Context,
}

impl Scan {
    /// One group's rows, in order of its variables.
    fn group(self: Arc<Self>, group: usize) -> Result<Rows> {
        let mut model = Model::open(&self.view, group, &self.context)?;
        let extrapolates = self.view.definition().extrapolate;
        let ranges: Vec<_> = (self.ticks.iter().zip(&self.limits).enumerate())
            .map(|(variable, (ticks, limits))| ticks.range.within(model.extent(variable), extrapolates).and(*limits))
            .collect();
        let start = |(ticks, &range): (&Ticks, &Limits)| ticks.over(range);
        let starts: Vec<_> = self.ticks.iter().zip(&ranges).map(start).collect();
        // An odometer, whose last wheel turns fastest.
        let mut wheels = starts.clone();
        let mut point: Option<Vec<At>> = wheels.iter_mut().map(Iterator::next).collect();
        let schema = self.schema.clone();
        let batches = std::iter::from_fn(move || {
            let mut points = vec![Vec::new(); wheels.len()];
            while let Some(here) = point.as_mut().filter(|_| points[0].len() < BATCH_ROWS) {
                points.iter_mut().zip(&*here).for_each(|(along, &at)| along.push(at));
                let turned = (0..wheels.len()).rev().any(|wheel| {
                    let next = wheels[wheel].next();
                    if next.is_none() {
                        wheels[wheel] = starts[wheel].clone();
                    }
                    here[wheel] = next.or_else(|| wheels[wheel].next()).unwrap_or_default();
                    next.is_some()
                });
                point = point.take().filter(|_| turned);
            }
            (!points[0].is_empty()).then(|| self.batch(&mut model, group, &points))
        });
        Ok(Rows::new(schema, batches))
    }

    fn batch(&self, model: &mut Model, group: usize, points: &[Vec<At>]) -> Result<RecordBatch> {
        let mut samples = model.read(points)?;
        let (kept, keys, roles) = (Model::keep_defined(&mut samples), self.view.keys(), roles(self.view.definition()));
        let column = |&column: &usize| -> Result<ArrayRef> {
            let Some(role) = column.checked_sub(keys.num_columns()).map(|place| roles[place]) else {
                let same = UInt32Array::from_value(group as u32, kept.len());
                return take(keys.column(column), &same, None).map_err(Error::limit);
            };
            Ok(match role {
                Role::Variable(variable) => {
                    positions(&role.data_type(&self.view), kept.iter().map(|&row| Some(points[variable][row as usize])))
                }
                _ => role.column(&samples).expect("a point has no ends"),
            })
        };
        let (columns, options) = (self.columns.iter().map(column), RecordBatchOptions::new());
        let options = options.with_row_count(Some(kept.len()));
        RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_>>()?, &options)
            .map_err(Error::invalid)
    }
}

/// False only if no row of the group can pass.
fn may_pass(condition: &Condition, keys: &RecordBatch, group: usize) -> bool {
    match condition {
        Condition::All(all) => all.iter().all(|part| may_pass(part, keys, group)),
        Condition::Any(any) => any.iter().any(|part| may_pass(part, keys, group)),
        Condition::Compare(column, comparison, value) if *column < keys.num_columns() => {
            let key = keys.column(*column);
            let order = match (key.data_type(), value) {
                _ if key.is_null(group) => return false,
                (DataType::Utf8, Value::Text(text)) => key.as_string::<i32>().value(group).cmp(text),
                (DataType::Int64, Value::Integer(number)) => key.as_primitive::<Int64Type>().value(group).cmp(number),
                (_, Value::Integer(time)) => match key.as_primitive_opt::<TimestampNanosecondType>() {
                    Some(times) => times.value(group).cmp(time),
                    None => return true,
                },
                _ => return true,
            };
            match comparison {
                Comparison::Equal => order.is_eq(),
                Comparison::NotEqual => order.is_ne(),
                Comparison::Less => order.is_lt(),
                Comparison::LessOrEqual => order.is_le(),
                Comparison::Greater => order.is_gt(),
                Comparison::GreaterOrEqual => order.is_ge(),
            }
        }
        _ => true,
    }
}

/// What every row that passes has in a variable's column.
fn limits(condition: &Condition, wanted: usize) -> Limits {
    match condition {
        Condition::All(all) => all.iter().map(|part| limits(part, wanted)).fold(Limits::OPEN, Limits::and),
        Condition::Any(any) => any.iter().map(|part| limits(part, wanted)).fold(Limits::EMPTY, Limits::or),
        Condition::Compare(column, comparison, value) if *column == wanted => {
            let relation = match comparison {
                Comparison::Equal => Relation::Equal,
                Comparison::NotEqual => Relation::NotEqual,
                Comparison::Less | Comparison::LessOrEqual => Relation::LessOrEqual,
                Comparison::Greater | Comparison::GreaterOrEqual => Relation::GreaterOrEqual,
            };
            match value {
                Value::Integer(time) => Limits::of(relation, At(*time)),
                Value::Float(number) => Limits::of(relation, At::of_number(*number)),
                Value::Text(_) => Limits::OPEN,
            }
        }
        _ => Limits::OPEN,
    }
}
