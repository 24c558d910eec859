//! SQL expressions and aggregates outside a query, bound for the crates that know nothing of SQL.
//!
//! They have the functions, the casts and the errors of any query, and their names match in any letter case.

mod aggregate;
mod scalar;

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{DFSchema, DFSchemaRef, TableReference};
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr as Planned, ExprSchemable};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use markhive_engine::{Condition, type_name};
use markhive_types::time::Tz;
use markhive_types::{Error, Result, limits};
use markhive_windows::{Aggregate, Expr};

use crate::errors::unwrap;
use crate::planner::{Planner, Planners, keep_offsets};
use crate::run::Spill;
use crate::syntax::{Text, find_in, parse_each};
use crate::tables::{Spelling, condition};
use crate::text::TEXT_SCORE;

pub(crate) use scalar::Scalar;

/// They run no plan, so they use none of their memory.
static PLANNERS: LazyLock<Result<Planners>> =
    LazyLock::new(|| Planners::new(limits::DEFAULT_MEMORY / 2, 1, Spill(None)).map_err(unwrap));

/// For what is bound outside a session. A time without an offset is in `zone`.
pub(crate) fn planner_in(zone: Tz) -> Result<Arc<Planner>> {
    PLANNERS.as_ref().map_err(Error::clone)?.in_zone(zone).map_err(unwrap)
}

/// A test of rows.
pub(crate) struct Predicate {
    /// Boolean, and null where SQL's answer is unknown.
    pub test: Arc<dyn Expr>,
    /// What every row that passes must meet.
    pub condition: Condition,
}

/// Binds expressions to some columns. Its errors have no place: the caller knows where the text stood.
pub(crate) struct Binder {
    planner: Arc<Planner>,
    schema: DFSchemaRef,
    spelling: Spelling,
}

impl Binder {
    /// The rows hold the columns of each table in turn. Those of a named table can also be written `name.column`.
    /// A time without an offset is in `zone`.
    pub fn new(tables: &[(Option<&str>, SchemaRef)], zone: Tz) -> Result<Self> {
        let schemas: Vec<_> = tables.iter().map(|(_, schema)| schema.clone()).collect();
        let spelling = Spelling::of_tables(&schemas, tables.iter().filter_map(|&(name, _)| name));
        let mut fields = Vec::new();
        for (name, schema) in tables {
            let table = name.map(|name| TableReference::bare(spelling.of(name)));
            fields.extend(spelling.respell_columns(schema).fields().iter().map(|field| (table.clone(), field.clone())));
        }
        let schema = DFSchema::new_with_metadata(fields, std::collections::HashMap::new()).map_err(unwrap)?;
        let planner = planner_in(zone)?;
        Ok(Self { planner, schema: Arc::new(schema), spelling })
    }

    /// A value for each row. The columns that it does not read may hold anything.
    pub fn expr(&self, written: &ast::Expr) -> Result<Arc<dyn Expr>> {
        self.compile(&self.of_one_row(written)?)
    }

    /// The same, cast to `kind`.
    pub fn expr_as(&self, written: &ast::Expr, kind: &DataType) -> Result<Arc<dyn Expr>> {
        let cast = self.of_one_row(written)?.cast_to(kind, &self.schema).map_err(unwrap)?;
        self.compile(&self.simplify(self.coerce(cast)?)?)
    }

    pub fn predicate(&self, written: &ast::Expr) -> Result<Predicate> {
        let planned = self.of_one_row(written)?;
        let kind = planned.get_type(&self.schema).map_err(unwrap)?;
        if !matches!(kind, DataType::Boolean | DataType::Null) {
            let cause =
                format!("`{:.200}` is of type {}, and not true or false", written.to_string(), type_name(&kind));
            return Err(Error::invalid(cause).fix("compare it with something"));
        }
        let planned = planned.cast_to(&DataType::Boolean, &self.schema).map_err(unwrap)?;
        // A condition finds its columns by name alone.
        let columns = self.schema.as_arrow();
        let is_plain = |column| self.schema.maybe_index_of_column(column) == columns.index_of(&column.name).ok();
        let condition = if planned.column_refs().into_iter().all(is_plain) {
            condition(&planned, columns)
        } else {
            Condition::Anything
        };
        Ok(Predicate { test: self.compile(&planned)?, condition })
    }

