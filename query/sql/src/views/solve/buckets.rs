//! Functions of a variable that are constant on stretches of it, such as `date_trunc` and `floor`.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, Operator, cast};

use super::continuous::{Continuous, named};
use super::polynomials::Compiler;
use crate::time_functions::buckets_of;
use crate::views::columns::Role;
use crate::views::steps::{Cut, Edges};

impl Continuous<'_> {
    /// Gives each row once for each cell of the buckets in the conditions and in `others`, which makes those buckets
    /// fixed. Gives, for each variable that was cut, a position in the cell.
    pub fn cut_into_buckets(&mut self, others: &[Expr]) -> Result<Vec<Option<Expr>>> {
        let mut edges: Vec<Vec<Edges>> = (0..self.views[0].dimensions()).map(|_| Vec::new()).collect();
        for expr in self.conditions.iter().chain(others) {
            expr.apply(|part| {
                self.bucket(part)?.into_iter().for_each(|(variable, found)| edges[variable].push(found));
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        let mut insides = vec![None; edges.len()];
        for (variable, edges) in edges.into_iter().enumerate().filter(|(_, edges)| !edges.is_empty()) {
            // The limits only spare work, and a condition that cannot be solved is refused later.
            let is_plain =
                |it: &&Expr| Compiler::question(self, std::slice::from_ref(*it), None, &mut self.groups()).is_ok();
            let plain: Vec<_> = self.conditions.iter().filter(is_plain).cloned().collect();
            let mut arguments = self.groups();
            let rule = Compiler::question(self, &plain, None, &mut arguments)?.rule;
            let kind = self.views[0].view.variable_types().swap_remove(variable);
            let names = ["from", "to", "inside"].map(|name| self.solver.fresh(name));
            let added = names.iter().map(|name| (name.clone(), kind.clone())).collect();
            self.run(Cut { views: self.all_views(), variable, edges, rule }, arguments, added)?;
            let ([from, to, inside], symbol) = (names.map(|name| named(&name)), self.views[0].variable(variable));
            self.conditions.extend([symbol.clone().gt_eq(from), symbol.lt(to)]);
            insides[variable] = Some(inside);
        }
        self.conditions =
            self.conditions.iter().map(|it| self.with_buckets_fixed(it, &insides)).collect::<Result<_>>()?;
        self.apply_conditions()?;
        Ok(insides)
    }

    pub fn with_buckets_fixed(&self, expr: &Expr, insides: &[Option<Expr>]) -> Result<Expr> {
        let fix = |part: Expr| match self.bucket(&part)? {
            Some(_) => self.placed(part, insides).map(Transformed::yes),
            None => Ok(Transformed::no(part)),
        };
        Ok(expr.clone().transform_down(fix)?.data)
    }

    /// With those positions in place of the variables.
    pub fn placed(&self, expr: Expr, insides: &[Option<Expr>]) -> Result<Expr> {
        let place = |part: Expr| {
            let inside = self.variable(&part).and_then(|variable| insides[variable].clone());
            Ok(inside.map_or(Transformed::no(part), Transformed::yes))
        };
        Ok(expr.transform_up(place)?.data)
    }

    pub fn variable(&self, expr: &Expr) -> Option<usize> {
        if let (_, Role::Variable(variable)) = self.symbol(expr)? { Some(variable) } else { None }
    }

    pub fn constant(&self, expr: &Expr) -> Option<ScalarValue> {
        let folded = Some(expr).filter(|it| !it.any_column_refs()).map(|it| self.solver.coercion.fold(it.clone()));
        folded?.ok()?.as_literal().cloned()
    }

    pub fn constant_number(&self, expr: &Expr) -> Option<f64> {
        match self.constant(&cast(expr.clone(), DataType::Float64))? {
            ScalarValue::Float64(number) => number,
            _ => None,
        }
    }

    /// The variable and the edges, if this is itself a bucket of a variable.
    fn bucket(&self, expr: &Expr) -> Result<Option<(usize, Edges)>> {
        let of_times = |function: &str, time: &Expr, constants: Option<Vec<ScalarValue>>| {
            let (place, Role::Variable(variable)) = self.symbol(time)? else { return None };
            let buckets = buckets_of(function, &constants?, &self.views[place].view.variable_types()[variable])?;
            Some(buckets.map(|buckets| (variable, Edges::Times(buckets))))
        };
        let of_numbers = |number: &Expr| match number {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => {
                let width = self.constant_number(right).filter(|width| *width > 0.0 && width.is_finite())?;
                Some((self.variable(left)?, Edges::Numbers(width)))
            }
            _ => Some((self.variable(number)?, Edges::Numbers(1.0))),
        };
        match expr {
            Expr::Cast(Cast { expr, field }) if *field.data_type() == DataType::Date32 => {
                of_times("date_trunc", expr, Some(vec!["day".into()])).transpose()
            }
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                ("floor", [number]) => Ok(of_numbers(number)),
                (function, [first, time, rest @ ..]) if self.variable(time).is_some() => {
                    let constants = std::iter::once(first).chain(rest).map(|it| self.constant(it)).collect();
                    of_times(function, time, constants).transpose()
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }
}
