//! Takes out of conditions and measures what they read of a match, and leaves the names of slots.

use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Value,
};
use markhive_rows::{Pointer, RowsPerMatch, Variables};
use markhive_types::Error;

use super::call::{Call, Kind};
use super::planning::Planning;
use crate::errors::unwrap;
use crate::row_patterns::plan::{AggregateSlot, CLASSIFIER, MATCH_NUMBER, Slot, argument_schema, slot_name};
use crate::syntax::{label, rewrite};

/// The slots of all the conditions, or of all the measures.
pub struct Slots<'a> {
    table: &'a DFSchema,
    /// `None` for conditions.
    rows: Option<RowsPerMatch>,
    list: Vec<(Slot, bool)>,
}

/// The rows at which columns are read.
#[derive(Clone, Copy)]
enum Reading {
    Row { from_last: bool, logical: usize, physical: isize, is_final: bool },
    Aggregate,
}

const CURRENT_ROW: Reading = Reading::Row { from_last: true, logical: 0, physical: 0, is_final: false };

/// Where a part of an expression stands.
struct Scope<'a> {
    reading: Reading,
    /// The navigation or the aggregate that it is inside.
    call: Option<&'a Call<'a>>,
    /// The variable, if any, with which that call's columns have been read so far.
    variable: Option<(Option<String>, Variables)>,
}

impl<'a> Slots<'a> {
    pub fn for_conditions(table: &'a DFSchema) -> Self {
        Self { table, rows: None, list: Vec::new() }
    }

    pub fn for_measures(table: &'a DFSchema, rows: RowsPerMatch) -> Self {
        Self { table, rows: Some(rows), list: Vec::new() }
    }

    /// Each slot, and whether it is final.
    pub fn into_list(self) -> Vec<(Slot, bool)> {
        self.list
    }

    pub fn add(&mut self, slot: Slot, is_final: bool) -> usize {
        let entry = (slot, is_final || self.rows == Some(RowsPerMatch::One));
        self.list.iter().position(|known| *known == entry).unwrap_or_else(|| {
            self.list.push(entry);
            self.list.len() - 1
        })
    }

    /// Gives the expression over slots.
    pub fn extract(&mut self, written: &ast::Expr, planning: &mut Planning) -> Result<ast::Expr> {
        planning.check(written)?;
        self.lower(written, &mut Scope { reading: CURRENT_ROW, call: None, variable: None }, planning)
    }

    fn lower(&mut self, written: &ast::Expr, scope: &mut Scope, planning: &mut Planning) -> Result<ast::Expr> {
        let mut lowered = written.clone();
        rewrite(&mut lowered, |expr| match expr {
            ast::Expr::Identifier(name) => self.column(std::slice::from_ref(name), scope, planning).map(Some),
            ast::Expr::CompoundIdentifier(parts) => self.column(parts, scope, planning).map(Some),
            ast::Expr::CompoundFieldAccess { root, access_chain } => {
                gather_names(root, access_chain);
                Ok(None)
            }
            ast::Expr::Function(function) => match Call::read(function, self.rows.is_some(), planning)? {
                Some(call) => self.call(&call, scope, planning).map(Some),
                None => Ok(None),
            },
            _ => Ok(None),
        })?;
        Ok(lowered)
    }

    /// `[variable.]column[.field]...`
    fn column(&mut self, parts: &[Ident], scope: &mut Scope, planning: &Planning) -> Result<ast::Expr> {
        let labels = &planning.clause.labels;
        let variable = parts.first().filter(|first| parts.len() > 1 && labels.members(first).is_some());
        let (name, fields) = (&parts[usize::from(variable.is_some())], &parts[1 + usize::from(variable.is_some())..]);
        let found = self.table.qualified_field_with_unqualified_name(planning.spelling.of(&name.value));
        let column = match found {
            Ok(found) if fields.is_empty() || found.1.data_type().is_nested() => Column::from(found),
            _ if variable.is_none() && !fields.is_empty() => {
                return Err(planning.fault(labels.unknown(name), name.span.start));
            }
            Ok(_) => return Err(planning.fault(Error::invalid(format!("`{name}` has no fields")), name.span.start)),
            Err(error) => return Err(planning.fault(unwrap(error), name.span.start)),
        };
        let root = self.read(column, variable, scope, planning)?;
        if fields.is_empty() {
            return Ok(root);
        }
        Ok(ast::Expr::CompoundFieldAccess { root: Box::new(root), access_chain: fields.iter().map(field).collect() })
    }

    fn read(
        &mut self,
        column: Column,
        variable: Option<&Ident>,
        scope: &mut Scope,
        planning: &Planning,
    ) -> Result<ast::Expr> {
        let variables = scope.admit(variable, planning)?;
        Ok(match scope.reading {
            Reading::Aggregate => ast::Expr::Identifier(Ident::new(column.name)),
            Reading::Row { from_last, logical, physical, is_final } => {
                let pointer = Pointer { variables, from_last, logical, physical };
                self.reference(Slot::Value { pointer, argument: Expr::Column(column) }, is_final)
            }
        })
    }

    fn reference(&mut self, slot: Slot, is_final: bool) -> ast::Expr {
        ast::Expr::Identifier(Ident::new(slot_name(self.add(slot, is_final))))
    }

