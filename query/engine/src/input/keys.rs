//! Which columns of a file say where a row belongs.

use markhive_files::Table;
use markhive_types::{Error, Result, quoted_list};

use super::InputOptions;

const TIME_NAMES: [&str; 7] = ["time", "timestamp", "t", "epoch", "step", "date", "datetime"];
/// What pandas and R call a first column of row numbers.
const INDEX_NAMES: [&str; 2] = ["", "Unnamed: 0"];
/// What pandas calls its index in Parquet and Arrow, where it comes last.
const ARROW_INDEX_NAME: &str = "__index_level_0__";

/// How a file's rows make up steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A row is a step, so that counting rows can stand in for a time.
    Wide,
    /// A step has many rows.
    Long,
}

/// The positions of the columns that place a row.
#[derive(Clone, Copy)]
pub struct Keys {
    pub entity: Option<usize>,
    pub time: Option<usize>,
    pub run: Option<usize>,
    /// Row numbers, and an entity column that `--entity-from` overrules: neither keys nor values.
    spare: [Option<usize>; 2],
}

impl Keys {
    /// Looks among the columns other than `values`, so that a state may be called `t` or `run`.
    pub fn find(table: &mut Table, shape: Shape, values: &[usize], options: &InputOptions) -> Result<Self> {
        let named = |name: &Option<String>| name.as_deref().map(|name| table.require(name)).transpose();
        let (named_entity, named_time) = (named(&options.entity_column)?, named(&options.time_column)?);
        let is_free = |column: &usize| !values.contains(column) && ![named_entity, named_time].contains(&Some(*column));
        let usual = |name: &str| -> Result<_> { Ok(table.find(name)?.filter(is_free)) };

        let columns = table.columns();
        let first_is_index = columns.first().is_some_and(|name| INDEX_NAMES.contains(&name.as_str()));
        let index = first_is_index.then_some(0).or_else(|| columns.iter().position(|name| name == ARROW_INDEX_NAME));
        let index = index.filter(is_free);
        let time = named_time.map(Ok).or_else(|| TIME_NAMES.iter().find_map(|name| usual(name).transpose()));
        let time = time.transpose()?.or(index.filter(|_| shape == Shape::Wide));
        if time.is_none() && shape == Shape::Long {
            let cause = format!("there is no time column among {}", quoted_list(columns));
            return Err(Error::invalid(cause).fix("name it with --time-column").in_file(table.name()));
        }
        let (entity, overruled) = match (named_entity, &options.entity_from) {
            (Some(column), _) => (Some(column), None),
            (None, Some(_)) => (None, usual("entity")?),
            (None, None) => (usual("entity")?, None),
        };
        let run = usual("run")?;
        if time.is_none() {
            // Skipping a row would shift every later time.
            table.keep_empty_rows();
        }
        Ok(Self { entity, time, run, spare: [index, overruled] })
    }

    /// The columns to read: these keys and `values`.
    pub fn with(&self, values: &[usize]) -> Vec<usize> {
        let mut all: Vec<_> = [self.entity, self.time, self.run].iter().flatten().chain(values).copied().collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The columns that can only be values.
    pub fn others(&self, table: &Table) -> Vec<usize> {
        let taken = [self.entity, self.time, self.run, self.spare[0], self.spare[1]];
        (0..table.columns().len()).filter(|&column| !taken.contains(&Some(column))).collect()
    }

    /// Says which columns are taken for what. `namer` is what names the entity if no column does.
    pub fn describe(&self, columns: &[String], namer: &str) -> String {
        let column = |position: usize| match columns[position].as_str() {
            "" => "the unnamed first column".to_owned(),
            name => format!("`{name}`"),
        };
        let entity = self.entity.map_or_else(|| namer.to_owned(), column);
        let time = self.time.map_or_else(|| "counting rows".to_owned(), column);
        let run = self.run.map(|run| format!(", runs from {}", column(run))).unwrap_or_default();
        format!("entity from {entity}, time from {time}{run}")
    }
}
