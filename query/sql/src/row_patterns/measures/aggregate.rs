//! An aggregate over the rows that each match gives to some variables.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt16Array, UInt32Array};
use arrow::compute::{concat, take};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{EmitTo, Expr};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use markhive_rows::{Members, Picks, Variables};
use markhive_types::Context;

use super::{Found, Picked, indices};
use crate::errors::wrap;
use crate::row_patterns::conditions::{Formula, compile_aggregate};
use crate::row_patterns::plan::{AggregateSlot, argument_schema};

pub struct Aggregate {
    function: AggregateFunctionExpr,
    variables: Variables,
    /// Over the [`argument_schema`].
    arguments: Vec<Formula>,
    counts_rows: bool,
    of_no_rows: ScalarValue,
    context: Context,
}

impl Aggregate {
    pub fn new(call: &AggregateSlot, held: &DFSchema, props: &ExecutionProps, context: &Context) -> Result<Self> {
        let (function, arguments) = compile_aggregate(call, &argument_schema(held)?, props)?;
        let is_constant = matches!(call.arguments.as_slice(), [Expr::Literal(value, _)] if !value.is_null());
        Ok(Self {
            of_no_rows: function.create_accumulator()?.evaluate()?,
            function,
            variables: call.variables.clone(),
            arguments,
            counts_rows: call.function.name() == "count" && is_constant && !call.is_distinct,
            context: context.clone(),
        })
    }

    pub(super) fn evaluate(&self, found: &Found, is_final: bool) -> Result<Picked> {
        let owners = found.output.owners();
        let counts = || found.output.counts(&self.variables, is_final);
        let (values, rows): (ArrayRef, _) = if self.counts_rows {
            let counts = counts();
            let most = counts.iter().copied().max().unwrap_or(0);
            (Arc::new(Int64Array::from_iter_values(0..i64::from(most) + 1)), counts)
        } else {
            let Members { rows, labels, offsets } = found.matches.members(&self.variables);
            if rows.is_empty() {
                (self.of_no_rows.to_array()?, vec![0; owners.rows.len()])
            } else {
                let arguments = self.arguments(found, rows.into(), labels.into(), &offsets)?;
                if is_final && self.function.groups_accumulator_supported() {
                    self.all_at_once(&arguments, &offsets, &owners)?
                } else {
                    self.step_by_step(&arguments, &offsets, &owners, &counts())?
                }
            }
        };
        Ok(Picked::new(values, indices(Picks { rows, valid: owners.valid })))
    }

    /// Evaluated on the members alone, as another row might make them fail.
    fn arguments(
        &self,
        found: &Found,
        rows: UInt32Array,
        labels: UInt16Array,
        offsets: &[u32],
    ) -> Result<Vec<ArrayRef>> {
        let gather = |column: usize| match column.checked_sub(found.rows.num_columns()) {
            None => take(found.rows.column(column), &rows, None),
            Some(0) => take(found.names, &labels, None),
            Some(_) => {
                let numbers = found.matches.numbers().into_iter().zip(lengths(offsets));
                let numbers = numbers.flat_map(|(number, length)| repeat_n(number.cast_signed(), length));
                Ok(Arc::new(Int64Array::from(numbers.collect::<Vec<_>>())) as ArrayRef)
            }
        };
        self.arguments.iter().map(|argument| argument.evaluate(rows.len(), |column| Ok(gather(column)?))).collect()
    }

    /// Gives values, and which of them each output row has. The first is that of no rows.
    fn all_at_once(&self, arguments: &[ArrayRef], offsets: &[u32], owners: &Picks) -> Result<(ArrayRef, Vec<u32>)> {
        let mut group_of_member = Vec::with_capacity(offsets[offsets.len() - 1] as usize);
        let mut groups = 0;
        // An accumulator may take it that every group has a row.
        let place = |length: usize| {
            group_of_member.extend(repeat_n(groups, length));
            groups += usize::from(length > 0);
            if length > 0 { groups as u32 } else { 0 }
        };
        let places: Vec<_> = lengths(offsets).map(place).collect();
        let mut accumulator = self.function.create_groups_accumulator()?;
        accumulator.update_batch(arguments, &group_of_member, None, groups)?;
        let values = concat(&[&self.of_no_rows.to_array()?, &accumulator.evaluate(EmitTo::All)?])?;
        Ok((values, owners.rows.iter().map(|&owner| places[owner as usize]).collect()))
    }

    /// Likewise, where each output row takes the first `counts` members of its match. None is added twice.
    fn step_by_step(
        &self,
        arguments: &[ArrayRef],
        offsets: &[u32],
        owners: &Picks,
        counts: &[u32],
    ) -> Result<(ArrayRef, Vec<u32>)> {
        let (mut values, mut places, mut bytes) = (vec![self.of_no_rows.clone()], vec![0; counts.len()], 0);
        let mut accumulator = self.function.create_accumulator()?;
        let (mut current, mut taken) = (0, 0);
        for (at, (&owner, &count)) in owners.rows.iter().zip(counts).enumerate().filter(|(_, (_, count))| **count > 0) {
            if owner != current {
                (accumulator, current, taken) = (self.function.create_accumulator()?, owner, 0);
            }
            if count > taken {
                let (start, length) = ((offsets[owner as usize] + taken) as usize, (count - taken) as usize);
                let added: Vec<_> = arguments.iter().map(|argument| argument.slice(start, length)).collect();
                accumulator.update_batch(&added)?;
                let value = accumulator.evaluate()?;
                // Putting the values together copies them.
                bytes += 2 * value.size();
                self.context.check_cancelled().map_err(wrap)?;
                self.context.afford(bytes, "an aggregate over such long matches").map_err(wrap)?;
                values.push(value);
                taken = count;
            }
            places[at] = values.len() as u32 - 1;
        }
        Ok((ScalarValue::iter_to_array(values)?, places))
    }
}

fn lengths(offsets: &[u32]) -> impl Iterator<Item = usize> {
    offsets.array_windows().map(|[start, end]| (end - start) as usize)
}
