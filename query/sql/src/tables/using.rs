//! Lets WHERE name a column of `JOIN ... USING` without a table, which DataFusion takes to be ambiguous.

use std::collections::HashMap;
use std::convert::Infallible;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, Ident, JoinConstraint, JoinOperator, Select, TableFactor,
};

use crate::syntax::rewrite;

/// Gives each such column the table whose value the join keeps.
pub fn qualify_shared_columns(select: &mut Select) {
    use JoinOperator::{Inner, Join, Left, LeftOuter, Right, RightOuter};
    let ([from], Some(filter)) = (&select.from[..], &mut select.selection) else { return };
    let mut tables = HashMap::new();
    for (place, join) in from.joins.iter().enumerate() {
        let (Join(how) | Inner(how) | Left(how) | LeftOuter(how) | Right(how) | RightOuter(how)) = &join.join_operator
        else {
            return;
        };
        let JoinConstraint::Using(names) = how else { continue };
        for name in names.iter().filter_map(|name| name.0.last()?.as_ident()).map(|name| name.value.to_lowercase()) {
            let left = if place == 0 { name_of(&from.relation) } else { tables.remove(&name) };
            let kept = match join.join_operator {
                Left(_) | LeftOuter(_) => left,
                Right(_) | RightOuter(_) => name_of(&join.relation),
                _ => left.or_else(|| name_of(&join.relation)),
            };
            tables.extend(kept.map(|table| (name, table)));
        }
    }
    if !tables.is_empty() {
        qualify(filter, &tables);
    }
}

fn qualify(expr: &mut Expr, tables: &HashMap<String, Ident>) {
    let Ok(()) = rewrite::<Infallible>(expr, |part| {
        Ok(match part {
            Expr::Identifier(name) => {
                let table = tables.get(&name.value.to_lowercase());
                table.map(|table| Expr::CompoundIdentifier(vec![table.clone(), name.clone()]))
            }
            // A subquery has names of its own.
            Expr::InSubquery { expr, .. } => {
                qualify(expr, tables);
                Some(part.clone())
            }
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::AnyOp { .. } | Expr::AllOp { .. } => Some(part.clone()),
            // So may a function's argument, as in ARRAY(SELECT ...).
            Expr::Function(call) if matches!(call.args, FunctionArguments::Subquery(_)) => Some(part.clone()),
            _ => None,
        })
    });
}

fn name_of(table: &TableFactor) -> Option<Ident> {
    match table {
        TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
            Some(alias.name.clone())
        }
        TableFactor::Table { name, args: None, .. } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}
