//! The interval join as a node of a plan.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, JoinType, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, SpillMetrics};
use datafusion::physical_plan::projection::{EmbeddedProjection, ProjectionExec, try_embed_projection};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements,
    Partitioning, PlanProperties, apply_expression_roots,
};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::condition::Condition;
use super::held::Held;
use super::output::Layout;
use super::probe::Probe;

type SharedHeld = Shared<BoxFuture<'static, Result<Arc<Held>, Arc<DataFusionError>>>>;

/// It promises no order: spilling and unmatched rows would break any.
#[derive(Debug)]
pub(super) struct IntervalJoinExec {
    /// The held input, then the probe input.
    inputs: [Arc<dyn ExecutionPlan>; 2],
    condition: Arc<Condition>,
    kind: JoinType,
    layout: Layout,
    held: OnceLock<SharedHeld>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl IntervalJoinExec {
    /// `schema` is that of the output, after the projection.
    pub fn new(
        inputs: [Arc<dyn ExecutionPlan>; 2],
        condition: Condition,
        kind: JoinType,
        projection: Option<&[usize]>,
        schema: SchemaRef,
    ) -> Self {
        let (_, mut columns) = build_join_schema(&inputs[0].schema(), &inputs[1].schema(), &kind);
        if let Some(projection) = projection {
            columns = projection.iter().map(|&column| columns[column].clone()).collect();
        }
        Self::assemble(inputs, condition.into(), kind, Layout { schema, columns })
    }

    fn assemble(
        inputs: [Arc<dyn ExecutionPlan>; 2],
        condition: Arc<Condition>,
        kind: JoinType,
        layout: Layout,
    ) -> Self {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&layout.schema)),
            Partitioning::UnknownPartitioning(inputs[1].output_partitioning().partition_count()),
            EmissionType::Both,
            Boundedness::Bounded,
        ));
        Self {
            inputs,
            condition,
            kind,
            layout,
            held: OnceLock::new(),
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl EmbeddedProjection for IntervalJoinExec {
    fn with_projection(&self, projection: Option<Vec<usize>>) -> Result<Self> {
        let kept = projection.unwrap_or_else(|| (0..self.layout.columns.len()).collect());
        let columns = kept.iter().map(|&column| self.layout.columns[column].clone()).collect();
        let layout = Layout { schema: self.layout.schema.project(&kept)?.into(), columns };
        Ok(Self::assemble(self.inputs.clone(), Arc::clone(&self.condition), self.kind, layout))
    }
}

impl DisplayAs for IntervalJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, condition, layout, .. } = self;
        let columns: Vec<_> = layout.schema.fields().iter().map(|field| field.name().as_str()).collect();
        match format {
            DisplayFormatType::TreeRender => write!(f, "join_type={kind}\non={condition}"),
            _ => write!(f, "IntervalJoinExec: join_type={kind}, on={condition}, columns=[{}]", columns.join(", ")),
        }
    }
}

impl ExecutionPlan for IntervalJoinExec {
    fn name(&self) -> &str {
        "IntervalJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::SinglePartition, Distribution::UnspecifiedDistribution])
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.condition.expressions(), f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let inputs = [0, 1].map(|side| Arc::clone(&children[side]));
        Ok(Arc::new(Self::assemble(inputs, Arc::clone(&self.condition), self.kind, self.layout.clone())))
    }

    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        try_embed_projection(projection, self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partitions = self.properties.output_partitioning().partition_count();
        let spills = SpillMetrics::new(&self.metrics, partition);
        let held = self.held.get_or_init(|| {
            let input = self.inputs[0].execute(0, Arc::clone(&context));
            let (condition, context, spills) = (Arc::clone(&self.condition), Arc::clone(&context), spills.clone());
            let read = async move { Held::read(input?, condition, partitions, context, spills).await };
            read.map(|held| held.map(Arc::new).map_err(Arc::new)).boxed().shared()
        });
        let (held, input) = (held.clone(), self.inputs[1].execute(partition, Arc::clone(&context))?);
        let (condition, kind, layout) = (Arc::clone(&self.condition), self.kind, self.layout.clone());
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = async_try_stream(move |output| async move {
            let held = held.await.map_err(DataFusionError::Shared)?;
            Probe { condition, kind, layout, partitions, context, metrics, output }.run(&held, input, spills).await
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
