//! A call as a node of a logical plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use markhive_types::Error;

use super::Job;
use super::exec::UncertainExec;
use crate::errors::wrap;
use crate::planner::{compare_by_identity, fenced};
use crate::tables::Spelling;

pub struct Node {
    job: Arc<Job>,
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Node {
    pub(super) fn plan(job: Job, input: LogicalPlan, spelling: &Spelling) -> Result<LogicalPlan> {
        let fields = job.fields(input.schema().as_arrow()).map_err(wrap)?;
        let names: Vec<_> = fields.iter().map(|field| spelling.of(field.name())).collect();
        if let Some(twice) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
            let cause = format!("the result of {} would have two columns `{}`", job.function, names[twice]);
            return Err(wrap(Error::invalid(cause).fix("rename the table's in a subquery")));
        }
        let node = Self::new(Arc::new(job), input, names)?;
        // Even an empty table has an answer, so no filter at all may pass.
        fenced(LogicalPlan::Extension(Extension { node: Arc::new(node) }))
    }

    /// Types follow the input's, which may change as the query is analysed.
    fn new<'a>(job: Arc<Job>, input: LogicalPlan, names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let fields = job.fields(input.schema().as_arrow()).map_err(wrap)?.into_iter().zip(names);
        let fields: Vec<Field> = fields.map(|(field, name)| field.with_name(name)).collect();
        Ok(Self { job, input, schema: Arc::new(DFSchema::try_from(Schema::new(fields))?) })
    }

    /// Nodes are the same only if they come from one call.
    fn identity(&self) -> (*const Job, &LogicalPlan) {
        (Arc::as_ptr(&self.job), &self.input)
    }
}

/// If it is a call's node, how many of the first columns of its input, and of its result, are those of `by`.
pub fn by_columns(plan: &LogicalPlan) -> Option<usize> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    Some(extension.node.as_any().downcast_ref::<Node>()?.job.by_columns)
}

compare_by_identity!(Node);

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        &self.job.function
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

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(self.job.clone(), inputs.remove(0), self.schema.fields().iter().map(|field| field.name().as_str()))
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
        let exec = |node: &Node| UncertainExec::new(node.job.clone(), inputs[0].clone(), node.schema.inner().clone());
        Ok(node.as_any().downcast_ref().map(|node| Arc::new(exec(node)) as _))
    }
}
