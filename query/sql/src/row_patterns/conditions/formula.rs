//! An expression that DataFusion evaluates, over only the columns that it reads.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{BinaryExpr, Column, lit};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::floats::compare_floats;
use crate::row_patterns::columns::{batch_of, project};
use crate::row_patterns::plan::AggregateSlot;

pub struct Formula {
    /// Where its columns are in the schema that it was written over.
    pub inputs: Vec<usize>,
    schema: SchemaRef,
    expr: Arc<dyn PhysicalExpr>,
}

impl Formula {
    pub fn new(expr: &Expr, schema: &DFSchema, props: &ExecutionProps) -> Result<Self> {
        let inputs = expr.column_refs().into_iter().map(|column| schema.index_of_column(column));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let own = project(schema, &inputs)?;
        let expr = create_physical_expr(expr, &own, props, &Default::default())?;
        Ok(Self { inputs, schema: own.inner().clone(), expr })
    }

    /// `column` gives each of its inputs, with so many rows.
    pub fn evaluate(&self, rows: usize, column: impl FnMut(usize) -> Result<ArrayRef>) -> Result<ArrayRef> {
        let columns = self.inputs.iter().copied().map(column).collect::<Result<Vec<_>>>()?;
        let bare = |side: &Arc<dyn PhysicalExpr>| Some(&columns[side.downcast_ref::<Column>()?.index()]);
        let quick = |both: &BinaryExpr| compare_floats(bare(both.left())?, *both.op(), bare(both.right())?);
        if let Some(answer) = self.expr.downcast_ref().and_then(quick) {
            return Ok(Arc::new(answer));
        }
        self.expr.evaluate(&batch_of(self.schema.clone(), columns, rows)?)?.into_array(rows)
    }
}

/// The aggregate's function, which takes the values of the formulas.
pub fn compile_aggregate(
    slot: &AggregateSlot,
    schema: &DFSchema,
    props: &ExecutionProps,
) -> Result<(AggregateFunctionExpr, Vec<Formula>)> {
    let (mut arguments, mut fields, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (place, argument) in slot.arguments.iter().enumerate() {
        let formula = Formula::new(argument, schema, props)?;
        fields.push(Field::new(place.to_string(), argument.get_type(schema)?, true));
        // Some functions, such as `string_agg`, must see that an argument is a constant.
        columns.push(match argument.as_literal() {
            Some(value) => lit(value.clone()),
            None => Arc::new(Column::new(&place.to_string(), place)),
        });
        arguments.push(formula);
    }
    let builder = AggregateExprBuilder::new(slot.function.clone(), columns).schema(Arc::new(Schema::new(fields)));
    let function = builder.alias(slot.function.name()).with_distinct(slot.is_distinct).build()?;
    Ok((function, arguments))
}
