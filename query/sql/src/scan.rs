//! The leaf of every plan: rows from the engine.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use markhive_types::{Context, Error};

use crate::errors::wrap;
use crate::tables::Feed;

/// The same rows under the names in `schema`. A batch of no columns keeps its length.
pub(crate) fn renamed(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Error> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)
}

/// Its partitions are consecutive stretches of the table's order.
pub(crate) struct ScanExec {
    table: String,
    feed: Feed,
    properties: Arc<PlanProperties>,
    context: Context,
}

impl ScanExec {
    /// `schema` describes the feed's columns, as the query spells them.
    pub fn new(table: String, schema: SchemaRef, feed: Feed, context: Context) -> Self {
        let rising = |&column: &usize| {
            PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(column).name(), column))).nulls_last()
        };
        let order: Vec<_> = feed.order.iter().map(rising).collect();
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(schema, [order]),
            Partitioning::UnknownPartitioning(feed.partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            table,
            feed,
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            context,
        }
    }

    /// The output column of which no value is in two partitions.
    pub fn whole_column(&self) -> Option<usize> {
        self.feed.whole_column
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.schema();
        let columns: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(f, "ScanExec: {} [{}]", self.table, columns.join(", "))?;
        (self.feed.reading)().map_or(Ok(()), |reading| write!(f, ", {reading}"))
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &'static str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (schema, context) = (self.schema(), self.context.clone());
        let batches = (self.feed.rows)(partition).map_err(wrap)?.map(move |batch| {
            context.check_cancelled().and(batch).and_then(|batch| renamed(batch, &schema)).map_err(wrap)
        });
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(batches)))))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let schema = self.schema();
        let rows = match args.partition() {
            Some(_) => self.feed.count.to_inexact().map(|rows| rows / self.feed.partitions),
            None => self.feed.count,
        };
        // Joins choose the side to hold by its bytes.
        let width: usize = schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(24)).sum();
        let bytes = rows.multiply(&Precision::Inexact(width));
        Ok(Arc::new(Statistics::new_unknown(&schema).with_num_rows(rows).with_total_byte_size(bytes)))
    }
}
