//! Names match in any letter case, and results keep the case in which they were written.
//!
//! DataFusion compares names exactly. So each name gets one spelling for the whole query, in its tables too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{Ident, Select, SelectItem, VisitMut};

use crate::syntax::{Part, Query, walk};

/// Single quotes mark a path, which is never respelled.
pub fn is_file(name: &Ident) -> bool {
    name.quote_style == Some('\'')
}

/// Every map's keys are in lower case.
#[derive(Default)]
pub struct Spelling {
    chosen: HashMap<String, String>,
    /// Names that match only exactly, since a table or the query's quotes tell two spellings apart.
    exact: HashSet<String>,
    quoted: HashMap<String, String>,
    /// The aliases of result columns, as written. An outer query's replace an inner one's.
    aliases: HashMap<String, String>,
}

impl Spelling {
    /// The spellings of the tables' columns, and then of `names`.
    pub fn of_tables<'a>(tables: &[SchemaRef], names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut spelling = Self::default();
        for table in tables {
            let mut seen = HashSet::new();
            for field in table.fields() {
                let folded = field.name().to_lowercase();
                if !seen.insert(folded.clone()) {
                    spelling.exact.insert(folded.clone());
                }
                spelling.chosen.entry(folded).or_insert_with(|| field.name().clone());
            }
        }
        names.into_iter().for_each(|name| spelling.note_name(&Ident::new(name)));
        spelling
    }

    /// Chooses the spellings, with those of columns first, and puts them in the query's tree.
    pub fn settle(query: &mut Query, tables: &[SchemaRef]) -> Self {
        let mut spelling = Self::of_tables(tables, []);
        for (_, name) in query.clauses.iter().flat_map(|clause| &clause.measures) {
            spelling.note_name(name);
            spelling.aliases.insert(name.value.to_lowercase(), name.value.clone());
        }
        walk(&mut query.tree, |part| match part {
            Part::Name(name) => spelling.note_name(name),
            Part::AfterSelect(select) => spelling.note_aliases(select),
            _ => {}
        });
        spelling.respell(&mut query.tree);
        spelling
    }

    pub fn respell(&self, tree: &mut impl VisitMut) {
        walk(tree, |part| match part {
            Part::Name(name) if !is_file(name) => name.value = self.of(&name.value).to_owned(),
            _ => {}
        });
    }

    /// The name as the planner knows it.
    pub fn of<'a>(&'a self, name: &'a str) -> &'a str {
        self.look_up(&self.chosen, name)
    }

    pub fn respell_columns(&self, schema: &SchemaRef) -> SchemaRef {
        self.renamed(&self.chosen, schema)
    }

    /// A result's columns, with its aliases as they were written.
    pub fn restore_aliases(&self, schema: &SchemaRef) -> SchemaRef {
        self.renamed(&self.aliases, schema)
    }

    fn look_up<'a>(&self, spellings: &'a HashMap<String, String>, name: &'a str) -> &'a str {
        let folded = name.to_lowercase();
        spellings.get(&folded).filter(|_| !self.exact.contains(&folded)).map_or(name, String::as_str)
    }

    fn renamed(&self, spellings: &HashMap<String, String>, schema: &SchemaRef) -> SchemaRef {
        let fields = schema.fields().iter();
        let fields = fields.map(|field| field.as_ref().clone().with_name(self.look_up(spellings, field.name())));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn note_name(&mut self, name: &Ident) {
        if !is_file(name) {
            let folded = name.value.to_lowercase();
            if name.quote_style.is_some()
                && self.quoted.insert(folded.clone(), name.value.clone()).is_some_and(|other| other != name.value)
            {
                self.exact.insert(folded.clone());
            }
            self.chosen.entry(folded).or_insert_with(|| name.value.clone());
        }
    }

    fn note_aliases(&mut self, select: &Select) {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                self.aliases.insert(alias.value.to_lowercase(), alias.value.clone());
            }
        }
    }
}
