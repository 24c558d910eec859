//! Accumulates runs of equal keys.
//!
//! Invariant: between batches only the last group is open, and it is group 0 of every accumulator.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExprRef};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateMode, aggregate_expressions};

use super::Runs;
use super::exec::{SortedAggregateExec, Stage};

struct Aggregate {
    accumulator: Box<dyn GroupsAccumulator>,
    arguments: Vec<PhysicalExprRef>,
    filter: Option<PhysicalExprRef>,
}

impl Aggregate {
    fn update(&mut self, batch: &RecordBatch, group_of_row: &[usize], groups: usize) -> Result<()> {
        let rows = batch.num_rows();
        let filter = self.filter.as_ref().map(|filter| filter.evaluate(batch)?.into_array(rows)).transpose()?;
        let filter = filter.as_ref().map(|filter| filter.as_boolean());
        let evaluate = |argument: &PhysicalExprRef| match filter {
            // The filter may be what keeps the argument from failing.
            Some(filter) if !argument.children().is_empty() => {
                argument.evaluate_selection(batch, filter)?.into_array(rows)
            }
            _ => argument.evaluate(batch)?.into_array(rows),
        };
        let arguments = self.arguments.iter().map(evaluate).collect::<Result<Vec<_>>>()?;
        self.accumulator.update_batch(&arguments, group_of_row, filter, groups)
    }
}

pub(super) struct Groups {
    keys: Vec<PhysicalExprRef>,
    aggregates: Vec<Aggregate>,
    stage: Stage,
    schema: SchemaRef,
    /// The keys of the open group, if there is one.
    open: Option<Vec<ArrayRef>>,
    group_of_row: Vec<usize>,
}

impl Groups {
    pub fn new(plan: &SortedAggregateExec) -> Result<Self> {
        let arguments = aggregate_expressions(&plan.functions, &AggregateMode::Partial, 0)?;
        let mut aggregates = Vec::new();
        for ((function, arguments), filter) in plan.functions.iter().zip(arguments).zip(&plan.filters) {
            let accumulator = if function.groups_accumulator_supported() {
                function.create_groups_accumulator()?
            } else {
                let function = Arc::clone(function);
                Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator()))
            };
            aggregates.push(Aggregate { accumulator, arguments, filter: filter.clone() });
        }
        let keys = plan.keys.iter().map(|(key, _)| Arc::clone(key)).collect();
        Ok(Self { keys, aggregates, stage: plan.stage, schema: plan.schema(), open: None, group_of_row: Vec::new() })
    }

    /// Takes in the next rows, and returns the groups that they finish.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        if batch.num_rows() == 0 {
            return Ok(None);
        }
        let mut runs = Runs::find(&self.keys, batch)?;
        let mut keys = std::mem::take(&mut runs.keys);
        let mut closes_open = false;
        if let Some(open) = self.open.take() {
            for (open, key) in open.iter().zip(&keys) {
                closes_open |= distinct(open, &key.slice(0, 1))?.value(0);
            }
            if closes_open {
                keys = open.iter().zip(&keys).map(|(open, key)| concat(&[open, key])).collect::<Result<_, _>>()?;
            }
        }
        runs.number_rows(closes_open.into(), &mut self.group_of_row);
        let finished = keys[0].len() - 1;
        for aggregate in &mut self.aggregates {
            aggregate.update(batch, &self.group_of_row, finished + 1)?;
        }
        let slice = |offset, length| keys.iter().map(|key| key.slice(offset, length)).collect();
        self.open = Some(slice(finished, 1));
        (finished > 0).then(|| self.emit(slice(0, finished), EmitTo::First(finished))).transpose()
    }

    /// Returns the last group.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.open.take().map(|keys| self.emit(keys, EmitTo::All)).transpose()
    }

    pub fn bytes(&self) -> usize {
        self.aggregates.iter().map(|aggregate| aggregate.accumulator.size()).sum()
    }

    fn emit(&mut self, mut columns: Vec<ArrayRef>, groups: EmitTo) -> Result<RecordBatch> {
        for Aggregate { accumulator, .. } in &mut self.aggregates {
            match self.stage {
                Stage::Partial => columns.extend(accumulator.state(groups)?),
                Stage::Single | Stage::PerPartition => columns.push(accumulator.evaluate(groups)?),
            }
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }
}
