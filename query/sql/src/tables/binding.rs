//! Finds the tables that a query names, before it is planned.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::sql::sqlparser::ast::{
    FunctionArg, Ident, ObjectName, ObjectNamePart, SelectFlavor, SelectItem, TableAlias, TableFactor,
};
use markhive_engine::views::View;
use markhive_engine::{AnyStream, Catalog, ColumnCache};
use markhive_types::time::Tz;
use markhive_types::{Context, Error, ErrorKind, Result};

use super::spelling::{Spelling, is_file};
use super::using::qualify_shared_columns;
use super::{Access, Source, TABLE_FUNCTIONS, Table, functions, sources};
use crate::syntax::{Part, Query, stood_for, try_walk};
use crate::{uncertain, views};

/// The archive's streams as one statement sees them.
pub struct Streams {
    /// `None` without an archive.
    pub catalog: Option<Result<Arc<Catalog>>>,
    /// Those that the statement has asked for, in that order.
    pub opened: RefCell<Vec<AnyStream>>,
}

impl Streams {
    pub fn open(&self, name: &str) -> Result<AnyStream> {
        if self.view_name(name).is_some() {
            return Err(Error::invalid(format!("`{name}` is a model view, and this needs a stream"))
                .fix("name its source, or store a grid of it with CREATE STREAM"));
        }
        let catalog = self.catalog.clone().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format_args!("there is no table `{name}`, as no archive is open"))
                .fix("name an archive, or put a file's name in single quotes")
        })??;
        catalog.stream(catalog.spelling(name)).inspect(|stream| self.opened.borrow_mut().push(stream.clone()))
    }

    /// How the archive spells the model view of this name, if there is one. An exact name wins, and then a stream.
    pub fn view_name(&self, name: &str) -> Option<String> {
        let catalog = self.catalog.as_ref()?.as_ref().ok()?;
        let is_alike = |stored: &&str| stored.to_lowercase() == name.to_lowercase();
        let alike = || catalog.view_names().find(is_alike).filter(|_| !catalog.names().any(|it| is_alike(&it)));
        catalog.view_names().find(|&stored| stored == name).or_else(alike).map(str::to_owned)
    }

    /// The model view of this name, up to date.
    pub fn view(&self, name: &str, context: &Context) -> Result<Option<Arc<View>>> {
        let (Some(name), Some(Ok(catalog))) = (self.view_name(name), &self.catalog) else { return Ok(None) };
        catalog.view(&name, &views::bind_to_source, context).map(Some)
    }

    /// That of the first opened stream that is not in UTC.
    fn zone(&self) -> Option<Tz> {
        self.opened.borrow().iter().filter_map(AnyStream::zone).find(|&zone| zone != Tz::UTC)
    }
}

/// The tables of a query, whose names now have one spelling each.
pub struct Bound {
    /// A failure waits for the planner, which knows whether the name is instead that of a WITH query.
    tables: HashMap<String, Result<Arc<Table>>>,
    pub spelling: Arc<Spelling>,
    /// The zone of times that are written without one, in the query and in its files.
    pub zone: Tz,
    pub context: Context,
}

impl Bound {
    pub fn without_tables() -> Self {
        Self { tables: HashMap::new(), spelling: Arc::default(), zone: Tz::UTC, context: Context::default() }
    }

    /// For a query that is planned and not run, and whose one table has these columns.
    pub fn of_unread(query: &mut Query, name: &Ident, schema: &SchemaRef, zone: Tz, context: &Context) -> Self {
        let spelling = Spelling::settle(query, std::slice::from_ref(schema));
        let access = Access { context: context.clone(), cache: ColumnCache::new(0), use_indexes: false };
        let (source, schema) = (sources::unread(schema.clone()), spelling.respell_columns(schema));
        let table = Arc::new(Table { name: name.value.clone(), source, schema, access });
        let tables = HashMap::from([(spelling.of(&name.value).to_owned(), Ok(table))]);
        Self { tables, spelling: Arc::new(spelling), zone, context: context.clone() }
    }

    pub fn has_views(&self) -> bool {
        self.tables.values().flatten().any(|table| table.source.view().is_some())
    }

    pub fn table(&self, name: &str) -> Result<Arc<Table>> {
        self.tables.get(name).cloned().unwrap_or_else(|| Err(Error::invalid(format!("there is no table `{name}`"))))
    }
}

