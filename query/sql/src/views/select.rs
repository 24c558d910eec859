//! What must be settled in a SELECT on a view before it is planned: whether its rows are points or intervals.
//!
//! This only chooses the columns that `*` and a name can reach. Whether the query has an answer is for `solve` to say.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArguments, Ident, JoinConstraint,
    JoinOperator, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, TableFactor,
    TableFunctionArgs, Value, WildcardAdditionalOptions,
};
use markhive_engine::views::{Term, ViewDefinition};
use markhive_types::{Error, Result};

use super::columns::interval_roles;
use super::functions::{ERROR_BOUND, STATISTICS};
use crate::expressions::function_name;
use crate::syntax::{Part, find_in, try_walk, walk};
use crate::tables::is_file;

/// The option that gives a view the columns `start` and `end`.
pub const WITH_INTERVALS: &str = "intervals";

/// `definition_of` gives the view that a name stands for, if it does.
pub fn prepare(query: &mut Query, definition_of: impl Fn(&str) -> Option<ViewDefinition>) -> Result<()> {
    let mut shadowed = HashSet::new();
    walk(query, |part| {
        if let Part::AfterQuery(Query { with: Some(with), .. }) = part {
            shadowed.extend(with.cte_tables.iter().map(|table| table.alias.name.value.to_lowercase()));
        }
    });
    let view = |name: &str| definition_of(name).filter(|_| !shadowed.contains(&name.to_lowercase()));
    try_walk(query, |part| match part {
        Part::Expr(expr) => name_error_bound(expr),
        Part::AfterSelect(select) => offer_intervals(select, &view),
        _ => Ok(()),
    })
}

/// The planner takes no aggregate of an aggregate, so the two become one.
fn name_error_bound(expr: &mut Expr) -> Result<()> {
    if function_name(expr).as_deref() == Some("error_bound") {
        if let Expr::Function(outer) = expr
            && let FunctionArguments::List(list) = &outer.args
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner @ Expr::Function(call)))] = &list.args[..]
            && let Some(statistic) = function_name(inner).filter(|name| STATISTICS.contains(&name.as_str()))
        {
            *outer = call.clone();
            outer.name = Ident::new(format!("{statistic}{ERROR_BOUND}")).into();
        } else {
            return Err(Error::invalid("error_bound takes one call of avg, integral, min or max")
                .fix("write it as in error_bound(avg(temperature))"));
        }
    }
    Ok(())
}

/// A table in FROM.
struct Item {
    alias: Option<Ident>,
    view: Option<ViewDefinition>,
}

