//! Makes rows of a table whose variables are free: its intervals, the roots of an equation, or just its groups.

use datafusion::common::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::continuous::{Continuous, named};
use super::polynomials::Compiler;
use super::{Used, refusals};
use crate::views::columns::{Role, interval_roles};
use crate::views::steps::{FindPatches, FindSpans, Summarize};

enum Shape {
    Intervals,
    Roots,
    Groups,
}

impl Continuous<'_> {
    /// Whether just so many rows can be made with these columns.
    pub fn is_finite(&self, used: Used) -> bool {
        self.shape(used).is_some()
    }

    pub fn into_rows(mut self, used: Used) -> Result<LogicalPlan> {
        let tests_values = self.conditions.iter().any(|it| self.mentions(it, |role| matches!(role, Role::Value(_))));
        let shape = self.shape(used).ok_or_else(|| refusals::endless(&self.views[0].view, tests_values))?;
        self.unite_variables()?;
        match shape {
            Shape::Intervals => drop(self.find_intervals(false)?),
            Shape::Roots => {
                let root = self.find_intervals(true)?.swap_remove(0);
                while !self.views.is_empty() {
                    self.read(0, vec![root.clone()])?;
                }
            }
            Shape::Groups => {
                let (conditions, mut arguments) = (std::mem::take(&mut self.conditions), self.groups());
                let questions = vec![Compiler::question(&self, &conditions, None, &mut arguments)?];
                self.run(Summarize { views: self.all_views(), questions, wanted: Vec::new() }, arguments, Vec::new())?;
            }
        }
        self.restore(used)
    }

    fn shape(&self, used: Used) -> Option<Shape> {
        let is_equation = |condition: &Expr| {
            matches!(condition, Expr::BinaryExpr(BinaryExpr { op: Operator::Eq, .. }) | Expr::InList(_))
                && self.link(condition).is_none()
                && self.mentions(condition, |role| matches!(role, Role::Value(_)))
        };
        if self.used_columns(used).any(|column| self.mentions(column, |role| !role.is_of_interval())) {
            (self.views[0].dimensions() == 1 && self.conditions.iter().any(is_equation)).then_some(Shape::Roots)
        } else if self.wants_intervals(used) {
            Some(Shape::Intervals)
        } else {
            Some(Shape::Groups)
        }
    }

    pub fn wants_intervals(&self, used: Used) -> bool {
        self.used_columns(used).chain(&self.conditions).any(|expr| self.mentions(expr, Role::is_of_interval))
    }

    /// The places of two views, and a variable, if the condition equates that variable of both.
    fn link(&self, condition: &Expr) -> Option<(usize, usize, usize)> {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
        match (self.symbol(left)?, self.symbol(right)?) {
            ((one, Role::Variable(variable)), (other, role)) if role == Role::Variable(variable) => {
                Some((one, other, variable))
            }
            _ => None,
        }
    }

    /// Checks that all the views vary with the same variables, and drops the conditions that say so.
    pub fn unite_variables(&mut self) -> Result<()> {
        let links: Vec<_> = self.conditions.iter().filter_map(|condition| self.link(condition)).collect();
        let axes = |place: usize| {
            self.views[place].view.variable_types().iter().map(|it| it.is_temporal()).collect::<Vec<_>>()
        };
        for variable in 0..self.views[0].dimensions() {
            let mut reached = vec![0];
            for _ in 1..self.views.len() {
                for &(one, other, _) in links.iter().filter(|link| link.2 == variable) {
                    if reached.contains(&one) != reached.contains(&other) {
                        reached.extend([one, other]);
                    }
                }
            }
            if let Some(apart) = (1..self.views.len()).find(|place| !reached.contains(place) || axes(*place) != axes(0))
            {
                return Err(refusals::unlinked(&self.views[0].view, &self.views[apart].view));
            }
        }
        self.conditions = self.conditions.iter().filter(|condition| self.link(condition).is_none()).cloned().collect();
        Ok(())
    }

    /// Gives each row once for each interval or box in which the conditions hold, and gives the new columns.
    pub fn find_intervals(&mut self, are_points: bool) -> Result<Vec<Expr>> {
        // What is known only at a point waits until the roots have been read.
        let is_later = |role: Role| {
            role.is_of_interval() || are_points && matches!(role, Role::Observed(_) | Role::Error(_) | Role::Noise(_))
        };
        let (later, now): (Vec<_>, Vec<_>) =
            self.conditions.iter().cloned().partition(|it| self.mentions(it, is_later));
        let mut arguments = self.groups();
        let question = Compiler::question(self, &now, None, &mut arguments)?;
        let (views, first) = (self.all_views(), self.views[0].view.clone());
        let roles = interval_roles(first.definition());
        let added: Vec<_> =
            roles.iter().map(|it| (self.solver.fresh(&it.name(first.definition())), it.data_type(&first))).collect();
        let ends: Vec<_> = added.iter().map(|(name, _)| named(name)).collect();
        match views.dimensions() {
            1 => self.run(FindSpans { views, question, are_points }, arguments, added)?,
            _ => self.run(FindPatches { views, question }, arguments, added)?,
        }
        let mut fixed = Vec::new();
        for view in &mut self.views {
            let own = view.symbols.extract_if(.., |(role, _)| role.is_of_interval());
            fixed.extend(own.zip(&ends).map(|((_, name), end)| end.clone().alias(name)));
        }
        self.extend(fixed)?;
        self.conditions = later;
        self.apply_conditions()?;
        Ok(ends)
    }
}
