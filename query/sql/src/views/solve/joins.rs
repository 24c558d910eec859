//! Joins with a view on either side.

use std::sync::Arc;

use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder};

use super::continuous::{Continuous, project};
use super::{Solved, Solver, refusals, with_inputs};

impl Solver<'_> {
    pub(super) fn join(&self, join: &Join) -> Result<Solved<'_>> {
        let side = |plan: &Arc<LogicalPlan>| self.solve(LogicalPlan::clone(plan), None);
        let equalities = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
        let conditions: Vec<_> = equalities.chain(join.filter.clone()).collect();
        let sides = match (side(&join.left)?, side(&join.right)?, join.join_type) {
            (Solved::Rows(left), Solved::Rows(right), _) => [left, right],
            _ if join.null_equality != NullEquality::NullEqualsNothing => return Err(refusals::set_operation()),
            (left, right, JoinType::Inner) => {
                let [left, right] = [left, right].map(|side| self.continuous(side));
                return left?.joined(right?, JoinType::Inner, &[])?.filtered(conditions);
            }
            (
                Solved::Rows(left),
                Solved::Continuous(right),
                JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti,
            ) => [left.clone(), self.points_for(left, right, conditions)?],
            (Solved::Continuous(left), Solved::Rows(right), JoinType::Right) => {
                [self.points_for(right.clone(), left, conditions)?, right]
            }
            (Solved::Continuous(left), Solved::Rows(right), JoinType::Left) => {
                let right = Continuous::of_rows(right, self)?;
                return left.joined(right, JoinType::Left, &conditions).map(Solved::Continuous);
            }
            _ => return Err(refusals::outer_join()),
        };
        with_inputs(LogicalPlan::Join(join.clone()), sides).map(Solved::Rows)
    }

    fn continuous<'a>(&'a self, solved: Solved<'a>) -> Result<Continuous<'a>> {
        match solved {
            Solved::Rows(rows) => Continuous::of_rows(rows, self),
            Solved::Continuous(table) => Ok(table),
        }
    }

    /// The rows of `table` that some row of `wanted` is joined to, once each. They can then stand for it in any join.
    fn points_for<'a>(
        &'a self,
        wanted: LogicalPlan,
        table: Continuous<'a>,
        conditions: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let is_read = |column: &_| conditions.iter().any(|condition| condition.column_refs().contains(column));
        let read: Vec<_> = wanted.schema().columns().into_iter().filter(is_read).map(Expr::Column).collect();
        if read.is_empty() {
            return table.filtered(conditions)?.into_rows(None);
        }
        let wanted = LogicalPlanBuilder::from(project(wanted, read)?).distinct()?.build()?;
        let own = table.schema.columns().into_iter().map(Expr::Column);
        let both = Continuous::of_rows(wanted, self)?.joined(table, JoinType::Inner, &[])?;
        let Solved::Rows(points) = both.filtered(conditions)? else { return Err(refusals::outer_join()) };
        LogicalPlanBuilder::from(project(points, own)?).distinct()?.build()
    }
}

impl Continuous<'_> {
    /// The conditions must not depend on the point.
    fn joined(mut self, other: Self, kind: JoinType, conditions: &[Expr]) -> Result<Self> {
        self.schema = Arc::new(self.schema.join(&other.schema)?);
        self.columns.extend(other.columns);
        self.views.extend(other.views);
        self.conditions.extend(other.conditions);
        let conditions = conditions.iter().map(|condition| self.inner(condition)).collect::<Result<Vec<_>>>()?;
        if conditions.iter().any(|condition| self.mentions(condition, |_| true)) {
            return Err(refusals::outer_join());
        }
        let left = LogicalPlanBuilder::from(self.rows);
        let rows = match kind {
            JoinType::Inner => left.cross_join(other.rows),
            _ => left.join_on(other.rows, kind, conditions),
        };
        Ok(Self { rows: rows?.build()?, key: None, ..self })
    }
}
