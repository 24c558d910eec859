//! A clause, compiled for rows that are still arriving.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchemaRef, Result, internal_err};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, LogicalPlan};
use markhive_live::{Clause, Measured, Operator, Retention};
use markhive_rows::{Future, LiveMatcher, Pattern, RowPattern, RowsPerMatch, Standing, Variable};

use super::columns::{project, read_by};
use super::conditions::{Conditions, is_under_test};
use super::held::Rows;
use super::measures::Measures;
use super::node::Node;
use super::plan::{MATCH_NUMBER, Recognition, Slot, argument_schema, slot_schema};
use crate::errors::{unwrap, wrap};

pub struct Live {
    recognition: Arc<Recognition>,
    input: DFSchemaRef,
    output: SchemaRef,
    /// The input's columns that the search reads, and those that are its keys.
    columns: Vec<usize>,
    keys: Vec<usize>,
    conditions: Conditions,
    matcher: LiveMatcher,
    measures: Measures,
    lookback: usize,
    lookahead: usize,
    /// Whether an attempt that is out of time is decided, with no need to know if another row comes.
    time_decides: bool,
}

impl Live {
    /// `plan` is the clause's node.
    pub fn new(plan: &LogicalPlan, props: &ExecutionProps) -> Result<Self> {
        let node =
            if let LogicalPlan::Extension(extension) = plan { extension.node.as_any().downcast_ref() } else { None };
        let Some(Node { recognition, input, .. }) = node else { return internal_err!("the node is no row pattern") };
        let (input, output) = (input.schema().clone(), plan.schema().inner().clone());
        let columns = recognition.held_columns(&input);
        let keys: Vec<_> = recognition.partition_by.iter().flat_map(|key| read_by([key], &input)).collect();
        let held = project(&input, &columns)?;
        let conditions = Conditions::new(recognition, &held, props)?;
        let measured = &output.fields()[if recognition.rows == RowsPerMatch::One { keys.len() } else { 0 }..];
        let lookahead = recognition.reach().1;
        Ok(Self {
            matcher: LiveMatcher::new(conditions.search(), &recognition.context).map_err(wrap)?,
            measures: Measures::new(recognition, &held, Arc::new(Schema::new(measured)), props)?,
            lookback: lookback(recognition, &input)?,
            time_decides: lookahead == 0 && !has(&recognition.pattern, &Pattern::End),
            recognition: recognition.clone(),
            input,
            output,
            columns,
            keys,
            conditions,
            lookahead,
        })
    }

    /// Whether it asks for no other order than that of this column of the input.
    pub fn is_ordered_by(&self, time: Option<usize>) -> bool {
        let sorts = &self.recognition.order_by;
        sorts.iter().all(|sort| sort.asc && read_by([&sort.expr], &self.input).pop() == time)
    }

    /// Whether an attempt can hold any number of rows, for any length of time.
    pub fn is_unbounded(&self) -> bool {
        self.recognition.pattern.longest().is_none() && !self.conditions.search().within
    }

    /// Where a column of the input is in the output.
    pub fn passes_on(&self, column: usize) -> Option<usize> {
        match self.recognition.rows {
            RowsPerMatch::One => self.keys.iter().position(|&key| key == column),
            _ => Some(column),
        }
    }

    /// `input` begins with the columns of the node's input, and has the rows' times at `time`.
    pub fn into_operator(self, input: &SchemaRef, time: usize) -> markhive_types::Result<Box<dyn Operator>> {
        let mut columns = self.columns.clone();
        let time = columns.iter().position(|&column| column == time).unwrap_or_else(|| {
            columns.push(time);
            columns.len() - 1
        });
        let reads_number = |slot: &Slot| slot.expression().column_refs().iter().any(|read| read.name == MATCH_NUMBER);
        let remembers_keys =
            self.recognition.slots().any(reads_number) || has(&self.recognition.pattern, &Pattern::Start);
        let retention = Retention { keys: self.keys.clone(), columns, time, lookback: self.lookback, remembers_keys };
        let (rows, output) = (self.recognition.rows, self.output.clone());
        Ok(Box::new(markhive_live::Recognition::new(Box::new(self), retention, rows, (input, output))?))
    }

