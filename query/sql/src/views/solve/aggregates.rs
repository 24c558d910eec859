//! Aggregates over a continuous table. A step finds each row's integrals and extremes, and plain aggregates merge them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, Result};
use datafusion::functions::expr_fn::{coalesce, greatest, nullif};
use datafusion::functions_aggregate::expr_fn::{avg, first_value, max, min, sum};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, lit};

use super::continuous::{Continuous, named, named_as, project};
use super::polynomials::{Compiler, place_of};
use super::{Solver, Used, refusals, with_inputs};
use crate::views::functions::{ERROR_BOUND, STATISTICS};
use crate::views::steps::{Figure, Summarize};

/// A formula, and the FILTER of the aggregate that it is in.
type Subject = (Option<Expr>, Option<Expr>);

impl Continuous<'_> {
    pub fn aggregated(mut self, aggregate: &Aggregate, used: Used) -> Result<LogicalPlan> {
        self.unite_variables()?;
        let calls: Vec<_> = aggregate.aggr_expr.iter().map(|call| call.clone().unalias_nested().data).collect();
        if let Some(count) = calls.iter().find(|call| counts_rows(call)) {
            return Err(refusals::no_meaning(count, &self.views[0].view));
        }
        if self.wants_intervals(used) {
            let has_points = self.used_columns(used).any(|column| self.mentions(column, |role| !role.is_of_interval()));
            let needs_models = has_points || calls.iter().any(|call| name_of(call).starts_with("integral"));
            let conditions = self.conditions.clone();
            let ends = self.find_intervals(false)?;
            if !needs_models {
                return with_inputs(LogicalPlan::Aggregate(aggregate.clone()), [self.restore(used)?]);
            }
            // An interval may lack its ends, so the conditions still apply. A root has been rounded, and might fail them.
            let is_root = if ends.len() == 2 { ends[0].clone().eq(ends[1].clone()) } else { lit(false) };
            self.conditions.extend(conditions.into_iter().map(|condition| is_root.clone().or(condition)));
            // An average of the intervals' own columns would be weighted here, and plain without the models.
            let is_of_intervals =
                |call: &&Expr| self.inner(call).is_ok_and(|it| self.is_fixed(&it) && !ignores_repeats(&it));
            if let Some(call) = calls.iter().filter(|call| !name_of(call).starts_with("integral")).find(is_of_intervals)
            {
                return Err(refusals::mixed(call));
            }
            for (variable, ends) in ends.chunks_exact(2).enumerate() {
                self.conditions.push(self.views[0].variable(variable).between(ends[0].clone(), ends[1].clone()));
            }
        }
        let groups = aggregate.group_expr.iter().map(|group| self.inner(group)).collect::<Result<Vec<_>>>()?;
        let inner = calls.iter().map(|call| self.inner(call)).collect::<Result<Vec<_>>>()?;
        let insides = self.cut_into_buckets(&[&groups[..], &inner].concat())?;
        for group in &groups {
            if !self.is_fixed(&self.with_buckets_fixed(group, &insides)?) {
                return Err(refusals::endless_groups(group, &self.views[0].view));
            }
        }

        // Without GROUP BY there is a result even if there is no row.
        let has_key = self.key.as_ref().is_some_and(|key| key.iter().all(|column| groups.contains(column)));
        let is_plain = !groups.is_empty() && !groups.iter().any(|it| matches!(it, Expr::GroupingSet(_)));
        let is_solved = |call: &Expr| !(self.is_fixed(call) && ignores_repeats(call));
        let is_needed = !(has_key && is_plain && inner.iter().all(is_solved));
        let (subjects, figures, merges) = Default::default();
        let mut merging = Merging { solver: self.solver, is_needed, subjects, figures, calls: merges };
        let mut kept: HashSet<Column> = aggregate.group_expr.iter().flat_map(Expr::column_refs).cloned().collect();
        let mut results = Vec::new();
        for (written, call) in calls.iter().zip(&inner) {
            let call = self.with_buckets_fixed(call, &insides)?;
            if self.is_fixed(&call) && ignores_repeats(&call) {
                kept.extend(written.column_refs().into_iter().cloned());
                results.push(merging.merge(written.clone()));
            } else {
                results.push(
                    merging.solve(&call, &self).ok_or_else(|| refusals::no_meaning(written, &self.views[0].view))?,
                );
            }
        }
        let figures = self.summarize(&mut merging)?;
        if !is_needed {
            return project(self.rows, named_as(&aggregate.schema, groups.into_iter().chain(results)));
        }

        // The groups' expressions stay as they are, and so need the columns that they name.
        self.columns = self.columns.iter().map(|it| self.placed(it.clone(), &insides)).collect::<Result<_>>()?;
        let columns = self.restored(Some(&kept))?;
        let input = project(self.rows, columns.into_iter().chain(figures))?;
        let calls = merging.calls.into_iter().map(|(call, name)| call.alias(name)).collect();
        let merged = Aggregate::try_new(Arc::new(input), aggregate.group_expr.clone(), calls)?;
        let groups = merged.schema.columns().into_iter().take(aggregate.group_expr_len()?).map(Expr::Column);
        project(LogicalPlan::Aggregate(merged), named_as(&aggregate.schema, groups.chain(results)))
    }

    /// Spends the conditions, and gives the figures' columns.
    fn summarize(&mut self, merging: &mut Merging) -> Result<Vec<Expr>> {
        // A group is in the result wherever WHERE holds, even if no FILTER does.
        if merging.subjects.iter().all(|(_, filter)| filter.is_some()) {
            merging.subjects.push((None, None));
        }
        let (conditions, mut arguments, mut questions) =
            (std::mem::take(&mut self.conditions), self.groups(), Vec::new());
        for (formula, filter) in &merging.subjects {
            let conditions: Vec<_> = conditions.iter().chain(filter).cloned().collect();
            questions.push(Compiler::question(self, &conditions, formula.as_ref(), &mut arguments)?);
        }
        let kind = |figure| match figure {
            Figure::Place { variable, .. } => self.views[0].view.variable_types().swap_remove(variable),
            _ => DataType::Float64,
        };
        let added = merging.figures.iter().map(|((_, figure), name)| (name.clone(), kind(*figure))).collect();
        let wanted = merging.figures.iter().map(|&(wanted, _)| wanted).collect();
        self.run(Summarize { views: self.all_views(), questions, wanted }, arguments, added)?;
        Ok(merging.figures.iter().map(|(_, name)| named(name)).collect())
    }
}

