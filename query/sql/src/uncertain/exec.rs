//! A call as a node of a physical plan. It asks for rows in order of group and key, and holds one group at a time.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, partition};
use arrow::datatypes::SchemaRef;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{
    EquivalenceProperties, LexRequirement, OrderingRequirements, PhysicalExprRef, PhysicalSortRequirement,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, InputDistributionRequirements, Partitioning,
    PlanProperties,
};
use futures::TryStreamExt;

use super::Job;
use super::text::KeyNames;
use crate::errors::wrap;

const BATCH_ROWS: usize = 8 << 10;
/// What working on a row takes, beside its columns.
const ROW_BYTES: usize = 100;

pub(super) struct UncertainExec {
    job: Arc<Job>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl UncertainExec {
    pub fn new(job: Arc<Job>, input: Arc<dyn ExecutionPlan>, schema: SchemaRef) -> Self {
        let (same, one) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(1));
        let properties = Arc::new(PlanProperties::new(same, one, EmissionType::Final, Boundedness::Bounded));
        Self { job, input, properties }
    }
}

impl fmt::Debug for UncertainExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for UncertainExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "UncertainExec: {}", self.job.function)
    }
}

impl ExecutionPlan for UncertainExec {
    fn name(&self) -> &str {
        "UncertainExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::SinglePartition])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let schema = self.input.schema();
        let sorted = |at| PhysicalSortRequirement::new(Arc::new(Column::new(schema.field(at).name(), at)), None);
        vec![LexRequirement::new((0..schema.fields().len() - 2).map(sorted)).map(OrderingRequirements::new)]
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
        Ok(Arc::new(Self::new(self.job.clone(), children[0].clone(), self.schema())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut input = self.input.execute(partition, context)?;
        let mut groups = Groups { job: self.job.clone(), schema: input.schema(), open: Vec::new(), bytes: 0 };
        let (job, schema) = (self.job.clone(), self.schema());
        let batches = async_try_stream(|mut output| async move {
            let (mut answers, mut rows, mut is_done) = (Vec::new(), 0, false);
            let mut names = KeyNames::default();
            while !is_done {
                let batch = input.try_next().await?;
                match &batch {
                    Some(batch) => names.add(&batch.columns()[..batch.num_columns() - 2])?,
                    None => names.notice_lookalikes(&job.context),
                }
                is_done = batch.is_none();
                for group in groups.finished_by(batch)? {
                    let answer = RecordBatch::try_new(schema.clone(), job.answer(&group)?)?;
                    rows += answer.num_rows();
                    answers.push(answer);
                    if rows.max(answers.len()) >= BATCH_ROWS {
                        output.emit(concat_batches(&schema, &answers)?).await;
                        (answers, rows) = (Vec::new(), 0);
                    }
                }
            }
            output.emit(concat_batches(&schema, &answers)?).await;
            Ok(())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// Cuts sorted batches into whole groups.
struct Groups {
    job: Arc<Job>,
    schema: SchemaRef,
    /// The rows so far of the last group.
    open: Vec<RecordBatch>,
    bytes: usize,
}

impl Groups {
    /// The groups that end before this batch's last, or else at the end of the input.
    fn finished_by(&mut self, batch: Option<RecordBatch>) -> Result<Vec<RecordBatch>> {
        let by = self.job.by_columns;
        let Some(batch) = batch else {
            // With no groups, even an empty table has an answer.
            return Ok(if by > 0 && self.open.is_empty() { Vec::new() } else { vec![self.close()?] });
        };
        let batch = RecordBatch::try_new(batch.schema(), batch.columns().iter().map(normalize_floats).collect())?;
        let parts = match by {
            0 => vec![batch],
            _ => {
                let groups = partition(&batch.columns()[..by])?.ranges().into_iter();
                groups.map(|rows| batch.slice(rows.start, rows.len())).collect()
            }
        };
        let group_of = |rows: &RecordBatch| -> Result<Vec<_>> {
            rows.columns()[..by].iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
        };
        let mut finished = Vec::new();
        for (number, part) in parts.into_iter().enumerate() {
            if let Some(open) = self.open.first()
                && (number > 0 || group_of(open)? != group_of(&part)?)
            {
                finished.push(self.close()?);
            }
            for column in part.columns() {
                self.bytes += column.to_data().get_slice_memory_size()?;
            }
            self.bytes += part.num_rows() * ROW_BYTES;
            self.job.context.afford(self.bytes, "an uncertain table of so many rows").map_err(wrap)?;
            self.open.push(part);
        }
        Ok(finished)
    }

    fn close(&mut self) -> Result<RecordBatch> {
        self.bytes = 0;
        Ok(concat_batches(&self.schema, &std::mem::take(&mut self.open))?)
    }
}
