//! Finds the header of delimited text, below any titles and comments.
//!
//! A row above the header is passed over only if it cannot be data. In doubt the earlier row is taken to begin the
//! table, so that a row which does not fit it is reported.

use markhive_types::time::{Written, parse_time_of_day};
use rustc_hash::FxHashSet;

use super::rows::Row;
use super::separator::{commonest, table_rows};
use crate::batch::numbers::{is_missing, is_number, shows_decimal_comma};
use crate::time_names::{NAMES, plain_name};

pub struct Layout {
    pub columns: Vec<String>,
    /// The table's first line, which holds its header if it has one.
    pub top_line: u64,
    /// The last line of the header, or of the rules under it.
    pub header_end: u64,
    /// Whether nothing but its place marks the header, as in a table that is all words.
    pub is_header_assumed: bool,
    /// The first row's cells, where they are data.
    pub headerless_row: Option<Vec<String>>,
    pub decimal_comma: bool,
    pub has_row_names: bool,
}

impl Layout {
    /// `rows` are the first that hold anything, and there is at least one.
    pub fn of(rows: &[Row], separator: u8) -> Self {
        let first = first_of_table(&table_rows(rows));
        let above = rows.iter().take_while(|row| row.line < first.line).last();
        let commented = above.and_then(|row| Some((row, names_in_comment(row, first, separator)?)));
        let below: Vec<_> = table_rows(rows).into_iter().filter(|row| row.line > first.line).collect();
        let likeness = likeness(first, &below);
        let is_data = first.is_all_numbers() && !is_numbered_header(first) || likeness == Likeness::Data;
        let is_headerless = commented.is_none() && is_data;
        let is_header_assumed = commented.is_none() && likeness == Likeness::Unknown;
        let (top, mut names) = commented.unwrap_or_else(|| (first, first.cells().map(str::to_owned).collect()));

        let body: Vec<_> = table_rows(rows).into_iter().filter(|row| row.line > top.line).collect();
        let has_row_names = !is_headerless && has_row_names(&names, &body, separator);
        if has_row_names {
            names.insert(0, String::new());
        }
        // Trailing separators make columns with neither a name nor a value.
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        names.truncate(body.iter().map(|row| row.filled()).fold(named, usize::max));

        let decimal_comma = body.iter().chain([&first]).any(|row| row.cells().any(shows_decimal_comma));
        let columns = if is_headerless { vec![String::new(); names.len()] } else { names.clone() };
        let rules = rows.iter().skip_while(|row| row.line <= top.line).take_while(|row| row.is_rule());
        let header_end = rules.last().unwrap_or(top).line;
        let headerless_row = is_headerless.then_some(names);
        Self {
            columns,
            top_line: top.line,
            header_end,
            is_header_assumed,
            headerless_row,
            decimal_comma,
            has_row_names,
        }
    }
}

/// What a first row seems to be, beside the rows below it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    Header,
    Data,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Word,
    Integer,
    Fraction,
    Time,
}

fn content(cell: &str) -> Option<Content> {
    Some(match cell {
        _ if is_missing(cell) => return None,
        _ if cell.parse::<i128>().is_ok() => Content::Integer,
        _ if is_number(cell) => Content::Fraction,
        _ if Written::parse(cell).is_some() || parse_time_of_day(cell).is_some() => Content::Time,
        _ => Content::Word,
    })
}

fn likeness(first: &Row, below: &[&Row]) -> Likeness {
    use Content::*;
    const ROWS_COMPARED: usize = 20;
    // Columns may be named by numbers, such as states or years, and then these count up.
    let integers: Vec<i128> = first.cells().filter_map(|cell| cell.parse().ok()).collect();
    let counts_up = integers.len() > 1 && integers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
    let mut likeness = Likeness::Unknown;
    for (column, top) in first.cells().enumerate().filter_map(|(column, cell)| Some((column, content(cell)?))) {
        let under: Vec<_> = below.iter().take(ROWS_COMPARED).filter_map(|row| content(row.cell(column))).collect();
        let mostly = |kinds: &[Content]| 2 * under.iter().filter(|kind| kinds.contains(kind)).count() > under.len();
        let is_like = match top {
            Word if mostly(&[Integer, Fraction, Time]) => return Likeness::Header,
            Time if mostly(&[Integer, Fraction]) => return Likeness::Header,
            Word => false,
            Integer => !counts_up && mostly(&[Integer]) && !under.contains(&Fraction),
            Fraction => mostly(&[Integer, Fraction]),
            Time => mostly(&[Time]) || below.is_empty(),
        };
        if is_like {
            likeness = Likeness::Data;
        }
    }
    likeness
}

