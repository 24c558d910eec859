//! Plans a clause's expressions as the rest of the query's are planned, with errors that point at them.

use datafusion::common::{DFSchema, DataFusionError, Result};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::sql::sqlparser::ast::{self, Spanned};
use datafusion::sql::sqlparser::tokenizer::Location;
use markhive_types::Error;

use crate::errors::{unwrap, wrap};
use crate::planner::keep_offsets;
use crate::syntax::{Clause, find_in};
use crate::tables::Spelling;
use crate::text::TEXT_SCORE;

pub struct Planning<'a> {
    pub clause: &'a Clause,
    pub spelling: &'a Spelling,
    pub sql: &'a mut dyn RelationPlannerContext,
}

impl Planning<'_> {
    pub fn fault(&self, error: Error, place: Location) -> DataFusionError {
        // sqlparser has no place for some expressions.
        wrap(self.clause.text.point(error, if place.line == 0 { self.clause.place } else { place }))
    }

    /// Plans `expr`, which was made from `written`.
    pub fn expression(&mut self, mut expr: ast::Expr, schema: &DFSchema, written: &impl Spanned) -> Result<Expr> {
        self.spelling.respell(&mut expr);
        keep_offsets(&mut expr);
        let planned = self.sql.sql_to_expr(expr, schema).and_then(|expr| expr.get_type(schema).map(|_| expr));
        let planned = planned.map_err(|error| self.fault(unwrap(error), written.span().start))?;
        if planned.contains_outer() {
            let error = Error::invalid("a row pattern cannot read the columns of a query around it");
            return Err(self.fault(error, written.span().start));
        }
        Ok(planned)
    }

    /// Plans an expression over one row.
    pub fn key(&mut self, written: &ast::Expr, schema: &DFSchema) -> Result<Expr> {
        self.check(written)?;
        let key = self.expression(written.clone(), schema, written)?;
        if !find_aggregate_exprs([&key]).is_empty() {
            let error = Error::invalid("a row pattern can have aggregates only in MEASURES and DEFINE");
            return Err(self.fault(error, written.span().start));
        }
        Ok(key)
    }

    /// Refuses what no part of a clause can hold.
    pub fn check(&self, written: &ast::Expr) -> Result<()> {
        let found = find_in(written, |expr| {
            let what = match expr {
                ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => "a subquery",
                ast::Expr::Function(function) if function.over.is_some() => "a window function",
                ast::Expr::Function(function) if is_text_score(function) => TEXT_SCORE,
                _ => return None,
            };
            let error = Error::invalid(format!("a row pattern cannot hold {what}"));
            Some(self.fault(error.fix("make it a column of the table"), expr.span().start))
        });
        found.map_or(Ok(()), Err)
    }
}

/// It is bound to its index only in the expressions that the plan shows.
fn is_text_score(function: &ast::Function) -> bool {
    function.name.0.iter().filter_map(|part| part.as_ident()).any(|name| name.value.eq_ignore_ascii_case(TEXT_SCORE))
}
