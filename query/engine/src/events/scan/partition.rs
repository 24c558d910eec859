//! Cuts a scan into consecutive stretches of the order that have about as many pages each.

use std::ops::Range;

use markhive_files::Shape;
use markhive_sets::pages::Position;
use markhive_types::Result;

use super::locator::Locator;
use super::{Plan, Selection};

/// Less is not worth a thread.
const LEAST_PAGES: usize = 16;
/// Pages that are looked at for each partition, to find where to cut.
const SAMPLES: usize = 64;

/// Where a partition begins.
struct Cut {
    position: Position,
    /// Among rows that are tied at the position, the selection and row of the first after the cut. With `None` they
    /// all come after it.
    first: Option<(usize, usize)>,
}

/// The start of a page: its position, its selection, and its row.
type Sample<'a> = (Position<&'a [u8]>, usize, usize);

pub(super) struct Partitions(Vec<Cut>);

impl Partitions {
    pub fn single() -> Self {
        Self(Vec::new())
    }

    /// With `whole_entities`, it cuts only between entities, however uneven that leaves the partitions.
    pub fn new(selections: &[Selection], shape: &Shape, most: usize, whole_entities: bool) -> Result<Self> {
        let pages: usize = selections.iter().map(|selection| selection.pages.len()).sum();
        let count = most.min(pages / LEAST_PAGES);
        if count <= 1 || whole_entities && shape.entity.is_none() {
            return Ok(Self::single());
        }
        let samples = sample(selections, pages.div_ceil(count * SAMPLES))?;
        let even: Vec<_> = (1..count).map(|partition| partition * samples.len() / count).collect();
        if let Some(starts) = shape.entity.and_then(|_| between_entities(&samples, &even, whole_entities)) {
            let position = |start: usize| Position { entity: samples[start].0.entity.to_vec(), time: i64::MIN };
            return Ok(Self(starts.into_iter().map(|start| Cut { position: position(start), first: None }).collect()));
        }
        let cut =
            |(position, selection, row): Sample<'_>| Cut { position: position.owned(), first: Some((selection, row)) };
        Ok(Self(even.into_iter().map(|start| cut(samples[start])).collect()))
    }

    pub fn count(&self) -> usize {
        self.0.len() + 1
    }

    pub fn keep_entities_whole(&self) -> bool {
        self.0.iter().all(|cut| cut.first.is_none())
    }
}

/// Every `step`th page that is read, in order.
fn sample(selections: &[Selection], step: usize) -> Result<Vec<Sample<'_>>> {
    let mut samples = Vec::new();
    let mut turns = (0..step).cycle();
    for (number, Selection { segment, pages, .. }) in selections.iter().enumerate() {
        let starts = segment.ask(|index| index.page_starts())?.into_iter();
        let chosen = starts.filter(|&(page, _)| pages.contains(page) && turns.next() == Some(0));
        samples.extend(chosen.map(|(page, position)| (position, number, segment.page_rows(page).start)));
    }
    samples.sort_unstable();
    Ok(samples)
}

/// Moves each cut to the nearest sample that has a new entity, unless a partition would grow by over a half.
fn between_entities(samples: &[Sample<'_>], even: &[usize], at_any_cost: bool) -> Option<Vec<usize>> {
    let nearest = |&cut: &usize| {
        let entity = samples[cut].0.entity;
        let start = samples.partition_point(|sample| sample.0.entity < entity);
        let end = samples.partition_point(|sample| sample.0.entity <= entity);
        if cut - start <= end - cut { start } else { end }
    };
    let mut edges: Vec<_> = [0].into_iter().chain(even.iter().map(nearest)).chain([samples.len()]).collect();
    edges.dedup();
    let largest = edges.array_windows().map(|[start, end]| end - start).max()?;
    (at_any_cost || 2 * largest * (even.len() + 1) <= 3 * samples.len()).then(|| edges[1..edges.len() - 1].to_vec())
}

impl Plan {
    /// The rows of a selection's segment that lie in a partition.
    pub(super) fn rows_in(&self, partition: usize, selection: usize) -> Result<Range<usize>> {
        let (cuts, rows) = (&self.partitions.0, self.selections[selection].segment.rows());
        let start = partition.checked_sub(1).map_or(Ok(0), |cut| self.rows_before(&cuts[cut], selection))?;
        let end = cuts.get(partition).map_or(Ok(rows), |cut| self.rows_before(cut, selection))?;
        let edge = |entity: &Option<Vec<u8>>, default| match entity.clone() {
            Some(entity) => {
                self.rows_before(&Cut { position: Position { entity, time: i64::MIN }, first: None }, selection)
            }
            None => Ok(default),
        };
        let start = start.max(edge(&self.edges[0], 0)?);
        Ok(start..end.min(edge(&self.edges[1], rows)?).max(start))
    }

    fn rows_before(&self, cut: &Cut, selection: usize) -> Result<usize> {
        let ties_are_before = match cut.first {
            Some((own, row)) if own == selection => return Ok(row),
            first => first.is_some_and(|(own, _)| selection < own),
        };
        let mut locator = Locator::new(&self.selections[selection].segment, &self.shape, self.cache.as_ref())?;
        locator.rows_before(cut.position.borrowed(), ties_are_before)
    }
}
