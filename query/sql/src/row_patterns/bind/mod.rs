//! A parsed clause and its table, to a logical plan: computed keys, then the node, then the measures.

mod call;
mod planning;
mod slots;
mod within;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, ExprSchemable, Extension, LogicalPlan, Projection, SortExpr, when};
use datafusion::sql::sqlparser::ast::{self, OrderBySort, Spanned, TableFactor};
use markhive_rows::RowsPerMatch;
use markhive_types::{Context, Error};

use self::planning::Planning;
use self::slots::Slots;
use super::coercion::Coercion;
use super::node::Node;
use super::plan::{Recognition, Slot, argument_schema, slot_name, slot_schema};
use crate::syntax::{Clause, stood_for};
use crate::tables::Spelling;

/// Plans the clauses in one statement.
pub struct Clauses {
    pub clauses: Vec<Clause>,
    pub spelling: Arc<Spelling>,
    pub coercion: Arc<Coercion>,
    pub context: Context,
}

impl fmt::Debug for Clauses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clauses")
    }
}

impl RelationPlanner for Clauses {
    fn plan_relation(&self, relation: TableFactor, sql: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        if let Some((number, table)) = stood_for(&relation)
            && let (Some(clause), TableFactor::Table { alias, .. }) = (self.clauses.get(number), &relation)
        {
            let table = sql.plan(table.clone())?;
            let plan = self.plan(table, &mut Planning { clause, spelling: &self.spelling, sql })?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

impl Clauses {
    fn plan(&self, table: LogicalPlan, planning: &mut Planning) -> Result<LogicalPlan> {
        let (clause, columns) = (planning.clause, table.schema().clone());
        let Keys { input, partition_by, order_by } = Keys::bind(table, planning)?;
        let within = within::bind(planning, order_by.first(), input.schema(), &self.coercion)?;
        let (condition_slots, conditions) = conditions(planning, &columns)?;

        let mut slots = Slots::for_measures(&columns, clause.rows);
        let measures = clause.measures.iter().map(|(measure, _)| slots.extract(measure, planning));
        let measures = measures.collect::<Result<Vec<_>>>()?;
        let match_number = (clause.rows == RowsPerMatch::AllWithUnmatched).then(|| slots.add(Slot::MatchNumber, true));
        let recognition = Arc::new(Recognition {
            partition_by,
            order_by,
            names: clause.labels.names.clone(),
            pattern: clause.pattern.clone(),
            skip: clause.skip.clone(),
            within,
            rows: clause.rows,
            condition_slots,
            conditions,
            measure_slots: slots.into_list(),
            context: self.context.clone(),
        });
        let node = Node::new(recognition.clone(), self.coercion.clone(), input)?;
        let node = LogicalPlan::Extension(Extension { node: Arc::new(node) });

        let mut named = Vec::new();
        for (lowered, (written, name)) in measures.into_iter().zip(&clause.measures) {
            let mut measure = planning.expression(lowered, node.schema(), written)?;
            // Even a constant is null in an unmatched row. A slot is so already.
            if let Some(slot) = match_number.filter(|_| measure.try_as_col().is_none()) {
                measure = when(Expr::Column(Column::new_unqualified(slot_name(slot))).is_not_null(), measure).end()?;
            }
            named.push(measure.alias(self.spelling.of(&name.value)));
        }
        let output = output(&recognition, &columns, named).map_err(|error| planning.fault(error, clause.place))?;
        Ok(LogicalPlan::Projection(Projection::try_new(output, Arc::new(node))?))
    }
}

/// Keys that are columns of `input`.
struct Keys {
    input: LogicalPlan,
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
}

impl Keys {
    fn bind(table: LogicalPlan, planning: &mut Planning) -> Result<Self> {
        let (clause, schema) = (planning.clause, table.schema().clone());
        let (mut partition_by, mut order_by, mut computed) = (Vec::new(), Vec::<SortExpr>::new(), Vec::new());
        let mut column = |written: &ast::Expr, planning: &mut Planning| -> Result<Expr> {
            let key = planning.key(written, &schema)?;
            if let Expr::Column(column) = &key {
                return Ok(Expr::Column(schema.qualified_field_from_column(column)?.into()));
            }
            let name = written.to_string();
            let key = key.alias(&name);
            if !computed.contains(&key) {
                computed.push(key);
            }
            Ok(Expr::Column(Column::new_unqualified(name)))
        };
        for written in &clause.partition_by {
            let key = column(written, planning)?;
            if !partition_by.contains(&key) {
                partition_by.push(key);
            }
        }
        for written in &clause.order_by {
            let sort = &written.options.sort;
            if written.with_fill.is_some() || matches!(sort, Some(OrderBySort::Using(_))) {
                let error = Error::invalid("a row pattern's order takes only ASC, DESC, NULLS FIRST and NULLS LAST");
                return Err(planning.fault(error, written.expr.span().start));
            }
            let key = column(&written.expr, planning)?;
            if order_by.iter().all(|earlier| earlier.expr != key) {
                order_by.push(key.sort(*sort != Some(OrderBySort::Desc), written.options.nulls_first == Some(true)));
            }
        }
        let input = if computed.is_empty() {
            table
        } else {
            let all = schema.columns().into_iter().map(Expr::Column).chain(computed).collect();
            LogicalPlan::Projection(Projection::try_new(all, Arc::new(table))?)
        };
        Ok(Self { input, partition_by, order_by })
    }
}

fn conditions(planning: &mut Planning, table: &DFSchema) -> Result<(Vec<Slot>, Vec<Option<Expr>>)> {
    let (clause, mut slots) = (planning.clause, Slots::for_conditions(table));
    let written = || clause.conditions.iter().enumerate().filter_map(|(at, written)| Some((at, written.as_ref()?)));
    let lowered = written().map(|(_, condition)| slots.extract(condition, planning)).collect::<Result<Vec<_>>>()?;
    let slots: Vec<_> = slots.into_list().into_iter().map(|(slot, _)| slot).collect();
    let (schema, mut conditions) =
        (slot_schema(&slots, &argument_schema(table)?)?, vec![None; clause.conditions.len()]);
    for ((variable, written), lowered) in written().zip(lowered) {
        let condition = planning.expression(lowered, &schema, written)?;
        if !matches!(condition.get_type(&schema)?, DataType::Boolean | DataType::Null) {
            let cause = format!("the condition of `{}` is not true or false", clause.labels.names[variable]);
            return Err(planning.fault(Error::invalid(cause).fix("compare it with something"), written.span().start));
        }
        conditions[variable] = Some(condition);
    }
    Ok((slots, conditions))
}

/// The partition keys and the measures. With all rows, the order keys come between them and the other columns after.
fn output(recognition: &Recognition, table: &DFSchema, measures: Vec<Expr>) -> Result<Vec<Expr>, Error> {
    let mut output = recognition.partition_by.clone();
    if recognition.rows == RowsPerMatch::One {
        output.extend(measures);
    } else {
        let mut rest: Vec<_> = table.columns().into_iter().map(Expr::Column).collect();
        let keys = output.iter().chain(recognition.order_by.iter().map(|sort| &sort.expr));
        let keys = keys.filter_map(|key| rest.iter().position(|column| column == key).map(|at| rest.remove(at)));
        output = keys.chain(measures).collect();
        output.extend(rest);
    }
    let mut seen = HashSet::new();
    if let Some(twice) = output.iter().map(|column| column.qualified_name().1).find(|name| !seen.insert(name.clone())) {
        return Err(Error::invalid(format!("the result of MATCH_RECOGNIZE would have two columns `{twice}`"))
            .fix("give one of them another name"));
    }
    if output.is_empty() {
        return Err(Error::invalid("the result of MATCH_RECOGNIZE would have no columns")
            .fix("add MEASURES, PARTITION BY or ALL ROWS PER MATCH"));
    }
    Ok(output)
}
