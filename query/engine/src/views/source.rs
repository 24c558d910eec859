//! A view's source, read as the readings of its curves.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use markhive_types::{Context, Error, Result};
use markhive_views::curve::{At, Formula, Method, Reading, Recipe};
use markhive_windows::Expr;

use super::groups::Groups;
use super::recipe::{Variable, recipe};
use super::{Binder, ViewDefinition, ViewModel};
use crate::{Comparison, Condition, EventStream, Scan, ScanOptions, Value, type_name};

/// A definition's expressions, bound to its source.
pub(super) struct Source {
    filter: Option<Arc<dyn Expr>>,
    keys: Vec<Arc<dyn Expr>>,
    /// The variables, or their starts and then their ends in a function's piece.
    places: Vec<Arc<dyn Expr>>,
    /// The values, or a function's parameters.
    numbers: Vec<Arc<dyn Expr>>,
    formulas: Vec<Formula>,
    /// How many curves a group has.
    pub values: usize,
    pub variables: Vec<Variable>,
    /// `None` for a field.
    pub recipe: Option<Recipe>,
}

impl Source {
    pub fn bind(definition: &ViewDefinition, stream: &EventStream, binder: Binder) -> Result<Self> {
        let values = definition.values.len();
        let (places, numbers, formulas): (Vec<_>, Vec<_>, _) = match &definition.model {
            ViewModel::Function { formulas, between, .. }
                if formulas.len() != values || between.len() != definition.variables.len() =>
            {
                return Err(Error::invalid("a function has a range for each variable, and a formula for each value"));
            }
            ViewModel::Function { formulas, parameters, between } => {
                let (starts, ends) = (between.iter().map(|own| &own.0), between.iter().map(|own| &own.1));
                (starts.chain(ends).collect(), parameters.iter().collect(), formulas.clone())
            }
            _ => {
                let [places, numbers] = [&definition.variables, &definition.values].map(|terms| terms.iter());
                (places.map(|term| &term.sql).collect(), numbers.map(|term| &term.sql).collect(), Vec::new())
            }
        };
        if places.is_empty() || values == 0 {
            return Err(Error::invalid("a view needs a value and a variable"));
        }
        let typed = |sql: &String, is_right: fn(&DataType) -> bool, needed: &str| {
            let expr = binder(sql, stream)?;
            let refusal = format!("`{sql}` has type {}, but must be {needed}", type_name(expr.data_type()));
            if is_right(expr.data_type()) { Ok(expr) } else { Err(Error::invalid(refusal).fix("cast it")) }
        };
        let is_number = |kind: &DataType| kind.is_numeric() || matches!(kind, DataType::Boolean | DataType::Null);
        let bound = places.iter().map(|sql| binder(sql, stream)).collect::<Result<Vec<_>>>()?;
        let variables = bound.iter().zip(places).map(|(expr, sql)| Variable::of(expr.data_type(), sql));
        let mut variables = variables.collect::<Result<Vec<_>>>()?;
        let ends = variables.split_off(definition.variables.len());
        if ends.iter().zip(&variables).any(|(end, start)| end.axis() != start.axis()) {
            return Err(Error::invalid("BETWEEN has a time at one end, and a number at the other"));
        }
        let filter = definition.filter.as_ref().map(|sql| typed(sql, |kind| *kind == DataType::Boolean, "a condition"));
        Ok(Self {
            filter: filter.transpose()?,
            keys: definition.keys.iter().map(|term| binder(&term.sql, stream)).collect::<Result<_>>()?,
            places: bound,
            numbers: numbers.into_iter().map(|sql| typed(sql, is_number, "a number")).collect::<Result<_>>()?,
            formulas,
            values,
            recipe: recipe(definition, &variables)?,
            variables,
        })
    }

    pub fn no_groups(&self) -> Result<Groups> {
        Groups::new(self.keys.iter().map(|key| key.data_type().clone()))
    }

