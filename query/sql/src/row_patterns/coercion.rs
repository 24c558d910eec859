//! Does for a clause's expressions what DataFusion's analyser and simplifier do for those of its own nodes.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{EmptyRelation, Expr, ExprSchemable, LogicalPlan, Projection};
use datafusion::optimizer::Analyzer;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use super::plan::{AggregateSlot, Recognition, Slot, argument_schema, slot_schema};

pub struct Coercion {
    analyzer: Analyzer,
    options: Arc<ConfigOptions>,
}

impl Coercion {
    pub fn new(state: &SessionState) -> Self {
        Self { analyzer: state.analyzer().clone(), options: state.config_options().clone() }
    }

    pub fn apply(&self, written: &Recognition, input: &DFSchema) -> Result<Recognition> {
        let (mut recognition, schema) = (written.clone(), Arc::new(argument_schema(input)?));
        let measure_slots = recognition.measure_slots.iter_mut().map(|(slot, _)| slot);
        for slot in recognition.condition_slots.iter_mut().chain(measure_slots) {
            if let Slot::Aggregate(_) = slot
                && let Expr::AggregateFunction(call) = self.coerce(vec![slot.expression()], &schema)?.remove(0)
                && let Slot::Aggregate(AggregateSlot { arguments, .. }) = slot
            {
                let simplified = call.params.args.into_iter().map(|argument| self.simplify(argument, &schema));
                *arguments = simplified.collect::<Result<_>>()?;
            }
        }
        let slots = Arc::new(slot_schema(&recognition.condition_slots, &schema)?);
        let coerced = self.coerce(recognition.conditions.iter_mut().flatten().map(std::mem::take).collect(), &slots)?;
        for (condition, coerced) in recognition.conditions.iter_mut().flatten().zip(coerced) {
            *condition = self.simplify(coerced.cast_to(&DataType::Boolean, &slots)?, &slots)?;
        }
        Ok(recognition)
    }

    /// Gives a literal, if `expr` is a constant.
    pub fn fold(&self, expr: Expr) -> Result<Expr> {
        let schema = Arc::new(DFSchema::empty());
        self.simplify(self.coerce(vec![expr], &schema)?.remove(0), &schema)
    }

    /// The analyser takes only whole plans.
    pub fn coerce(&self, exprs: Vec<Expr>, schema: &DFSchemaRef) -> Result<Vec<Expr>> {
        let named = exprs.into_iter().enumerate().map(|(place, expr)| expr.alias(place.to_string())).collect();
        let input = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: schema.clone() });
        let plan = LogicalPlan::Projection(Projection::try_new(named, Arc::new(input))?);
        let analysed = self.analyzer.execute_and_check(plan, &self.options, |_, _| {})?;
        Ok(analysed.expressions().into_iter().map(|expr| expr.unalias_nested().data).collect())
    }

    pub fn simplify(&self, expr: Expr, schema: &DFSchemaRef) -> Result<Expr> {
        let context = SimplifyContext::builder().with_schema(schema.clone()).with_config_options(self.options.clone());
        ExprSimplifier::new(context.with_current_time().build()).simplify(expr)
    }
}
