//! Narrows a scan to the rows near those that pass a rare condition.

use std::ops::Bound::Included;

use markhive_sets::pages::KeySet;
use markhive_types::{Context, Result};
use roaring::RoaringBitmap;

use super::Selection;
use super::filter::{Selector, pages_with_any};
use super::hits::hits;
use super::locator::Locator;
use super::threads::map_sharing;
use crate::events::EventStream;
use crate::events::cache::CacheUser;
use crate::events::segment::layout::{GROUP_PAGES, PAGE_ROWS};
use crate::{Condition, Near};

/// The pages that are read to guess how many hits there are.
const SAMPLES: usize = 4;
/// The pages that a thread holds at once.
const TASK_PAGES: usize = 16;
/// Picking a row out costs about as much as reading this many in bulk.
const PICK_COST: usize = 16;
/// Finding a hit's entity costs about as much as picking this many rows.
const ENTITY_COST: usize = 4;

/// A condition, with what the indexes leave of each segment.
struct Candidate<'a> {
    condition: &'a Condition,
    selections: Vec<Selection>,
    /// Each page that is left, after the number of its segment.
    pages: Vec<(usize, usize)>,
}

pub(super) struct Narrower<'a> {
    pub stream: &'a EventStream,
    pub cache: Option<&'a CacheUser>,
    pub context: &'a Context,
}

