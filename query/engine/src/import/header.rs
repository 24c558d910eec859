//! Telling a header of numbered states, such as `0,1,2`, from a first row of probabilities.

use std::path::Path;

use markhive_files::Table;
use markhive_types::{Error, Result};

use super::{ImportOptions, Weights};

/// A file of marginals, with a name for each column.
pub fn with_header(mut table: Table, path: &Path, options: &ImportOptions) -> Result<Table> {
    if table.has_header() {
        return Ok(table);
    }
    let Some(states) = &options.states else {
        table.take_first_row_as_header();
        if table.has_header() && are_state_numbers(table.columns(), options.weights) {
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

/// Whether the cells are whole numbers that either count from 0 or 1, or cannot be a row of data.
fn are_state_numbers(cells: &[String], weights: Weights) -> bool {
    // An index has no name.
    let numbers = cells.iter().skip_while(|cell| cell.is_empty()).map(|cell| cell.parse().ok());
    let Some(numbers) = numbers.collect::<Option<Vec<i32>>>() else { return false };
    let counts_from = |start| numbers.iter().copied().eq((start..).take(numbers.len()));
    let mut row: Vec<_> = numbers.iter().copied().map(f64::from).collect();
    numbers.len() > 1 && (counts_from(0) || counts_from(1) || weights.rescale(&mut row).is_err())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_data_are_not_headers() {
        let is_header =
            |row: &str, weights| are_state_numbers(&Vec::from_iter(row.split(',').map(Into::into)), weights);
        for row in ["0,1", ",0,1,2", "1,2,3", "3,7,2"] {
            assert!(is_header(row, Weights::Probabilities), "{row}");
        }
        for row in ["1,0", "0,0,1", "0.5,0.5", "0.0,1.0", "1"] {
            assert!(!is_header(row, Weights::Probabilities), "{row}");
        }
        assert!(!is_header("3,7,2", Weights::Normalize));
    }
}
