//! FROM and WHERE: each stream with its stored tables is a leg, and each condition is tested as early as it can be.

use arrow::datatypes::DataType::{self, Int64, Timestamp, Utf8};
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Ident};
use markhive_engine::Condition;
use markhive_live::cql::{Join, Leg, Lookup, Table};
use markhive_live::{Feed, Input, Within};
use markhive_types::{Error, Result};

use super::layout::Layout;
use super::names::{Names, Origin};
use super::syntax::Select;
use super::windows::Extent;

/// One of the conditions that AND joins.
struct Conjunct {
    expr: Expr,
    /// A bit for each that it reads.
    tables: u32,
}

/// A stream in FROM.
pub struct Stream {
    feed: Feed,
    /// Its place in FROM, and then those of the stored tables that its rows are joined with.
    pub tables: Vec<usize>,
    pub extent: Extent<i64>,
    pub partition_by: Vec<Expr>,
    /// Whether it is on the right of a left join.
    pub is_optional: bool,
}

pub struct From {
    pub streams: Vec<Stream>,
    /// Those of WHERE and of inner joins.
    conditions: Vec<Conjunct>,
    /// By table: those of its left join.
    left_conditions: Vec<Vec<Conjunct>>,
}

pub struct Joined<'a> {
    pub inputs: Vec<Input>,
    pub legs: Vec<Leg>,
    pub joins: Vec<Join>,
    pub layout: Layout<'a>,
}

fn bits(tables: &[usize]) -> u32 {
    tables.iter().fold(0, |bits, table| bits | 1 << table)
}

fn split(expr: Expr, names: &Names, conjuncts: &mut Vec<Conjunct>) {
    match expr {
        Expr::Nested(inner) => split(*inner, names, conjuncts),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [left, right].into_iter().for_each(|side| split(*side, names, conjuncts));
        }
        expr => conjuncts.push(Conjunct { tables: names.tables_in(&expr), expr }),
    }
}

/// Takes those that read only these tables.
fn take_within(conjuncts: &mut Vec<Conjunct>, tables: &[usize]) -> Vec<Expr> {
    conjuncts.extract_if(.., |conjunct| conjunct.tables & !bits(tables) == 0).map(|conjunct| conjunct.expr).collect()
}

/// The condition of `USING (name)`.
fn using(name: &Ident, table: usize, names: &mut Names) -> Result<Option<Expr>> {
    let name = Expr::Identifier(name.clone());
    let places = names.find(&name, 0..table)?.zip(names.find(&name, table..table + 1)?);
    names.hidden.extend(places.map(|(_, right)| right));
    let sides = places.map(|(left, right)| [left, right].map(|place| Box::new(names.keep(place))));
    Ok(sides.map(|[left, right]| Expr::BinaryOp { left, op: BinaryOperator::Eq, right }))
}

impl From {
    pub fn resolve(select: &Select, names: &mut Names) -> Result<Self> {
        let mut from = Self { streams: Vec::new(), conditions: Vec::new(), left_conditions: Vec::new() };
        for (table, written) in select.tables.iter().enumerate() {
            let mut left_conditions = Vec::new();
            let conjuncts = if written.is_left { &mut left_conditions } else { &mut from.conditions };
            for name in &written.using {
                using(name, table, names)?.into_iter().for_each(|equality| split(equality, names, conjuncts));
            }
            if let Some(on) = &written.on {
                split(names.resolve(on, 0..table + 1)?, names, conjuncts);
            }
            from.left_conditions.push(left_conditions);
            if written.is_left && from.streams.is_empty() {
                let error = Error::invalid("a LEFT JOIN needs a stream on its left").fix("put the stream first");
                return Err(names.scope.fault(error, written.name.span.start));
            }
            if let Origin::Stream(feed, _) = names.tables[table].origin {
                let window = written.window.as_ref();
                let extent =
                    window.map_or(Ok(Extent::Unbounded), |window| window.extent.measure(names.clock, names.scope))?;
                let keys = window.iter().flat_map(|window| &window.partition_by);
                let partition_by = keys.map(|key| names.resolve(key, table..table + 1)).collect::<Result<_>>()?;
                from.streams.push(Stream {
                    feed,
                    tables: vec![table],
                    extent,
                    partition_by,
                    is_optional: written.is_left,
                });
            }
        }
        if let Some(filter) = &select.filter {
            split(names.resolve(filter, names.all())?, names, &mut from.conditions);
        }
        let stored = names.all().filter(|&table| matches!(names.tables[table].origin, Origin::Stored(_)));
        stored.into_iter().try_for_each(|table| from.attach(table, names))?;
        Ok(from)
    }

    /// Chooses the stream whose rows are looked up in a stored table.
    fn attach(&mut self, table: usize, names: &Names) -> Result<()> {
        let written = names.tables[table].written;
        let suits = |stream: &Stream| {
            let is_near = |conjunct: &Conjunct| conjunct.tables & !(bits(&stream.tables) | 1 << table) == 0;
            let links = |conjunct: &&Conjunct| conjunct.tables & 1 << table != 0 && conjunct.tables != 1 << table;
            match written.is_left {
                _ if stream.is_optional || stream.tables[0] > table => false,
                true => self.left_conditions[table].iter().all(is_near),
                false => self.conditions.iter().filter(links).any(is_near),
            }
        };
        let Some(stream) = self.streams.iter().position(suits).or((!written.is_left).then_some(0)) else {
            let error =
                Error::invalid("a LEFT JOIN with a stored table can test only one stream, which is not left-joined")
                    .fix("join the two in a CREATE STREAM, and read that here");
            return Err(names.scope.fault(error, written.name.span.start));
        };
        self.streams[stream].tables.push(table);
        Ok(())
    }

