//! A step as a node of a plan. Its input's last columns are the arguments that vary, and the others pass through.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, DFSchemaRef, Result, ScalarValue};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use futures::TryStreamExt;

use super::steps::Step;
use crate::errors::wrap;
use crate::planner::compare_by_identity;

pub struct Call {
    pub step: Arc<dyn Step>,
    /// The value of each that is a constant, which spares the planner a column.
    pub arguments: Vec<Option<ScalarValue>>,
    /// The columns that it adds.
    pub fields: Vec<Field>,
}

impl Call {
    /// The number of its input's columns that it takes.
    fn columns(&self) -> usize {
        self.arguments.iter().filter(|constant| constant.is_none()).count()
    }

    /// Takes its arguments off the end of a batch's columns.
    fn take_arguments(&self, columns: &mut Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut varying = columns.drain(columns.len() - self.columns()..);
        let argument = |constant: &Option<ScalarValue>| match constant {
            Some(constant) => constant.to_array_of_size(rows),
            None => Ok(varying.next().expect("it has a column for each")),
        };
        self.arguments.iter().map(argument).collect()
    }
}

pub struct Node {
    call: Arc<Call>,
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Node {
    pub fn plan(call: Call, input: LogicalPlan) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Self::new(Arc::new(call), input)?) }))
    }

    fn new(call: Arc<Call>, input: LogicalPlan) -> Result<Self> {
        let given = input.schema().fields();
        let kept = given[..given.len() - call.columns()].iter().map(|field| field.as_ref().clone());
        let schema = DFSchema::try_from(Schema::new(kept.chain(call.fields.clone()).collect::<Vec<_>>()))?;
        Ok(Self { call, input, schema: Arc::new(schema) })
    }

    fn identity(&self) -> (*const Call, &LogicalPlan) {
        (Arc::as_ptr(&self.call), &self.input)
    }
}

compare_by_identity!(Node);

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &'static str {
        "ModelView"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        self.call.fields.iter().map(|field| field.name().clone()).collect()
    }

    fn necessary_children_exprs(&self, output: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.input.schema().fields().len();
        let kept = width - self.call.columns();
        Some(vec![output.iter().copied().filter(|&column| column < kept).chain(kept..width).collect()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(self.call.clone(), inputs.remove(0))
    }
}

pub struct Planner;

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let exec = |node: &Node| ViewExec::new(node.call.clone(), inputs[0].clone(), node.schema.inner().clone());
        Ok(node.as_any().downcast_ref().map(|node| Arc::new(exec(node)) as _))
    }
}

pub struct ViewExec {
    call: Arc<Call>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl ViewExec {
    fn new(call: Arc<Call>, input: Arc<dyn ExecutionPlan>, schema: SchemaRef) -> Self {
        let partitions = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let same = EquivalenceProperties::new(schema);
        let properties = PlanProperties::new(same, partitions, EmissionType::Incremental, Boundedness::Bounded);
        Self { call, input, properties: Arc::new(properties) }
    }
}

impl fmt::Debug for ViewExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for ViewExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ViewExec: {}", self.call.step.describe())
    }
}

impl ExecutionPlan for ViewExec {
    fn name(&self) -> &'static str {
        "ViewExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.call.clone(), children[0].clone(), self.schema())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (mut input, call, schema) = (self.input.execute(partition, context)?, self.call.clone(), self.schema());
        let batches = async_try_stream(|mut output| async move {
            while let Some(batch) = input.try_next().await? {
                let (_, mut kept, rows) = batch.into_parts();
                let arguments = call.take_arguments(&mut kept, rows)?;
                for part in call.step.clone().run(&arguments) {
                    let (rows, added) = part.map_err(wrap)?;
                    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
                    let columns = [take_arrays(&kept, &UInt32Array::from(rows), None)?, added].concat();
                    output.emit(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?).await;
                }
            }
            Ok(())
        });
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema(), Box::pin(batches)))))
    }
}
