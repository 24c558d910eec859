//! Fits a view to its source, from nothing or from where it was.
//!
//! One pass over the source's new segments finds the curves that may have changed, and from where. A second reads their
//! rows from there on, and sorts them by curve and position. Each curve is then [fitted again](super::refit).

use bytemuck::{Pod, Zeroable};
use markhive_archive::sort::{Merge, Order, Sorted, Sorter};
use markhive_archive::{Archive, Scratch};
use markhive_types::{Context, ErrorKind, Result};
use markhive_views::curve::{At, Outline, Reading};
use rayon::prelude::*;

use super::blocks::Blocks;
use super::directory::{BLOCK_BYTES, Directory, Head};
use super::groups::Groups;
use super::refit::{Change, Refitter};
use super::source::Source;
use super::store::{Details, Seen};
use super::{Binder, View, ViewDefinition};
use crate::EventStream;

/// Readings are handed to a fit this many at a time.
const BATCH_READINGS: usize = 1 << 12;
/// The most readings that are held for threads to share.
const WAVE_READINGS: usize = 1 << 21;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    curve: u64,
    at: i64,
    value: f64,
    stamp: i64,
}

struct ByPosition;

impl Order<Record> for ByPosition {
    type Key = (u64, i64);

    fn key(&self, record: &Record) -> Self::Key {
        (record.curve, record.at)
    }
}

/// For each curve, unless it certainly has no new readings.
type Changes = Vec<Option<Change>>;
type Curves = Vec<Vec<(Head, Outline)>>;

pub(super) fn fit(
    name: &str,
    definition: ViewDefinition,
    old: Option<View>,
    stream: &EventStream,
    archive: &Archive,
    binder: Binder,
    context: &Context,
) -> Result<View> {
    let is_new = old.is_none();
    let fitted = Source::bind(&definition, stream, binder).and_then(|source| {
        let job = Job { name, source, stream, scratch: writable_scratch(archive), context };
        job.run(definition, old.filter(|old| old.details.seen.has_grown_into(stream)))
    });
    fitted.map_err(|error| match error.kind() {
        ErrorKind::Invalid | ErrorKind::NotFound if !is_new => error.in_file(format_args!("view `{name}`")),
        _ => error,
    })
}

fn writable_scratch(archive: &Archive) -> Scratch {
    let beside = archive.scratch();
    if beside.file().is_ok() { beside } else { Archive::at(std::env::temp_dir()).scratch() }
}

struct Job<'a> {
    name: &'a str,
    source: Source,
    stream: &'a EventStream,
    scratch: Scratch,
    context: &'a Context,
}

