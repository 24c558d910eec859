//! Reads a view once conditions have set each of its variables.

use std::cmp::Ordering;

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::{InList, InSubquery};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, cast, lit};

use super::continuous::{Continuous, named, project};
use super::refusals;
use crate::planner::beyond_every_time;
use crate::views::columns::Role;
use crate::views::steps::Read;

/// What a condition sets a variable to.
enum Setting {
    One(Expr),
    /// Constants.
    Several(Vec<Expr>),
    Query(LogicalPlan),
}

impl Continuous<'_> {
    /// Reading one view may set another's variables.
    pub fn read_points(&mut self) -> Result<()> {
        self.apply_conditions()?;
        while let Some((place, settings)) = (0..self.views.len()).find_map(|place| Some((place, self.settings(place)?)))
        {
            let spent: Vec<_> = settings.iter().map(|&(condition, _)| self.conditions[condition].clone()).collect();
            self.conditions.retain(|condition| !spent.contains(condition));
            let kinds = self.views[place].view.variable_types();
            let point = settings.into_iter().zip(kinds).map(|((_, setting), kind)| self.column_of(setting, &kind));
            let point = point.collect::<Result<_>>()?;
            self.read(place, point)?;
        }
        Ok(())
    }

    /// `point` has a fixed expression for each variable, of its type.
    pub fn read(&mut self, place: usize, point: Vec<Expr>) -> Result<()> {
        let unread = self.views.remove(place);
        self.extend(point.into_iter().zip(&unread.symbols).map(|(position, (_, name))| position.alias(name)))?;
        self.apply_conditions()?;
        let variables = (0..unread.dimensions()).map(|variable| unread.variable(variable));
        let sampled =
            unread.symbols.iter().filter(|(role, _)| !matches!(role, Role::Variable(_)) && !role.is_of_interval());
        let added = sampled.map(|(role, name)| (name.clone(), role.data_type(&unread.view))).collect();
        let step = Read { view: unread.view.clone(), context: self.solver.context.clone() };
        self.run(step, std::iter::once(unread.group.clone()).chain(variables).collect(), added)?;
        self.apply_conditions()
    }

    /// A fixed expression as a position on a variable of this type.
    pub fn as_position(&self, expr: Expr, kind: &DataType) -> Result<Expr> {
        if let (DataType::Timestamp(_, zone), Some(extreme)) = (kind, beyond_every_time(&expr)) {
            return Ok(lit(ScalarValue::TimestampNanosecond(Some(extreme), zone.clone())));
        }
        let given = expr.get_type(self.rows.schema())?;
        let is_time = matches!(given, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64);
        if given.is_string() || given.is_null() || if kind.is_temporal() { is_time } else { given.is_numeric() } {
            return Ok(cast(expr, kind.clone()));
        }
        Err(refusals::not_a_position(&expr, kind))
    }

    /// For each of a view's variables, the place of a condition that sets it. One value is preferred to a list.
    fn settings(&self, place: usize) -> Option<Vec<(usize, Setting)>> {
        let view = &self.views[place];
        let best = |variable: Expr| {
            let all =
                self.conditions.iter().enumerate().filter_map(|(at, it)| Some((at, self.setting(it, &variable)?)));
            all.min_by_key(|(_, setting)| !matches!(setting, Setting::One(_)))
        };
        (0..view.dimensions()).map(|variable| best(view.variable(variable))).collect()
    }

    fn setting(&self, condition: &Expr, variable: &Expr) -> Option<Setting> {
        if let Expr::InSubquery(InSubquery { expr, subquery, negated: false }) = condition {
            return (**expr == *variable).then(|| Setting::Query(LogicalPlan::clone(&subquery.subquery)));
        }
        match &alternatives(condition, variable)?[..] {
            [one] if self.is_fixed(one) => Some(Setting::One(one.clone())),
            several => several.iter().all(|one| !one.any_column_refs()).then(|| Setting::Several(several.to_vec())),
        }
    }

    /// Joins the rows to the setting's values, if it has several.
    fn column_of(&mut self, setting: Setting, kind: &DataType) -> Result<Expr> {
        let values = match setting {
            Setting::One(value) => return self.as_position(value, kind),
            Setting::Several(constants) => {
                let fold = |constant: Expr| -> Result<ScalarValue> {
                    let folded = self.solver.coercion.fold(self.as_position(constant.clone(), kind)?)?;
                    folded.as_literal().cloned().ok_or_else(|| refusals::not_a_position(&constant, kind))
                };
                let mut values = constants.into_iter().map(fold).collect::<Result<Vec<_>>>()?;
                values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
                values.dedup();
                LogicalPlanBuilder::values(values.into_iter().map(|value| vec![lit(value)]).collect())?.build()?
            }
            Setting::Query(query) => {
                let own = Continuous::of_rows(query, self.solver)?;
                let [only] = &own.columns[..] else { return Err(refusals::not_one_column()) };
                let position = own.as_position(only.clone(), kind)?;
                LogicalPlanBuilder::from(project(own.rows, [position])?).distinct()?.build()?
            }
        };
        let values = Continuous::of_rows(values, self.solver)?;
        let name = values.rows.schema().field(0).name().clone();
        self.rows = LogicalPlanBuilder::from(std::mem::take(&mut self.rows)).cross_join(values.rows)?.build()?;
        self.key = None;
        Ok(named(&name))
    }
}

/// The values of which the condition says that the variable is one.
fn alternatives(condition: &Expr, variable: &Expr) -> Option<Vec<Expr>> {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            let sides = [(left, right), (right, left)];
            sides.into_iter().find(|(one, _)| ***one == *variable).map(|(_, other)| vec![Expr::clone(other)])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some([alternatives(left, variable)?, alternatives(right, variable)?].concat())
        }
        Expr::InList(InList { expr, list, negated: false }) if **expr == *variable && !list.is_empty() => {
            Some(list.clone())
        }
        _ => None,
    }
}