impl Narrower<'_> {
    /// `selections` are what `filter` leaves of every segment. They stay as they are if hits are too common to pay.
    pub fn narrow(&self, near: &Near, filter: &Condition, selections: &mut [Selection]) -> Result<()> {
        let pages: usize = selections.iter().map(|selection| selection.pages.len()).sum();
        let segments = selections.iter().filter(|selection| !selection.pages.is_empty()).count();
        let (rows_per_hit, mut most_pages) = match near.reach {
            Some((before, after)) => (before.saturating_add(after).saturating_add(1).saturating_mul(segments), pages),
            None if self.stream.shape.entity.is_some() => (ENTITY_COST, pages / 2),
            None => return Ok(()),
        };
        let most_hits = pages * PAGE_ROWS / PICK_COST / rows_per_hit.max(1);
        let mut candidates = Vec::new();
        for condition in &near.conditions {
            let candidate = self.candidate(condition, filter)?;
            if candidate.pages.len() <= most_pages {
                let hits = self.guess_hits(&candidate)?;
                if hits <= most_hits {
                    let cost = hits + candidate.pages.len();
                    most_pages = most_pages.min(cost);
                    candidates.push((cost, candidate));
                }
            }
        }
        let Some((_, rarest)) = candidates.into_iter().min_by_key(|&(cost, _)| cost) else { return Ok(()) };
        let hits = self.all_hits(&rarest)?;
        // The guess may have been far out.
        if hits.iter().map(RoaringBitmap::len).sum::<u64>() > 2 * most_hits as u64 {
            return Ok(());
        }
        match near.reach {
            Some(reach) => self.keep_neighbours(&hits, reach, selections),
            None => self.keep_entities(&hits, selections),
        }
    }

    fn candidate<'c>(&self, condition: &'c Condition, filter: &Condition) -> Result<Candidate<'c>> {
        let selector = Selector::new(&Condition::All(vec![filter.clone(), condition.clone()]), self.stream)?;
        let selections = selector.select_all(self.stream, self.context)?;
        let pages = (0..).zip(&selections).flat_map(|(number, own)| own.pages.tiles().map(move |page| (number, page)));
        Ok(Candidate { condition, pages: pages.collect(), selections })
    }

    /// The pages must be of one row group.
    fn hits(&self, candidate: &Candidate, pages: &[(usize, usize)]) -> Result<Vec<u32>> {
        self.context.check_cancelled()?;
        let selection = &candidate.selections[pages[0].0];
        let pages: Vec<_> = pages.iter().map(|&(_, page)| page).collect();
        hits(candidate.condition, selection, &pages, &self.stream.shape.schema, self.cache)
    }

    fn guess_hits(&self, candidate: &Candidate) -> Result<usize> {
        let stretches = candidate.pages.chunks(candidate.pages.len().div_ceil(SAMPLES).max(1));
        stretches.map(|pages| Ok(self.hits(candidate, &[pages[pages.len() / 2]])?.len() * pages.len())).sum()
    }

    /// By segment.
    fn all_hits(&self, candidate: &Candidate) -> Result<Vec<RoaringBitmap>> {
        let groups = candidate.pages.chunk_by(|a, b| (a.0, a.1 / GROUP_PAGES) == (b.0, b.1 / GROUP_PAGES));
        let tasks: Vec<_> = groups.flat_map(|group| group.chunks(TASK_PAGES)).collect();
        let mut all = vec![RoaringBitmap::new(); candidate.selections.len()];
        for (pages, hits) in tasks.iter().zip(map_sharing(&tasks, |pages| self.hits(candidate, pages))?) {
            all[pages[0].0].extend(hits);
        }
        Ok(all)
    }

    fn locators(&self) -> Result<Vec<Locator<'_>>> {
        self.stream.segments.iter().map(|segment| Locator::new(segment, &self.stream.shape, self.cache)).collect()
    }

    /// Any segment may hold all of a hit's neighbours, so each keeps that many rows around the place of every hit.
    fn keep_neighbours(
        &self,
        hits: &[RoaringBitmap],
        (before, after): (usize, usize),
        selections: &mut [Selection],
    ) -> Result<()> {
        let (mut locators, mut kept) = (self.locators()?, vec![RoaringBitmap::new(); selections.len()]);
        let mut keep = |segment: usize, start: usize, end: usize| {
            let end = end.saturating_add(after).min(self.stream.segments[segment].rows());
            kept[segment].insert_range(start.saturating_sub(before) as u32..end as u32);
        };
        for (own, hits) in hits.iter().enumerate().filter(|(_, hits)| !hits.is_empty()) {
            let ([first, last], mut overlapping) = (locators[own].ends, Vec::new());
            for other in (0..selections.len()).filter(|&other| other != own && !selections[other].pages.is_empty()) {
                let rows = self.stream.segments[other].rows();
                match locators[other].ends {
                    [start, _] if last < start => keep(other, 0, 0),
                    [_, end] if end < first => keep(other, rows, rows),
                    _ => overlapping.push(other),
                }
            }
            for hit in hits.iter().map(|hit| hit as usize) {
                keep(own, hit, hit + 1);
                if !overlapping.is_empty() {
                    self.context.check_cancelled()?;
                    let position = locators[own].position(hit)?;
                    for &other in &overlapping {
                        let place = locators[other].rows_before(position.borrowed(), other < own)?;
                        keep(other, place, place);
                    }
                }
            }
        }
        for (selection, mut rows) in selections.iter_mut().zip(kept) {
            selection.rows.iter().for_each(|known| rows &= known);
            selection.pages = pages_with_any(&rows, &selection.pages, &selection.segment);
            selection.rows = Some(rows);
        }
        Ok(())
    }

    fn keep_entities(&self, hits: &[RoaringBitmap], selections: &mut [Selection]) -> Result<()> {
        let mut entities = Vec::new();
        for (mut locator, hits) in self.locators()?.into_iter().zip(hits) {
            for hit in hits {
                self.context.check_cancelled()?;
                let entity = locator.position(hit as usize)?.entity;
                if entities.last() != Some(&entity) {
                    entities.push(entity);
                }
            }
        }
        let entities = KeySet::union(entities.iter().map(|key| KeySet::between(Included(key), Included(key))));
        selections.iter_mut().try_for_each(|Selection { segment, pages, .. }| {
            segment.ask(|index| index.keep_positions(pages, &entities, &KeySet::not_null()))
        })
    }
}
