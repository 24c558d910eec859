//! A query with a row pattern. It is planned as `markhive sql` plans it, and each node of the plan becomes a stage.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, Ident, TableFactor};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_engine::{Condition, time_field};
use markhive_live::{Input, Operator, Shape, Stage, Staged};
use markhive_types::{Error, Result};

use super::composite::zone_of;
use super::grammar::Parsed;
use super::{Bound, Definition, Scope};
use crate::errors::unwrap;
use crate::expressions::{Scalar, planner_in};
use crate::row_patterns::{Live, is_row_pattern};
use crate::syntax::words::is_one_of;
use crate::syntax::{self, Command, Fault, Part, Query, Text, bracketed, opens, stood_for, walk};
use crate::tables::{self, condition};

/// The column that says when a match became certain.
const TIME: &str = "matched_at";

struct Search {
    query: Box<Query>,
    stream: Ident,
}

pub(crate) fn has_pattern(tokens: &[TokenWithSpan]) -> bool {
    tokens.array_windows().any(|[word, next]| {
        is_one_of(&word.token, &["MATCH_RECOGNIZE"]) && next.token == Token::LParen
            || is_one_of(&word.token, &["SEQUENCE"]) && is_one_of(&next.token, &["BY"])
    })
}

fn too_much() -> Error {
    Error::invalid("a standing row pattern reads one stream, and can have only a SELECT list and a WHERE around it")
        .fix("name it with CREATE STREAM, and do the rest in another statement")
}

/// Each match is put out once, so `ISTREAM(...)` or `RSTREAM(...)` around the SELECT list changes nothing.
fn without_stream_operator(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    match tokens {
        [select, _, rest @ ..] if opens(&tokens[1..], &["ISTREAM", "RSTREAM"]) => {
            let (list, after) = rest.split_at(bracketed(rest));
            [std::slice::from_ref(select), list.get(1..list.len() - 1).unwrap_or_default(), after].concat()
        }
        _ => tokens.to_vec(),
    }
}

pub(super) fn parse(tokens: &[TokenWithSpan], text: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    let refusal = || Fault::At(too_much(), tokens[0].span.start);
    let Command::Query(mut query) = syntax::command(&without_stream_operator(tokens), text)? else {
        return Err(refusal());
    };
    let mut tables = Vec::new();
    walk(&mut query.tree, |part| {
        if let Part::Table(table) = part
            && stood_for(table).is_none()
            && let TableFactor::Table { name, args, .. } = table
        {
            tables.push(name.0[0].as_ident().filter(|_| name.0.len() == 1 && args.is_none()).cloned());
        }
    });
    match (&tables[..], query.clauses.len()) {
        ([Some(stream)], 1) => Ok(Box::new(Search { query, stream: stream.clone() })),
        _ => Err(refusal()),
    }
}

impl Definition for Search {
    fn reads(&self) -> Vec<&Ident> {
        vec![&self.stream]
    }

    fn bind(&self, scope: &Scope) -> Result<Bound> {
        let ((feed, input), mut query) = (scope.resolve(&self.stream)?, *self.query.clone());
        if let clause = &mut query.clauses[0]
            && clause.order_by.is_empty()
            && clause.within.is_some()
        {
            let time = ast::Expr::Identifier(Ident::new(input.schema.field(input.time).name()));
            clause.order_by.push(ast::OrderByExpr { expr: time, options: Default::default(), with_fill: None });
        }
        let zone = zone_of(input.clock);
        let tables = tables::Bound::of_unread(&mut query, &self.stream, &input.schema, zone, scope.context);
        let planner = planner_in(zone)?;
        let plan = planner.simplified(query, &tables).map_err(unwrap)?;

        let (before, inner, stages, condition) = Default::default();
        let (time, entity, properties) = (Some(input.time), input.entity, planner.properties());
        let mut chain = Chain { before, inner, stages, condition, time, entity, properties, input, scope };
        chain.add(&plan)?;
        let Chain { before, inner, stages: mut after, condition, entity, .. } = chain;
        let fields = tables.spelling.restore_aliases(plan.schema().inner()).fields().to_vec();
        if fields.iter().any(|field| field.name().eq_ignore_ascii_case(TIME)) {
            return Err(Error::invalid(format!("every match gets a column `{TIME}`")).fix("give yours another name"));
        }
        let schema = with_time(fields, TIME, input);
        after.push(Stage::AddTime(schema.clone()));
        Ok(Bound {
            shape: Shape { name: scope.name(), time: schema.fields().len() - 1, schema, clock: input.clock, entity },
            inputs: vec![Input::preferring(feed, &condition, input.entity.as_slice())],
            operator: Box::new(Staged { before, inner, after }),
            actions: scope.query_actions(),
        })
    }
}