fn first_of_table<'a>(rows: &[&'a Row]) -> &'a Row {
    let usual = commonest(rows.iter().map(|row| row.filled())).map_or(1, |(width, _)| width);
    // A second column that is mostly empty still tells a header from a title.
    let is_split = commonest(rows.iter().map(|row| row.len())).is_some_and(|(width, _)| width > 1);
    let least = if is_split { usual.max(2) } else { usual };
    let full = rows.iter().position(|row| row.filled() >= least).unwrap_or(0);
    // One word above bare numbers may be the header of one column, with values such as `0,5`.
    let may_be_header = |row: &Row| rows[full].is_all_numbers() && !row.cell(0).contains(' ');
    let is_title = |row: &Row| row.filled() == 1 && !row.has_number() && !may_be_header(row);
    let doubtful: Vec<_> = rows[..full].iter().filter(|row| !is_title(row)).collect();
    match doubtful[..] {
        // A full row of words is the header, and what is above it describes the file.
        _ if !rows[full].has_number() => rows[full],
        [.., last] if !last.has_number() => last,
        [first, ..] => first,
        [] => rows[full],
    }
}

/// NumPy's `savetxt` writes the header as a comment, and some tables name their first column `#`.
fn names_in_comment(comment: &Row, next: &Row, separator: u8) -> Option<Vec<String>> {
    let first = comment.cell(0).strip_prefix('#')?.trim_start();
    let mut names: Vec<_> = [first].into_iter().chain(comment.cells().skip(1)).map(str::to_owned).collect();
    if separator == b' ' && first.is_empty() {
        names.remove(0);
    }
    let is_prose = names.iter().any(|name| name.contains([':', '='])) || comment.filled() == 1 && first.contains(' ');
    let is_padded = comment.filled() < comment.len() && comment.filled() < next.filled();
    (names.len() == next.len() && next.has_number() && !is_prose && !is_padded).then_some(names)
}

/// What pandas writes for a frame with an index and no names: `,0,1,2`.
fn is_numbered_header(row: &Row) -> bool {
    row.len() > 2 && row.cell(0).is_empty() && row.cells().skip(1).zip(0..).all(|(cell, n)| cell.parse() == Ok(n))
}

/// R begins each row with its own name, and gives that column no place in the header. Rows can also be a cell too long
/// by mistake, as with a decimal comma outside quotes, so their first cells must look like names.
fn has_row_names(names: &[String], body: &[&Row], separator: u8) -> bool {
    let mut seen = FxHashSet::default();
    let has_room = body.len() > 1
        && body.iter().all(|row| row.len() == names.len() + 1 && seen.insert(row.cell(0)))
        && 2 * body.iter().filter(|row| row.filled() > names.len()).count() > body.len();
    if !has_room {
        return false;
    }
    let number = |row: &Row| row.cell(0).parse::<u64>().ok();
    let counts_up = body.windows(2).all(|pair| number(pair[0]).is_some_and(|n| n.checked_add(1) == number(pair[1])));
    let are_quoted = body.iter().all(|row| row.begins_with_quote);
    let is_matrix = body.iter().all(|row| names.iter().any(|name| name == row.cell(0)));

    let is_time = |cell: &str| content(cell) == Some(Content::Time) || cell.parse().is_ok_and(|n: f64| n >= 1e8);
    let has_times = |column| body.iter().any(|row| is_time(row.cell(column)));
    let first_name = plain_name(&names[0]);
    let is_named_as_time = NAMES.contains(&&*first_name) || first_name.contains("time") || first_name.contains("date");
    // Numbers that count up may be the steps themselves.
    let may_be_steps = counts_up && !are_quoted && separator == b',';
    let displaces_time = is_named_as_time && !has_times(1) && (has_times(0) || may_be_steps);
    (counts_up || are_quoted || is_matrix) && !displaces_time
}
