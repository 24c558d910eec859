//! The steps that a query reports on.

use std::ops::Range;

use markhive_types::{Error, Result, suggestion};

use super::MatchOptions;
use crate::MarkovStream;

/// Ranges of positions, in order, none empty and none touching the next.
#[derive(Default)]
pub struct Selection(pub Vec<Range<u64>>);

impl Selection {
    pub fn new(stream: &MarkovStream, options: &MatchOptions) -> Result<Self> {
        let time =
            |text: &Option<String>, option| text.as_deref().map(|text| stream.clock().parse(text, option)).transpose();
        let (since, until) = (time(&options.since, "--since")?, time(&options.until, "--until")?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::invalid("--since is later than --until"));
        }
        let mut selection = Self::default();
        if options.entities.is_empty() && since.or(until).is_none() {
            selection.push(0..stream.steps());
            return Ok(selection);
        }
        for entity in chosen_entities(stream, &options.entities)? {
            let steps = stream.entity_steps(entity);
            let edge = |time: Option<i64>, default| {
                time.map_or(Ok(default), |time| stream.first_at_or_after(steps.clone(), time))
            };
            selection.push(edge(since, steps.start)?..edge(until, steps.end)?);
        }
        Ok(selection)
    }

    fn push(&mut self, range: Range<u64>) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.0.push(range),
        }
    }

    /// What is left of the selection from `position` on.
    pub fn from(&self, position: u64) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|range| range.end <= position);
        self.0[first..].iter().map(move |range| range.start.max(position)..range.end)
    }
}

fn chosen_entities(stream: &MarkovStream, names: &[String]) -> Result<Vec<usize>> {
    let all = stream.entities();
    if names.is_empty() {
        return Ok((0..all.iter().len()).collect());
    }
    let find = |name: &String| {
        stream.find_entity(name).ok_or_else(|| {
            Error::invalid(format!("stream `{}` has no entity `{name}`", stream.name()))
                .fix(suggestion(name, all.iter().flatten()))
        })
    };
    let mut entities = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    entities.sort_unstable();
    entities.dedup();
    Ok(entities)
}
