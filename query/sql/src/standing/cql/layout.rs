//! The columns of the rows at one stage of a query, and expressions bound to them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{self, Ident, Spanned};
use markhive_live::cql::{Column, Exprs};
use markhive_types::time::Tz;
use markhive_types::{Error, Result};
use markhive_windows::{Aggregate, Expr};

use crate::expressions::{Binder, Predicate};
use crate::standing::Scope;

pub struct Layout<'a> {
    pub schema: SchemaRef,
    /// How each column is written.
    spellings: Vec<ast::Expr>,
    binder: Binder,
    scope: &'a Scope<'a>,
}

/// Any of the columns may be null.
pub fn schema<'a>(columns: impl IntoIterator<Item = (&'a String, &'a DataType)>) -> SchemaRef {
    Arc::new(Schema::new(
        columns.into_iter().map(|(name, kind)| Field::new(name, kind.clone(), true)).collect::<Vec<_>>(),
    ))
}

impl<'a> Layout<'a> {
    pub fn new(
        tables: &[(Option<&str>, SchemaRef)],
        spellings: Vec<ast::Expr>,
        zone: Tz,
        scope: &'a Scope<'a>,
    ) -> Result<Self> {
        // A left join makes nulls, so no test for them may be simplified away.
        fn columns(table: &SchemaRef) -> impl Iterator<Item = (&String, &DataType)> {
            table.fields().iter().map(|field| (field.name(), field.data_type()))
        }
        let tables: Vec<_> = tables.iter().map(|(name, table)| (*name, schema(columns(table)))).collect();
        let schema = schema(tables.iter().flat_map(|(_, table)| columns(table)));
        Ok(Self { schema, spellings, binder: Binder::new(&tables, zone)?, scope })
    }

    /// Of columns that belong to no table.
    pub fn derived(schema: SchemaRef, zone: Tz, scope: &'a Scope<'a>) -> Result<Self> {
        let spellings = schema.fields().iter().map(|field| ast::Expr::Identifier(Ident::new(field.name()))).collect();
        Self::new(&[(None, schema)], spellings, zone, scope)
    }

    fn blame(&self, written: &ast::Expr) -> impl FnOnce(Error) -> Error {
        move |error| self.scope.fault(error, written.span().start)
    }

    pub fn expr(&self, written: &ast::Expr) -> Result<Arc<dyn Expr>> {
        match self.spellings.iter().position(|spelling| spelling == written) {
            Some(place) => Ok(Arc::new(Column { place, kind: self.schema.field(place).data_type().clone() })),
            None => self.binder.expr(written).map_err(self.blame(written)),
        }
    }

    pub fn exprs(&self, written: &[ast::Expr]) -> Result<Exprs> {
        written.iter().map(|written| self.expr(written)).collect()
    }

    pub fn expr_as(&self, written: &ast::Expr, kind: &DataType) -> Result<Arc<dyn Expr>> {
        self.binder.expr_as(written, kind).map_err(self.blame(written))
    }

    pub fn predicate(&self, written: &ast::Expr) -> Result<Predicate> {
        self.binder.predicate(written).map_err(self.blame(written))
    }

    pub fn tests<'e>(&self, written: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Exprs> {
        written.into_iter().map(|written| Ok(self.predicate(written)?.test)).collect()
    }

    pub fn aggregate(&self, written: &ast::Expr) -> Result<Arc<dyn Aggregate>> {
        self.binder.aggregate(written).map_err(self.blame(written))
    }
}

/// Distinct expressions that one stage computes, and the names by which the next reads them.
#[derive(Default)]
pub struct Slots {
    pub exprs: Vec<ast::Expr>,
    pub names: Vec<String>,
}

impl Slots {
    pub fn find(&self, expr: &ast::Expr) -> Option<ast::Expr> {
        let place = self.exprs.iter().position(|known| known == expr)?;
        Some(ast::Expr::Identifier(Ident::with_span(expr.span(), &self.names[place])))
    }

    /// A slot is named by its text, which is then what an error shows.
    pub fn add(&mut self, expr: ast::Expr) -> ast::Expr {
        self.find(&expr).unwrap_or_else(|| {
            let name = unlike(expr.to_string(), &self.names);
            self.names.push(name.clone());
            let slot = ast::Expr::Identifier(Ident::with_span(expr.span(), name));
            self.exprs.push(expr);
            slot
        })
    }
}

pub fn is_among(name: &str, names: &[String]) -> bool {
    let name = name.to_lowercase();
    names.iter().any(|other| other.to_lowercase() == name)
}

/// The name, made longer until it is not `taken`.
pub fn unlike(mut name: String, taken: &[String]) -> String {
    while is_among(&name, taken) {
        name.push('_');
    }
    name
}
