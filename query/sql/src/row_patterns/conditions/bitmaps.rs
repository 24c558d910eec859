//! The parts of conditions that read only a row and its neighbours, evaluated for a whole window at once.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::{concat, not, nullif};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, lit};
use markhive_rows::{Matches, Variable};
use markhive_types::{Context, Error};

use super::cells::{Cell, Cells};
use super::formula::Formula;
use super::implications::are_opposite;
use crate::errors::{unwrap, wrap};

enum Test {
    Formula(Formula),
    /// Of an earlier test.
    Opposite(usize),
}

pub struct RowTests {
    /// Each is there once, however many variables have it.
    tests: Vec<Test>,
    /// By variable: its tests, and all of them as one, in which each guards those after it.
    variables: Vec<(Vec<usize>, Formula)>,
}

/// The rows that pass a variable's tests.
///
/// A row on which they fail with an error counts as passing. If no match then gives it to the variable, the matches are
/// the same whatever its answer would be, so the error does not matter.
pub struct Bitmap {
    pub words: Vec<u64>,
    /// In order.
    failures: Vec<(u32, Error)>,
}

impl RowTests {
    pub fn new(conditions: &[Vec<Expr>], cells: &Cells, props: &ExecutionProps) -> Result<Self> {
        let (mut known, mut tests, mut variables) = (Vec::<&Expr>::new(), Vec::new(), Vec::new());
        for parts in conditions {
            let mut own = Vec::new();
            for part in parts {
                let same = known.iter().position(|&other| other == part).filter(|_| !part.is_volatile());
                own.push(same.unwrap_or(tests.len()));
                if same.is_none() {
                    tests.push(match known.iter().position(|other| are_opposite(other, part)) {
                        Some(other) => Test::Opposite(other),
                        None => Test::Formula(Formula::new(part, &cells.schema, props)?),
                    });
                    known.push(part);
                }
            }
            let whole = conjunction(parts.iter().cloned()).unwrap_or(lit(true));
            variables.push((own, Formula::new(&whole, &cells.schema, props)?));
        }
        Ok(Self { tests, variables })
    }

    pub fn bitmaps(
        &self,
        cells: &Cells,
        rows: &RecordBatch,
        partition_starts: &[usize],
        context: &Context,
    ) -> Result<Vec<Bitmap>> {
        let count = rows.num_rows();
        let mut columns = Columns { cells, rows, partition_starts, built: vec![None; cells.list.len()] };
        let mut answers: Vec<Option<BooleanArray>> = Vec::new();
        for test in &self.tests {
            answers.push(match test {
                Test::Formula(formula) => columns.test(formula, 0..count).ok(),
                Test::Opposite(other) => answers[*other].as_ref().map(not).transpose()?,
            });
        }
        let bitmap = |(tests, whole): &(Vec<usize>, Formula)| {
            let mut bitmap = Bitmap { words: vec![u64::MAX; count.div_ceil(64)], failures: Vec::new() };
            match tests.iter().map(|&test| answers[test].as_ref()).collect::<Option<Vec<_>>>() {
                Some(answers) => answers.into_iter().for_each(|answer| bitmap.keep(answer)),
                None => {
                    // What fails with no rows is a fault of the query itself.
                    columns.test(whole, 0..0)?;
                    bitmap.isolate_failures(whole, &mut columns, 0..count, context)?;
                }
            }
            Ok(bitmap)
        };
        self.variables.iter().map(bitmap).collect()
    }
}

impl Bitmap {
    fn keep(&mut self, answer: &BooleanArray) {
        for bits in answer.nulls().map(|nulls| nulls.inner()).into_iter().chain([answer.values()]) {
            self.words.iter_mut().zip(bits.bit_chunks().iter_padded()).for_each(|(word, bits)| *word &= bits);
        }
    }

    fn isolate_failures(
        &mut self,
        formula: &Formula,
        columns: &mut Columns,
        rows: Range<usize>,
        context: &Context,
    ) -> Result<()> {
        context.check_cancelled().map_err(wrap)?;
        match columns.test(formula, rows.clone()) {
            Ok(answer) => {
                for (row, passes) in rows.zip(&answer) {
                    self.words[row / 64] &= !(u64::from(passes != Some(true)) << (row % 64));
                }
            }
            Err(error) if rows.len() <= 1 => self.failures.push((rows.start as u32, unwrap(error))),
            Err(_) => {
                let middle = rows.start.midpoint(rows.end);
                self.isolate_failures(formula, columns, rows.start..middle, context)?;
                self.isolate_failures(formula, columns, middle..rows.end, context)?;
            }
        }
        Ok(())
    }

    /// Fails if a match gave this bitmap's variable a row on which its condition fails.
    pub fn check(&self, variable: Variable, found: &Matches) -> Result<(), Error> {
        if self.failures.is_empty() {
            return Ok(());
        }
        let rows = found.members(&[variable].into_iter().collect()).rows;
        let failure = rows.iter().find_map(|row| self.failures.binary_search_by_key(row, |failure| failure.0).ok());
        failure.map_or(Ok(()), |failure| Err(self.failures[failure].1.clone()))
    }
}

/// Each cell's value at every row of a window.
struct Columns<'a> {
    cells: &'a Cells,
    rows: &'a RecordBatch,
    partition_starts: &'a [usize],
    built: Vec<Option<ArrayRef>>,
}

impl Columns<'_> {
    fn test(&mut self, formula: &Formula, rows: Range<usize>) -> Result<BooleanArray> {
        let answer = formula.evaluate(rows.len(), |cell| Ok(self.get(cell)?.slice(rows.start, rows.len())))?;
        Ok(answer.as_boolean_opt().cloned().unwrap_or_else(|| BooleanArray::new_null(rows.len())))
    }

    fn get(&mut self, cell: usize) -> Result<&ArrayRef> {
        let Cell::Column { pointer, column } = self.cells.list[cell] else {
            return internal_err!("a bitmap reads more than columns");
        };
        let array = match self.built[cell].take() {
            Some(array) => array,
            None => shifted(self.rows.column(column), self.cells.pointers[pointer].physical, self.partition_starts)?,
        };
        Ok(self.built[cell].insert(array))
    }
}

/// For each row, the value that is `by` rows on, or null if that is outside the partition or the window.
fn shifted(column: &ArrayRef, by: isize, partition_starts: &[usize]) -> Result<ArrayRef> {
    let (rows, distance) = (column.len(), by.unsigned_abs().min(column.len()));
    if distance == 0 {
        return Ok(column.clone());
    }
    let mut outside = BooleanBufferBuilder::new(rows);
    for &end in partition_starts.iter().chain([&rows]) {
        let length = end - outside.len();
        let lost = distance.min(length);
        let leading = if by < 0 { lost } else { length - lost };
        outside.append_n(leading, by < 0);
        outside.append_n(length - leading, by > 0);
    }
    let first = if by < 0 { rows - distance } else { distance };
    let rotated = concat(&[&column.slice(first, rows - first), &column.slice(0, first)])?;
    Ok(nullif(&rotated, &BooleanArray::new(outside.finish(), None))?)
}
