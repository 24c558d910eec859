//! Finds the columns that a query names, so that each has one spelling and only those are kept.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use arrow::datatypes::SchemaRef;
use datafusion::sql::sqlparser::ast::{Expr, Ident, ObjectName, Spanned};
use markhive_live::{Feed, Shape};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Error, Result, quoted_list, suggestion};

use super::layout::Layout;
use super::stored::Stored;
use super::syntax::{Select, Table};
use crate::expressions::function_name;
use crate::standing::Scope;
use crate::syntax::{Part, find_in, rewrite, walk};
use crate::tables::is_file;

/// A replay could not repeat what these give.
const UNREPEATABLE: [&str; 8] =
    ["now", "today", "current_timestamp", "current_date", "current_time", "random", "rand", "uuid"];

/// A table's place in FROM, and a column's place in the table.
pub type Place = (usize, usize);

pub enum Origin<'a> {
    Stream(Feed, &'a Shape),
    Stored(Rc<Stored>),
}

pub struct Named<'a> {
    pub written: &'a Table,
    pub origin: Origin<'a>,
    pub schema: SchemaRef,
}

/// The tables in FROM.
pub struct Names<'a> {
    pub scope: &'a Scope<'a>,
    pub tables: Vec<Named<'a>>,
    /// That of the first stream.
    pub clock: Clock,
    /// The right-hand columns of USING, which need their table's name.
    pub hidden: Vec<Place>,
    used: RefCell<BTreeSet<Place>>,
}

pub fn zone(clock: Clock) -> Tz {
    if let Clock::Timestamp(zone) = clock { zone } else { Tz::UTC }
}

fn is_alike(a: &str, b: &str) -> bool {
    a == b || a.to_lowercase() == b.to_lowercase()
}

impl<'a> Names<'a> {
    pub fn open(select: &'a Select, scope: &'a Scope<'a>) -> Result<Self> {
        let streams = select.streams().into_iter().map(|name| Ok(scope.resolve(name)?.1.clock));
        let Some(&clock) = streams.collect::<Result<Vec<_>>>()?.first() else {
            return Err(Error::invalid("the query reads no stream")
                .fix("to read a file as a stream, give it a name with --source NAME=FILE"));
        };
        let mut tables: Vec<Named> = Vec::new();
        for written in &select.tables {
            let fault = |error| scope.fault(error, written.name.span.start);
            if tables.iter().any(|other| is_alike(&other.written.alias, &written.alias)) {
                let error = Error::invalid(format!("two tables are called `{}`", written.alias));
                return Err(fault(error.fix("give each a name of its own, with AS")));
            }
            tables.push(match scope.find(&written.name).filter(|_| !is_file(&written.name)) {
                Some((_, shape)) if (shape.clock == Clock::Integer) != (clock == Clock::Integer) => {
                    return Err(fault(Error::invalid("one stream's times are integers, and another's are timestamps")));
                }
                Some((feed, shape)) => {
                    Named { written, origin: Origin::Stream(feed, shape), schema: shape.schema.clone() }
                }
                None => {
                    let stored = scope.tables.open(&written.name, zone(clock), scope).map_err(fault)?;
                    Named { written, schema: stored.source.schema(), origin: Origin::Stored(stored) }
                }
            });
        }
        Ok(Self { scope, tables, clock, hidden: Vec::new(), used: RefCell::default() })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.tables.len()
    }

    pub fn fault(&self, error: Error, expr: &Expr) -> Error {
        self.scope.fault(error, expr.span().start)
    }

    pub fn column_name(&self, (table, column): Place) -> &str {
        self.tables[table].schema.field(column).name()
    }

    pub fn columns(&self, tables: Range<usize>) -> impl Iterator<Item = Place> {
        tables.flat_map(|table| (0..self.tables[table].schema.fields().len()).map(move |column| (table, column)))
    }

    /// The one of `tables` that has this name.
    pub fn table(&self, name: &Ident, tables: Range<usize>) -> Result<usize> {
        let alias = |table: usize| &self.tables[table].written.alias;
        tables.clone().find(|&table| is_alike(alias(table), &name.value)).ok_or_else(|| {
            let error = Error::invalid(format!("there is no table `{}` here", name.value));
            self.scope.fault(error.fix(suggestion(&name.value, tables.map(alias))), name.span.start)
        })
    }

