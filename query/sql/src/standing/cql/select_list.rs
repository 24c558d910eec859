//! The select list, GROUP BY and HAVING, cut into what each stage computes.

use datafusion::sql::sqlparser::ast::{Expr, Ident, Value};
use markhive_types::{Error, Result};

use super::layout::{Slots, is_among};
use super::names::{Names, Place, zone};
use super::syntax::{Item, Select};
use crate::expressions::Binder;
use crate::syntax::{find_in, rewrite};

/// What a query calls the edges of a sliding window or a session.
pub const EDGES: [&str; 2] = ["window_start", "window_end"];
/// What the last stage calls a step's start and its time.
pub const STEP_COLUMNS: [&str; 2] = ["the window's start", "the window's end"];

pub struct Output {
    pub name: String,
    /// Reads [`SelectList::selected`] and the [`STEP_COLUMNS`].
    pub expr: Expr,
    /// The column of FROM that it is, if it is one.
    pub column: Option<Place>,
}

#[derive(Default)]
pub struct SelectList {
    /// The keys and then the aggregates, if the query groups its rows.
    pub grouped: Option<Slots>,
    pub key_count: usize,
    pub having: Option<Expr>,
    /// The values by which two rows of the result are the same or not. They read `grouped`, or else FROM.
    pub selected: Slots,
    pub outputs: Vec<Output>,
}

/// An item of the list, with any `*` spelled out.
struct Entry {
    expr: Expr,
    alias: Option<String>,
}

struct Resolver<'a> {
    names: &'a Names<'a>,
    binder: Binder,
    entries: Vec<Entry>,
    has_edges: bool,
}

pub fn step_column(edge: usize) -> Expr {
    Expr::Identifier(Ident::new(STEP_COLUMNS[edge]))
}

impl SelectList {
    /// `session_keys` count as grouped, and `has_edges` says whether the results are of windows.
    pub fn resolve(select: &Select, names: &Names, session_keys: &[Expr], has_edges: bool) -> Result<Self> {
        let binder = Binder::new(&[], zone(names.clock))?;
        let resolver = Resolver { names, binder, entries: entries(select, names)?, has_edges };
        let has_aggregate = |entry: &Entry| resolver.has(&entry.expr, |part| resolver.binder.is_aggregate(part));
        let mut list = Self::default();
        if !select.group_by.is_empty() || select.having.is_some() || resolver.entries.iter().any(has_aggregate) {
            let mut keys = Slots::default();
            for key in &select.group_by {
                resolver.key(key)?.into_iter().for_each(|key| _ = keys.add(key));
            }
            session_keys.iter().for_each(|key| _ = keys.add(key.clone()));
            list.key_count = keys.exprs.len();
            list.having = select.having.as_ref().map(|test| resolver.of_group(test, &mut keys, true)).transpose()?;
            list.grouped = Some(keys);
        }
        for Entry { expr: written, alias } in &resolver.entries {
            let expr = resolver.output(written, &mut list)?;
            let column =
                resolver.edge(written).is_none().then(|| names.find(written, names.all())).transpose()?.flatten();
            let name = alias.clone().unwrap_or_else(|| match (column, resolver.edge(written)) {
                (Some(place), _) => resolver.column_name(place),
                (None, Some(edge)) => EDGES[edge].to_owned(),
                (None, None) => written.to_string(),
            });
            if list.outputs.iter().any(|other| other.name == name) {
                let error = Error::invalid(format!("the result has two columns called `{name}`"));
                return Err(names.fault(error.fix("give one another name, with AS"), written));
            }
            list.outputs.push(Output { name, expr, column });
        }
        if list.selected.exprs.is_empty() {
            // Rows cannot be compared unless they have a column.
            list.selected.add(Expr::value(Value::Boolean(true)));
        }
        Ok(list)
    }

    /// The resolved keys of GROUP BY.
    pub fn keys(&self) -> &[Expr] {
        self.grouped.as_ref().map_or(&[], |grouped| &grouped.exprs[..self.key_count])
    }

    pub fn has_name(&self, name: &str) -> bool {
        is_among(name, &self.names())
    }

    pub fn names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.name.clone()).collect()
    }
}

fn entries(select: &Select, names: &Names) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let column = |place| Entry { expr: names.spell(place), alias: None };
    for item in &select.items {
        match item {
            Item::All(None) => {
                entries.extend(names.columns(names.all()).filter(|place| !names.hidden.contains(place)).map(column));
            }
            Item::All(Some(table)) => {
                entries
                    .extend(names.table(table, names.all()).map(|table| names.columns(table..table + 1))?.map(column));
            }
            Item::One(expr, alias) => {
                entries.push(Entry { expr: (**expr).clone(), alias: alias.as_ref().map(|alias| alias.value.clone()) });
            }
        }
    }
    Ok(entries)
}