fn offer_intervals(select: &mut Select, view: &impl Fn(&str) -> Option<ViewDefinition>) -> Result<()> {
    let items: Vec<_> = factors(select).map(|factor| item(factor, view)).collect();
    if items.iter().all(|item| item.view.is_none()) {
        return Ok(());
    }
    let (conditions, shared) = conditions(select);
    let is_in = |table: Option<&Ident>, item: &Item| {
        table.is_none_or(|table| item.alias.as_ref().is_some_and(|alias| is_called(alias, &table.value)))
    };
    let owner = |expr: &Expr, of_values: bool| {
        let (table, name) = column(expr)?;
        items.iter().enumerate().filter(|(_, item)| is_in(table, item)).find_map(|(place, item)| {
            let view = item.view.as_ref()?;
            let terms = if of_values { &view.values } else { &view.variables };
            Some((place, terms.iter().position(|term| is_called(name, &term.name))?))
        })
    };
    let is_shared = |variable: &Term| shared.iter().any(|name| is_called(name, &variable.name));
    let only_views = items.iter().all(|item| item.view.is_some());
    let pinned: Vec<_> = conditions.iter().flat_map(|condition| pinned(condition, &owner)).collect();
    let is_pinned = |place: usize| {
        let is_set = |(number, variable)| pinned.contains(&(place, number)) || is_shared(variable) && !only_views;
        items[place].view.as_ref().is_some_and(|view| view.variables.iter().enumerate().all(is_set))
    };
    let is_linked = conditions.iter().any(|condition| links(condition, &owner));
    let is_free = |place: usize| {
        let Some(view) = &items[place].view else { return false };
        let follows = is_linked || view.variables.iter().all(is_shared);
        !(is_pinned(place) || follows && (0..items.len()).any(is_pinned))
    };

    let mut offered = HashSet::new();
    walk(&mut select.clone(), |part| {
        if let Part::Expr(expr) = part
            && let Some((table, name)) = column(expr)
        {
            let has_it = |&place: &usize| ends(&items[place]).iter().any(|end| is_called(name, end));
            offered
                .extend((0..items.len()).filter(|&place| is_free(place) && is_in(table, &items[place])).find(has_it));
        }
    });
    let tests_values = conditions.iter().any(|condition| find_in(condition, |part| owner(part, true)).is_some());
    let is_field = |place: usize| is_free(place) && ends(&items[place]).len() > 2;
    let has_region = select.selection.as_ref().is_some_and(|filter| {
        find_in(filter, |part| owner(part, false).filter(|&(place, _)| is_field(place))).is_some()
    });
    if tests_values || has_region || !offered.is_empty() {
        let mut projection = Vec::new();
        for entry in std::mem::take(&mut select.projection) {
            let plain = WildcardAdditionalOptions::default();
            let (places, options) = match &entry {
                SelectItem::Wildcard(options) => ((0..items.len()).collect(), options),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    let is_it = |item: &Item| item.alias.as_ref().is_some_and(|own| is_named(table, own));
                    (Vec::from_iter(items.iter().position(is_it)), options)
                }
                _ => (Vec::new(), &plain),
            };
            match places.iter().copied().find(|&place| is_free(place)) {
                Some(owner) => {
                    if !options.to_string().is_empty() {
                        return Err(
                            Error::invalid("`*` takes no options where it gives intervals").fix("list the columns")
                        );
                    }
                    projection.extend(interval_columns(&items, &places, owner, &shared, &is_free)?);
                    offered.insert(owner);
                }
                None => projection.push(entry),
            }
        }
        select.projection = projection;
    }
    for (place, factor) in factors(select).enumerate() {
        if let TableFactor::Table { args, .. } = factor
            && offered.contains(&place)
        {
            let (name, arg) = (Ident::new(WITH_INTERVALS), FunctionArgExpr::Expr(Expr::value(Value::Boolean(true))));
            let options = args.get_or_insert(TableFunctionArgs { args: Vec::new(), settings: None });
            options.args.push(FunctionArg::Named { name, arg, operator: FunctionArgOperator::RightArrow });
        }
    }
    Ok(())
}

/// What `*` stands for: the views' keys, the other tables' columns, and then the interval's ends.
fn interval_columns(
    items: &[Item],
    places: &[usize],
    owner: usize,
    shared: &[Ident],
    is_free: &impl Fn(usize) -> bool,
) -> Result<Vec<SelectItem>> {
    let alias = |place: usize| {
        items[place]
            .alias
            .clone()
            .ok_or_else(|| Error::invalid("`*` needs each table here to have a name").fix("add AS"))
    };
    let column = |place, name: &str| {
        Ok(SelectItem::UnnamedExpr(Expr::CompoundIdentifier(vec![alias(place)?, Ident::new(name)])))
    };
    let mut columns = Vec::new();
    for &place in places {
        match items[place].view.as_ref().filter(|_| is_free(place)) {
            Some(view) => {
                let is_repeated = |key: &str| places.len() > 1 && shared.iter().any(|name| is_called(name, key));
                let leads = place == owner && places.iter().all(|&other| is_free(other));
                let keys = view.keys.iter().filter(|key| leads || !is_repeated(&key.name));
                columns.extend(keys.map(|key| column(place, &key.name)));
            }
            None => {
                let table = SelectItemQualifiedWildcardKind::ObjectName(alias(place)?.into());
                columns.push(Ok(SelectItem::QualifiedWildcard(table, WildcardAdditionalOptions::default())));
            }
        }
    }
    columns.into_iter().chain(ends(&items[owner]).iter().map(|end| column(owner, end))).collect()
}

