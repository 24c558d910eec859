//! Full-text indexes, on tantivy.
//!
//! A [`TextIndexBuilder`] turns a column of texts into one file, and a [`TextIndex`] finds the rows of it that match a
//! [`TextQuery`]. A query can also test and score texts that have no index, with the same answers.

mod builder;
mod file;
mod index;
mod parse;
mod part;
mod query;
mod scorer;
mod words;

pub use builder::TextIndexBuilder;
pub use index::TextIndex;
pub use query::TextQuery;
pub use scorer::Scorer;
