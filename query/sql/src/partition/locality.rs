//! Proves that a query gives the same rows on partitions of entities, one after another, as on the whole.
//!
//! It follows the entity's column up through the plan. Every step that brings rows together must do so by that column,
//! and a step that it does not know is refused.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Distinct, Expr, FetchType, GroupingSet, LogicalPlan, Operator, SkipType, TableScan,
};
use markhive_engine::partition::Reach;
use markhive_types::{Error, Result};

use crate::errors::unwrap;
use crate::row_patterns::partition_keys;
use crate::tables::Table;
use crate::uncertain::by_columns;

const IN_ONE_PROCESS: &str = "run it in one process, with the archive's own sql";

/// `None` for rows that every partition has in full. Otherwise each row is in one partition, and these are the
/// columns, maybe none, that hold its entity and are never null.
type Spread = Option<Keys>;

#[derive(Clone, Default)]
struct Keys(Vec<Column>);

impl Keys {
    /// The columns of `schema` at which `is_key` is true.
    fn at(schema: &DFSchema, is_key: impl IntoIterator<Item = bool>) -> Self {
        Self(schema.columns().into_iter().zip(is_key).filter_map(|(column, is_key)| is_key.then_some(column)).collect())
    }

    fn holds(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Alias(alias) => self.holds(&alias.expr),
            Expr::Column(column) => self.0.contains(column),
            _ => false,
        }
    }

    fn is_among(&self, exprs: &[Expr]) -> bool {
        exprs.iter().any(|expr| self.holds(expr))
    }

    fn places(&self, schema: &DFSchema) -> Vec<bool> {
        schema.columns().iter().map(|column| self.0.contains(column)).collect()
    }

    fn kept_in(mut self, schema: &DFSchema) -> Self {
        self.0.retain(|column| schema.has_column(column));
        self
    }
}

#[derive(Default)]
pub struct Check {
    pub needs_gaps: bool,
    /// The entity of the row for which a subquery is being evaluated.
    outer: Keys,
}

impl Check {
    /// False if the query reads no entity at all.
    pub fn is_by_entity(&mut self, plan: &LogicalPlan) -> Result<bool> {
        Ok(self.spread(plan, &[])?.is_some())
    }

    /// `filters` are the conditions just above the plan, which say how the tables of `FROM a, b` are joined.
    fn spread(&mut self, plan: &LogicalPlan, filters: &[&Expr]) -> Result<Spread> {
        if let LogicalPlan::TableScan(scan) = plan {
            return self.scan(scan);
        }
        let (own, passes_on): (Vec<&Expr>, _) = match plan {
            LogicalPlan::Filter(filter) => (vec![&filter.predicate], true),
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
                (filters.iter().copied().chain(&join.filter).collect(), true)
            }
            LogicalPlan::Join(join) => (join.filter.iter().collect(), false),
            _ => (Vec::new(), false),
        };
        let below = if passes_on { &own[..] } else { &[] };
        let inputs = plan.inputs().into_iter().map(|input| self.spread(input, below)).collect::<Result<Vec<_>>>()?;
        self.check_subqueries(plan, &Keys(inputs.iter().flatten().flat_map(|keys| keys.0.clone()).collect()))?;
        match (plan, &inputs[..]) {
            (LogicalPlan::Subquery(subquery), _) => self.spread(&subquery.subquery, &[]),
            _ if inputs.iter().all(Option::is_none) => Ok(None),
            (LogicalPlan::Filter(filter), [Some(keys)]) if self.ties_to_outer(&filter.predicate, keys) => Ok(None),
            (LogicalPlan::Join(join), [left, right]) => {
                let keys = joined(join.join_type, &join.on, &own, left, right)?;
                Ok(Some(keys.kept_in(plan.schema())))
            }
            (LogicalPlan::AsOfJoin(join), [left, right]) => {
                joined(JoinType::Left, &join.on, &[], left, right).map(Some)
            }
            (LogicalPlan::Union(_), _) => united(plan, &inputs).map(Some),
            (_, [Some(keys)]) => step(plan, keys.clone()).map(Some),
            _ => Err(refusal("it is recursive, or has a step that cannot be divided", IN_ONE_PROCESS)),
        }
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Spread> {
        let provider = source_as_provider(&scan.source).ok().map(|provider| provider as Arc<dyn Any + Send + Sync>);
        // Any other is one of DataFusion's own, such as `generate_series`.
        let Some(table) = provider.and_then(|provider| provider.downcast::<Table>().ok()) else { return Ok(None) };
        match table.source.reach() {
            Reach::Shared => Ok(None),
            Reach::Across(why) => {
                Err(refusal(why, "use the match or explore job, which merges its partitions, or run it in one process"))
            }
            Reach::Entity { column, needs_gaps } => {
                self.needs_gaps |= needs_gaps;
                let name = table.schema.field(column).name();
                let schema = &scan.projected_schema;
                Ok(Some(Keys::at(schema, schema.fields().iter().map(|field| field.name() == name))))
            }
        }
    }

