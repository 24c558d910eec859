//! `CREATE EVENT name AS event [PER key, ...] [WITHIN d] [POLICY p]`

mod conditions;
mod grammar;
mod tree;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Ident, Spanned};
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;
use markhive_engine::{Condition, time_field, type_name};
use markhive_live::{Detection, Feed, Input, Leaf, Plan, Shape, Shown};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Error, Result};

use self::tree::{Stream, Tree, Where};
use super::grammar::{Parsed, expect_end};
use super::{Bound, Definition, Scope};
use crate::expressions::Binder;
use crate::syntax::Text;
use crate::syntax::words::expect;

pub(super) use grammar::{Form, Written, parser};

pub(super) fn parse(tokens: &[TokenWithSpan], _: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    let parser = &mut parser(tokens);
    expect(parser, &["AS"])?;
    let written = Written::parse(parser)?;
    expect_end(parser)?;
    Ok(Box::new(written))
}

pub(super) fn zone_of(clock: Clock) -> Tz {
    if let Clock::Timestamp(zone) = clock { zone } else { Tz::UTC }
}

/// One test of all the conditions, and what it asks of the rows' columns.
pub(super) fn filter(
    parts: &[Expr],
    binder: &Binder,
    scope: &Scope,
) -> Result<(Option<Arc<dyn markhive_windows::Expr>>, Condition)> {
    let and = |left, right| Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right: Box::new(right) };
    let Some(whole) = parts.iter().cloned().reduce(and) else { return Ok((None, Condition::Anything)) };
    let predicate = binder.predicate(&whole).map_err(|error| {
        let own = |part: &Expr| binder.predicate(part).err().map(|error| scope.fault(error, part.span().start));
        parts.iter().find_map(own).unwrap_or(error)
    })?;
    Ok((Some(predicate.test), predicate.condition))
}

impl Definition for Written {
    fn reads(&self) -> Vec<&Ident> {
        self.whole.streams()
    }

    fn bind(&self, scope: &Scope) -> Result<Bound> {
        self.bind_for(None, scope)
    }
}

