//! Moves what a SQL-TS query says of its variables into its clause: `WHERE` to `DEFINE`, and the rest to `MEASURES`.

use std::convert::Infallible;
use std::mem;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    Query, Select, SelectItem, Spanned, Value, VisitMut,
};
use markhive_rows::Variable;
use markhive_types::Error;

use super::mistakes::{check, table_names};
use super::{Clause, Parsed, label, stood_for};
use crate::syntax::text::Fault;
use crate::syntax::{Part, find_in, rewrite, try_walk, walk};

/// `stars` is `None` for the clauses that are not SQL-TS.
pub fn translate(query: &mut Query, clauses: &mut [Clause], stars: &[Option<Vec<bool>>]) -> Parsed<()> {
    let is_pending = stars.iter().map(Option::is_some).collect();
    let mut translator = Translator { is_pending, tables: table_names(query), clauses, stars };
    try_walk(query, |part| translator.meet(part))?;
    translator.is_pending.iter().position(|&is_pending| is_pending).map_or(Ok(()), |number| {
        let error = Error::invalid("a table with SEQUENCE BY must be the only one in its FROM");
        Err(Fault::At(error.fix("join in a subquery before it, or in a query around it"), clauses[number].place))
    })
}

struct Translator<'a> {
    clauses: &'a mut [Clause],
    stars: &'a [Option<Vec<bool>>],
    is_pending: Vec<bool>,
    tables: Vec<Ident>,
}

impl<'a> Translator<'a> {
    /// The number and the stars of the SQL-TS clause that is all of a `FROM`.
    fn clause_of(&self, select: &Select) -> Option<(usize, &'a [bool])> {
        let [table] = &select.from[..] else { return None };
        let (number, _) = stood_for(&table.relation).filter(|_| table.joins.is_empty())?;
        Some((number, self.stars.get(number)?.as_deref()?))
    }

    fn meet(&mut self, part: Part) -> Parsed<()> {
        match part {
            Part::AfterSelect(select) => {
                let Some((number, stars)) = self.clause_of(select) else { return Ok(()) };
                self.is_pending[number] = false;
                translate_select(select, &mut self.clauses[number], stars, &self.tables)
            }
            Part::AfterQuery(query) => {
                let number = query.body.as_select().and_then(|select| self.clause_of(select));
                number.map_or(Ok(()), |(number, _)| measure(&mut query.order_by, &mut self.clauses[number]))
            }
            _ => Ok(()),
        }
    }
}

fn translate_select(select: &mut Select, clause: &mut Clause, stars: &[bool], tables: &[Ident]) -> Parsed<()> {
    let is_wildcard = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
    if select.projection.is_empty() || select.projection.iter().any(is_wildcard) {
        let error = Error::invalid("a query with SEQUENCE BY cannot select *");
        return Err(Fault::At(error.fix("name the columns, as in X.price"), clause.place));
    }
    // By variable, and then those that filter the finished matches.
    let mut conjuncts = vec![Vec::new(); stars.len() + 1];
    for mut conjunct in split(select.selection.take()) {
        let owner = owner(&conjunct, clause, stars);
        if owner < stars.len() {
            navigate(&mut conjunct, clause);
        }
        conjuncts[owner].push(conjunct);
    }
    select.selection = conjuncts.pop().and_then(join);
    clause.conditions = conjuncts.into_iter().map(join).collect();
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(_)) = item {
            *item = SelectItem::ExprWithAlias { alias: Ident::with_quote('"', expr.to_string()), expr: expr.clone() };
        }
    }
    let from = mem::take(&mut select.from);
    check(select, clause, stars, tables)?;
    measure(select, clause)?;
    select.from = from;
    if clause.measures.is_empty() {
        clause.measures.push((call(Ident::new("MATCH_NUMBER"), Vec::new()), Ident::new("match number")));
    }
    Ok(())
}

fn split(condition: Option<Expr>) -> Vec<Expr> {
    let (mut pending, mut conjuncts) = (Vec::from_iter(condition), Vec::new());
    while let Some(next) = pending.pop() {
        match next {
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([*right, *left]),
            Expr::Nested(inner) => pending.push(*inner),
            other => conjuncts.push(other),
        }
    }
    conjuncts
}

/// The tree is balanced, since brackets let there be any number of conjuncts.
fn join(mut conjuncts: Vec<Expr>) -> Option<Expr> {
    if conjuncts.len() < 2 {
        return conjuncts.pop();
    }
    let right = Box::new(join(conjuncts.split_off(conjuncts.len() / 2))?);
    Some(Expr::BinaryOp { left: Box::new(join(conjuncts)?), op: BinaryOperator::And, right })
}

/// The first variable at whose rows the conjunct can be decided, or `stars.len()` if it waits for the whole match.
fn owner(conjunct: &Expr, clause: &Clause, stars: &[bool]) -> usize {
    let mut latest = None;
    let mut note = |variable: Variable, needs_all_rows: bool| {
        let variable = usize::from(variable);
        latest = latest.max(Some(variable + usize::from(needs_all_rows && stars[variable])));
    };
    walk(&mut conjunct.clone(), |part| {
        let Part::Expr(expr) = part else { return };
        if let Some(path) = Path::of(expr, clause).filter(|path| path.cluster_key(clause).is_none()) {
            note(path.variable, path.end.is_some_and(|end| is_word(end, "last")));
        } else if let Some(variable) = aggregated(expr).and_then(|name| clause.labels.number(&name)) {
            note(variable, true);
        }
    });
    latest.unwrap_or(stars.len())
}

