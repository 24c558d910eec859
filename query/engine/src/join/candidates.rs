//! Finds from the parties' marginals where a match can end, and where a pass may start.

use std::ops::Range;

use markhive_automata::{Bound, JointNeed};
use markhive_markov::{BoundValues, View};
use markhive_types::Result;
use markhive_types::chain::{TILE, each_tile};

use super::Join;
use super::timeline::Timeline;

/// Ranges that lie closer than this are cheaper to look up as one.
const LOOKUP_GAP: u64 = 256;

/// Ranges of steps in order, none empty and none touching the next.
pub(super) type Ranges = Vec<Range<u64>>;

/// Adds a range that starts no earlier than the last, and joins the two if at most `gap` steps lie between.
pub(super) fn add(ranges: &mut Ranges, range: Range<u64>, gap: u64) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if range.start <= last.end + gap => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

pub(super) fn merged(ranges: impl IntoIterator<Item = Range<u64>>, gap: u64) -> Ranges {
    let mut merged = Ranges::new();
    ranges.into_iter().for_each(|range| add(&mut merged, range, gap));
    merged
}

fn intersection(a: &[Range<u64>], b: &[Range<u64>]) -> Ranges {
    let overlaps = a.iter().flat_map(|a| {
        let later = b[b.partition_point(|b| b.end <= a.start)..].iter();
        later.take_while(|b| b.start < a.end).map(|b| a.start.max(b.start)..a.end.min(b.end))
    });
    overlaps.collect()
}

#[derive(Default)]
pub(super) struct Scout {
    values: BoundValues,
}

impl Scout {
    /// Those of `steps` at which `p` can be above `floor`.
    pub fn candidates(&mut self, join: &Join, timeline: &Timeline, steps: Range<u64>, floor: f64) -> Result<Ranges> {
        let mut candidates = merged([steps], 0);
        for JointNeed { any_of, nearest, farthest, streak } in &join.needs {
            let share = floor / (any_of.len() * (farthest - nearest + 1)) as f64;
            let [nearest, farthest, before] = [*nearest, *farthest, streak - 1].map(|steps| steps as u64);
            let sources =
                |ends: &Range<u64>| ends.start.saturating_sub(farthest + before)..ends.end.saturating_sub(nearest);
            let mut likely = Ranges::new();
            for steps in merged(candidates.iter().map(sources), LOOKUP_GAP) {
                self.add_likely(join, timeline, any_of, steps, share, &mut likely)?;
            }
            let streaks = likely.iter().filter(|steps| steps.end - steps.start > before);
            let ends = streaks.map(|steps| steps.start + before + nearest..steps.end + farthest);
            candidates = intersection(&candidates, &merged(ends, 0));
        }
        Ok(candidates)
    }

    /// Where a pass may start so as to be exact at `step`. It seeks nothing better than that run's start before `known`.
    pub fn restart(&mut self, join: &Join, timeline: &Timeline, step: u64, known: u64) -> Result<u64> {
        let run_start = timeline.run_at(step).start;
        if let Some(reach) = join.reach {
            return Ok(step.saturating_sub(reach).max(run_start));
        }
        let (earliest, mut end, mut length) = (known.max(run_start), step, 64);
        while let Some(bounds) = join.bounds.as_ref().filter(|_| end > earliest) {
            let (start, mut alive) = (end.saturating_sub(length).max(earliest), Ranges::new());
            self.add_likely(join, timeline, bounds, start..end, 0.0, &mut alive)?;
            let after_break = alive.last().filter(|last| last.end == end).map_or(end, |last| last.start);
            if after_break > start {
                return Ok(after_break);
            }
            (end, length) = (start, 2 * length);
        }
        Ok(run_start)
    }

    /// Adds those of `steps` at which one of `bounds` is above `floor`.
    fn add_likely(
        &mut self,
        join: &Join,
        timeline: &Timeline,
        bounds: &[Bound],
        Range { mut start, end }: Range<u64>,
        floor: f64,
        likely: &mut Ranges,
    ) -> Result<()> {
        let (mut chains, mut segments) = (Vec::new(), Vec::new());
        while start < end {
            join.context.check_cancelled()?;
            chains.clear();
            segments.clear();
            // As many steps as leave each party within one block.
            let mut count = end - start;
            for (party, stream) in join.streams.iter().enumerate() {
                let (lane, lane_end) = timeline.lane(party, start);
                let last = lane.position + (count.min(lane_end - start) - 1) * lane.stride;
                let window = stream.windows(lane.position..last + 1).next().expect("a joint step is in every stream");
                count = (window.steps.len() as u64).div_ceil(lane.stride);
                chains.push((stream.chain(&window)?, window.steps.start, lane.stride as usize));
                segments.push(&stream.segments()[window.segment]);
            }
            let views = chains.iter().map(|&(ref held, offset, stride)| View {
                marginals: held.view().marginals,
                offset,
                stride,
                steps: count as usize,
            });
            let views: Vec<_> = views.collect();
            let (mut passing, mut tiles) = ([0u16; 64], 0u64);
            for bound in bounds {
                for (tile, values) in self.values.of(bound, &views, |party, error| segments[party].locate(error))? {
                    passing[tile] |= values.iter().rev().fold(0, |bits, &p| bits << 1 | u16::from(p > floor));
                    tiles |= u64::from(passing[tile] != 0) << tile;
                }
            }
            for tile in each_tile(tiles) {
                let (mut bits, first) = (u32::from(passing[tile]), start + (tile * TILE) as u64);
                while bits != 0 {
                    let from = bits.trailing_zeros();
                    let to = from + (bits >> from).trailing_ones();
                    add(likely, first + u64::from(from)..(first + u64::from(to)).min(start + count), 0);
                    bits &= u32::MAX << to;
                }
            }
            start += count;
        }
        Ok(())
    }
}