impl Job<'_> {
    fn run(self, definition: ViewDefinition, old: Option<View>) -> Result<View> {
        let Self { source, scratch, context, .. } = &self;
        let mut groups = source.no_groups()?;
        let (changes, directory, blocks) = match old {
            Some(old) => {
                if old.groups() > 0 {
                    groups.runs(old.keys.columns(), old.groups())?;
                }
                (Some(self.find_changes(&old, &mut groups)?), old.directory, old.blocks)
            }
            None => (None, Directory::default(), Blocks::new(None)),
        };
        let (mut changes, readings) = self.gather(changes, &directory, &mut groups)?;
        changes.resize_with(groups.count() * source.values, || None);
        let refitter = Refitter { definition: &definition, source, old: &directory, blocks: &blocks, scratch, context };
        let mut curves = self.fit_curves(&refitter, &changes, &readings)?;

        let curves_of = |group: usize| group * source.values..(group + 1) * source.values;
        let has_readings = |group| curves[curves_of(group)].iter().any(|blocks| !blocks.is_empty());
        let (order, keys) = groups.sorted(&definition.keys, has_readings)?;
        let mut directory = Directory::default();
        order.into_iter().flat_map(curves_of).for_each(|curve| directory.add_curve(std::mem::take(&mut curves[curve])));
        let Source { variables, recipe, .. } = self.source;
        let details = Details { definition, variables, groups: keys.num_rows() as u64, seen: Seen::of(self.stream) };
        Ok(View::new(self.name, details, recipe, keys, (directory, blocks), self.context))
    }

    /// Also gives the time of the earliest row that is needed.
    fn find_changes(&self, old: &View, groups: &mut Groups) -> Result<(Changes, i64)> {
        let (mut least, mut since) = (Vec::<Option<At>>::new(), i64::MAX);
        self.source.read(&old.details.seen.later_part(self.stream), i64::MIN, groups, self.context, |readings| {
            for &(curve, Reading { at, stamp, .. }) in readings {
                let own = slot(&mut least, curve);
                (*own, since) = (Some(own.map_or(at, |least| least.min(at))), since.min(stamp));
            }
            Ok(())
        })?;
        let change = |(curve, least): (usize, Option<At>)| {
            let heads = &old.directory.heads[old.directory.blocks(curve)];
            let change = Change::new(heads, least?);
            since = since.min(change.since(heads));
            Some(change)
        };
        Ok((least.into_iter().enumerate().map(change).collect(), since))
    }

    /// Sorts and counts the readings that the changes need or, if none are given, all of them.
    fn gather(
        &self,
        changes: Option<(Changes, i64)>,
        old: &Directory,
        groups: &mut Groups,
    ) -> Result<(Changes, Sorted<Record>)> {
        let is_new = changes.is_none();
        let (mut changes, since) = changes.unwrap_or((Vec::new(), i64::MIN));
        let (mut sorter, mut records) = (Sorter::new(self.context.memory() / 2, self.scratch.clone()), Vec::new());
        self.source.read(self.stream, since, groups, self.context, |readings| {
            records.clear();
            for readings in readings.chunk_by(|a, b| a.0 == b.0) {
                let (curve, change) = (readings[0].0, slot(&mut changes, readings[0].0));
                if is_new && change.is_none() {
                    *change = Some(Change::new(&[], At::MIN));
                }
                let Some(change) = change else { continue };
                let heads = &old.heads[old.blocks(curve as usize)];
                let needed = readings.iter().map(|own| own.1).filter(|reading| change.count(heads, reading.at));
                let record = |Reading { at, value, stamp }| Record { curve: curve.into(), at: at.0, value, stamp };
                records.extend(needed.map(record));
            }
            sorter.extend(&records, &mut ByPosition)
        })?;
        Ok((changes, sorter.finish(&mut ByPosition)?))
    }

    /// Threads share waves of short curves. A long one is fitted alone, as its readings stream by.
    fn fit_curves(&self, refitter: &Refitter, changes: &Changes, readings: &Sorted<Record>) -> Result<Curves> {
        let old = refitter.old;
        let unchanged =
            |curve| old.blocks(curve).map(|block| (old.heads[block], old.outlines[block].clone())).collect();
        let mut curves: Curves = (0..changes.len()).map(unchanged).collect();
        let total = changes.iter().flatten().map(Change::readings).sum();
        self.context.stage(&format!("Fitting {}", self.name), Some(total));
        let room = (self.context.memory() / 32 / size_of::<Reading>()).min(WAVE_READINGS) as u64;
        let mut merge = readings.read(&ByPosition)?;
        let mut rest = changes.iter().enumerate().filter_map(|(curve, own)| Some((curve, own.as_ref()?))).peekable();
        let mut blocks = old.heads.len();
        while rest.peek().is_some() {
            let (mut wave, mut held) = (Vec::new(), 0);
            while let Some((curve, change)) = rest.next_if(|(_, change)| held + change.readings() <= room) {
                let mut readings = Vec::with_capacity(change.readings() as usize);
                while pull(&mut merge, curve, &mut readings)? {}
                held += change.readings();
                wave.push((curve, change, readings));
            }
            let fit_held = |(curve, change, readings): &(usize, &Change, Vec<Reading>)| {
                let mut batches = readings.chunks(BATCH_READINGS);
                let mut more = |held: &mut Vec<Reading>| {
                    held.extend_from_slice(batches.next().unwrap_or_default());
                    Ok(())
                };
                Ok((*curve, refitter.refit(*curve, change, &mut more)?))
            };
            let mut fitted = wave.par_iter().map(fit_held).collect::<Result<Vec<_>>>()?;
            if let Some((curve, change)) = rest.next_if(|_| wave.is_empty()) {
                fitted
                    .push((curve, refitter.refit(curve, change, &mut |held| pull(&mut merge, curve, held).map(drop))?));
                while pull(&mut merge, curve, &mut Vec::new())? {}
            }
            for (curve, own) in fitted {
                blocks = blocks + own.len() - curves[curve].len();
                curves[curve] = own;
            }
            self.context.afford(blocks * BLOCK_BYTES, "the list of the view's blocks")?;
        }
        Ok(curves)
    }
}

/// Moves some of the curve's next readings, and says whether there were any.
fn pull(merge: &mut Merge<Record, ByPosition>, curve: usize, into: &mut Vec<Reading>) -> Result<bool> {
    let records = merge.peek()?;
    let count = records[..records.len().min(BATCH_READINGS)].partition_point(|record| record.curve == curve as u64);
    into.extend(records[..count].iter().map(|&Record { at, value, stamp, .. }| Reading { at: At(at), value, stamp }));
    merge.consume(count);
    Ok(count > 0)
}

#[inline]
fn slot<T>(list: &mut Vec<Option<T>>, place: u32) -> &mut Option<T> {
    list.resize_with(list.len().max(place as usize + 1), || None);
    &mut list[place as usize]
}
