//! Turns a condition into the pages, and for text the rows, that may pass it.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use markhive_sets::TileSet;
use markhive_sets::pages::{KeySet, float_key, integer_key};
use markhive_text::TextQuery;
use markhive_types::{Context, Result};
use roaring::RoaringBitmap;

use super::Selection;
use crate::events::EventStream;
use crate::events::keys::KeyKind;
use crate::events::segment::Segment;
use crate::{Comparison, Condition, Value};

/// Tests that must all pass. The default passes anything.
#[derive(Default)]
struct Filter {
    /// The keys that each column may have.
    columns: BTreeMap<usize, KeySet>,
    texts: Vec<(usize, TextQuery)>,
    /// In each list, some filter must pass.
    choices: Vec<Vec<Filter>>,
}

impl Filter {
    fn of(condition: &Condition, stream: &EventStream) -> Result<Self> {
        let mut filter = Self::default();
        filter.require(condition, stream)?;
        Ok(filter)
    }

    fn require(&mut self, condition: &Condition, stream: &EventStream) -> Result<()> {
        let kind = |column: &usize| KeyKind::of(stream.shape.schema.fields().get(*column)?.data_type());
        match condition {
            Condition::All(parts) => parts.iter().try_for_each(|part| self.require(part, stream))?,
            Condition::Any(parts) => {
                self.choose(parts.iter().map(|part| Self::of(part, stream)).collect::<Result<_>>()?)
            }
            Condition::Compare(column, comparison, value) => {
                let (own, key) = key_of(value);
                if kind(column) == Some(own) {
                    self.restrict(*column, passing(*comparison, &key));
                }
            }
            Condition::IsNull(column) if kind(column).is_some() => self.restrict(*column, KeySet::only_null()),
            Condition::IsNotNull(column) if kind(column).is_some() => self.restrict(*column, KeySet::not_null()),
            Condition::Text(column, query) if stream.text_columns().contains(column) => {
                self.texts.push((*column, TextQuery::parse(query)?));
            }
            Condition::Anything | Condition::IsNull(_) | Condition::IsNotNull(_) | Condition::Text(..) => {}
        }
        Ok(())
    }

    fn restrict(&mut self, column: usize, keys: KeySet) {
        self.columns.entry(column).and_modify(|own| *own = own.intersection(&keys)).or_insert(keys);
    }

    /// Alternatives on one column, as in an `IN` list, become one set of keys.
    fn choose(&mut self, alternatives: Vec<Self>) {
        match alternatives.first().and_then(Self::only_column) {
            Some(column) if alternatives.iter().all(|filter| filter.only_column() == Some(column)) => {
                self.restrict(
                    column,
                    KeySet::union(alternatives.into_iter().flat_map(|own| own.columns.into_values())),
                );
            }
            _ => self.choices.push(alternatives),
        }
    }

    fn only_column(&self) -> Option<usize> {
        let is_simple = self.columns.len() == 1 && self.texts.is_empty() && self.choices.is_empty();
        self.columns.keys().next().copied().filter(|_| is_simple)
    }
}

fn key_of(value: &Value) -> (KeyKind, Vec<u8>) {
    match value {
        Value::Integer(integer) => (KeyKind::Integer, integer_key(*integer).to_vec()),
        Value::Float(float) => (KeyKind::Float, float_key(*float).to_vec()),
        Value::Text(text) => (KeyKind::Text, text.as_bytes().to_vec()),
    }
}

fn passing(comparison: Comparison, key: &[u8]) -> KeySet {
    match comparison {
        Comparison::Equal => KeySet::between(Included(key), Included(key)),
        Comparison::NotEqual => KeySet::union([passing(Comparison::Less, key), passing(Comparison::Greater, key)]),
        Comparison::Less => KeySet::between(Unbounded, Excluded(key)),
        Comparison::LessOrEqual => KeySet::between(Unbounded, Included(key)),
        Comparison::Greater => KeySet::between(Excluded(key), Unbounded),
        Comparison::GreaterOrEqual => KeySet::between(Included(key), Unbounded),
    }
}

/// A condition, ready to be put to each segment of a stream.
pub(super) struct Selector {
    filter: Filter,
    entity: Option<usize>,
    time: Option<usize>,
    any_key: KeySet,
    /// What the B+-tree holds for every row of a stream that has no entity column.
    no_entity: KeySet,
}

impl Selector {
    pub fn new(condition: &Condition, stream: &EventStream) -> Result<Self> {
        Ok(Self {
            filter: Filter::of(condition, stream)?,
            entity: stream.shape.entity,
            time: stream.shape.time,
            any_key: KeySet::not_null(),
            no_entity: passing(Comparison::Equal, &[]),
        })
    }

    /// A selection for each segment, which may have no pages.
    pub fn select_all(&self, stream: &EventStream, context: &Context) -> Result<Vec<Selection>> {
        let select = |segment: &Arc<Segment>| {
            context.check_cancelled()?;
            let mut pages = segment.all_pages();
            let rows = self.narrow(&self.filter, segment, &mut pages)?;
            Ok(Selection { segment: segment.clone(), pages, rows })
        };
        stream.segments.iter().map(select).collect()
    }

    /// Returns the rows that pass the filter's own text tests, if it has any.
    fn narrow(&self, filter: &Filter, segment: &Segment, pages: &mut TileSet) -> Result<Option<RoaringBitmap>> {
        self.narrow_by_columns(&filter.columns, segment, pages)?;
        for alternatives in &filter.choices {
            let mut passed = TileSet::empty(segment.groups());
            for alternative in alternatives {
                let mut own = pages.clone();
                self.narrow(alternative, segment, &mut own)?;
                passed.unite(&own);
            }
            *pages = passed;
        }
        let mut rows: Option<RoaringBitmap> = None;
        for (column, query) in &filter.texts {
            if pages.is_empty() {
                break;
            }
            let mut matching = segment.matching_rows(*column, query)?;
            rows.iter().for_each(|rows| matching &= rows);
            *pages = pages_with_any(&matching, pages, segment);
            rows = Some(matching);
        }
        Ok(rows)
    }

    /// The cheapest tests come first, and each looks only at the row groups that are left.
    fn narrow_by_columns(
        &self,
        columns: &BTreeMap<usize, KeySet>,
        segment: &Segment,
        pages: &mut TileSet,
    ) -> Result<()> {
        for (&column, keys) in columns {
            if pages.is_empty() || !segment.may_hold(column, keys)? {
                *pages = TileSet::empty(segment.groups());
                return Ok(());
            }
        }
        let times = self.time.and_then(|time| columns.get(&time));
        if let Some(entities) = self.entity.map_or(times.and(Some(&self.no_entity)), |entity| columns.get(&entity)) {
            segment.ask(|index| index.keep_positions(pages, entities, times.unwrap_or(&self.any_key)))?;
        }
        let mut others = columns.iter().filter(|(column, _)| Some(**column) != self.entity);
        others.try_for_each(|(&column, keys)| segment.keep_holding(pages, column, keys))
    }
}

pub(super) fn pages_with_any(rows: &RoaringBitmap, among: &TileSet, segment: &Segment) -> TileSet {
    let (mut pages, mut rows) = (TileSet::empty(segment.groups()), rows.iter());
    let mut next = rows.next();
    for page in among.tiles() {
        let own = segment.page_rows(page);
        if next.is_some_and(|row| (row as usize) < own.start) {
            rows.advance_to(own.start as u32);
            next = rows.next();
        }
        match next {
            Some(row) if (row as usize) < own.end => pages.insert(page..page + 1),
            Some(_) => {}
            None => break,
        }
    }
    pages
}
