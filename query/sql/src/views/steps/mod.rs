//! What is done to a view's models for each row of a table. A row may give any number of rows.

mod cut;
mod figures;
mod inquiry;
mod patches;
mod read;
mod spans;
mod summarize;

use std::sync::Arc;

use arrow::array::ArrayRef;
use markhive_types::Result;

pub use cut::{Cut, Edges};
pub use figures::Figure;
pub use patches::FindPatches;
pub use read::Read;
pub use spans::FindSpans;
pub use summarize::Summarize;

/// The most rows in a part.
pub const BATCH_ROWS: usize = 8 << 10;

/// The rows of the input that some results belong to, and the results' columns.
pub type Part = (Vec<u32>, Vec<ArrayRef>);
pub type Parts<'a> = Box<dyn Iterator<Item = Result<Part>> + Send + 'a>;

pub trait Step: Send + Sync {
    /// For `EXPLAIN`.
    fn describe(&self) -> String;

    /// There is at least one argument.
    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_>;
}

/// The items that each row gives, gathered into parts.
fn in_parts<'a, T, Items: Iterator<Item = Result<T>> + Send + 'a>(
    rows: usize,
    mut items_of: impl FnMut(usize) -> Result<Items> + Send + 'a,
    columns: impl Fn(&[T]) -> Vec<ArrayRef> + Send + 'a,
) -> Parts<'a> {
    let (mut rows, mut current) = (0..rows, None::<(u32, Items)>);
    let mut next = move || -> Result<Option<Part>> {
        let (mut places, mut items) = (Vec::new(), Vec::new());
        while items.len() < BATCH_ROWS {
            if let Some((row, item)) = current.as_mut().and_then(|(row, rest)| Some((*row, rest.next()?))) {
                places.push(row);
                items.push(item?);
            } else if let Some(row) = rows.next() {
                current = Some((row as u32, items_of(row)?));
            } else {
                current = None;
                break;
            }
        }
        Ok((!items.is_empty()).then(|| (places, columns(&items))))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}