    /// One call of an aggregate function, with any DISTINCT, ORDER BY, WITHIN GROUP and FILTER.
    pub fn aggregate(&self, written: &ast::Expr) -> Result<Arc<dyn Aggregate>> {
        let Planned::AggregateFunction(call) = self.plan(written)? else {
            return Err(Error::invalid(format!("`{:.200}` is not a call of an aggregate", written.to_string()))
                .fix("write one such as count(*), sum(x) or median(x)"));
        };
        Ok(Arc::new(aggregate::Call::new(call, self)?))
    }

    /// Whether this is itself a call of an aggregate function.
    pub fn is_aggregate(&self, written: &ast::Expr) -> bool {
        function_name(written).is_some_and(|name| self.planner.has_aggregate(&name))
    }

    /// Whether it may give two answers for one row, as `random()` does.
    pub fn is_volatile(&self, written: &ast::Expr) -> Result<bool> {
        Ok(self.plan(written)?.is_volatile())
    }

    fn of_one_row(&self, written: &ast::Expr) -> Result<Planned> {
        let planned = self.plan(written)?;
        if !find_aggregate_exprs([&planned]).is_empty() {
            let cause = format!("`{:.200}` has an aggregate, where there is only one row", written.to_string());
            return Err(Error::invalid(cause));
        }
        self.simplify(planned)
    }

    fn plan(&self, written: &ast::Expr) -> Result<Planned> {
        if let Some(what) = find_in(written, needs_a_query) {
            return Err(Error::invalid(format!("{what} cannot be used here")).fix("make it a column of the stream"));
        }
        let mut expr = written.clone();
        self.spelling.respell(&mut expr);
        keep_offsets(&mut expr);
        self.coerce(self.planner.expression(expr, &self.schema).map_err(unwrap)?)
    }

    fn coerce(&self, planned: Planned) -> Result<Planned> {
        Ok(self.planner.coercion().coerce(vec![planned], &self.schema).map_err(unwrap)?.remove(0))
    }

    fn simplify(&self, planned: Planned) -> Result<Planned> {
        self.planner.coercion().simplify(planned, &self.schema).map_err(unwrap)
    }

    fn compile(&self, planned: &Planned) -> Result<Arc<dyn Expr>> {
        Ok(Arc::new(Scalar::new(planned, &self.schema, &self.planner.properties()).map_err(unwrap)?))
    }
}

/// Parses text that is one expression and no more. Messages call the text `source`.
pub(crate) fn parse_expression(text: &str, source: &str) -> Result<ast::Expr> {
    let parsed = parse_each(&Text::new(text, source), |tokens| {
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens.to_vec());
        let expr = parser.parse_expr()?;
        match parser.peek_token() {
            end if end.token == Token::EOF => Ok(expr),
            extra => Ok(parser.expected("the end of the expression", extra)?),
        }
    })?;
    let one = <[_; 1]>::try_from(parsed).map_err(|_| Error::invalid("expected one expression").in_file(source));
    one.map(|[expr]| expr)
}

/// In lower case, if it is a call of a function with a plain name.
pub(crate) fn function_name(written: &ast::Expr) -> Option<String> {
    let ast::Expr::Function(function) = written else { return None };
    let [name] = &function.name.0[..] else { return None };
    Some(name.as_ident()?.value.to_lowercase())
}

fn needs_a_query(part: &ast::Expr) -> Option<&'static str> {
    match part {
        ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => Some("a subquery"),
        ast::Expr::Function(function) if function.over.is_some() => Some("a window function"),
        _ => function_name(part).filter(|name| name == TEXT_SCORE).map(|_| TEXT_SCORE),
    }
}
