//! A clause as a node of a physical plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalExprRef, PhysicalSortExpr,
};
use datafusion::physical_plan::buffer::MemoryBufferedStream;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements,
    Partitioning, PlanProperties,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use markhive_rows::{RowsPerMatch, Skip};

use super::arrangement::Arrangement;
use super::node::Node;
use super::pattern_text::pattern_text;
use super::recognizer::{Metrics, Recognizer};

/// Output that waits for its turn may take one part in so many of the memory.
const WAITING_SHARE: usize = 16;

pub struct Planner;

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let schema = node.schema().inner().clone();
        let Some(Node { recognition, input, .. }) = node.as_any().downcast_ref() else { return Ok(None) };
        let recognizer =
            Recognizer::new(recognition.clone(), input.schema(), schema.clone(), session.execution_props())?;
        let (arrangement, input) = Arrangement::new(recognition, input.schema(), inputs[0].clone())?;
        Ok(Some(Arc::new(RowPatternExec::new(Arc::new(recognizer), Arc::new(arrangement), input, schema))))
    }
}

/// It declares its order but does not claim to maintain its input's, which would let sorts move below it.
pub struct RowPatternExec {
    recognizer: Arc<Recognizer>,
    arrangement: Arc<Arrangement>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl RowPatternExec {
    fn new(
        recognizer: Arc<Recognizer>,
        arrangement: Arc<Arrangement>,
        input: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
    ) -> Self {
        let recognition = &recognizer.recognition;
        let is_one_row = recognition.rows == RowsPerMatch::One;
        let keeps_order = !is_one_row && recognition.skip == Skip::PastLastRow;
        let sorted = if keeps_order { arrangement.order.len() } else { arrangement.keys.len() };
        let passed = schema.fields().len() - recognition.measure_slots.len();
        let order = arrangement.order[..sorted].iter().enumerate().map_while(|(place, &(column, options))| {
            let column = Some(if is_one_row { place } else { column }).filter(|&column| column < passed)?;
            Some(PhysicalSortExpr::new(Arc::new(Column::new(schema.field(column).name(), column)), options))
        });
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(schema.clone(), [order.collect::<Vec<_>>()]),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        let (properties, metrics) = (Arc::new(properties), ExecutionPlanMetricsSet::new());
        Self { recognizer, arrangement, input, properties, metrics }
    }
}

impl fmt::Debug for RowPatternExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for RowPatternExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let recognition = &self.recognizer.recognition;
        let pattern = pattern_text(&recognition.pattern, &recognition.names);
        let cut = if pattern.chars().count() > 200 { "..." } else { "" };
        let matcher = if self.recognizer.is_general() { "general" } else { "automaton" };
        write!(f, "RowPatternExec: pattern=({pattern:.200}{cut}), matcher={matcher}")
    }
}

impl ExecutionPlan for RowPatternExec {
    fn name(&self) -> &str {
        "RowPatternExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![self.arrangement.distribution.clone()])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![LexOrdering::new(self.arrangement.sorts(self.input.as_ref())).map(OrderingRequirements::from)]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        // Otherwise a file, which is one partition, would not be dealt out.
        vec![matches!(self.arrangement.distribution, Distribution::KeyPartitioned(_))]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.recognizer.clone(), self.arrangement.clone(), children[0].clone(), self.schema())))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new(self.name()).register(task.memory_pool());
        let waiting = memory.new_empty();
        let (keys, metrics) = (self.arrangement.keys.clone(), Metrics::new(&self.metrics, partition));
        let batch_rows = task.session_config().batch_size();
        let input = self.input.execute(partition, task)?;
        let batches = Box::pin(self.recognizer.clone().run(input, keys, batch_rows, memory, metrics));
        if partition == 0 || !matches!(self.arrangement.distribution, Distribution::UnspecifiedDistribution) {
            return Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)));
        }
        // A scan's partitions are put out one after another. Without room to work ahead, they would also run so.
        let room = self.recognizer.recognition.context.memory() / WAITING_SHARE;
        let room = (room / self.input.output_partitioning().partition_count()).min(u32::MAX as usize);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), MemoryBufferedStream::new(batches, room, waiting))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
