//! The joint steps of some entities: the times at which they all have a step, numbered from 0.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Context, Result};
use num_integer::gcd;

use crate::MarkovStream;
use crate::stream::BlockTimes;

/// Where a party's steps are, along a stretch of joint steps.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub position: u64,
    pub stride: u64,
}

/// The joint steps lie in stretches, along which each party advances evenly.
#[derive(Default)]
pub(super) struct Timeline {
    parties: usize,
    steps: u64,
    /// The first step of each stretch.
    stretches: Vec<u64>,
    /// By stretch, and then by party.
    lanes: Vec<Lane>,
    /// The first step of each joint run, in which every party stays within one run of its own.
    runs: Vec<u64>,
}

/// The time between joint steps, if it is always the same.
pub(super) fn joint_step(streams: &[Arc<MarkovStream>]) -> Option<i64> {
    streams.iter().try_fold(1i64, |multiple, stream| {
        let step = stream.even_step()?;
        (multiple / gcd(multiple, step)).checked_mul(step)
    })
}

impl Timeline {
    pub fn new(streams: &[Arc<MarkovStream>], entities: &[usize], context: &Context) -> Result<Self> {
        let cursors = streams.iter().zip(entities).map(|(stream, &entity)| Cursor::new(stream, entity));
        let (mut cursors, step) = (cursors.collect::<Result<Vec<_>>>()?, joint_step(streams));
        let mut timeline = Self { parties: streams.len(), ..Self::default() };
        loop {
            context.check_cancelled()?;
            let last = cursors.iter().map(|cursor| cursor.last_time).min().unwrap_or_default();
            timeline.add_run(&mut cursors, last, step, context)?;
            for cursor in cursors.iter_mut().filter(|cursor| cursor.last_time == last) {
                if cursor.run_end == cursor.entity_end {
                    return Ok(timeline);
                }
                cursor.enter_run(cursor.run_end)?;
            }
        }
    }

    /// Adds the times that the cursors share up to `last`, which is in the run of each.
    fn add_run(&mut self, cursors: &mut [Cursor], last: i64, step: Option<i64>, context: &Context) -> Result<()> {
        let (first, mut time) = (self.steps, i64::MIN);
        loop {
            time = cursors.iter().map(|cursor| cursor.time).fold(time, i64::max);
            if time > last {
                return Ok(());
            }
            cursors.iter_mut().try_for_each(|cursor| cursor.seek(time))?;
            if cursors.iter().any(|cursor| cursor.time != time) {
                continue;
            }
            self.runs.extend((self.steps == first).then_some(first));
            if self.steps == first || !self.extends_stretch(cursors) {
                let stride = |cursor: &Cursor| step.zip(cursor.stream.even_step()).map_or(1, |(all, own)| all / own);
                self.stretches.push(self.steps);
                self.lanes
                    .extend(cursors.iter().map(|own| Lane { position: own.position, stride: stride(own) as u64 }));
                let bytes = 2 * size_of_val(self.lanes.as_slice()) * rayon::current_num_threads();
                context.afford(bytes, "the list of the times that the joined entities share")?;
            }
            self.steps += 1 + step.map_or(0, |step| last.abs_diff(time) / step as u64);
            if step.is_some() || time == last {
                return Ok(());
            }
            time += 1;
        }
    }

    /// Whether the cursors are at the next step of the last stretch. Its second step sets its strides.
    fn extends_stretch(&mut self, cursors: &[Cursor]) -> bool {
        let last = self.stretches.len() - 1;
        let (steps, lanes) = (self.steps - self.stretches[last], &mut self.lanes[last * self.parties..]);
        lanes.iter_mut().zip(cursors).all(|(lane, cursor)| {
            if steps == 1 {
                lane.stride = cursor.position - lane.position;
            }
            cursor.position == lane.position + steps * lane.stride
        })
    }

    pub fn is_empty(&self) -> bool {
        self.steps == 0
    }

    /// The part that holds `step`, of those that start at `starts`, and its number.
    #[inline]
    fn part_at(&self, starts: &[u64], step: u64) -> (usize, Range<u64>) {
        let next = starts.partition_point(|&start| start <= step);
        (next - 1, starts[next - 1]..starts.get(next).copied().unwrap_or(self.steps))
    }

    pub fn run_at(&self, step: u64) -> Range<u64> {
        self.part_at(&self.runs, step).1
    }

    /// Whether some party is in one run at both steps. If not, all up to the first is independent of the second.
    pub fn links(&self, streams: &[Arc<MarkovStream>], [earlier, later]: [u64; 2]) -> bool {
        let goes_on =
            |party: usize| self.position(party, later) < streams[party].run_at(self.position(party, earlier)).end;
        (0..self.parties).any(goes_on)
    }

    /// A party's lane from `step` on, and the step at which that ends.
    #[inline]
    pub fn lane(&self, party: usize, step: u64) -> (Lane, u64) {
        let (stretch, steps) = self.part_at(&self.stretches, step);
        let Lane { position, stride } = self.lanes[stretch * self.parties + party];
        (Lane { position: position + (step - steps.start) * stride, stride }, steps.end)
    }

    #[inline]
    pub fn position(&self, party: usize, step: u64) -> u64 {
        self.lane(party, step).0.position
    }

    /// The joint steps among some positions of the subject.
    pub fn steps_in(&self, positions: &Range<u64>) -> Range<u64> {
        let first_from = |position| {
            let mut steps = 0..self.steps;
            while !steps.is_empty() {
                let middle = steps.start.midpoint(steps.end);
                steps = if self.position(0, middle) < position { middle + 1..steps.end } else { steps.start..middle };
            }
            steps.end
        };
        first_from(positions.start)..first_from(positions.end)
    }
}

/// A place among one entity's times.
struct Cursor<'a> {
    stream: &'a MarkovStream,
    position: u64,
    time: i64,
    run_end: u64,
    /// That of the run's last step.
    last_time: i64,
    entity_end: u64,
    /// The times of a block, and the offsets in it of the steps that follow `position`.
    ahead: Option<(BlockTimes<'a>, Range<usize>)>,
}

impl<'a> Cursor<'a> {
    fn new(stream: &'a MarkovStream, entity: usize) -> Result<Self> {
        let Range { start, end } = stream.entity_steps(entity);
        let mut cursor = Self { stream, position: 0, time: 0, run_end: 0, last_time: 0, entity_end: end, ahead: None };
        cursor.enter_run(start)?;
        Ok(cursor)
    }

    fn enter_run(&mut self, start: u64) -> Result<()> {
        (self.position, self.run_end, self.ahead) = (start, self.stream.run_at(start).end, None);
        (self.time, self.last_time) = (self.stream.time_at(start)?, self.stream.time_at(self.run_end - 1)?);
        Ok(())
    }

    /// Goes on to the first step at `time` or later, which the run must have.
    #[inline]
    fn seek(&mut self, time: i64) -> Result<()> {
        if let Some(gap) = self.stream.even_step().filter(|_| self.time < time) {
            let steps = time.abs_diff(self.time).div_ceil(gap as u64);
            self.position += steps;
            self.time = self.time.wrapping_add_unsigned(steps * gap as u64);
        }
        while self.time < time {
            if let Some(next) = self.ahead.as_mut().and_then(|(times, offsets)| Some(times.get(offsets.next()?))) {
                (self.position, self.time) = (self.position + 1, next);
            } else {
                let window = self.stream.windows(self.position + 1..self.run_end).next();
                let window = window.expect("the run's last time is not before the one sought");
                self.ahead = Some((self.stream.times(&window)?, window.steps));
            }
        }
        Ok(())
    }
}