/// Opens the query's tables. Each file and each call of a table function becomes a plain name in it.
pub fn bind(query: &mut Query, streams: &Streams, access: &Access) -> Result<Bound> {
    if let Some(Ok(catalog)) = &streams.catalog
        && catalog.view_names().next().is_some()
    {
        views::prepare(&mut query.tree, |name| catalog.view_definition(&streams.view_name(name)?).ok())?;
    }
    let mut finder = Finder { streams, access, found: Vec::new(), files: Vec::new(), subqueries: 0 };
    try_walk(&mut query.tree, |part| match part {
        Part::Table(table) => finder.bind_table(table),
        Part::AfterSelect(select) => {
            // `FROM t` alone means `SELECT * FROM t`, where DataFusion would give no columns.
            if select.flavor == SelectFlavor::FromFirstNoSelect {
                select.projection = vec![SelectItem::Wildcard(Default::default())];
            }
            qualify_shared_columns(select);
            Ok(())
        }
        _ => Ok(()),
    })?;
    let zone = streams.zone().or_else(|| finder.found.iter().find_map(|(_, source)| source.as_ref().ok()?.zone()));
    for (label, path) in std::mem::take(&mut finder.files) {
        finder.add(&label, || sources::files(&path, zone, &access.context));
    }
    let schemas: Vec<_> = finder.found.iter().filter_map(|(_, source)| Some(source.as_ref().ok()?.schema())).collect();
    let spelling = Spelling::settle(query, &schemas);
    let table = |(name, source): (Ident, Result<Arc<dyn Source>>)| {
        let table = source.map(|source| {
            let schema = spelling.respell_columns(&source.schema());
            Arc::new(Table { name: name.value.clone(), source, schema, access: access.clone() })
        });
        (if is_file(&name) { name.value } else { spelling.of(&name.value).to_owned() }, table)
    };
    let tables = finder.found.into_iter().map(table).collect();
    Ok(Bound { tables, spelling: Arc::new(spelling), zone: zone.unwrap_or(Tz::UTC), context: access.context.clone() })
}

struct Finder<'a> {
    streams: &'a Streams,
    access: &'a Access,
    found: Vec<(Ident, Result<Arc<dyn Source>>)>,
    /// They wait until the streams have settled the zone.
    files: Vec<(Ident, PathBuf)>,
    subqueries: usize,
}

impl Finder<'_> {
    fn add(&mut self, name: &Ident, open: impl FnOnce() -> Result<Arc<dyn Source>>) {
        if !self.found.iter().any(|(known, _)| known == name) {
            self.found.push((name.clone(), open()));
        }
    }

    fn bind_table(&mut self, factor: &mut TableFactor) -> Result<()> {
        let is_row_pattern = stood_for(factor).is_some();
        let (name, alias, args) = match factor {
            TableFactor::Table { sample: Some(_), .. } => return unsupported("TABLESAMPLE"),
            TableFactor::Table { name, alias, args, .. } if !is_row_pattern => (name, alias, args),
            // USING cannot tell the columns of a nameless table from the other's.
            TableFactor::Derived { alias, .. } | TableFactor::Table { alias, .. } => {
                self.subqueries += 1;
                name_by_default(alias, format!("subquery {}", self.subqueries));
                return Ok(());
            }
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => {
                return unsupported("The PIVOT or UNPIVOT clause");
            }
            _ => return Ok(()),
        };
        let [ObjectNamePart::Identifier(written)] = &name.0[..] else {
            let fix = "put a file's name in single quotes, and a stream's in double quotes";
            return Err(Error::invalid(format!("`{name}` is not a table's name")).fix(fix));
        };
        let (streams, access, function) = (self.streams, self.access, written.value.to_lowercase());
        if let Some(call) = args.as_mut().filter(|_| uncertain::FUNCTIONS.contains(&function.as_str())) {
            // The planner takes the call as it is. Its table is visited next.
            let made = uncertain::make_subquery(&function, &mut call.args);
            name_by_default(alias, function);
            return made;
        }
        // Brackets after a view's name hold its options, unless they may be the arguments of a function of that name.
        let is_call =
            args.as_ref().is_some_and(|call| call.args.iter().any(|it| matches!(it, FunctionArg::Unnamed(_))));
        let is_view = !is_call && !is_file(written) && streams.view_name(&written.value).is_some();
        let reference = |options: &[FunctionArg]| {
            let view = streams.view(&written.value, &access.context)?;
            views::reference(view.expect("the view is in the catalog"), options)
        };
        let (label, default_alias) = match args.take_if(|_| is_view || TABLE_FUNCTIONS.contains(&function.as_str())) {
            Some(call) => {
                let arguments: Vec<_> = call.args.iter().map(ToString::to_string).collect();
                let label = Ident::with_quote('\'', format!("{function}({})", arguments.join(", ")));
                self.add(&label, || match is_view {
                    true => reference(&call.args),
                    false => functions::call(&function, &call.args, streams, access),
                });
                (label, if is_view { written.value.clone() } else { function })
            }
            None if args.is_some() => return Ok(()),
            None if is_file(written) || self.access.context.file(Path::new(&written.value)).is_some() => {
                let (path, label) = (Path::new(&written.value), Ident::with_quote('\'', written.to_string()));
                self.files.push((label.clone(), path.to_owned()));
                (label, path.file_prefix().unwrap_or_default().to_string_lossy().into_owned())
            }
            None if is_view => {
                self.add(written, || reference(&[]));
                return Ok(());
            }
            None => {
                self.add(written, || sources::stream(streams.open(&written.value)?));
                return Ok(());
            }
        };
        *name = ObjectName::from(vec![label]);
        name_by_default(alias, default_alias);
        Ok(())
    }
}

fn name_by_default(alias: &mut Option<TableAlias>, name: String) {
    alias.get_or_insert(TableAlias { explicit: true, name: Ident::new(name), columns: Vec::new(), at: None });
}

fn unsupported(what: &str) -> Result<()> {
    Err(Error::invalid(format!("{what} is not supported")))
}
