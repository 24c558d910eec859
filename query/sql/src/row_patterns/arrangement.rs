//! How the input is to be split and sorted.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::{
    Distribution, ExecutionPlan, ExecutionPlanProperties, StatisticsArgs, StatisticsContext,
};

use super::columns::read_by;
use super::numbered::NumberedExec;
use super::plan::Recognition;
use crate::sorted_aggregate::{is_whole_column, streams_from_a_source};

/// So few rows are not worth dealing out to threads, and their matches then come in order.
const FEW_ROWS: usize = 1 << 16;
const RISING: SortOptions = SortOptions { descending: false, nulls_first: false };

/// Columns are the input's.
pub struct Arrangement {
    pub keys: Vec<usize>,
    /// The keys, `ORDER BY`, and then whatever breaks ties.
    pub order: Vec<(usize, SortOptions)>,
    pub distribution: Distribution,
}

impl Arrangement {
    /// Also gives the plan to arrange, which may have more columns than `input`.
    pub fn new(
        recognition: &Recognition,
        schema: &DFSchema,
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<(Self, Arc<dyn ExecutionPlan>)> {
        let column = |key: &Expr| read_by([key], schema).pop().ok_or_else(|| internal_datafusion_err!("no key {key}"));
        let keys = recognition.partition_by.iter().map(column).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<_> = keys.iter().map(|&key| (key, RISING)).collect();
        for sort in &recognition.order_by {
            let column = column(&sort.expr)?;
            if order.iter().all(|&(earlier, _)| earlier != column) {
                order.push((column, SortOptions::new(!sort.asc, sort.nulls_first)));
            }
        }
        let mut arrangement = Self { keys, order, distribution: Distribution::SinglePartition };
        let sorts = arrangement.sorts(input.as_ref());
        if streams_from_a_source(&input) && input.equivalence_properties().ordering_satisfy(sorts)? {
            if arrangement.keys.iter().any(|&key| is_whole_column(key, &input)) {
                arrangement.distribution = Distribution::UnspecifiedDistribution;
            }
            return Ok((arrangement, input));
        }
        let rows = StatisticsContext::new().compute(input.as_ref(), &StatisticsArgs::new())?.num_rows;
        let input = arrangement.numbered(input);
        if !arrangement.keys.is_empty() && rows.get_value().is_none_or(|&rows| rows > FEW_ROWS) {
            let keys = arrangement.keys.iter().map(|&key| column_of(input.as_ref(), key));
            arrangement.distribution = Distribution::KeyPartitioned(keys.collect());
        }
        Ok((arrangement, input))
    }

    /// Breaks ties by the rows' numbers, and replaces each key that may hold floats by a copy in which equal values
    /// have equal bits, since a sort goes by those.
    fn numbered(&mut self, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let (schema, mut copied) = (input.schema(), Vec::new());
        let number = schema.fields().len();
        for (column, _) in &mut self.order {
            let kind = schema.field(*column).data_type();
            if kind.is_floating() || kind.is_nested() {
                copied.push(*column);
                *column = number + copied.len();
            }
        }
        self.keys.iter_mut().zip(&self.order).for_each(|(key, &(column, _))| *key = column);
        self.order.push((number, RISING));
        Arc::new(NumberedExec::new(input, copied))
    }

    pub fn sorts(&self, input: &dyn ExecutionPlan) -> Vec<PhysicalSortExpr> {
        self.order.iter().map(|&(column, options)| PhysicalSortExpr::new(column_of(input, column), options)).collect()
    }
}

fn column_of(plan: &dyn ExecutionPlan, column: usize) -> PhysicalExprRef {
    Arc::new(Column::new(plan.schema().field(column).name(), column))
}
