//! The sorted aggregation as a node of a plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::projection::ProjectionMapping;
use datafusion::physical_expr::{LexRequirement, OrderingRequirements, PhysicalExprRef};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, GroupClusteringMode};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, InputDistributionRequirements, PlanProperties,
    apply_expression_roots,
};
use futures::TryStreamExt;

use super::groups::Groups;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Gives states, for a later stage to merge.
    Partial,
    /// Gives results, from one partition.
    Single,
    /// Gives results, from partitions that share no group.
    PerPartition,
}

/// It declares its order but does not claim to maintain its input's, which would let sorts move below it.
#[derive(Clone, Debug)]
pub(super) struct SortedAggregateExec {
    pub input: Arc<dyn ExecutionPlan>,
    pub stage: Stage,
    pub keys: Vec<(PhysicalExprRef, String)>,
    pub functions: Vec<Arc<AggregateFunctionExpr>>,
    pub filters: Vec<Option<PhysicalExprRef>>,
    order: LexRequirement,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl SortedAggregateExec {
    /// Does the work of `first` on input that is in `order`.
    pub fn partial(first: &AggregateExec, order: LexRequirement) -> Self {
        Self {
            input: Arc::clone(first.input()),
            stage: Stage::Partial,
            keys: first.group_expr().expr().to_vec(),
            functions: first.aggr_expr().to_vec(),
            filters: first.filter_expr().to_vec(),
            order,
            properties: Arc::clone(first.properties()),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The same aggregation as another stage, or on another input.
    pub fn rebuilt(&self, input: Arc<dyn ExecutionPlan>, stage: Stage, schema: SchemaRef) -> Result<Self> {
        let keys = ProjectionMapping::try_new(self.keys.clone(), &input.schema())?;
        let mode = if stage == Stage::Partial { AggregateMode::Partial } else { AggregateMode::Single };
        let sorted = GroupClusteringMode::Full;
        let properties =
            AggregateExec::compute_properties(&input, schema, &keys, false, &mode, &sorted, &self.functions)?;
        Ok(Self {
            input,
            stage,
            properties: properties.into(),
            metrics: ExecutionPlanMetricsSet::new(),
            ..self.clone()
        })
    }
}

impl DisplayAs for SortedAggregateExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let keys: Vec<_> = self.keys.iter().map(|(key, _)| key.to_string()).collect();
        let functions: Vec<_> = self.functions.iter().map(|function| function.name()).collect();
        let (stage, keys, functions) = (self.stage, keys.join(", "), functions.join(", "));
        match format {
            DisplayFormatType::TreeRender => write!(f, "stage={stage:?}\nkeys={keys}\naggregates={functions}"),
            _ => write!(f, "SortedAggregateExec: stage={stage:?}, keys=[{keys}], aggregates=[{functions}]"),
        }
    }
}

impl ExecutionPlan for SortedAggregateExec {
    fn name(&self) -> &str {
        "SortedAggregateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.stage {
            Stage::Single => Distribution::SinglePartition,
            Stage::Partial | Stage::PerPartition => Distribution::UnspecifiedDistribution,
        }])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![Some(OrderingRequirements::new(self.order.clone()))]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let keys = self.keys.iter().map(|(key, _)| Arc::clone(key));
        let arguments = self.functions.iter().flat_map(|function| function.expressions());
        apply_expression_roots(keys.chain(arguments).chain(self.filters.iter().flatten().cloned()), f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.rebuilt(Arc::clone(&children[0]), self.stage, self.schema())?))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new(self.name()).register(context.memory_pool());
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let mut groups = Groups::new(self)?;
        let mut input = self.input.execute(partition, context)?;
        let batches = async_try_stream(|mut output| async move {
            while let Some(batch) = input.try_next().await? {
                let timer = metrics.elapsed_compute().timer();
                let finished = groups.push(&batch)?;
                memory.try_resize(groups.bytes())?;
                timer.done();
                if let Some(finished) = finished {
                    output.emit(finished.record_output(&metrics)).await;
                }
            }
            if let Some(last) = groups.finish()? {
                output.emit(last.record_output(&metrics)).await;
            }
            Ok(())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
