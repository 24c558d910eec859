//! Telling a header of numbered states, such as `0,1,2`, from a first row of probabilities.

use std::path::Path;

use markhive_files::Table;
use markhive_types::{Error, Names, Result};

/// A file of marginals, with a name for each column.
pub fn with_header(mut table: Table, path: &Path, states: Option<&[String]>) -> Result<Table> {
    if table.has_header() {
        return Ok(table);
    }
    let Some(states) = states else {
        table.take_first_row_as_header();
        if table.has_header() && are_state_numbers(table.columns()) {
            return Ok(table);
        }
        let error = Error::invalid("there is no header to name the states").in_file(table.name());
        return Err(error.fix("name the columns in order, as in --states a,b,c"));
    };
    if states.iter().all(|state| state.parse::<f64>().is_ok()) {
        table.take_first_row_as_header();
        if states.iter().all(|state| table.columns().contains(state)) {
            return Ok(table);
        }
        // The row was data after all, and only a real file can give it back.
        if table.has_header() {
            if !path.is_file() {
                let error = Error::invalid("the first row does not name the numbered states").in_file(table.name());
                return Err(error.fix("add a header, or read from a file and not from a pipe"));
            }
            table = Table::open(path)?;
        }
    }
    table.name_columns(states)?;
    Ok(table)
}

/// Whether the cells are distinct whole numbers, perhaps after the empty name of an index.
fn are_state_numbers(cells: &[String]) -> bool {
    let mut names = cells.iter().skip_while(|cell| cell.is_empty());
    names.all(|name| name.parse::<i64>().is_ok()) && cells.iter().collect::<Names>().list().len() == cells.len()
}
