//! Follows the pattern of `--after` up to each bucket, since a match may begin before the bucket does.

use std::ops::ControlFlow;
use std::sync::Arc;

use markhive_automata::{StatePattern, Table};
use markhive_markov::Search;
use markhive_types::{Context, Result};

use super::steps::CHECK_EVERY;
use crate::MarkovStream;

pub struct LeadIn {
    pattern: StatePattern,
    table: Arc<Table>,
    /// The last search that was given out, and the last position that it read.
    latest: Option<(Search, u64)>,
}

impl LeadIn {
    pub fn new(pattern: StatePattern) -> Result<Self> {
        let table = Table::of(&pattern).map_err(|error| {
            error.in_file("--after").fix("shorten its fixed gaps, or let them vary as in `.{0,20}`")
        })?;
        Ok(Self { pattern, table: Arc::new(table), latest: None })
    }

    /// A search that has just read `position`. Positions must rise, so that no step is read twice.
    pub fn up_to(&mut self, stream: &MarkovStream, position: u64, context: &Context) -> Result<Search> {
        let start = stream.warm_start(&self.pattern, position);
        let resumed = self.latest.take().filter(|&(_, last)| last >= start);
        let last = resumed.as_ref().map(|&(_, last)| last);
        let mut search = resumed.map_or_else(|| Search::new(self.table.clone()), |(search, _)| search);
        stream.read_layers(last.unwrap_or(start)..position + 1, &mut |position, _, layer| {
            if Some(position) != last {
                search.push(layer);
            }
            if position % CHECK_EVERY == 0 {
                context.check_cancelled()?;
                context.afford(search.bytes(), "following the pattern of --after")?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        self.latest = Some((search.clone(), position));
        Ok(search)
    }
}
