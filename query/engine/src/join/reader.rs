//! Reads the parties' layers side by side.

use std::ops::{ControlFlow, Range};

use markhive_markov::{Edge, JointStep, Strip};
use markhive_types::Result;

use super::Join;
use super::timeline::Timeline;

/// Strips grow from the first length to the second, so that a read that is stopped early wastes little.
const STRIP_STEPS: [u64; 2] = [32, 512];
/// A strip ends at the step that takes it past so many.
const STRIP_EDGES: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Reader {
    strips: Vec<Strip>,
}

impl Reader {
    /// Visits some joint steps. The first has edges only if `continues`.
    pub fn read(
        &mut self,
        join: &Join,
        timeline: &Timeline,
        steps: Range<u64>,
        mut continues: bool,
        mut visit: impl FnMut(u64, JointStep) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.strips.resize_with(join.streams.len(), Strip::default);
        let (mut next, mut length) = (steps.start, STRIP_STEPS[0]);
        while next < steps.end {
            join.context.check_cancelled()?;
            let run = timeline.run_at(next);
            let first = next - u64::from(continues && timeline.links(&join.streams, [next - 1, next]));
            let mut end = steps.end.min(run.end).min(first + length);
            for (party, strip) in self.strips.iter_mut().enumerate() {
                fill(strip, join, timeline, party, first..end)?;
                end = first + strip.layers() as u64;
            }
            for step in next..end {
                let (starts_run, ends_run) = (step == run.start, step + 1 == run.end);
                let joint = JointStep { strips: &self.strips, number: (step - first) as usize, starts_run, ends_run };
                if visit(step, joint)?.is_break() {
                    return Ok(());
                }
            }
            (next, continues, length) = (end, true, STRIP_STEPS[1].min(2 * length));
        }
        Ok(())
    }
}

/// Reads a party's layers at `steps`, or at two or more of the first of them.
fn fill(strip: &mut Strip, join: &Join, timeline: &Timeline, party: usize, steps: Range<u64>) -> Result<()> {
    strip.clear();
    let (stream, last, mut step) = (&join.streams[party], timeline.position(party, steps.end - 1), steps.start);
    let copies = 4 * join.streams.len() * rayon::current_num_threads();
    let is_done = |strip: &Strip, step| step == steps.end || (strip.edges() > STRIP_EDGES && strip.layers() > 1);
    while !is_done(strip, step) {
        let mut wanted = timeline.position(party, step);
        let end = stream.run_at(wanted).end.min(last + 1);
        stream.read_layers(wanted..end, &mut |position, _, layer| {
            join.context.afford(strip.edges() * size_of::<Edge>() * copies, "a step of so many joined states")?;
            if position < wanted {
                strip.pass_over(layer);
                return join.context.check_cancelled().map(ControlFlow::Continue);
            }
            strip.keep(layer);
            step += 1;
            wanted = if is_done(strip, step) { end } else { timeline.position(party, step) };
            Ok(if wanted < end { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
    }
    Ok(())
}