    fn run(
        &mut self,
        rows: &RecordBatch,
        starts: &[usize],
        standings: &mut [Standing],
        earliest: Option<i64>,
    ) -> Result<Measured<'_>> {
        let rows = rows.project(&(0..self.columns.len()).collect::<Vec<_>>())?;
        let loaded = self.conditions.load(&rows, starts)?;
        let future = Future {
            earliest: earliest.filter(|_| self.time_decides).unwrap_or(i64::MIN),
            times_failures: self.recognition.rows == RowsPerMatch::AllWithUnmatched,
        };
        loaded.advance_live(&mut self.matcher, standings, earliest.is_none(), self.lookahead, future).map_err(wrap)?;
        let LiveMatcher { found, decisions, .. } = &self.matcher;
        let batches = self.measures.batches(&Rows { batch: &rows, starts: &[], keys: &[] }, found, usize::MAX)?;
        let batches = batches.collect::<Result<Vec<_>>>()?;
        Ok(Measured {
            matches: found,
            decisions,
            rows: batches.first().map(|first| concat_batches(first.schema_ref(), &batches)).transpose()?,
            deadlines: loaded.deadlines().filter(|_| self.time_decides),
        })
    }
}

impl Clause for Live {
    fn search(
        &mut self,
        rows: &RecordBatch,
        starts: &[usize],
        standings: &mut [Standing],
        earliest: Option<i64>,
    ) -> markhive_types::Result<Measured<'_>> {
        self.run(rows, starts, standings, earliest).map_err(unwrap)
    }
}

fn has(pattern: &RowPattern, anchor: &RowPattern) -> bool {
    match pattern {
        Pattern::Sequence(parts) | Pattern::Either(parts) => parts.iter().any(|part| has(part, anchor)),
        Pattern::Repeat { body, .. } => has(body, anchor),
        other => other == anchor,
    }
}

/// How many rows before a match's first it may read. In `A B`, the `PREV` of a `B` is inside the match, and a key
/// with no attempt under way then needs no rows at all.
fn lookback(recognition: &Recognition, input: &DFSchemaRef) -> Result<usize> {
    let mut earliest = vec![usize::MAX; recognition.names.len()];
    note_earliest(&recognition.pattern, 0, &mut earliest);
    let reach = |slot: &Slot, tested: Option<Variable>| {
        let Slot::Value { pointer, .. } = slot else { return 0 };
        let own = tested.filter(|&variable| is_under_test(pointer, variable));
        let variables = pointer.variables.iter().filter(|&variable| own.is_none_or(|own| own == variable));
        let into_match = variables.map(|variable| earliest[usize::from(variable)]).min().unwrap_or(0);
        pointer.physical.min(0).unsigned_abs().saturating_sub(into_match)
    };
    let slots = slot_schema(&recognition.condition_slots, &argument_schema(input)?)?;
    let of_condition = |(variable, condition): (_, &Option<Expr>)| {
        read_by(condition, &slots)
            .into_iter()
            .map(|slot| reach(&recognition.condition_slots[slot], Some(variable)))
            .max()
    };
    let of_measures = recognition.measure_slots.iter().map(|(slot, _)| reach(slot, None));
    Ok((0..).zip(&recognition.conditions).filter_map(of_condition).chain(of_measures).max().unwrap_or(0))
}

/// Lowers each variable's count to the fewest rows that a match can have before it, given those before `pattern`.
fn note_earliest(pattern: &RowPattern, mut before: usize, earliest: &mut [usize]) {
    match pattern {
        Pattern::Step(step) => earliest[usize::from(step.variable)] = earliest[usize::from(step.variable)].min(before),
        Pattern::Start | Pattern::End => {}
        Pattern::Either(options) => options.iter().for_each(|option| note_earliest(option, before, earliest)),
        Pattern::Repeat { body, .. } => note_earliest(body, before, earliest),
        Pattern::Sequence(parts) => {
            for part in parts {
                note_earliest(part, before, earliest);
                before = before.saturating_add(part.shortest());
            }
        }
    }
}
