//! The steps that a query reports on.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Error, Result, suggestion};

use crate::MarkovStream;
use crate::narrowing::{Narrowing, Period};

/// Ranges of positions, in order, none empty and none touching the next.
#[derive(Default)]
pub struct Selection(pub Vec<Range<u64>>);

/// From ranges that are in order.
impl FromIterator<Range<u64>> for Selection {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut selection = Self::default();
        ranges.into_iter().for_each(|range| selection.push(range));
        selection
    }
}

impl Selection {
    pub fn all(stream: &MarkovStream) -> Self {
        let mut selection = Self::default();
        selection.push(0..stream.steps());
        selection
    }

    /// The steps that `narrowing` leaves of the entities that are named, or of all if none is.
    pub fn new(stream: &MarkovStream, entities: &[String], narrowing: &Narrowing) -> Result<Self> {
        let (Period { since, until }, mut selection) = (narrowing.period, Self::default());
        if entities.is_empty() && since.or(until).is_none() && !narrowing.tests_entities() {
            return Ok(Self::all(stream));
        }
        let chosen = match narrowing.entities().filter(|_| entities.is_empty()) {
            Some(names) => names.iter().filter_map(|name| stream.find_entity(name)).collect(),
            None => chosen_entities(stream, entities)?,
        };
        for entity in chosen.into_iter().filter(|&entity| narrowing.admits_entity(stream.entities().value(entity))) {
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

    pub fn steps(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    /// The selected steps of each entity.
    pub fn by_entity(self, stream: Arc<MarkovStream>) -> impl Iterator<Item = Range<u64>> {
        self.0.into_iter().flat_map(move |mut positions| {
            let stream = stream.clone();
            std::iter::from_fn(move || {
                let entity = (!positions.is_empty()).then(|| stream.entity_at(positions.start))?;
                let own = positions.start..positions.end.min(stream.entity_steps(entity).end);
                positions.start = own.end;
                Some(own)
            })
        })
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
    let find =
        |name: &String| stream.find_entity(name).ok_or_else(|| no_entity(stream.name(), name, all.iter().flatten()));
    let mut entities = names.iter().filter(|name| !stream.leaves_out(name)).map(find).collect::<Result<Vec<_>>>()?;
    entities.sort_unstable();
    entities.dedup();
    Ok(entities)
}

pub fn no_entity<S: AsRef<str>>(stream: &str, name: &str, known: impl IntoIterator<Item = S>) -> Error {
    Error::invalid(format!("stream `{stream}` has no entity `{name}`")).fix(suggestion(name, known))
}
