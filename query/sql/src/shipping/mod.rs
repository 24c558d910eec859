//! A portal's queries, which nodes run into their buffers: a `SELECT`, and clauses that say which rows matter most.

mod filler;
mod grammar;
mod keys;
mod summary;
mod tokens;

use std::sync::Arc;

use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;
use markhive_types::{Error, Result};

pub use filler::Filler;
pub(crate) use grammar::refuse_in_rules;
pub use summary::Summary;

use self::keys::Key;
use self::summary::Summarizer;
use crate::syntax::{Text, parse_each};

/// `SELECT ... [EVERY d] BUFFER IN name [PRIORITY n] [WEIGHT w] [DELIVERY ORDER BY ...] [SUMMARIZE AS (...)]`
#[derive(Clone)]
pub struct ShippingQuery {
    /// The whole statement, as it was written.
    pub text: String,
    /// The name of its buffer on a node, and of its stream on the portal.
    pub buffer: String,
    /// The highest goes first, and is evicted last.
    pub priority: i64,
    /// Its share of the link among the buffers of its priority.
    pub weight: f64,
    /// Whether it runs on new rows for ever, and not once on those that are there.
    pub is_continuous: bool,
    /// The query of `SUMMARIZE AS`.
    pub summary: Option<String>,
    /// The query of `RANK BY`.
    pub ranking: Option<String>,
    source: Arc<Text>,
    /// The query proper, with the window that `EVERY` stands for.
    select: Vec<TokenWithSpan>,
    /// Whether each result comes of one row alone.
    is_per_row: bool,
    keys: Vec<Key>,
    summarizer: Option<Summarizer>,
}

impl ShippingQuery {
    /// Reads one query. Messages call the text `source`.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let one = <[_; 1]>::try_from(Self::parse_all(text, source)?);
        one.map(|[query]| query).map_err(|_| Error::invalid("expected one query").in_file(source))
    }

    /// Reads queries with semicolons between them.
    pub fn parse_all(text: &str, source: &str) -> Result<Vec<Self>> {
        let text = Text::new(text, source);
        parse_each(&text, |tokens| grammar::query(tokens, &text))
    }

    /// Every name that a column of its rows may have, in some letter case. `None` if the text does not tell.
    pub fn columns(&self) -> Option<Vec<String>> {
        const STEPS: [&str; 6] = ["time", "step_time", "window_start", "window_end", "step_start", "step_end"];
        let mut names = tokens::items(&self.select)?.into_iter().map(|item| item.name).collect::<Option<Vec<_>>>()?;
        names.extend(STEPS.iter().filter(|_| self.is_continuous).map(|name| (*name).to_owned()));
        Some(names)
    }

    /// The summary's columns that tell its parts apart.
    pub fn summary_keys(&self) -> Vec<String> {
        self.summarizer.as_ref().map(Summarizer::key_names).unwrap_or_default()
    }
}