impl Written {
    /// The caller will keep only the results that meet `wanted`. So keys that fail it need not be followed.
    pub(super) fn bind_for(&self, wanted: Option<&Expr>, scope: &Scope) -> Result<Bound> {
        let mut tree = Tree::new(self, scope)?;
        let key_columns: Vec<_> =
            self.keys.iter().filter(|key| key.1.is_none()).filter_map(|key| column(&key.0)).collect();
        for condition in wanted.into_iter().flat_map(conditions::conjuncts) {
            if !key_columns.is_empty() && conditions::reads_only(condition, &key_columns) {
                tree.conditions.push(Where { condition, streams: 0..tree.streams.len(), is_on_stream: false });
            }
        }
        let sorted = conditions::sort(&mut tree, &key_columns, scope)?;
        let (mut leaves, mut inputs, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        for ((stream, binder), parts) in tree.streams.iter().zip(&sorted.binders).zip(&sorted.filters) {
            let (filter, condition) = filter(parts, binder, scope)?;
            let keys = self.bind_keys(stream, binder, leaves.first(), scope)?;
            let bare = keys.iter().zip(&self.keys).filter(|(_, written)| column(&written.0).is_some());
            let bare: Vec<_> = bare.flat_map(|(key, _)| key.columns()).copied().collect();
            inputs.push(Input::preferring(stream.feed, &condition, &[&bare, stream.shape.entity.as_slice()].concat()));
            leaves.push(Leaf { node: stream.node, schema: stream.shape.schema.clone(), filter, keys });
            hidden.push(bare);
        }
        if !tree.clocks.is_empty() {
            inputs.extend((0..scope.sources().len()).map(|source| Input {
                feed: Feed::Source(source),
                only: None,
                within: None,
            }));
        }
        if tree.event.is_unbounded() {
            scope.unbounded("nothing limits how long this event's parts wait", "add WITHIN")?;
        }
        let keys = leaves.first().map_or(&[][..], |leaf: &Leaf| &leaf.keys);
        let key_types: Vec<_> = keys.iter().map(|key| key.data_type().clone()).collect();
        let key_fields = (0..keys.len()).map(|key| self.key_field(key, &leaves)).collect();
        let (schema, shown) = results(&tree, key_fields, &hidden)?;
        let entity = matches!(key_types[..], [DataType::Utf8 | DataType::Int64]).then_some(0);
        let shape =
            Shape { name: scope.name(), schema: schema.clone(), clock: tree.clock, entity, time: keys.len() + 1 };
        let Tree { event, clocks, .. } = tree;
        let plan = Plan { event, leaves, clocks, conditions: sorted.between, key_types, schema, shown };
        Ok(Bound { shape, inputs, operator: Box::new(Detection::new(plan, scope.context)?), actions: Vec::new() })
    }

    fn key_field(&self, key: usize, leaves: &[Leaf]) -> Field {
        let (written, alias) = &self.keys[key];
        let own = |leaf: &Leaf| {
            column(written).and(leaf.keys[key].columns().first()).map(|&at| leaf.schema.field(at).clone())
        };
        let name = alias.as_ref().map(|alias| alias.value.clone()).or_else(|| Some(own(&leaves[0])?.name().clone()));
        let is_nullable = leaves.iter().any(|leaf| own(leaf).is_none_or(|field| field.is_nullable()));
        Field::new(name.unwrap_or_else(|| written.to_string()), leaves[0].keys[key].data_type().clone(), is_nullable)
    }

    fn bind_keys(
        &self,
        stream: &Stream,
        binder: &Binder,
        first: Option<&Leaf>,
        scope: &Scope,
    ) -> Result<Vec<Arc<dyn markhive_windows::Expr>>> {
        let bind = |(at, (written, _)): (usize, &(Expr, _))| {
            let blame = |cause: String| {
                let error = Error::invalid(format!("PER does not fit the part `{}`: {cause}", stream.alias.value));
                scope.fault(error, written.span().start)
            };
            let key = binder.expr(written).map_err(|error| blame(error.to_string()))?;
            match first.map(|first| first.keys[at].data_type()).filter(|&kind| kind != key.data_type()) {
                None => Ok(key),
                Some(kind) => {
                    let (own, other) = (type_name(key.data_type()), type_name(kind));
                    Err(blame(format!("its key is {own} and the first part's is {other}; cast the key in PER")))
                }
            }
        };
        self.keys.iter().enumerate().map(bind).collect()
    }
}

fn column(key: &Expr) -> Option<&Ident> {
    if let Expr::Identifier(name) = key { Some(name) } else { None }
}

/// The keys, the start, the end, and each part's columns but those that are `hidden`.
fn results(tree: &Tree, keys: Vec<Field>, hidden: &[Vec<usize>]) -> Result<(SchemaRef, Vec<Shown>)> {
    let time = time_field("", tree.clock).data_type().clone();
    let (mut fields, mut shown) = (keys, Vec::new());
    fields.extend(["start", "end"].map(|name| time_field(name, tree.clock)));
    for (node, is_list) in tree.event.shown(tree.event.root()) {
        let field = |name: String, kind: &DataType| {
            Field::new(name, if is_list { DataType::new_list(kind.clone(), true) } else { kind.clone() }, true)
        };
        if let Some(at) = tree.streams.iter().position(|stream| stream.node == node) {
            let Stream { alias, shape, .. } = &tree.streams[at];
            let columns: Vec<_> = (0..shape.schema.fields().len()).filter(|own| !hidden[at].contains(own)).collect();
            let own = columns.iter().map(|&column| shape.schema.field(column));
            fields.extend(own.map(|own| field(format!("{}_{}", alias.value, own.name()), own.data_type())));
            shown.push(Shown { node, is_list, columns });
        } else if let Some((_, name)) = tree.timer_names.iter().find(|timer| timer.0 == node) {
            fields.push(field(name.clone(), &time));
            shown.push(Shown { node, is_list, columns: Vec::new() });
        }
    }
    let mut seen = HashSet::new();
    if let Some(twice) = fields.iter().map(Field::name).find(|&name| !seen.insert(name)) {
        return Err(
            Error::invalid(format!("the event would have two columns `{twice}`")).fix("choose another name with AS")
        );
    }
    Ok((Arc::new(Schema::new(fields)), shown))
}
