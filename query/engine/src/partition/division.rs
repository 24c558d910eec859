//! Cuts streams into ranges of entities that have about as many rows each.

use markhive_archive::{Entity, EntityRange, Excerpt, StreamEntry};
use markhive_types::{Error, Result};

use super::Coordinator;
use crate::AnyStream;

/// By default a partition has at most about this many rows or steps.
const PARTITION_ROWS: u64 = 1 << 25;
/// How many of an event stream's entities are looked at for each partition.
const SAMPLES: usize = 64;

impl Coordinator<'_> {
    /// An excerpt for each partition of `streams`. Those that have no entity are whole in each.
    ///
    /// `others` are cut at the same entities where they can be, but do not choose the cuts. If entities are `named`, every
    /// partition has one of them.
    pub(crate) fn divide(&self, streams: &[AnyStream], others: &[AnyStream], named: &[String]) -> Result<Vec<Excerpt>> {
        let keyed: Vec<_> = streams.iter().filter(|stream| has_integer_entities(stream).is_some()).collect();
        let is_integer = keyed.first().and_then(|stream| has_integer_entities(stream));
        if let Some(other) = keyed.iter().find(|stream| has_integer_entities(stream) != is_integer) {
            let (one, other) = (name_of(keyed[0]), name_of(other));
            let cause =
                format!("of `{one}` and `{other}`, only one has integers for entities, so they divide differently");
            return Err(Error::invalid(cause).fix("query them apart, or ingest the entity with the type text"));
        }
        let count = self.sizing.count(keyed.iter().map(|stream| rows(stream)).sum(), PARTITION_ROWS);
        let entity = |name: &String| match is_integer? {
            true => name.parse().ok().map(Entity::Integer),
            false => Some(Entity::Text(name.clone())),
        };
        let mut samples: Vec<_> = named.iter().filter_map(entity).map(|entity| (entity, 1)).collect();
        for stream in keyed.iter().filter(|_| named.is_empty() && count > 1) {
            samples.extend(sample(stream, count.saturating_mul(SAMPLES))?);
        }
        let ranges = ranges(samples, count);
        let mut excerpts = vec![self.blank(); ranges.len()];
        for stream in streams.iter().chain(others) {
            let (name, entry) = (name_of(stream), entry_of(stream));
            let is_cut = ranges.len() > 1 && has_integer_entities(stream) == is_integer;
            let extents = if is_cut { extents(stream)? } else { None };
            for (excerpt, range) in excerpts.iter_mut().zip(&ranges) {
                let is_needed = |&(number, _): &(usize, _)| {
                    let meets = |[first, last]: &[Entity; 2]| range.meets(first, last);
                    extents.as_ref().is_none_or(|extents| extents[number].as_ref().is_some_and(meets))
                };
                let segments =
                    entry.segments.iter().enumerate().filter(is_needed).map(|(_, own)| own.clone()).collect();
                let own = StreamEntry { id: entry.id.clone(), details: entry.details.clone(), segments };
                excerpt.manifest.streams.insert(name.to_owned(), own);
                excerpt.entities.extend(is_cut.then(|| (name.to_owned(), range.clone())));
            }
        }
        Ok(excerpts)
    }

    /// Lets every partition see all of a stream.
    pub(crate) fn add_whole(&self, excerpts: &mut [Excerpt], name: &str) -> Result<()> {
        let entry = self.pinned().snapshot(Some(name))?.stream(name)?.clone();
        for excerpt in excerpts {
            excerpt.manifest.streams.entry(name.to_owned()).or_insert_with(|| entry.clone());
        }
        Ok(())
    }
}

/// At most `count` ranges that cover every entity. Each holds a sampled one, if there are any.
fn ranges(mut samples: Vec<(Entity, u64)>, count: usize) -> Vec<EntityRange> {
    samples.sort_unstable();
    let total: u128 = samples.iter().map(|&(_, rows)| u128::from(rows)).sum();
    let (mut starts, mut before, mut latest) = (vec![None], 0, None);
    for own in samples.chunk_by(|a, b| a.0 == b.0) {
        let rows: u128 = own.iter().map(|&(_, rows)| u128::from(rows)).sum();
        let share = (2 * before + rows) * count as u128 / (2 * total).max(1);
        if latest.replace(share).is_some_and(|latest| latest != share) {
            starts.push(Some(own[0].0.clone()));
        }
        before += rows;
    }
    let ends = starts.iter().skip(1).cloned().chain([None]);
    starts.iter().cloned().zip(ends).map(|(start, end)| EntityRange { start, end }).collect()
}

/// `None` if it has no entities.
fn has_integer_entities(stream: &AnyStream) -> Option<bool> {
    match stream {
        AnyStream::Markov(_) => Some(false),
        AnyStream::Events(stream) => stream.shape().entity.map(|_| stream.has_integer_entities()),
    }
}

pub(super) fn name_of(stream: &AnyStream) -> &str {
    match stream {
        AnyStream::Markov(stream) => stream.name(),
        AnyStream::Events(stream) => stream.name(),
    }
}

fn entry_of(stream: &AnyStream) -> &StreamEntry {
    match stream {
        AnyStream::Markov(stream) => stream.entry(),
        AnyStream::Events(stream) => stream.entry(),
    }
}

fn rows(stream: &AnyStream) -> u64 {
    match stream {
        AnyStream::Markov(stream) => stream.steps(),
        AnyStream::Events(stream) => stream.rows(),
    }
}

fn sample(stream: &AnyStream, count: usize) -> Result<Vec<(Entity, u64)>> {
    match stream {
        AnyStream::Events(stream) => stream.sample_entities(count),
        AnyStream::Markov(stream) => {
            let weighed = |(entity, name): (usize, &str)| {
                let steps = stream.entity_steps(entity);
                (Entity::Text(name.to_owned()), steps.end - steps.start)
            };
            Ok(stream.entities().iter().flatten().enumerate().map(weighed).collect())
        }
    }
}

/// Each segment's first and last entity, or `None` if a partition needs all the segments.
fn extents(stream: &AnyStream) -> Result<Option<Vec<Option<[Entity; 2]>>>> {
    match stream {
        // The score of a word depends on how often the whole stream has it.
        AnyStream::Events(stream) if !stream.text_columns().is_empty() => Ok(None),
        AnyStream::Events(stream) => stream.segment_extents().map(Some),
        AnyStream::Markov(stream) => {
            let ends =
                stream.segments().iter().map(|segment| Some([segment.entities().next()?, segment.entities().last()?]));
            Ok(Some(ends.map(|ends| Some(ends?.map(|name| Entity::Text(name.to_owned())))).collect()))
        }
    }
}