fn with_time(mut fields: Vec<Arc<Field>>, name: &str, input: &Shape) -> SchemaRef {
    fields.push(Arc::new(time_field(name, input.clock)));
    Arc::new(Schema::new(fields))
}

/// The nodes of a plan, from its scan up to some point.
struct Chain<'a> {
    before: Vec<Stage>,
    inner: Option<Box<dyn Operator>>,
    /// Those since the scan, or since the row pattern.
    stages: Vec<Stage>,
    /// What the stream's rows must meet to have any effect.
    condition: Condition,
    /// Where the stream's own time and entity are among the columns so far.
    time: Option<usize>,
    entity: Option<usize>,
    properties: ExecutionProps,
    input: &'a Shape,
    scope: &'a Scope<'a>,
}

impl Chain<'_> {
    fn add(&mut self, plan: &LogicalPlan) -> Result<()> {
        match plan.inputs()[..] {
            [] => {}
            [input] => self.add(input)?,
            _ => return Err(too_much()),
        }
        match plan {
            LogicalPlan::TableScan(scan) => {
                let all = DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema());
                let columns: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).collect();
                self.project(&columns, &all.map_err(unwrap)?, plan)?;
            }
            LogicalPlan::Filter(filter) => {
                if let LogicalPlan::TableScan(scan) = &*filter.input {
                    self.condition = condition(&filter.predicate, &scan.source.schema());
                }
                self.stages.push(Stage::Filter(self.compile(&filter.predicate, filter.input.schema())?));
            }
            LogicalPlan::Projection(projection) => self.project(&projection.expr, projection.input.schema(), plan)?,
            LogicalPlan::SubqueryAlias(_) => {}
            _ if is_row_pattern(plan) => self.search(plan)?,
            _ => return Err(too_much()),
        }
        Ok(())
    }

    fn compile(&self, expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn markhive_windows::Expr>> {
        Ok(Arc::new(Scalar::new(expr, schema, &self.properties).map_err(unwrap)?))
    }

    fn project(&mut self, values: &[Expr], input: &DFSchema, plan: &LogicalPlan) -> Result<()> {
        let copied = |value: &Expr| input.maybe_index_of_column(value.clone().unalias().try_as_col()?);
        let moved = |column: Option<usize>| values.iter().position(|value| column.is_some() && copied(value) == column);
        (self.time, self.entity) = (moved(self.time), moved(self.entity));
        let values = values.iter().map(|value| self.compile(value, input)).collect::<Result<_>>()?;
        self.stages.push(Stage::Project(values, plan.schema().inner().clone()));
        Ok(())
    }

    fn search(&mut self, plan: &LogicalPlan) -> Result<()> {
        let live = Live::new(plan, &self.properties).map_err(unwrap)?;
        if !live.is_ordered_by(self.time) {
            let time = self.input.schema.field(self.input.time).name();
            return Err(Error::invalid("a standing row pattern takes rows in order of time, and then of arrival")
                .fix(format!("write ORDER BY {time}, or no ORDER BY")));
        }
        if live.is_unbounded() {
            self.scope.unbounded("the pattern has a repeat with no limit", "add WITHIN or a count, as in A{1,100}")?;
        }
        let mut input = plan.inputs()[0].schema().inner().clone();
        let time = self.time.take().unwrap_or_else(|| {
            input = with_time(input.fields().to_vec(), TIME, self.input);
            self.stages.push(Stage::AddTime(input.clone()));
            input.fields().len() - 1
        });
        self.entity = self.entity.and_then(|entity| live.passes_on(entity));
        (self.before, self.inner) = (std::mem::take(&mut self.stages), Some(live.into_operator(&input, time)?));
        Ok(())
    }
}