fn ends(item: &Item) -> Vec<String> {
    item.view.iter().flat_map(|view| interval_roles(view).into_iter().map(|role| role.name(view))).collect()
}

fn factors(select: &mut Select) -> impl Iterator<Item = &mut TableFactor> {
    select.from.iter_mut().flat_map(|from| {
        std::iter::once(&mut from.relation).chain(from.joins.iter_mut().map(|join| &mut join.relation))
    })
}

fn item(factor: &TableFactor, view: &impl Fn(&str) -> Option<ViewDefinition>) -> Item {
    match factor {
        TableFactor::Table { name, alias, .. } => {
            let name = last(name).filter(|name| !is_file(name));
            let alias = alias.as_ref().map(|alias| &alias.name).or(name).cloned();
            Item { alias, view: name.and_then(|name| view(&name.value)) }
        }
        TableFactor::Derived { alias, .. } => {
            Item { alias: alias.as_ref().map(|alias| alias.name.clone()), view: None }
        }
        _ => Item { alias: None, view: None },
    }
}

/// Those of WHERE and ON, and the columns of USING.
fn conditions(select: &Select) -> (Vec<Expr>, Vec<Ident>) {
    use JoinOperator::{Inner, Join, Left, LeftOuter, Right, RightOuter};
    let (mut conditions, mut shared) = (Vec::from_iter(select.selection.clone()), Vec::new());
    for join in select.from.iter().flat_map(|from| &from.joins) {
        if let Join(how) | Inner(how) | Left(how) | LeftOuter(how) | Right(how) | RightOuter(how) = &join.join_operator
        {
            match how {
                JoinConstraint::On(condition) => conditions.push(condition.clone()),
                JoinConstraint::Using(names) => shared.extend(names.iter().filter_map(last).cloned()),
                JoinConstraint::Natural | JoinConstraint::None => {}
            }
        }
    }
    (conditions, shared)
}

/// A view's place in FROM, and one of its variables or values.
type Owned = (usize, usize);

/// The variables that the condition sets to one point or a list of them.
fn pinned(condition: &Expr, owner: &impl Fn(&Expr, bool) -> Option<Owned>) -> Vec<Owned> {
    match condition {
        Expr::Nested(inner) => pinned(inner, owner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => [pinned(left, owner), pinned(right, owner)].concat(),
        Expr::BinaryOp { left, op: BinaryOperator::Or, right } => {
            let (mut both, other) = (pinned(left, owner), pinned(right, owner));
            both.retain(|place| other.contains(place));
            both
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            let is_fixed = |side| find_in(side, |part| owner(part, false).or(owner(part, true))).is_none();
            let sides = [(left, right), (right, left)].into_iter();
            sides.filter_map(|(one, other)| owner(one, false).filter(|_| is_fixed(other))).collect()
        }
        Expr::InList { expr, negated: false, .. } | Expr::InSubquery { expr, negated: false, .. } => {
            Vec::from_iter(owner(expr, false))
        }
        _ => Vec::new(),
    }
}

/// Whether the condition equates a view's variable with a column of another view.
fn links(condition: &Expr, owner: &impl Fn(&Expr, bool) -> Option<Owned>) -> bool {
    let link = |part: &Expr| match part {
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            let is_of_other = |one, other| Some(owner(one, false)?.0 != owner(other, false).or(owner(other, true))?.0);
            [is_of_other(left, right), is_of_other(right, left)].contains(&Some(true)).then_some(())
        }
        _ => None,
    };
    find_in(condition, link).is_some()
}

fn column(expr: &Expr) -> Option<(Option<&Ident>, &Ident)> {
    match expr {
        Expr::Identifier(name) => Some((None, name)),
        Expr::CompoundIdentifier(parts) if parts.len() == 2 => Some((Some(&parts[0]), &parts[1])),
        _ => None,
    }
}

fn last(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}

fn is_named(table: &ObjectName, alias: &Ident) -> bool {
    last(table).is_some_and(|name| is_called(name, &alias.value))
}

fn is_called(name: &Ident, wanted: &str) -> bool {
    name.value.to_lowercase() == wanted.to_lowercase()
}
