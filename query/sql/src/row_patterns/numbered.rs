//! Adds a column that counts the rows, with which a sort keeps ties in their order, and then normalised
//! copies of some columns, with which it sees that floats tie.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, SchemaBuilder};
use datafusion::common::Result;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::StreamExt;

/// The bits of a number that count rows. Those above count partitions, which in a scan follow one another.
const ROW_BITS: u32 = 44;

#[derive(Debug)]
pub struct NumberedExec {
    input: Arc<dyn ExecutionPlan>,
    copied: Vec<usize>,
    properties: Arc<PlanProperties>,
}

impl NumberedExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, copied: Vec<usize>) -> Self {
        let mut schema = SchemaBuilder::from(input.schema().as_ref());
        schema.push(Field::new("row #", DataType::UInt64, false));
        for &column in &copied {
            schema.push(input.schema().field(column).clone().with_name(format!("key #{column}")));
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema.finish())),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { input, copied, properties: Arc::new(properties) }
    }
}

impl DisplayAs for NumberedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for NumberedExec {
    fn name(&self) -> &str {
        "NumberedExec"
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
        Ok(Arc::new(Self::new(children[0].clone(), self.copied.clone())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (schema, mut next) = (self.schema(), (partition as u64) << ROW_BITS);
        let copied = self.copied.clone();
        let batches = self.input.execute(partition, context)?.map(move |batch| {
            let (_, mut columns, rows) = batch?.into_parts();
            columns.push(Arc::new(UInt64Array::from_iter_values(next..next + rows as u64)));
            next += rows as u64;
            for &column in &copied {
                columns.push(normalized(&columns[column]));
            }
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// With one zero and one NaN.
fn normalized(column: &ArrayRef) -> ArrayRef {
    let column = normalize_floats(column);
    if let Some(floats) = column.as_primitive_opt::<Float64Type>() {
        Arc::new(floats.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value }))
    } else if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value }))
    } else {
        column
    }
}
