//! Refuses what a SQL-TS query is unlikely to mean, and says what to write instead.

use datafusion::execution::SessionStateDefaults;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident, Query, Select, TableFactor,
};
use markhive_types::Error;

use super::translation::{Path, is_call_on_match, plain_name};
use super::{Clause, Parsed};
use crate::syntax::text::Fault;
use crate::syntax::{Part, rewrite, walk};

/// The names, other than a variable's, that may come before a column's.
pub fn table_names(query: &mut Query) -> Vec<Ident> {
    let mut names = Vec::new();
    walk(query, |part| {
        let Part::Table(table) = part else { return };
        if let TableFactor::Table { name, .. } = table {
            names.extend(name.0.iter().filter_map(|part| part.as_ident()).cloned());
        }
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::Function { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. } = table
        {
            names.push(alias.name.clone());
        }
    });
    names
}

/// `select` has lost its `FROM`, and the parts of its `WHERE` that are conditions.
pub fn check(select: &Select, clause: &Clause, stars: &[bool], tables: &[Ident]) -> Parsed<()> {
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let keys =
        clause.partition_by.iter().filter_map(|key| if let Expr::Identifier(key) = key { Some(key) } else { None });
    let others: Vec<_> = keys.chain(tables).collect();
    let is_other = |name: &Ident| others.iter().any(|other| other.value.eq_ignore_ascii_case(&name.value));
    rewrite(&mut select.clone(), |expr| {
        match &*expr {
            _ if is_call_on_match(expr) || has_own_names(expr) => return Ok(Some(expr.clone())),
            Expr::CompoundIdentifier(parts) if Path::of(expr, clause).is_none() && !is_other(&parts[0]) => {
                return Err(Fault::At(clause.labels.unknown(&parts[0]), parts[0].span.start));
            }
            Expr::Function(function) => {
                check_wildcard(function, clause)?;
                if !is_grouped && function.over.is_none() {
                    check_aggregate(function, clause, stars)?;
                }
            }
            _ => {}
        }
        Ok(None)
    })
}

fn has_own_names(expr: &Expr) -> bool {
    matches!(expr, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } | Expr::Lambda(_))
}

fn check_wildcard(function: &Function, clause: &Clause) -> Parsed<()> {
    if let FunctionArguments::List(list) = &function.args
        && let [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name))] = &list.args[..]
        && let Some(variable) = name.0.first().and_then(|part| part.as_ident())
    {
        let error = match clause.labels.number(variable) {
            Some(_) => Error::invalid(format!("a query with SEQUENCE BY cannot have {variable}.*"))
                .fix(format!("write count(*{variable}) to count its rows")),
            None => clause.labels.unknown(variable),
        };
        return Err(Fault::At(error, variable.span.start));
    }
    Ok(())
}

/// For a starred `Y`, `max(Y.price)` looks as if it read all of `Y`'s rows, but would read each match's last.
fn check_aggregate(function: &Function, clause: &Clause, stars: &[bool]) -> Parsed<()> {
    let Some(name) = plain_name(function) else { return Ok(()) };
    rewrite(&mut function.args.clone(), |expr| {
        if let Some(path) = Path::of(expr, clause)
            && stars[usize::from(path.variable)]
            && path.end.is_none()
            && path.cluster_key(clause).is_none()
            && is_aggregate(name)
        {
            let (variable, column) = (path.written, &path.column[0]);
            let fix = format!(
                "write {name}(*{variable}.{column}) for its rows in each match, \
                 or {name}({variable}.last.{column}) for the last rows of all matches"
            );
            let error = Error::invalid(format!("{name} of the starred variable {variable} could mean two things"));
            return Err(Fault::At(error.fix(fix), name.span.start));
        }
        Ok((is_call_on_match(expr) || has_own_names(expr)).then(|| expr.clone()))
    })
}

fn is_aggregate(name: &Ident) -> bool {
    let name = name.value.to_lowercase();
    let aggregates = SessionStateDefaults::default_aggregate_functions();
    aggregates.iter().any(|function| function.name() == name || function.aliases().contains(&name))
}