/// What the query's aggregates need. Figures and calls have the names of their columns.
struct Merging<'a> {
    solver: &'a Solver<'a>,
    /// Otherwise each row is a group of the result, and its figures are final.
    is_needed: bool,
    subjects: Vec<Subject>,
    figures: Vec<((usize, Figure), String)>,
    calls: Vec<(Expr, String)>,
}

impl Merging<'_> {
    /// The call's value from the merged figures, if it has one.
    fn solve(&mut self, call: &Expr, table: &Continuous) -> Option<Expr> {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = call else { return None };
        let ([formula], filter) = (&params.args[..], params.filter.as_deref().cloned()) else { return None };
        if let ("first_value" | "last_value", [order]) = (func.name(), &params.order_by[..]) {
            let (variable, is_greatest) = (table.variable(formula)?, order.asc == (func.name() == "last_value"));
            let subject = place_of(&mut self.subjects, (Some(order.expr.clone()), filter));
            let place = self.figure(subject, Figure::Place { is_greatest, variable });
            if !self.is_needed {
                return Some(place);
            }
            let order = self.figure(subject, Figure::Extreme { is_greatest }).sort(!is_greatest, false);
            return Some(self.merge(first_value(place.clone(), vec![order, place.sort(true, false)])));
        }
        let statistic = func.name().strip_suffix(ERROR_BOUND).unwrap_or(func.name());
        let is_greatest = statistic == "max";
        if !STATISTICS.contains(&statistic) || params.distinct && !ignores_repeats_as(statistic) {
            return None;
        }
        let subject = place_of(&mut self.subjects, (Some(formula.clone()), filter));
        let is_needed = self.is_needed;
        let mut of = |merge: fn(Expr) -> Expr, figure| {
            let column = self.figure(subject, figure);
            if is_needed { self.merge(merge(column)) } else { column }
        };
        Some(match (statistic, statistic != func.name()) {
            ("avg", false) if !is_needed => of(avg, Figure::Mean),
            ("avg", true) if !is_needed => of(max, Figure::MeanError),
            // Lone points have no length, and count only if there is nothing else.
            ("avg", false) => coalesce(vec![
                of(sum, Figure::Integral) / nullif(of(sum, Figure::Size), lit(0.0)),
                of(avg, Figure::Mean),
            ]),
            // Each row's mean may be wrong, and so may its weight.
            ("avg", true) => {
                let (size, doubt) = (of(sum, Figure::Size), of(sum, Figure::SizeError));
                let shift = doubt.clone() / greatest(vec![size - doubt.clone(), doubt, lit(f64::MIN_POSITIVE)]);
                of(max, Figure::MeanError) + shift * (of(max, Figure::Mean) - of(min, Figure::Mean))
            }
            ("integral", false) => of(sum, Figure::Integral),
            ("integral", true) => of(sum, Figure::IntegralError),
            (_, true) => of(max, Figure::ExtremeError { is_greatest }),
            (_, false) => match table.variable(formula) {
                Some(variable) => of(if is_greatest { max } else { min }, Figure::Place { is_greatest, variable }),
                None => of(if is_greatest { max } else { min }, Figure::Extreme { is_greatest }),
            },
        })
    }

    fn figure(&mut self, subject: usize, figure: Figure) -> Expr {
        column_for(&mut self.figures, (subject, figure), || self.solver.fresh("figure"))
    }

    fn merge(&mut self, call: Expr) -> Expr {
        column_for(&mut self.calls, call, || self.solver.fresh("merged"))
    }
}

fn column_for<T: PartialEq>(known: &mut Vec<(T, String)>, item: T, name: impl FnOnce() -> String) -> Expr {
    let place = known.iter().position(|(own, _)| *own == item).unwrap_or_else(|| {
        known.push((item, name()));
        known.len() - 1
    });
    named(&known[place].1)
}

pub fn name_of(call: &Expr) -> &str {
    if let Expr::AggregateFunction(call) = call { call.func.name() } else { "" }
}

/// `count(*)`, which might be taken to count readings, intervals or groups.
fn counts_rows(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(it) if it.func.name() == "count" && !it.params.args.iter().any(Expr::any_column_refs))
}

/// Whether one row gives it the same value as any number of equal rows.
fn ignores_repeats(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(call) if call.params.distinct || ignores_repeats_as(call.func.name()))
}

fn ignores_repeats_as(function: &str) -> bool {
    matches!(function, "min" | "max" | "grouping" | "any_value" | "bool_and" | "bool_or")
}