/// The variable of what was written as `count(*X)` or `avg(*X.price)`.
fn aggregated(expr: &Expr) -> Option<Ident> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr else { return None };
    name.0.first()?.as_ident().filter(|prefix| name.0.len() == 2 && is_word(prefix, "final"))?;
    match list.args.first()? {
        FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => name.0.first()?.as_ident().cloned(),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => find_in(argument, |part| match part {
            Expr::CompoundIdentifier(parts) => Some(parts[0].clone()),
            _ => None,
        }),
        _ => None,
    }
}

/// Whether it is a call that reads one match, such as `count(*X)` or `FIRST(X.price)`.
pub fn is_call_on_match(expr: &Expr) -> bool {
    let Expr::Function(function) = expr else { return false };
    aggregated(expr).is_some() || plain_name(function).is_some_and(|name| is_step(name) || is_word(name, "prev"))
}

pub fn plain_name(function: &Function) -> Option<&Ident> {
    let [name] = &function.name.0[..] else { return None };
    name.as_ident()
}

/// Puts an expression in the terms of `MATCH_RECOGNIZE`.
fn navigate(whole: &mut Expr, clause: &Clause) {
    let Ok(()) = rewrite::<Infallible>(whole, |expr| {
        if aggregated(expr).is_some()
            && let Expr::Function(function) = expr
        {
            function.name.0.remove(0);
        }
        Ok(Path::of(expr, clause).map(|path| path.navigation()))
    });
}

/// Replaces all that `tree` reads of the match by the clause's output columns.
fn measure(tree: &mut impl VisitMut, clause: &mut Clause) -> Parsed<()> {
    rewrite(tree, |expr| {
        let name = match (Path::of(expr, clause), &*expr) {
            (Some(path), _) => match path.cluster_key(clause) {
                Some(key) => return Ok(Some(key.clone())),
                None => path.name(),
            },
            (None, Expr::CompoundIdentifier(parts)) if parts.len() > 2 && is_step(&parts[1]) => {
                return Err(Fault::At(clause.labels.unknown(&parts[0]), parts[0].span.start));
            }
            _ if is_call_on_match(expr) => expr.to_string().replacen("FINAL.", "", 1),
            _ => return Ok(None),
        };
        let name = Ident::with_quote_and_span('"', expr.span(), name);
        if clause.measures.iter().all(|(_, known)| *known != name) {
            navigate(expr, clause);
            clause.measures.push((expr.clone(), name.clone()));
        }
        Ok(Some(Expr::Identifier(name)))
    })
}

/// `X[.first|.last][.previous|.next]... .column`
pub struct Path<'a> {
    pub variable: Variable,
    pub written: &'a Ident,
    pub end: Option<&'a Ident>,
    steps: &'a [Ident],
    /// The column, and any fields in it.
    pub column: &'a [Ident],
}

impl<'a> Path<'a> {
    pub fn of(expr: &'a Expr, clause: &Clause) -> Option<Self> {
        let Expr::CompoundIdentifier(parts) = expr else { return None };
        let [written, middle @ .., _] = &parts[..] else { return None };
        let end = middle.first().filter(|part| is_word(part, "first") || is_word(part, "last"));
        let rest = &parts[1 + usize::from(end.is_some())..];
        let is_move = |part: &&Ident| is_word(part, "previous") || is_word(part, "next");
        let (steps, column) = rest.split_at(rest[..rest.len() - 1].iter().take_while(is_move).count());
        Some(Self { variable: clause.labels.number(written)?, written, end, steps, column })
    }

    /// Every variable has a row in every match, so `X.name` is just the cluster's name.
    pub fn cluster_key<'c>(&self, clause: &'c Clause) -> Option<&'c Expr> {
        let ([], [column]) = (self.steps, self.column) else { return None };
        let is_column =
            |key: &&Expr| matches!(key, Expr::Identifier(key) if key.value.eq_ignore_ascii_case(&column.value));
        clause.partition_by.iter().find(is_column)
    }

    fn name(&self) -> String {
        let steps = self.end.into_iter().chain(self.steps).map(|step| step.value.to_lowercase());
        let parts = [label(self.written)].into_iter().chain(steps).chain(self.column.iter().map(Ident::to_string));
        parts.collect::<Vec<_>>().join(".")
    }

    fn navigation(&self) -> Expr {
        let mut value = Expr::CompoundIdentifier([self.written].into_iter().chain(self.column).cloned().collect());
        if let Some(end) = self.end {
            value = call(end.clone(), vec![value]);
        }
        let offset: isize = self.steps.iter().map(|step| if is_word(step, "next") { 1 } else { -1 }).sum();
        if offset == 0 {
            return value;
        }
        let name = Ident::with_span(self.written.span, if offset < 0 { "PREV" } else { "NEXT" });
        call(name, vec![value, Expr::value(Value::Number(offset.unsigned_abs().to_string(), false))])
    }
}

fn is_word(name: &Ident, word: &str) -> bool {
    name.quote_style.is_none() && name.value.eq_ignore_ascii_case(word)
}

fn is_step(name: &Ident) -> bool {
    ["first", "last", "previous", "next"].iter().any(|word| is_word(name, word))
}

fn call(name: Ident, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: name.into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}
