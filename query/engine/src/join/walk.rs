//! Takes passes to the joint steps that matter, from as late a start as is exact.

use std::ops::{ControlFlow, Range};

use markhive_markov::{JointPass, Routes};
use markhive_types::Result;

use super::Join;
use super::candidates::{Ranges, Scout, add, merged};
use super::reader::Reader;
use super::timeline::Timeline;
use crate::matching::{CERTAIN, LEAST_P, SLACK, tidy};

/// A gap of so few steps costs less to walk than to jump.
const SHORT_GAP: u64 = 4;
/// How many steps lie between tests of whether the chains have forgotten a match.
const FORGETTING_TESTS: u64 = 4;

/// A pass and its place.
#[derive(Default)]
struct Walker {
    pass: JointPass,
    /// The step that the pass is ready for.
    next: u64,
    is_under_way: bool,
}

/// A thread's working space.
#[derive(Default)]
pub(super) struct Walkers {
    scout: Scout,
    reader: Reader,
    /// Gives `p`, with the cheapest automaton.
    sums: Walker,
    /// Gives the forward automaton's state where a first match can end.
    whole: Walker,
    /// Goes on from there, and takes out each path at its first match.
    first: Walker,
}

/// Answers questions about one timeline. It is quickest if they come in order.
pub(super) struct Walk<'a> {
    way: Way<'a>,
    walkers: &'a mut Walkers,
}

#[derive(Clone, Copy)]
struct Way<'a> {
    join: &'a Join,
    timeline: &'a Timeline,
}

impl Walker {
    /// Makes the pass exact from `step` on, though it may have to read earlier ones.
    fn aim(&mut self, way: Way, scout: &mut Scout, step: u64) -> Result<()> {
        let can_go_on = self.is_under_way && self.next <= step;
        let restart = scout.restart(way.join, way.timeline, step, if can_go_on { self.next } else { 0 })?;
        if !can_go_on || self.next <= restart {
            self.pass.restart();
            (self.next, self.is_under_way) = (restart, false);
        }
        Ok(())
    }

    /// Reads on until `end`, or until `visit` stops it. That takes each step and its `p`.
    fn walk(
        &mut self,
        Way { join, timeline }: Way,
        reader: &mut Reader,
        routes: &Routes,
        end: u64,
        mut visit: impl FnMut(u64, f64, &JointPass) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        reader.read(join, timeline, self.next..end, self.is_under_way, |step, joint| {
            let p = self.pass.advance(joint, routes, join.pattern.lettering(), &join.context)?;
            (self.next, self.is_under_way) = (step + 1, true);
            visit(step, p, &self.pass)
        })
    }
}

impl<'a> Walk<'a> {
    pub fn new(join: &'a Join, timeline: &'a Timeline, walkers: &'a mut Walkers) -> Self {
        (walkers.sums.is_under_way, walkers.whole.is_under_way) = (false, false);
        Self { way: Way { join, timeline }, walkers }
    }

    pub fn timeline(&self) -> &'a Timeline {
        self.way.timeline
    }

    /// Reports each of `steps` whose `p` is above zero and, but for rounding, at least `least`.
    pub fn matches(
        &mut self,
        steps: Range<u64>,
        least: f64,
        mut report: impl FnMut(u64, f64) -> Result<()>,
    ) -> Result<()> {
        let (way @ Way { join, timeline }, Walkers { scout, reader, sums, .. }) = (self.way, &mut *self.walkers);
        let floor = LEAST_P.max(least * (1.0 - SLACK));
        for wanted in merged(scout.candidates(join, timeline, steps, floor * (1.0 - SLACK))?, SHORT_GAP) {
            sums.aim(way, scout, wanted.start)?;
            sums.walk(way, reader, &join.routes, wanted.end, |step, p, _| {
                if step >= wanted.start && p > floor {
                    report(step, p)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(())
    }

    /// The `p_any` and `expected` of the subject's `positions`, if they hold a joint step and the first reaches `least`.
    pub fn bucket(&mut self, forward: &Routes, positions: &Range<u64>, least: f64) -> Result<Option<[f64; 2]>> {
        let Way { join, timeline } = self.way;
        let (steps, mut stretches) = (timeline.steps_in(positions), Ranges::new());
        let (mut expected, mut largest, mut run_end) = (0.0, 0.0_f64, 0);
        self.matches(steps.clone(), 0.0, |step, p| {
            if step < run_end {
                add(&mut stretches, step..step + 1, SHORT_GAP);
            } else {
                run_end = timeline.run_at(step).end;
                stretches.push(step..step + 1);
            }
            (expected, largest) = (expected + p, p.max(largest));
            join.context.afford(size_of_val(stretches.as_slice()), "a bucket with so many matches")
        })?;
        if steps.is_empty() || expected < least * (1.0 - SLACK) {
            return Ok(None);
        }
        let p_any = if largest < CERTAIN { self.p_any(forward, &stretches)?.max(largest) } else { largest }.min(1.0);
        let p_any = if join.keeps_digits { p_any } else { tidy(p_any) };
        Ok((p_any >= least).then(|| [p_any, tidy(expected)]))
    }

    /// The probability that a match ends in one of `stretches`. Each lies in one run, and none can end between them.
    ///
    /// Once the chains have forgotten one stretch, the steps up to the next need not be read. The end of a joint run
    /// does not make them forget, since some party's run may go on.
    pub fn p_any(&mut self, forward: &Routes, stretches: &[Range<u64>]) -> Result<f64> {
        let (way, Walkers { scout, reader, whole, first, .. }) = (self.way, &mut *self.walkers);
        // Of the stretches before those that `first` is following, and of those.
        let (mut earlier, mut current, mut is_apart) = (0.0, 0.0, true);
        let either = |a: f64, b: f64| a + (1.0 - a) * b;
        for (number, stretch) in stretches.iter().enumerate() {
            if either(earlier, current) >= CERTAIN {
                break;
            }
            if is_apart {
                (earlier, current) = (either(earlier, current), 0.0);
                whole.aim(way, scout, stretch.start)?;
                whole.walk(way, reader, forward, stretch.start, |_, _, _| Ok(ControlFlow::Continue(())))?;
                first.pass.take_first_matches(&whole.pass);
                (first.next, first.is_under_way) = (whole.next, whole.is_under_way);
            }
            let next = stretches.get(number + 1).map(|next| next.start);
            let next = next.filter(|&next| way.timeline.links(&way.join.streams, [stretch.end - 1, next]));
            let restart = next.map_or(Ok(0), |next| scout.restart(way.join, way.timeline, next, stretch.end))?;
            // Later matches rest only on the steps from `restart` on.
            let is_between = |step| step + 1 >= stretch.end && step <= restart;
            first.walk(way, reader, forward, next.unwrap_or(stretch.end), |step, p, pass| {
                current += p;
                is_apart = is_between(step) && step % FORGETTING_TESTS == 0 && pass.has_forgotten();
                Ok(if is_apart || current >= CERTAIN { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            is_apart |= next.is_none();
        }
        Ok(either(earlier, current))
    }
}
