//! A call's first argument, as a query that is bound like any other.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Query, SetExpr, TableFactor,
    TableFunctionArgs, Value, ValueWithSpan,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use markhive_types::{Error, Result};

/// Replaces the table that comes first in `arguments` by `(SELECT * FROM table)`.
pub fn make_subquery(function: &str, arguments: &mut [FunctionArg]) -> Result<()> {
    let refusal = || {
        Error::invalid(format!("the first argument of {function} must be a table"))
            .fix("give a stream, a WITH name, a file in single quotes, a table function, or a query in brackets")
    };
    let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(table))) = arguments.first_mut() else { return Err(refusal()) };
    let (name, call) = match &*table {
        Expr::Subquery(_) => return Ok(()),
        // In an argument, `(VALUES (1), (2))` is read as a list that starts with a call.
        Expr::Nested(_) | Expr::Tuple(_) => {
            *table = Expr::Subquery(parse_query(&table.to_string()).ok_or_else(refusal)?);
            return Ok(());
        }
        Expr::Identifier(name) => (name.clone().into(), None),
        Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => {
            (if is_path(text) { Ident::with_quote('\'', text) } else { Ident::new(text) }.into(), None)
        }
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) => {
            (name.clone(), Some(TableFunctionArgs { args: list.args.clone(), settings: None }))
        }
        _ => return Err(refusal()),
    };
    *table = Expr::Subquery(select_all(name, call));
    Ok(())
}

/// `matches` takes its stream in single quotes, so only what looks like a path is a file.
pub fn is_path(text: &str) -> bool {
    text == "-" || text.contains(['.', '/', '*'])
}

fn parse_query(text: &str) -> Option<Box<Query>> {
    Parser::new(&GenericDialect).try_with_sql(text).and_then(|mut parser| parser.parse_query()).ok()
}

fn select_all(table: ObjectName, call: Option<TableFunctionArgs>) -> Box<Query> {
    let mut query = parse_query("SELECT * FROM t").expect("the text is a query");
    if let SetExpr::Select(select) = query.body.as_mut()
        && let TableFactor::Table { name, args, .. } = &mut select.from[0].relation
    {
        (*name, *args) = (table, call);
    }
    query
}