    pub fn bind<'a>(mut self, names: &Names<'a>) -> Result<Joined<'a>> {
        let (mut inputs, mut legs, mut joins, mut tables) = (Vec::<Input>::new(), Vec::new(), Vec::new(), Vec::new());
        for stream in std::mem::take(&mut self.streams) {
            // A stream that is read twice is one input, so that a row reaches both its windows in one step.
            let known = inputs.iter().position(|input| input.feed == stream.feed);
            let (leg, input) = self.leg(&stream, known.unwrap_or(inputs.len()), names)?;
            match known {
                Some(known) => inputs[known].only = None,
                None => inputs.push(input),
            }
            legs.push(leg);
            if !tables.is_empty() {
                joins.push(self.join(&tables, &stream.tables, names)?);
            }
            tables.extend(stream.tables);
        }
        Ok(Joined { inputs, legs, joins, layout: names.layout(&tables)? })
    }

    fn leg(&mut self, stream: &Stream, place: usize, names: &Names) -> Result<(Leg, Input)> {
        let (first, own) = (stream.tables[0], &stream.tables[..1]);
        let (layout, columns) = (names.layout(own)?, names.kept(first));
        let conjuncts = if stream.is_optional { &mut self.left_conditions[first] } else { &mut self.conditions };
        let predicates = take_within(conjuncts, own).into_iter().map(|filter| layout.predicate(&filter));
        let (filters, conditions): (Vec<_>, Vec<_>) =
            predicates.map(|predicate| predicate.map(|it| (it.test, it.condition))).collect::<Result<_>>()?;
        // Among the last rows of a key, one that fails a filter still pushes another out.
        let is_harmless = |column: usize| {
            !matches!(stream.extent, Extent::Rows { .. }) || stream.partition_by.contains(&names.spell((first, column)))
        };
        let only = |condition: &Condition| {
            let (column, values) = Input::new(stream.feed, condition).only?;
            is_harmless(columns[column]).then_some((columns[column], values))
        };
        let within = Within::of(&Condition::All(conditions.clone())).filter(|it| is_harmless(columns[it.column]));
        let within = within.map(|within| Within { column: columns[within.column], ..within });
        let input = Input { feed: stream.feed, only: conditions.iter().find_map(only), within };

        let mut lookups = Vec::new();
        for (count, &table) in stream.tables.iter().enumerate().skip(1) {
            let Origin::Stored(stored) = &names.tables[table].origin else { continue };
            let join = self.join(&stream.tables[..count], &[table], names)?;
            let table = Table::new(stored.rows(&names.kept(table), names.scope)?, &join.keys[1])?;
            lookups.push(Lookup { join, table });
        }
        let keys = names.layout(&stream.tables)?.exprs(&stream.partition_by)?;
        let window = stream.extent.window(keys, names.clock)?;
        Ok((Leg { input: place, columns, schema: layout.schema, filters, lookups, window }, input))
    }

    fn join(&mut self, left: &[usize], right: &[usize], names: &Names) -> Result<Join> {
        let both = [left, right].concat();
        let (sides, layout) = ([names.layout(left)?, names.layout(right)?], names.layout(&both)?);
        let (is_left, mut filters) = (names.tables[right[0]].written.is_left, take_within(&mut self.conditions, &both));
        let on = if is_left {
            take_within(&mut self.left_conditions[right[0]], &both)
        } else {
            std::mem::take(&mut filters)
        };
        let (mut keys, mut rest) = ([Vec::new(), Vec::new()], Vec::new());
        for condition in &on {
            let test = layout.predicate(condition)?.test;
            let Some([a, b]) = equated(condition, [left, right].map(bits), names) else {
                rest.push(test);
                continue;
            };
            match common_type(sides[0].expr(a)?.data_type(), sides[1].expr(b)?.data_type()) {
                Some(kind) => {
                    keys[0].push(sides[0].expr_as(a, &kind)?);
                    keys[1].push(sides[1].expr_as(b, &kind)?);
                }
                None => rest.push(test),
            }
        }
        Ok(Join { is_left, keys, on: rest, filters: layout.tests(&filters)?, schema: layout.schema })
    }
}

/// If the condition says that a value of the left tables equals one of the right tables, those two.
fn equated<'e>(condition: &'e Expr, sides: [u32; 2], names: &Names) -> Option<[&'e Expr; 2]> {
    let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = condition else { return None };
    let is_of = |expr: &Expr, side: u32| matches!(names.tables_in(expr), tables @ 1.. if tables & !side == 0);
    [[&**left, right], [right, left]].into_iter().find(|[a, b]| is_of(a, sides[0]) && is_of(b, sides[1]))
}

/// A type in which two values are the same exactly if `=` finds them equal.
fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    match (a, b) {
        _ if a == b && !matches!(a, DataType::Interval(_)) && !a.is_nested() => Some(a.clone()),
        (Utf8, Int64) | (Int64, Utf8) => Some(Utf8),
        (Timestamp(unit, Some(_)), Timestamp(other, Some(_))) if unit == other => Some(a.clone()),
        _ if a.is_numeric() && b.is_numeric() || a.is_string() && b.is_string() => comparison_coercion(a, b),
        _ => None,
    }
}