    /// Whether it keeps only rows of the outer row's entity, all of which are in that row's partition.
    fn ties_to_outer(&self, predicate: &Expr, keys: &Keys) -> bool {
        let is_outer =
            |expr: &Expr| matches!(expr, Expr::OuterReferenceColumn(_, column) if self.outer.0.contains(column));
        equalities(predicate).any(|(one, other)| keys.holds(one) && is_outer(other))
    }

    /// `keys` are those of the rows that the step's expressions read.
    fn check_subqueries(&mut self, plan: &LogicalPlan, keys: &Keys) -> Result<()> {
        let mut found = Vec::new();
        let mut look = |part: &Expr| {
            match part {
                Expr::InSubquery(test) => found.push((test.subquery.subquery.clone(), keys.holds(&test.expr))),
                Expr::Exists(test) => found.push((test.subquery.subquery.clone(), false)),
                Expr::SetComparison(test) => found.push((test.subquery.subquery.clone(), false)),
                Expr::ScalarSubquery(subquery) => found.push((subquery.subquery.clone(), false)),
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_expressions(|expr| expr.apply(&mut look)).map_err(unwrap)?;
        for (subquery, looks_for_entity) in found {
            let mut inner = Self { needs_gaps: false, outer: keys.clone() };
            let spread = inner.spread(&subquery, &[])?;
            self.needs_gaps |= inner.needs_gaps;
            if spread.is_some_and(|own| !looks_for_entity || own.0.is_empty()) {
                let fix = "tie it to the outer row with `inner.entity = outer.entity`, or compute it first";
                return Err(refusal("a subquery reads other entities", fix));
            }
        }
        Ok(())
    }
}

/// The keys after a step that has one input.
fn step(plan: &LogicalPlan, keys: Keys) -> Result<Keys> {
    let (input, output) = (plan.inputs()[0].schema(), plan.schema());
    let require = |holds: bool, cause: &str, fix: &str| if holds { Ok(()) } else { Err(refusal(cause, fix)) };
    let selected = |exprs: &[Expr]| Keys::at(output, exprs.iter().map(|expr| keys.holds(expr)));
    match plan {
        LogicalPlan::Projection(projection) => return Ok(selected(&projection.expr)),
        LogicalPlan::SubqueryAlias(_) => return Ok(Keys::at(output, keys.places(input))),
        LogicalPlan::Filter(_) | LogicalPlan::Unnest(_) => {}
        LogicalPlan::Aggregate(aggregate) => {
            let in_every_set = |key: &Column| {
                let key = Keys(vec![key.clone()]);
                aggregate.group_expr.iter().any(|expr| match expr {
                    Expr::GroupingSet(GroupingSet::GroupingSets(sets)) => sets.iter().all(|set| key.is_among(set)),
                    other => key.holds(other),
                })
            };
            let grouped = Keys(keys.0.into_iter().filter(in_every_set).collect());
            let fix = "add the entity to GROUP BY, and combine the entities' rows in the data frame";
            require(!grouped.0.is_empty(), "an aggregate is over several entities", fix)?;
            return Ok(grouped.kept_in(output));
        }
        LogicalPlan::Window(window) => {
            let is_local = |expr: &Expr| match expr.clone().unalias_nested().data {
                Expr::WindowFunction(function) => keys.is_among(&function.params.partition_by),
                _ => false,
            };
            let fix = "add the entity to its PARTITION BY";
            require(window.window_expr.iter().all(is_local), "a window function is over several entities", fix)?;
        }
        LogicalPlan::Distinct(distinct) => {
            let (cause, fix) =
                ("DISTINCT compares several entities", "select the entity too, and drop duplicates in the data frame");
            let Distinct::On(on) = distinct else { return require(!keys.0.is_empty(), cause, fix).map(|()| keys) };
            require(keys.is_among(&on.on_expr), cause, fix)?;
            return Ok(selected(&on.select_expr));
        }
        LogicalPlan::Sort(sort) => {
            let is_in_order =
                sort.fetch.is_none() && sort.expr.first().is_some_and(|key| key.asc && keys.holds(&key.expr));
            let fix = "order by the entity first, or leave it out and sort the data frame";
            require(is_in_order, "ORDER BY sorts several entities together", fix)?;
        }
        LogicalPlan::Limit(limit) => {
            // The planner's own fences keep every row.
            let keeps_all = matches!(limit.get_skip_type(), Ok(SkipType::Literal(0)))
                && matches!(limit.get_fetch_type(), Ok(FetchType::Literal(most)) if most.is_none_or(|most| most >= isize::MAX as usize));
            let fix = "leave it out and take the head, or the largest rows, of the data frame";
            require(keeps_all, "LIMIT and OFFSET count the rows of all entities", fix)?;
        }
        LogicalPlan::Extension(extension) if extension.node.name() == "Keyless" => {}
        _ => match (partition_keys(plan), by_columns(plan)) {
            (Some(partition_by), _) => {
                let fix = "add the entity to its PARTITION BY, or CLUSTER BY";
                require(keys.is_among(partition_by), "a row pattern is over several entities", fix)?;
            }
            (_, Some(count)) => {
                let by = Keys::at(output, keys.places(input).into_iter().take(count));
                require(!by.0.is_empty(), "an uncertain aggregate is over several entities", "give it by => entity")?;
                return Ok(by);
            }
            _ => return Err(refusal("it has a step that cannot be divided", IN_ONE_PROCESS)),
        },
    }
    Ok(keys.kept_in(output))
}

fn joined(kind: JoinType, on: &[(Expr, Expr)], filters: &[&Expr], left: &Spread, right: &Spread) -> Result<Keys> {
    use JoinType::*;
    // A side's keys survive unless it can be padded with nulls, or its columns are left out.
    let keeps_left = matches!(kind, Inner | Left | LeftSemi | LeftAnti | LeftMark);
    let keeps_right = matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark);
    match (left, right) {
        (Some(left), Some(right)) => {
            let mut pairs =
                on.iter().map(|(one, other)| (one, other)).chain(filters.iter().copied().flat_map(equalities));
            if !pairs.any(|(one, other)| left.holds(one) && right.holds(other)) {
                let fix = "add `a.entity = b.entity` to its condition, or run it in one process";
                return Err(refusal("a join pairs the rows of different entities", fix));
            }
        }
        (Some(_), None) if keeps_left => {}
        (None, Some(_)) if keeps_right => {}
        _ => {
            let cause = "a join keeps the rows of a table with no entity according to whether any entity matches them";
            return Err(refusal(cause, "make it an inner join, and add the unmatched rows in the data frame"));
        }
    }
    let sides = [(left, keeps_left), (right, keeps_right)].into_iter().filter(|&(_, is_kept)| is_kept);
    Ok(Keys(sides.flat_map(|(keys, _)| keys.clone().unwrap_or_default().0).collect()))
}

fn united(plan: &LogicalPlan, inputs: &[Spread]) -> Result<Keys> {
    let mut is_key = vec![true; plan.schema().fields().len()];
    for (input, keys) in plan.inputs().into_iter().zip(inputs) {
        let unshared = || refusal("a UNION adds rows that belong to no entity", "add those to the data frame");
        let own = keys.as_ref().ok_or_else(unshared)?.places(input.schema());
        is_key.iter_mut().zip(own).for_each(|(all, own)| *all &= own);
    }
    Ok(Keys::at(plan.schema(), is_key))
}

/// The two sides of each equality that the predicate requires, both ways round.
fn equalities(predicate: &Expr) -> impl Iterator<Item = (&Expr, &Expr)> {
    let sides = split_conjunction(predicate).into_iter().filter_map(|part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) => {
            Some([(&**left, &**right), (&**right, &**left)])
        }
        _ => None,
    });
    sides.flatten()
}

fn refusal(cause: &str, fix: &str) -> Error {
    Error::invalid(format!("this query needs rows from several partitions, since {cause}")).fix(fix)
}
