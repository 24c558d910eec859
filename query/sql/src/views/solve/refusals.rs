//! The errors for queries that have no meaning on a view, or that are not solved. Each says what to write.

use arrow::datatypes::DataType;
use datafusion::common::DataFusionError;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use markhive_engine::views::View;
use markhive_types::Error;

use super::aggregates::name_of;
use super::continuous::{Unread, named};
use crate::errors::wrap;
use crate::views::columns::interval_roles;
use crate::views::grid::usage;

fn refusal(cause: impl std::fmt::Display, fix: impl std::fmt::Display) -> DataFusionError {
    wrap(Error::invalid(cause).fix(fix))
}

/// As it was written, near enough.
fn shown(expr: &Expr) -> String {
    let plain = |part: Expr| {
        let name = part.try_as_col().map(|column| column.name.rsplit_once('#').map_or(&column.name[..], |it| it.0));
        Ok(name.map(named).map_or(Transformed::no(part.clone()), Transformed::yes))
    };
    let plain = expr.clone().transform_up(plain).map_or_else(|_| expr.clone(), |plain| plain.data);
    format!("`{:.200}`", plain.human_display().to_string().replace("count(1)", "count(*)"))
}

fn variables(view: &View) -> String {
    view.definition().variables.iter().map(|variable| &variable.name[..]).collect::<Vec<_>>().join(", ")
}

fn ends(view: &View) -> Vec<String> {
    interval_roles(view.definition()).into_iter().map(|role| role.name(view.definition())).collect()
}

pub fn endless(view: &View, tests_values: bool) -> DataFusionError {
    let (name, grid) = (view.name(), usage(view));
    if tests_values {
        let cause = format!("the condition may hold at infinitely many points of `{name}`");
        return refusal(cause, format!("select {} for where it holds, or read {grid}", ends(view).join(", ")));
    }
    let point: Vec<_> = view.definition().variables.iter().map(|variable| format!("{} = ...", variable.name)).collect();
    refusal(
        format!("`{name}` is a model view, so it has a row at every {}", variables(view)),
        format!("read {grid}, ask for a point with WHERE {}, or take avg, integral, min or max", point.join(" AND ")),
    )
}

pub fn no_meaning(call: &Expr, view: &View) -> DataFusionError {
    let (grid, source, start) = (usage(view), &view.definition().source, &ends(view)[0]);
    let (size, parts) =
        if view.definition().variables.len() == 1 { ("a length", "intervals") } else { ("an area", "boxes") };
    let fix = match name_of(call) {
        "count" => format!(
            "count the rows of {grid} or of `{source}`; integral(1) is {size}, and count({start}) counts {parts}"
        ),
        "sum" => format!("write integral in place of sum, or read {grid}"),
        _ => {
            let cause = format!("{} is not solved on a model view", shown(call));
            return refusal(cause, format!("use avg, integral, min or max, or read {grid}"));
        }
    };
    refusal(
        format!("{} has no meaning on `{}`, which has a row at every {}", shown(call), view.name(), variables(view)),
        fix,
    )
}

pub fn endless_groups(group: &Expr, view: &View) -> DataFusionError {
    let first = &view.definition().variables[0].name;
    let bucket = match view.variable_type().is_temporal() {
        true => format!("time_bucket('1h', {first})"),
        false => format!("floor({first} / 10)"),
    };
    refusal(
        format!("a model view cannot be grouped by {}", shown(group)),
        format!("group by its keys or by buckets such as {bucket}, or read {}", usage(view)),
    )
}

pub fn not_polynomial(part: &Expr, view: &View) -> DataFusionError {
    if matches!(part, Expr::BinaryExpr(BinaryExpr { op: Operator::BitwiseXor, .. })) {
        return refusal("`^` is exclusive or, and not a power", "write x * x or power(x, 2)");
    }
    refusal(
        format!("{} is not solved on a model view", shown(part)),
        format!("compare polynomials made with +, -, *, power and abs, or read {}", usage(view)),
    )
}

pub fn not_at_this_level(expr: &Expr, view: Option<&Unread>) -> DataFusionError {
    let fix = view.map_or("leave it out".to_owned(), |view| format!("leave it out, or read {}", usage(&view.view)));
    refusal(format!("{} has no one value for each row of this result", shown(expr)), fix)
}

pub fn mixed(call: &Expr) -> DataFusionError {
    refusal(
        format!("{} is over intervals, and the query's other aggregates are over points", shown(call)),
        "group by start and end in a subquery, and aggregate its rows",
    )
}

pub fn not_a_position(expr: &Expr, kind: &DataType) -> DataFusionError {
    match kind.is_temporal() {
        true => refusal(format!("{} is not a time", shown(expr)), "write one as '2025-03-01 07:00'"),
        false => refusal(format!("{} is not a number", shown(expr)), "the view's variable is one"),
    }
}

pub fn not_one_column() -> DataFusionError {
    refusal("the subquery after IN gives more than one column", "select only the points")
}

pub fn unlinked(one: &View, other: &View) -> DataFusionError {
    let fix = match one.variable_types().len() == other.variable_types().len() {
        true => format!("join them on variables of the same kind and order, as in USING ({})", variables(one)),
        false => format!("read one of them on a grid, as in {}", usage(one)),
    };
    refusal(format!("`{}` and `{}` are not compared at the same points", one.name(), other.name()), fix)
}

pub fn outer_join() -> DataFusionError {
    refusal(
        "this outer join would have a row at every point of a model view",
        "use JOIN, or put the view after LEFT JOIN and set each of its variables with =",
    )
}

pub fn set_operation() -> DataFusionError {
    refusal("INTERSECT and EXCEPT need rows, and a model view has one at every point", "read the view with grid()")
}

pub fn correlated() -> DataFusionError {
    refusal("a model view cannot be used with a correlated subquery", "write a join")
}
