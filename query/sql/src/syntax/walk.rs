//! Walks a syntax tree. There is just one visitor, since each takes half a minute to compile.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, Select, TableFactor, Value, VisitMut, VisitorMut};

/// What a walk meets: before its own parts, unless it says after.
pub enum Part<'a> {
    Name(&'a mut Ident),
    Table(&'a mut TableFactor),
    Expr(&'a mut Expr),
    AfterExpr(&'a mut Expr),
    AfterSelect(&'a mut Select),
    AfterQuery(&'a mut Query),
}

/// Stops at the first error.
pub fn try_walk<E>(tree: &mut impl VisitMut, mut meet: impl FnMut(Part) -> Result<(), E>) -> Result<(), E> {
    let mut outcome = Ok(());
    let _ = tree.visit(&mut Walker(&mut |part| {
        outcome = meet(part);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }));
    outcome
}

pub fn walk(tree: &mut impl VisitMut, mut meet: impl FnMut(Part)) {
    let Ok(()) = try_walk::<Infallible>(tree, |part| {
        meet(part);
        Ok(())
    });
}

/// The first thing that `find` gives for `whole` or an expression inside it.
pub fn find_in<T>(whole: &Expr, mut find: impl FnMut(&Expr) -> Option<T>) -> Option<T> {
    let found = try_walk(&mut whole.clone(), |part| match part {
        Part::Expr(expr) => find(expr).map_or(Ok(()), Err),
        _ => Ok(()),
    });
    found.err()
}

/// Puts what `replace` gives in place of each expression in `tree`. It looks inside those for which that is `None`.
pub fn rewrite<E>(
    tree: &mut impl VisitMut,
    mut replace: impl FnMut(&mut Expr) -> Result<Option<Expr>, E>,
) -> Result<(), E> {
    // A walk cannot skip an expression's parts, so a leaf stands in for the replacement until it has passed.
    let mut waiting = None;
    try_walk(tree, |part| {
        match part {
            Part::Expr(expr) => waiting = replace(expr)?.inspect(|_| *expr = Expr::value(Value::Null)),
            Part::AfterExpr(expr) => waiting.take().into_iter().for_each(|replacement| *expr = replacement),
            _ => {}
        }
        Ok(())
    })
}

struct Walker<'a>(&'a mut dyn FnMut(Part) -> ControlFlow<()>);

impl VisitorMut for Walker<'_> {
    type Break = ();

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<()> {
        self.0(Part::Name(name))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        self.0(Part::Table(table))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.0(Part::Expr(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.0(Part::AfterExpr(expr))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.0(Part::AfterSelect(select))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        self.0(Part::AfterQuery(query))
    }
}
