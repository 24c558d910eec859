//! Replaces parts of a syntax tree, from the outside in.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Value, VisitMut, VisitorMut};

/// Puts what `replace` gives in place of each expression in `tree`. It looks inside those for which that is `None`.
pub fn rewrite<E>(
    tree: &mut impl VisitMut,
    replace: impl FnMut(&mut Expr) -> Result<Option<Expr>, E>,
) -> Result<(), E> {
    tree.visit(&mut Rewriter { replace, waiting: None }).break_value().map_or(Ok(()), Err)
}

struct Rewriter<F> {
    replace: F,
    /// A visitor cannot skip an expression's parts, so a leaf stands in for the replacement until it has passed.
    waiting: Option<Expr>,
}

impl<E, F: FnMut(&mut Expr) -> Result<Option<Expr>, E>> VisitorMut for Rewriter<F> {
    type Break = E;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<E> {
        match (self.replace)(expr) {
            Ok(None) => {}
            Ok(replacement) => (self.waiting, *expr) = (replacement, Expr::value(Value::Null)),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<E> {
        if let Some(replacement) = self.waiting.take() {
            *expr = replacement;
        }
        ControlFlow::Continue(())
    }
}
