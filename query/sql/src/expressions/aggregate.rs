//! A call of any of DataFusion's aggregates, over groups that the caller chooses.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::{SortOptions, concat, filter, take};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Result as Outcome, ScalarValue};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{Case, EmitTo, Expr as Planned};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use markhive_types::Result;
use markhive_windows::{Aggregate, Expr, Statistic};

use super::Binder;
use crate::errors::unwrap;

pub struct Call {
    function: AggregateFunctionExpr,
    /// The function's own, then the keys of its order, and then its filter if it is `filtered`.
    arguments: Vec<Arc<dyn Expr>>,
    filtered: bool,
    statistic: Option<Statistic>,
    of_no_rows: ArrayRef,
}

impl Call {
    pub fn new(AggregateFunction { func, params: mut call }: AggregateFunction, binder: &Binder) -> Result<Self> {
        let named = statistic_named(func.name()).filter(|_| !call.distinct && call.order_by.is_empty());
        let named = named.filter(|_| call.args.len() == 1);
        // A statistic passes over nulls, so its filter can be a part of its argument.
        if let Some(test) = call.filter.take_if(|_| named.is_some()) {
            let kept = Case::new(None, vec![(test, Box::new(call.args.remove(0)))], None);
            call.args.push(binder.coerce(Planned::Case(kept))?);
        }
        let keys = call.order_by.iter().map(|key| key.expr.clone());
        let planned = call.args.iter().cloned().chain(keys).chain(call.filter.as_deref().cloned());
        let planned = planned.map(|argument| binder.simplify(argument)).collect::<Result<Vec<_>>>()?;
        let mut arguments = planned.iter().map(|argument| binder.compile(argument)).collect::<Result<Vec<_>>>()?;

        let field = |(place, argument): (usize, &Arc<dyn Expr>)| {
            Field::new(place.to_string(), argument.data_type().clone(), true)
        };
        let schema = Schema::new(arguments.iter().enumerate().map(field).collect::<Vec<_>>());
        let column = |place: usize| Arc::new(Column::new(&place.to_string(), place)) as Arc<dyn PhysicalExpr>;
        // Some functions, such as `string_agg`, must see that an argument is a constant.
        let input =
            |place: usize| planned[place].as_literal().map_or_else(|| column(place), |value| lit(value.clone()));
        let order = call.order_by.iter().zip(call.args.len()..).map(|(key, place)| {
            PhysicalSortExpr::new(column(place), SortOptions { descending: !key.asc, nulls_first: key.nulls_first })
        });
        let function = AggregateExprBuilder::new(func.clone(), (0..call.args.len()).map(input).collect())
            .schema(Arc::new(schema))
            .alias(func.name())
            .order_by(order.collect())
            .with_distinct(call.distinct)
            .with_ignore_nulls(call.null_treatment == Some(NullTreatment::IgnoreNulls))
            .build()
            .map_err(unwrap)?;
        let of_no_rows = function.create_accumulator().and_then(|mut empty| empty.evaluate()?.to_array());

        let is_number = || matches!(arguments[0].data_type(), DataType::Int64 | DataType::Float64);
        let is_time = || matches!(arguments[0].data_type(), DataType::Timestamp(..));
        let statistic = named.filter(|named| match named {
            Statistic::Count => true,
            Statistic::Min | Statistic::Max => is_number() || is_time(),
            _ => is_number(),
        });
        if statistic == Some(Statistic::Count) && planned[0].as_literal().is_some_and(|value| !value.is_null()) {
            arguments.clear();
        }
        Ok(Self {
            function,
            arguments,
            filtered: call.filter.is_some(),
            statistic,
            of_no_rows: of_no_rows.map_err(unwrap)?,
        })
    }

    fn values(&self, arguments: &[ArrayRef], groups: &[usize], count: usize) -> Outcome<ArrayRef> {
        let mut sizes = vec![0_usize; count];
        groups.iter().for_each(|&group| sizes[group] += 1);
        if arguments.is_empty() {
            return Ok(Arc::new(sizes.iter().map(|&size| size as i64).collect::<arrow::array::Int64Array>()));
        }
        if groups.is_empty() {
            return Ok(take(&self.of_no_rows, &UInt64Array::from(vec![0; count]), None)?);
        }
        // An accumulator may take it that every group has a row. So those with rows are numbered, from 1.
        let mut filled = 0;
        let number = |&size: &usize| {
            filled += u64::from(size > 0);
            if size > 0 { filled } else { 0 }
        };
        let numbers: Vec<_> = sizes.iter().map(number).collect();
        let values = if self.function.groups_accumulator_supported() {
            let groups: Vec<_> = groups.iter().map(|&group| numbers[group] as usize - 1).collect();
            let mut accumulator = self.function.create_groups_accumulator()?;
            accumulator.update_batch(arguments, &groups, None, filled as usize)?;
            accumulator.evaluate(EmitTo::All)?
        } else {
            self.one_by_one(arguments, groups, &sizes)?
        };
        Ok(take(&concat(&[&self.of_no_rows, &values])?, &UInt64Array::from(numbers), None)?)
    }

    /// The values of the groups that have rows.
    fn one_by_one(&self, arguments: &[ArrayRef], groups: &[usize], sizes: &[usize]) -> Outcome<ArrayRef> {
        let mut order: Vec<_> = (0..groups.len() as u64).collect();
        order.sort_by_key(|&row| groups[row as usize]);
        let order = UInt64Array::from(order);
        let sorted = arguments.iter().map(|argument| take(argument, &order, None)).collect::<Result<Vec<_>, _>>()?;
        let (mut start, mut values) = (0, Vec::new());
        for &size in sizes.iter().filter(|&&size| size > 0) {
            let mut accumulator = self.function.create_accumulator()?;
            accumulator.update_batch(&sorted.iter().map(|argument| argument.slice(start, size)).collect::<Vec<_>>())?;
            values.push(accumulator.evaluate()?);
            start += size;
        }
        ScalarValue::iter_to_array(values)
    }

    fn filtered_values(&self, arguments: &[ArrayRef], groups: &[usize], count: usize) -> Outcome<ArrayRef> {
        let Some((test, arguments)) = arguments.split_last().filter(|_| self.filtered) else {
            return self.values(arguments, groups, count);
        };
        let test = test.as_boolean();
        let arguments = arguments.iter().map(|argument| filter(argument, test)).collect::<Result<Vec<_>, _>>()?;
        let kept = groups.iter().zip(test).filter_map(|(&group, passes)| (passes == Some(true)).then_some(group));
        self.values(&arguments, &kept.collect::<Vec<_>>(), count)
    }
}

impl Aggregate for Call {
    fn data_type(&self) -> &DataType {
        self.of_no_rows.data_type()
    }

    fn arguments(&self) -> &[Arc<dyn Expr>] {
        &self.arguments
    }

    fn statistic(&self) -> Option<Statistic> {
        self.statistic
    }

    fn evaluate(&self, arguments: &[ArrayRef], groups: &[usize], count: usize) -> Result<ArrayRef> {
        self.filtered_values(arguments, groups, count).map_err(unwrap)
    }
}

/// By the function's own name, which its aliases lead to.
fn statistic_named(name: &str) -> Option<Statistic> {
    Some(match name {
        "count" => Statistic::Count,
        "sum" => Statistic::Sum,
        "avg" => Statistic::Mean,
        "min" => Statistic::Min,
        "max" => Statistic::Max,
        "var" | "var_pop" => Statistic::Variance { sample: name == "var" },
        "stddev" | "stddev_pop" => Statistic::Deviation { sample: name == "stddev" },
        _ => return None,
    })
}
