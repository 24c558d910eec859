//! Sorts a composite event's conditions into filters on one part and tests between parts.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Ident, Spanned};
use markhive_live::{Between, Quick};
use markhive_types::{Error, Result};
use markhive_windows::Expr as Bound;

use super::tree::{Tree, Where};
use crate::expressions::Binder;
use crate::standing::Scope;
use crate::syntax::{find_in, rewrite};

pub struct Sorted {
    /// By stream: a binder of its columns alone, and what each of its rows must meet.
    pub binders: Vec<Binder>,
    pub filters: Vec<Vec<Expr>>,
    pub between: Vec<Between>,
}

/// The parts of a condition that AND joins.
pub fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => [conjuncts(left), conjuncts(right)].concat(),
        Expr::Nested(inner) => conjuncts(inner),
        other => vec![other],
    }
}

/// Whether it reads no column but these.
pub fn reads_only(condition: &Expr, columns: &[&Ident]) -> bool {
    let other = |part: &Expr| match part {
        Expr::Identifier(name) if columns.iter().any(|column| column.value.eq_ignore_ascii_case(&name.value)) => None,
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => Some(()),
        _ => None,
    };
    find_in(condition, other).is_none()
}

/// `keys` are the columns that PER names.
pub fn sort(tree: &mut Tree, keys: &[&Ident], scope: &Scope) -> Result<Sorted> {
    let tables: Vec<_> =
        tree.streams.iter().map(|each| (Some(&*each.alias.value), each.shape.schema.clone())).collect();
    let zone = super::zone_of(tree.clock);
    let binders = tables.chunks(1).map(|table| Binder::new(table, zone)).collect::<Result<Vec<_>>>()?;
    let owners =
        tables.iter().enumerate().flat_map(|(stream, (_, schema))| schema.fields().iter().map(move |_| stream));
    // A part may be absent from an occurrence.
    let nullable = |schema: &Schema| {
        let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    };
    let optional: Vec<_> = tables.iter().map(|(name, schema)| (*name, nullable(schema))).collect();
    let mut sorter = Sorter {
        all: Binder::new(&optional, zone)?,
        owners: owners.collect(),
        sorted: Sorted { filters: vec![Vec::new(); binders.len()], binders, between: Vec::new() },
    };
    for written in std::mem::take(&mut tree.conditions) {
        for part in conjuncts(written.condition) {
            if reads_only(part, keys) {
                sorter.sorted.filters[written.streams.clone()].iter_mut().for_each(|own| own.push(part.clone()));
            } else {
                sorter.place(part, &written, tree).map_err(|error| scope.fault(error, part.span().start))?;
            }
        }
    }
    Ok(sorter.sorted)
}

struct Sorter {
    /// Of all the streams' columns, in turn, and the stream that each belongs to.
    all: Binder,
    owners: Vec<usize>,
    sorted: Sorted,
}

impl Sorter {
    fn streams_of(&self, bound: &Arc<dyn Bound>) -> Vec<usize> {
        let mut streams: Vec<_> = bound.columns().iter().map(|&column| self.owners[column]).collect();
        streams.dedup();
        streams
    }

    fn place(&mut self, part: &Expr, written: &Where, tree: &mut Tree) -> Result<()> {
        let (mut part, owner) = (part.clone(), written.is_on_stream.then_some(written.streams.start));
        if let Some(owner) = owner {
            let other = |part: &Expr| match part {
                Expr::CompoundIdentifier(names) if tree.find(&names[0]) != Some(owner) => Some(()),
                _ => None,
            };
            if find_in(&part, other).is_none() {
                self.sorted.filters[owner].push(part);
                return Ok(());
            }
            rewrite::<Error>(&mut part, |inner| {
                let Expr::Identifier(name) = inner else { return Ok(None) };
                Ok(Some(Expr::CompoundIdentifier(vec![tree.streams[owner].alias.clone(), name.clone()])))
            })?;
        }
        let test = self.all.predicate(&part)?.test;
        // By the names as written, since the bound test has lost those that cannot change its answer.
        let mut streams = Vec::from_iter(owner);
        rewrite::<Error>(&mut part, |inner| {
            if let Expr::Identifier(_) | Expr::CompoundIdentifier(_) = inner {
                streams.extend(self.streams_of(&self.all.expr(inner)?));
            }
            Ok(None)
        })?;
        streams.sort_unstable();
        streams.dedup();
        match streams[..] {
            [only] => self.sorted.filters[only].push(part),
            _ => {
                let nodes: Vec<_> = streams.iter().map(|&stream| tree.streams[stream].node).collect();
                let name =
                    |node| tree.streams.iter().find(|each| each.node == node).map(|each| each.alias.value.clone());
                tree.event.attach(self.sorted.between.len(), &nodes, |node| name(node).unwrap_or_default())?;
                let quick = self.quick(&part);
                self.sorted.between.push(Between { test, owner, quick });
            }
        }
        Ok(())
    }

    fn quick(&self, part: &Expr) -> Option<Quick> {
        let Expr::BinaryOp { left, op, right } = part else { return None };
        let orders = match op {
            BinaryOperator::Lt => [true, false, false],
            BinaryOperator::LtEq => [true, true, false],
            BinaryOperator::Eq => [false, true, false],
            BinaryOperator::NotEq => [true, false, true],
            BinaryOperator::GtEq => [false, true, true],
            BinaryOperator::Gt => [false, false, true],
            _ => return None,
        };
        let bound = [self.all.expr(left).ok()?, self.all.expr(right).ok()?];
        let kind = match (bound[0].data_type(), bound[1].data_type()) {
            (DataType::Int64, DataType::Int64) => DataType::Int64,
            (DataType::Int64 | DataType::Float64, DataType::Int64 | DataType::Float64) => DataType::Float64,
            (kind @ (DataType::Utf8 | DataType::Timestamp(..)), other) if kind == other => kind.clone(),
            _ => return None,
        };
        let side = |written: &Expr, bound: &Arc<dyn Bound>| {
            let [stream] = self.streams_of(bound)[..] else { return None };
            Some((stream, self.sorted.binders[stream].expr_as(written, &kind).ok()?))
        };
        Some(Quick { sides: [side(left, &bound[0])?, side(right, &bound[1])?], orders })
    }
}
