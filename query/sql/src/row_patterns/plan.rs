//! A bound clause: what the operator is asked to do.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, ExprSchemable, SortExpr};
use markhive_rows::{Pointer, RowPattern, RowsPerMatch, Skip, Variables};
use markhive_types::Context;

use super::columns::read_by;

/// The pseudo-column of a row's label, as text.
pub const CLASSIFIER: &str = "CLASSIFIER()";
/// The pseudo-column of the match's number, as `Int64`.
pub const MATCH_NUMBER: &str = "MATCH_NUMBER()";

/// What a condition or a measure reads.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    /// `argument` is a bare column: the input's, or [`CLASSIFIER`]. `PREV(a + b)` is bound as `PREV(a) + PREV(b)`.
    Value {
        pointer: Pointer,
        argument: Expr,
    },
    Aggregate(AggregateSlot),
    MatchNumber,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateSlot {
    pub function: Arc<AggregateUDF>,
    /// Over [`argument_schema`]. `count(*)` is `count(1)`.
    pub arguments: Vec<Expr>,
    pub variables: Variables,
    pub is_distinct: bool,
}

impl Slot {
    pub fn arguments(&self) -> &[Expr] {
        match self {
            Self::Value { argument, .. } => std::slice::from_ref(argument),
            Self::Aggregate(call) => &call.arguments,
            Self::MatchNumber => &[],
        }
    }

    /// Its value, as an expression over [`argument_schema`].
    pub fn expression(&self) -> Expr {
        match self {
            Self::Value { argument, .. } => argument.clone(),
            Self::Aggregate(AggregateSlot { function, arguments, is_distinct, .. }) => {
                let (function, arguments) = (function.clone(), arguments.clone());
                Expr::AggregateFunction(AggregateFunction::new_udf(
                    function,
                    arguments,
                    *is_distinct,
                    None,
                    Vec::new(),
                    None,
                ))
            }
            Self::MatchNumber => Expr::Column(Column::new_unqualified(MATCH_NUMBER)),
        }
    }
}

/// In a [`super::node::Node`], every expression is coerced and simplified, and every name resolved.
#[derive(Clone)]
pub struct Recognition {
    /// Bare columns of the input, each once. A key that is computed is projected below the node.
    pub partition_by: Vec<Expr>,
    /// Bare columns too.
    pub order_by: Vec<SortExpr>,
    /// Of the primary variables, as `CLASSIFIER` gives them.
    pub names: Vec<String>,
    pub pattern: RowPattern,
    pub skip: Skip,
    /// A literal, neither null nor negative. The first of `order_by` then rises, and is either a timestamp or a date,
    /// with an `IntervalMonthDayNano` here, or an integer, with an `Int64`.
    pub within: Option<Expr>,
    pub rows: RowsPerMatch,
    /// Each is there once.
    pub condition_slots: Vec<Slot>,
    /// By variable: a boolean over the [`slot_schema`] of `condition_slots`.
    pub conditions: Vec<Option<Expr>>,
    /// Each with whether it is `FINAL`, as all are with one row per match.
    pub measure_slots: Vec<(Slot, bool)>,
    pub context: Context,
}

impl Recognition {
    /// Those of the conditions, then those of the measures.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.condition_slots.iter().chain(self.measure_slots.iter().map(|(slot, _)| slot))
    }

    /// How many rows before a match, and how many after it, a condition or a measure may read.
    pub fn reach(&self) -> (usize, usize) {
        let widen = |(before, after): (isize, isize), slot: &Slot| match slot {
            Slot::Value { pointer, .. } => (before.min(pointer.physical), after.max(pointer.physical)),
            _ => (before, after),
        };
        let (before, after) = self.slots().fold((0, 0), widen);
        (before.unsigned_abs(), after.unsigned_abs())
    }

    /// The places of the input's columns that the search must hold.
    pub fn held_columns(&self, input: &DFSchema) -> Vec<usize> {
        if self.rows != RowsPerMatch::One {
            return (0..input.fields().len()).collect();
        }
        let time = self.within.as_ref().and(self.order_by.first()).map(|sort| &sort.expr);
        read_by(self.slots().flat_map(Slot::arguments).chain(time), input)
    }

    /// The input's columns that it reads, some of them more than once.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        let keys = self.partition_by.iter().chain(self.order_by.iter().map(|sort| &sort.expr));
        let columns = keys.chain(self.slots().flat_map(Slot::arguments)).flat_map(Expr::column_refs);
        columns.filter(|column| ![CLASSIFIER, MATCH_NUMBER].contains(&column.name.as_str()))
    }
}

/// The input's columns, then [`CLASSIFIER`], then [`MATCH_NUMBER`].
pub fn argument_schema(input: &DFSchema) -> Result<DFSchema> {
    let own = vec![Field::new(CLASSIFIER, DataType::Utf8, true), Field::new(MATCH_NUMBER, DataType::Int64, true)];
    input.join(&DFSchema::try_from(Schema::new(own))?)
}

pub fn slot_name(index: usize) -> String {
    format!("slot #{index}")
}

/// A column that may be null for each slot, in order. `arguments` is the [`argument_schema`].
pub fn slot_schema<'a>(slots: impl IntoIterator<Item = &'a Slot>, arguments: &DFSchema) -> Result<DFSchema> {
    let field =
        |(index, slot): (usize, &Slot)| Ok(Field::new(slot_name(index), slot.expression().get_type(arguments)?, true));
    DFSchema::try_from(Schema::new(slots.into_iter().enumerate().map(field).collect::<Result<Vec<_>>>()?))
}
