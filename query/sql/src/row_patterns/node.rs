//! A clause as a node of a logical plan.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchema, DFSchemaRef, ExprSchema, Result};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, UserDefinedLogicalNodeCore};
use markhive_rows::RowsPerMatch;

use super::coercion::Coercion;
use super::plan::{Recognition, argument_schema, slot_schema};
use crate::planner::compare_by_identity;

/// Gives the partition keys, with one row per match, or else all the input's columns. The measure slots follow.
///
/// It shows the optimizer no expressions, since most of them are not over its input's columns.
pub struct Node {
    pub recognition: Arc<Recognition>,
    pub input: LogicalPlan,
    /// As it was bound, to be coerced again if analysis changes the input's types.
    written: Arc<Recognition>,
    coercion: Arc<Coercion>,
    schema: DFSchemaRef,
}

impl Node {
    pub(super) fn new(written: Arc<Recognition>, coercion: Arc<Coercion>, input: LogicalPlan) -> Result<Self> {
        let recognition = Arc::new(coercion.apply(&written, input.schema())?);
        Ok(Self { schema: output_schema(&recognition, input.schema())?, recognition, input, written, coercion })
    }

    /// Nodes are the same only if they come from one clause.
    fn identity(&self) -> (*const Recognition, &LogicalPlan) {
        (Arc::as_ptr(&self.written), &self.input)
    }
}

pub fn is_row_pattern(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Extension(extension) if extension.node.as_any().is::<Node>())
}

/// The `PARTITION BY` of a row pattern's node.
pub fn partition_keys(plan: &LogicalPlan) -> Option<&[Expr]> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    Some(&extension.node.as_any().downcast_ref::<Node>()?.recognition.partition_by)
}

fn output_schema(recognition: &Recognition, input: &DFSchema) -> Result<DFSchemaRef> {
    let passed = match recognition.rows {
        RowsPerMatch::One => recognition.partition_by.iter().map(|key| key.to_field(input)).collect::<Result<_>>()?,
        _ => input.iter().map(|(table, field)| (table.cloned(), field.clone())).collect(),
    };
    let slots = slot_schema(recognition.measure_slots.iter().map(|(slot, _)| slot), &argument_schema(input)?)?;
    Ok(Arc::new(DFSchema::new_with_metadata(passed, input.metadata().clone())?.join(&slots)?))
}

compare_by_identity!(Node);

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        "MatchRecognize"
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

    /// Only whole partitions can be dropped before the search.
    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        let keys: Vec<_> = self.written.partition_by.iter().filter_map(Expr::try_as_col).collect();
        self.schema.columns().into_iter().filter(|column| !keys.contains(&column)).map(|column| column.name).collect()
    }

    fn necessary_children_exprs(&self, outputs: &[usize]) -> Option<Vec<Vec<usize>>> {
        let input = self.input.schema();
        let read = self.written.columns().map(|column| input.maybe_index_of_column(column));
        let mut needed = read.collect::<Option<Vec<_>>>()?;
        if self.written.rows != RowsPerMatch::One {
            needed.extend(outputs.iter().filter(|&&output| output < input.fields().len()));
        }
        needed.sort_unstable();
        needed.dedup();
        Some(vec![needed])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let (input, written, coercion) = (inputs.remove(0), self.written.clone(), self.coercion.clone());
        let (old, new) = (self.input.schema(), input.schema());
        if self.written.columns().any(|column| old.data_type(column).ok() != new.data_type(column).ok()) {
            return Self::new(written, coercion, input);
        }
        let recognition = self.recognition.clone();
        let schema = if old == new { self.schema.clone() } else { output_schema(&recognition, new)? };
        Ok(Self { schema, recognition, input, written, coercion })
    }
}