    /// The column of `tables` that `expr` is, if it is a name.
    pub fn find(&self, expr: &Expr, tables: Range<usize>) -> Result<Option<Place>> {
        let (name, tables) = match expr {
            Expr::Identifier(name) => (name, tables),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
                (&parts[1], self.table(&parts[0], tables).map(|table| table..table + 1)?)
            }
            Expr::CompoundIdentifier(_) => {
                return Err(self.fault(Error::invalid(format!("`{expr}` is not a column")), expr));
            }
            _ => return Ok(None),
        };
        let visible = || self.columns(tables.clone()).filter(|place| tables.len() == 1 || !self.hidden.contains(place));
        let mut found: Vec<_> = visible().filter(|&place| is_alike(self.column_name(place), &name.value)).collect();
        if found.len() > 1 && found.iter().all(|place| place.0 == found[0].0) {
            found.retain(|&place| self.column_name(place) == name.value);
        }
        let error = match found[..] {
            [place] => return Ok(Some(place)),
            [] => Error::invalid(format!("there is no column `{expr}`"))
                .fix(suggestion(&name.value, visible().map(|place| self.column_name(place)))),
            _ => Error::invalid(format!("more than one table has a column `{}`", name.value))
                .fix(format!("write one of {}", quoted_list(found.iter().map(|&place| self.spell(place).to_string())))),
        };
        Err(self.fault(error, expr))
    }

    /// The one way in which a column is written from here on.
    pub fn spell(&self, place: Place) -> Expr {
        Expr::CompoundIdentifier([&self.tables[place.0].written.alias, self.column_name(place)].map(Ident::new).into())
    }

    /// The same, for a column that is to be kept.
    pub fn keep(&self, place: Place) -> Expr {
        self.used.borrow_mut().insert(place);
        self.spell(place)
    }

    /// Gives columns of `tables` and functions their one spelling, so that expressions can be compared.
    pub fn resolve(&self, written: &Expr, tables: Range<usize>) -> Result<Expr> {
        if let Some(error) = find_in(written, |part| self.check(part).err()) {
            return Err(error);
        }
        let mut expr = written.clone();
        rewrite(&mut expr, |part| {
            let mut spelled = self.find(part, tables.clone())?.map(|place| self.keep(place));
            if let Some(Expr::CompoundIdentifier(parts)) = &mut spelled {
                parts.iter_mut().for_each(|name| name.span = part.span());
            }
            Ok::<_, Error>(spelled)
        })?;
        walk(&mut expr, |part| {
            if let Part::Expr(call) = part
                && let (Some(name), Expr::Function(function)) = (function_name(call), call)
            {
                function.name = ObjectName::from(vec![Ident::with_span(function.name.span(), name)]);
            }
        });
        Ok(expr)
    }

    /// Refuses an expression that a standing query cannot have. It does not look at the expression's parts.
    pub fn check(&self, expr: &Expr) -> Result<()> {
        refusal(expr).map_or(Ok(()), |error| Err(self.fault(error, expr)))
    }

    /// The tables that a resolved expression reads, a bit for each.
    pub fn tables_in(&self, expr: &Expr) -> u32 {
        let mut tables = 0;
        find_in(expr, |part| -> Option<()> {
            tables |= 1 << self.find(part, self.all()).ok()??.0;
            None
        });
        tables
    }

    /// The columns of a table that are kept. It is called once every expression has been resolved.
    pub fn kept(&self, table: usize) -> Vec<usize> {
        self.used.borrow().range((table, 0)..(table + 1, 0)).map(|place| place.1).collect()
    }

    /// The rows that have the kept columns of these tables.
    pub fn layout(&self, tables: &[usize]) -> Result<Layout<'a>> {
        let (mut parts, mut spellings) = (Vec::new(), Vec::new());
        for &table in tables {
            let (Named { written, schema, .. }, kept) = (&self.tables[table], self.kept(table));
            parts.push((Some(written.alias.as_str()), schema.project(&kept).map_err(Error::invalid)?.into()));
            spellings.extend(kept.into_iter().map(|column| self.spell((table, column))));
        }
        Layout::new(&parts, spellings, zone(self.clock), self.scope)
    }
}

fn refusal(part: &Expr) -> Option<Error> {
    if matches!(part, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. }) {
        return Some(Error::invalid("a standing query cannot have a subquery").fix("use a join"));
    }
    let name = function_name(part)?;
    if matches!(part, Expr::Function(function) if function.over.is_some()) {
        let error = Error::invalid("a standing query cannot have OVER");
        return Some(error.fix("put a window after the stream's name, as in FROM s [PARTITION BY k ROWS 3]"));
    }
    let error = || Error::invalid(format!("`{name}` would not give the same again in a replay"));
    UNREPEATABLE.contains(&name.as_str()).then(|| error().fix("use the stream's own columns, such as its time"))
}