    fn call(&mut self, call: &Call, scope: &mut Scope, planning: &mut Planning) -> Result<ast::Expr> {
        match (call.kind, scope.call) {
            (Kind::MatchNumber, _) => {
                call.arguments(0..=0, planning)?;
                Ok(match scope.reading {
                    Reading::Aggregate => ast::Expr::Identifier(Ident::new(MATCH_NUMBER)),
                    Reading::Row { .. } => self.reference(Slot::MatchNumber, true),
                })
            }
            (Kind::Classifier, _) => {
                let variable = match call.arguments(0..=1, planning)?.first() {
                    Some(ast::Expr::Identifier(name)) => Some(name),
                    Some(_) => return Err(call.fault("takes only a variable's name", None, planning)),
                    None => None,
                };
                self.read(Column::new_unqualified(CLASSIFIER), variable, scope, planning)
            }
            (_, Some(outer)) => {
                let fix = "only FIRST or LAST can be nested, as the whole first argument of PREV or NEXT";
                Err(call.fault(&format!("cannot be inside {}", outer.name), Some(fix), planning))
            }
            (Kind::Aggregate, None) => self.aggregate(call, planning),
            (Kind::Logical { .. } | Kind::Physical { .. }, None) => self.navigation(call, 0, planning),
        }
    }

    /// As in Trino, the pointer goes to each column of the argument, so `PREV(x IS NULL)` is `PREV(x) IS NULL`.
    fn navigation(&mut self, call: &Call, physical: isize, planning: &mut Planning) -> Result<ast::Expr> {
        let (mut argument, offset) = call.navigation(planning)?;
        let reading = match call.kind {
            Kind::Logical { from_last } => Reading::Row {
                from_last,
                logical: offset.unwrap_or(0).unsigned_abs(),
                physical,
                is_final: call.is_final,
            },
            _ => {
                let physical =
                    offset.unwrap_or(1) * if call.kind == (Kind::Physical { is_back: true }) { -1 } else { 1 };
                while let ast::Expr::Nested(inner) = argument {
                    argument = inner;
                }
                if let ast::Expr::Function(function) = argument
                    && let Some(inner) = Call::read(function, self.rows.is_some(), planning)?
                    && matches!(inner.kind, Kind::Logical { .. })
                {
                    return self.navigation(&inner, physical, planning);
                }
                Reading::Row { from_last: true, logical: 0, physical, is_final: false }
            }
        };
        let mut scope = Scope { reading, call: Some(call), variable: None };
        let lowered = self.lower(argument, &mut scope, planning)?;
        if scope.variable.is_none() {
            return Err(call.fault("reads no column", Some("give it a column or CLASSIFIER()"), planning));
        }
        Ok(ast::Expr::Nested(Box::new(lowered)))
    }

    fn aggregate(&mut self, call: &Call, planning: &mut Planning) -> Result<ast::Expr> {
        let mut scope = Scope { reading: Reading::Aggregate, call: Some(call), variable: None };
        let mut arguments = Vec::new();
        if let Some(counted) = call.counted_rows() {
            scope.admit(counted, planning)?;
            arguments.push(ast::Expr::value(Value::Number("1".into(), false)));
        } else {
            for argument in call.arguments(0..=usize::MAX, planning)? {
                arguments.push(self.lower(argument, &mut scope, planning)?);
            }
        }
        let mut lowered = Function { name: Ident::new(call.name.value.to_lowercase()).into(), ..call.function.clone() };
        if let FunctionArguments::List(list) = &mut lowered.args {
            list.args = arguments.into_iter().map(|each| FunctionArg::Unnamed(FunctionArgExpr::Expr(each))).collect();
        }
        let planned =
            planning.expression(ast::Expr::Function(lowered), &argument_schema(self.table)?, call.function)?;
        let Expr::AggregateFunction(planned) = planned.unalias() else {
            return Err(call.fault("cannot be used in a row pattern", None, planning));
        };
        let variables = match scope.variable {
            Some((_, variables)) => variables,
            None => Variables::all(planning.clause.labels.names.len()),
        };
        let (function, arguments, is_distinct) = (planned.func, planned.params.args, planned.params.distinct);
        let slot = Slot::Aggregate(AggregateSlot { function, arguments, variables, is_distinct });
        Ok(self.reference(slot, call.is_final))
    }
}

impl Scope<'_> {
    /// What a column's variable stands for. One call cannot mix variables.
    fn admit(&mut self, variable: Option<&Ident>, planning: &Planning) -> Result<Variables> {
        let labels = &planning.clause.labels;
        let variables = match variable {
            Some(name) => labels.members(name).ok_or_else(|| planning.fault(labels.unknown(name), name.span.start))?,
            None => Variables::all(labels.names.len()),
        };
        let name = variable.map(label);
        if let Some(call) = self.call
            && self.variable.get_or_insert_with(|| (name.clone(), variables.clone())).0 != name
        {
            let fix = "give all its columns the same one, or none";
            return Err(call.fault("reads the rows of more than one variable", Some(fix), planning));
        }
        Ok(variables)
    }
}

/// In `A.list[1].field`, sqlparser has `list` and `field` as expressions, which would be taken for columns.
fn gather_names(root: &mut ast::Expr, chain: &mut Vec<AccessExpr>) {
    if let (ast::Expr::Identifier(first), Some(AccessExpr::Dot(ast::Expr::Identifier(second)))) =
        (&*root, chain.first())
    {
        *root = ast::Expr::CompoundIdentifier(vec![first.clone(), second.clone()]);
        chain.remove(0);
    }
    for access in chain {
        if let AccessExpr::Dot(ast::Expr::Identifier(name)) = access {
            *access = field(name);
        }
    }
}

fn field(name: &Ident) -> AccessExpr {
    AccessExpr::Dot(ast::Expr::value(Value::SingleQuotedString(name.value.clone())))
}
