//! Telling a header of numbered states, such as `0,1,2`, from a first row of probabilities.

use markhive_files::Table;
use markhive_types::{Error, Result};

use super::{ImportOptions, Weights};

/// A file of marginals, with a name for each column.
pub fn with_header(mut table: Table, options: &ImportOptions) -> Result<Table> {
    if table.has_header() {
        return Ok(table);
    }
    let row = table.first_row().unwrap_or_default();
    let is_header = are_state_numbers(row, options.weights);
    match &options.states {
        None if is_header => table.take_first_row_as_header(),
        None => {
            let error = Error::invalid("there is no header to name the states").in_file(table.name());
            return Err(error.fix("name the columns in order, as in --states a,b,c"));
        }
        Some(states) if states.iter().all(|state| row.contains(state)) => table.take_first_row_as_header(),
        Some(states) => {
            // As pandas heads an array's columns.
            if numbers(row).is_some_and(|numbers| counts_from(&numbers, 0)) {
                if could_be_data(row, options.weights) {
                    let cause =
                        format!("the first row, `{:.60}`, could be a step or numbers for the columns", row.join(","));
                    let fix = "remove it if it is a header, or write its 0 as 0.0 if it is a step";
                    return Err(Error::invalid(cause).fix(fix).in_file(table.name()));
                }
                table.take_first_row_as_header();
            }
            table.name_columns(states)?;
        }
    }
    Ok(table)
}

fn numbers(cells: &[String]) -> Option<Vec<i32>> {
    // An index has no name.
    cells.iter().skip_while(|cell| cell.is_empty()).map(|cell| cell.parse().ok()).collect()
}

fn counts_from(numbers: &[i32], start: i32) -> bool {
    numbers.len() > 1 && numbers.iter().copied().eq((start..).take(numbers.len()))
}

fn could_be_data(cells: &[String], weights: Weights) -> bool {
    let row: Option<Vec<f64>> = cells.iter().map(|cell| cell.parse().ok()).collect();
    row.is_some_and(|mut row| weights.rescale(&mut row).is_ok())
}

/// Whether the cells are whole numbers that either count from 0 or 1, or cannot be a row of data.
fn are_state_numbers(cells: &[String], weights: Weights) -> bool {
    numbers(cells).is_some_and(|numbers| {
        numbers.len() > 1 && (counts_from(&numbers, 0) || counts_from(&numbers, 1) || !could_be_data(cells, weights))
    })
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