    /// Gives `each` the readings of the rows from the time `since` on, and maybe of others, a batch at a time. Each comes
    /// with the number of its curve. A value that is null or not finite gives none.
    pub fn read(
        &self,
        stream: &EventStream,
        since: i64,
        groups: &mut Groups,
        context: &Context,
        mut each: impl FnMut(&[(u32, Reading)]) -> Result<()>,
    ) -> Result<()> {
        let exprs = self.filter.iter().chain(&self.keys).chain(&self.places).chain(&self.numbers);
        let time = stream.shape().time;
        let mut columns: Vec<_> = exprs.flat_map(|expr| expr.columns()).copied().chain(time).collect();
        columns.sort_unstable();
        columns.dedup();
        let later = |time| Condition::Compare(time, Comparison::GreaterOrEqual, Value::Integer(since));
        let condition = time.filter(|_| since > i64::MIN).map_or(Condition::Anything, later);
        let options = ScanOptions { columns, condition, partitions: 1, cache: None };
        let scan = Scan::plan(stream, &options, None, context)?;
        context.stage(&format!("Reading {}", stream.name()), Some(scan.most_rows()));
        let mut readings = Vec::new();
        for batch in (0..scan.partitions()).flat_map(|partition| scan.rows(partition)) {
            let batch = batch?;
            let mut rows = widened(&batch, &options.columns, stream.shape().schema.fields().len())?;
            if let Some(filter) = &self.filter {
                rows = filter_record_batch(&rows, filter.evaluate(&rows)?.as_boolean()).map_err(Error::invalid)?;
            }
            readings.clear();
            if rows.num_rows() > 0 {
                self.convert(&rows, time, groups, &mut readings)?;
            }
            context
                .afford(groups.bytes() + groups.count() * self.values * CURVE_BYTES, "the list of the view's groups")?;
            each(&readings)?;
            context.progress(batch.num_rows() as u64)?;
        }
        Ok(())
    }

    /// A field's row becomes a reading for each variable and one for the value, all at one position.
    fn convert(
        &self,
        rows: &RecordBatch,
        time: Option<usize>,
        groups: &mut Groups,
        readings: &mut Vec<(u32, Reading)>,
    ) -> Result<()> {
        let keys = self.keys.iter().map(|key| key.evaluate(rows)).collect::<Result<Vec<_>>>()?;
        let places = self.places.iter().zip(self.variables.iter().cycle());
        let places = places.map(|(expr, kind)| kind.positions(&expr.evaluate(rows)?)).collect::<Result<Vec<_>>>()?;
        let numbers = self.numbers.iter().map(|expr| floats(&expr.evaluate(rows)?)).collect::<Result<Vec<_>>>()?;
        let times = time.map(|time| cast(rows.column(time), &DataType::Int64)).transpose().map_err(Error::invalid)?;
        let times = times.as_ref().map(|times| times.as_primitive::<Int64Type>().values());
        for (range, group) in groups.runs(&keys, rows.num_rows())? {
            for value in 0..self.values {
                let curve = group * self.values as u32 + value as u32;
                for row in range.clone().filter(|&row| places.iter().all(|place| place[row].is_some())) {
                    let place = |number: usize| places[number][row].unwrap_or_default();
                    let stamp = times.map_or(i64::MIN, |times| times[row]);
                    let mut add = |at, value| readings.push((curve, Reading { at, value, stamp }));
                    let kinds = || (0..places.len()).zip(self.variables.iter().cycle());
                    let point = || kinds().map(|(own, kind)| kind.axis().number(place(own)));
                    match &self.recipe {
                        Some(Recipe { axis, method: Method::Given { degree }, .. }) => {
                            let (start, end) = (place(0).min(place(1)), place(0).max(place(1)));
                            let parameters: Vec<_> = numbers.iter().map(|column| column[row]).collect();
                            let piece = self.formulas[value].piece(*axis, start, end, *degree, &parameters);
                            piece.into_iter().flatten().for_each(|number| add(start, number));
                        }
                        None if !self.formulas.is_empty() => {
                            let parameters = numbers.iter().map(|column| column[row]);
                            if parameters.clone().all(f64::is_finite) {
                                point().chain(parameters).for_each(|number| add(At(0), number));
                            }
                        }
                        _ if !numbers[value][row].is_finite() => {}
                        Some(_) => add(place(0), numbers[value][row]),
                        None => point().chain([numbers[value][row]]).for_each(|number| add(At(0), number)),
                    }
                }
            }
        }
        Ok(())
    }
}

/// What a curve takes while its view is fitted, with one block.
const CURVE_BYTES: usize = 384;

/// A null becomes NaN.
fn floats(array: &ArrayRef) -> Result<Vec<f64>> {
    let array = cast(array, &DataType::Float64).map_err(Error::invalid)?;
    Ok(array.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// Puts the batch's columns in their places among `width`, since expressions find them by place.
fn widened(batch: &RecordBatch, places: &[usize], width: usize) -> Result<RecordBatch> {
    let mut columns = vec![new_null_array(&DataType::Null, batch.num_rows()); width];
    places.iter().zip(batch.columns()).for_each(|(&place, column)| columns[place] = column.clone());
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options).map_err(Error::invalid)
}
