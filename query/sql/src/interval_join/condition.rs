//! Finds the range in a join's condition.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, NullEquality, Result};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, conjunction_opt, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::joins::utils::JoinFilter;

use super::spans::has_ordinals;
use crate::sorted_aggregate::Runs;

/// Expressions on the rows of one input.
#[derive(Debug)]
pub(super) struct Side {
    pub keys: Vec<PhysicalExprRef>,
    pub low: PhysicalExprRef,
    pub high: PhysicalExprRef,
}

/// Equal keys, `held.low <= probe.high`, `held.high >= probe.low`, and the residual. A point is its own low and high.
#[derive(Debug)]
pub(super) struct Condition {
    pub held: Side,
    pub probe: Side,
    pub null_keys: NullEquality,
    /// Whether `held.low` must be strictly below `probe.high`.
    pub strictly_below: bool,
    /// Whether `held.high` must be strictly above `probe.low`.
    pub strictly_above: bool,
    pub residual: Option<JoinFilter>,
}

/// One conjunct that compares the two inputs.
struct Inequality {
    conjunct: usize,
    held: PhysicalExprRef,
    probe: PhysicalExprRef,
    held_is_less: bool,
    strict: bool,
}

impl Condition {
    pub fn recognise(
        filter: &JoinFilter,
        keys: &[(PhysicalExprRef, PhysicalExprRef)],
        null_keys: NullEquality,
        held: &Schema,
    ) -> Result<Option<Self>> {
        for (key, _) in keys {
            if !Runs::compares(&key.data_type(held)?) {
                return Ok(None);
            }
        }
        let conjuncts = split_conjunction(filter.expression());
        let mut found = Vec::new();
        for (number, conjunct) in conjuncts.iter().enumerate() {
            found.extend(Inequality::recognise(number, conjunct, filter)?);
        }
        let (below, above): (Vec<_>, Vec<_>) = found.iter().partition(|inequality| inequality.held_is_less);
        let pairs = below.iter().flat_map(|&below| above.iter().map(move |&above| (below, above)));
        // Two bounds on one expression are the likeliest to be narrow.
        let best = pairs.min_by_key(|(below, above)| !(below.held.eq(&above.held) || below.probe.eq(&above.probe)));
        let Some((below, above)) = best else { return Ok(None) };

        let rest =
            conjuncts.iter().enumerate().filter(|(number, _)| ![below.conjunct, above.conjunct].contains(number));
        let residual = conjunction_opt(rest.map(|(_, &conjunct)| Arc::clone(conjunct)));
        let (held_keys, probe_keys) = keys.iter().cloned().unzip();
        Ok(Some(Self {
            held: Side { keys: held_keys, low: Arc::clone(&below.held), high: Arc::clone(&above.held) },
            probe: Side { keys: probe_keys, low: Arc::clone(&above.probe), high: Arc::clone(&below.probe) },
            null_keys,
            strictly_below: below.strict,
            strictly_above: above.strict,
            residual: residual.map(|residual| narrowed(residual, filter)).transpose()?,
        }))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &PhysicalExprRef> {
        let sides =
            [&self.held, &self.probe].into_iter().flat_map(|side| side.keys.iter().chain([&side.low, &side.high]));
        sides.chain(self.residual.iter().map(JoinFilter::expression))
    }
}

impl Inequality {
    fn recognise(conjunct: usize, expression: &PhysicalExprRef, filter: &JoinFilter) -> Result<Option<Self>> {
        let Some(comparison) = expression.downcast_ref::<BinaryExpr>() else { return Ok(None) };
        let (less, greater) = match comparison.op() {
            Operator::Lt | Operator::LtEq => (comparison.left(), comparison.right()),
            Operator::Gt | Operator::GtEq => (comparison.right(), comparison.left()),
            _ => return Ok(None),
        };
        let kind = less.data_type(filter.schema())?;
        if !has_ordinals(&kind) || kind != greater.data_type(filter.schema())? || is_volatile(expression) {
            return Ok(None);
        }
        let (held, probe, held_is_less) = match (only_side(less, filter), only_side(greater, filter)) {
            (Some(JoinSide::Left), Some(JoinSide::Right)) => (less, greater, true),
            (Some(JoinSide::Right), Some(JoinSide::Left)) => (greater, less, false),
            _ => return Ok(None),
        };
        let on_input = |value| renumbered(value, &|column| filter.column_indices()[column].index);
        let strict = matches!(comparison.op(), Operator::Lt | Operator::Gt);
        Ok(Some(Self { conjunct, held: on_input(held)?, probe: on_input(probe)?, held_is_less, strict }))
    }
}

fn only_side(value: &PhysicalExprRef, filter: &JoinFilter) -> Option<JoinSide> {
    let mut sides = collect_columns(value).into_iter().map(|column| filter.column_indices()[column.index()].side);
    sides.next().filter(|&first| sides.all(|side| side == first))
}

fn renumbered(value: &PhysicalExprRef, number: &dyn Fn(usize) -> usize) -> Result<PhysicalExprRef> {
    let renumber = |node: PhysicalExprRef| {
        Ok(match node.downcast_ref::<Column>() {
            Some(column) => Transformed::yes(Arc::new(Column::new(column.name(), number(column.index()))) as _),
            None => Transformed::no(node),
        })
    };
    Arc::clone(value).transform_up(renumber).data()
}

/// Part of `filter`, as a filter on just the columns that it reads.
fn narrowed(part: PhysicalExprRef, filter: &JoinFilter) -> Result<JoinFilter> {
    let mut used: Vec<_> = collect_columns(&part).iter().map(Column::index).collect();
    used.sort_unstable();
    Ok(JoinFilter::new(
        renumbered(&part, &|column| used.partition_point(|&other| other < column))?,
        used.iter().map(|&column| filter.column_indices()[column].clone()).collect(),
        filter.schema().project(&used)?.into(),
    ))
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { held, probe, .. } = self;
        for (held, probe) in held.keys.iter().zip(&probe.keys) {
            write!(f, "{held} = {probe} AND ")?;
        }
        let [below, above] = [self.strictly_below, self.strictly_above].map(|strict| if strict { "" } else { "=" });
        write!(f, "{} <{below} {} AND {} >{above} {}", held.low, probe.high, held.high, probe.low)?;
        self.residual.iter().try_for_each(|residual| write!(f, ", filter={}", residual.expression()))
    }
}