impl Resolver<'_> {
    fn has(&self, expr: &Expr, is_wanted: impl Fn(&Expr) -> bool) -> bool {
        find_in(expr, |part| is_wanted(part).then_some(())).is_some()
    }

    /// Which edge of the window it is. A column of that name comes first.
    fn edge(&self, expr: &Expr) -> Option<usize> {
        let Expr::Identifier(name) = expr else { return None };
        let edge = EDGES.iter().position(|edge| name.value.eq_ignore_ascii_case(edge)).filter(|_| self.has_edges)?;
        let names = self.names;
        names
            .columns(names.all())
            .all(|place| !names.column_name(place).eq_ignore_ascii_case(EDGES[edge]))
            .then_some(edge)
    }

    fn aliased(&self, expr: &Expr) -> Option<&Expr> {
        let Expr::Identifier(name) = expr else { return None };
        let has_name = |entry: &&Entry| is_among(&name.value, entry.alias.as_slice());
        self.entries.iter().find(has_name).map(|entry| &entry.expr)
    }

    /// Its own name or, if another table's column of that name is selected too, `table_name`.
    fn column_name(&self, place: Place) -> String {
        let (names, name) = (self.names, self.names.column_name(place));
        let unnamed = self.entries.iter().filter(|entry| entry.alias.is_none() && names.tables.len() > 1);
        let mut others = unnamed.filter_map(|entry| names.find(&entry.expr, names.all()).ok().flatten());
        let is_shared = others.any(|other| other.0 != place.0 && names.column_name(other).eq_ignore_ascii_case(name));
        if is_shared { format!("{}_{name}", names.tables[place.0].written.alias) } else { name.to_owned() }
    }

    /// A key may also be an item's alias or its number. An edge is no key, since every group is of one window.
    fn key(&self, written: &Expr) -> Result<Option<Expr>> {
        let names = self.names;
        let key = match written {
            Expr::Value(constant) if matches!(constant.value, Value::Number(..)) => {
                let place = constant.to_string().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                let missing =
                    || names.fault(Error::invalid(format!("the select list has no item {constant}")), written);
                &place.and_then(|place| self.entries.get(place)).ok_or_else(missing)?.expr
            }
            _ => self.aliased(written).filter(|_| names.find(written, names.all()).is_err()).unwrap_or(written),
        };
        self.edge(key).is_none().then(|| names.resolve(key, names.all())).transpose()
    }

    /// Has the expression read a group's keys and aggregates.
    fn of_group(&self, written: &Expr, grouped: &mut Slots, has_aliases: bool) -> Result<Expr> {
        let (names, mut expr) = (self.names, written.clone());
        rewrite(&mut expr, |part| {
            let resolved = names.resolve(part, names.all());
            if let Some(known) = resolved.as_ref().ok().and_then(|resolved| grouped.find(resolved)) {
                return Ok(Some(known));
            }
            if let Some(aliased) = self.aliased(part).filter(|_| has_aliases) {
                return self.of_group(aliased, grouped, false).map(|expr| Some(Expr::Nested(Box::new(expr))));
            }
            match part {
                _ if self.edge(part).is_some() => {
                    let error = Error::invalid(format!("only the select list can have `{part}`"));
                    Err(names.fault(error.fix("name this query with CREATE STREAM, and filter that"), part))
                }
                _ if self.binder.is_aggregate(part) => Ok(Some(grouped.add(resolved?))),
                Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                    let error = Error::invalid(format!("`{part}` is neither grouped nor aggregated"));
                    let error = error.fix(format!("add it to GROUP BY, or write an aggregate such as max({part})"));
                    Err(resolved.err().unwrap_or_else(|| names.fault(error, part)))
                }
                _ => names.check(part).map(|()| None),
            }
        })?;
        Ok(expr)
    }

    /// Adds the parts of an item that do not depend on the window's edges to the selected values.
    fn output(&self, written: &Expr, list: &mut SelectList) -> Result<Expr> {
        let mut select = |part: &Expr| {
            let value = match &mut list.grouped {
                Some(grouped) => self.of_group(part, grouped, false)?,
                None => self.names.resolve(part, self.names.all())?,
            };
            Ok::<_, Error>(list.selected.add(value))
        };
        let has_edge = |expr: &Expr| self.has(expr, |part| self.edge(part).is_some());
        if !has_edge(written) {
            return select(written);
        }
        let varies = |part: &Expr| {
            matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) || self.binder.is_aggregate(part)
        };
        let mut expr = written.clone();
        rewrite(&mut expr, |part| match self.edge(part) {
            Some(edge) => Ok(Some(step_column(edge))),
            None if !has_edge(part) && self.has(part, varies) => select(part).map(Some),
            None => self.names.check(part).map(|()| None),
        })?;
        Ok(expr)
    }
}
