//! Scaling a matrix to each pair of neighbouring marginals, a wave of steps at a time, on every core.
//!
//! A step follows from the chain's own marginal before it, but that is nearly always the given one. So each share of a
//! wave starts from the given marginals, and is done again only if the share before it turns out to end elsewhere.

use std::ops::Range;
use std::sync::Arc;

use markhive_hmm::Smoothed;
use markhive_markov::{Follower, largest_difference};
use markhive_types::Result;
use markhive_types::chain::{Matrix, StateId, Step};
use rayon::prelude::*;

use super::follow::{Follow, Marginal, new_label};
use super::weights::is_tolerable;
use crate::infer::{Parcel, Part};
use crate::input::{InputStep, Record};
use crate::write::StreamWriter;

/// A smaller move of a marginal is within what is stored, and not worth a notice.
const NOTABLE_MOVE: f64 = 1e-6;
/// How near a share must start to where the last one ended. Scaling itself leaves a tenth of this.
const SEAM: f64 = 1e-10;

/// The probabilities in a wave, and the fewest that are worth waking other threads for.
const WAVE_VALUES: usize = 128 << 10;
const SHARED_VALUES: usize = 4 << 10;
/// These do not depend on the number of threads, and so neither does the result.
const SHARES: usize = 32;
const LEAST_SHARE_STEPS: usize = 32;
/// A share whose steps outgrow this leaves the rest to the thread that writes.
const SHARE_BYTES: usize = 512 << 10;

struct Waiting {
    head: Record,
    marginal: Range<usize>,
    starts: bool,
    /// Whether it is an entity's last stored step, which is only there to be followed.
    is_stored: bool,
    label: Option<Box<str>>,
}

struct Wave {
    matrix: Arc<Matrix>,
    steps: Vec<Waiting>,
    values: Vec<(StateId, f64)>,
}

/// The first steps of a share, or all of them.
struct Ahead {
    /// The marginal that they follow.
    before: Vec<(StateId, f64)>,
    steps: Parcel,
    last: Vec<(StateId, f64)>,
}

impl Wave {
    fn add(&mut self, head: Record, given: &Marginal, starts: bool, is_stored: bool, label: Option<&str>) {
        let marginal = self.values.len()..self.values.len() + given.len();
        self.values.extend_from_slice(given);
        self.steps.push(Waiting { head, marginal, starts, is_stored, label: label.map(Box::from) });
    }

    fn given(&self, step: usize) -> &Marginal {
        &self.values[self.steps[step].marginal.clone()]
    }

    fn make<'a>(&'a self, step: usize, follower: &'a mut Follower) -> Step<'a> {
        match self.steps[step].starts {
            true => follower.start(self.given(step)),
            false => follower.joined(&self.matrix, self.given(step)),
        }
    }

    fn shares(&self) -> Vec<Range<usize>> {
        let (steps, size) = (self.steps.len(), self.steps.len().div_ceil(SHARES).max(LEAST_SHARE_STEPS));
        (0..steps).step_by(size).map(|first| first..steps.min(first + size)).collect()
    }

    fn work_ahead(&self, share: Range<usize>, before_wave: &Marginal) -> Ahead {
        let mut follower = Follower::new(self.matrix.states());
        if share.start == 0 {
            follower.start(before_wave);
        } else {
            // A step of its own prunes the marginal as the share before will.
            follower.start(self.given(share.start - 2));
            self.make(share.start - 1, &mut follower);
        }
        let (before, mut steps) = (follower.marginal().to_vec(), Parcel::default());
        for step in share {
            steps.push(Smoothed::Step(self.make(step, &mut follower)));
            if steps.bytes() > SHARE_BYTES {
                break;
            }
        }
        Ahead { before, steps, last: follower.marginal().to_vec() }
    }
}

impl Ahead {
    fn follows(&self, marginal: &Marginal) -> bool {
        self.before.len() == marginal.len()
            && self.before.iter().zip(marginal).all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= SEAM)
    }
}

/// Checks the steps that were made against the given ones, and writes them.
struct Output<'a> {
    follow: &'a Follow<'a>,
    writer: &'a mut StreamWriter,
    largest_move: f64,
    moved: Option<(Record, StateId)>,
}

impl Output<'_> {
    fn write(&mut self, wave: &Wave, number: usize, step: Step) -> Result<()> {
        let (Waiting { head, is_stored, label, .. }, given) = (&wave.steps[number], wave.given(number));
        if *is_stored {
            return Ok(());
        }
        let (state, difference) = largest_difference(step.marginal, given);
        if !is_tolerable(difference) {
            let fix = "check that the matrix is the model's own and has a row for each `from` state, and that \
                       separate sequences are separate entities or runs";
            return Err(self.follow.disagreement(head, state, given, step.marginal, "the matrix allows").fix(fix));
        }
        if difference > self.largest_move {
            (self.largest_move, self.moved) = (difference, Some((*head, state)));
        }
        self.writer.push(self.follow.input.entity(head), head.time, step)?;
        label.iter().for_each(|label| self.writer.label_run(label));
        Ok(())
    }

    fn write_wave(&mut self, wave: &Wave, follower: &mut Follower) -> Result<()> {
        let (shares, before) = (wave.shares(), follower.marginal());
        let mut aheads = Vec::new();
        if wave.values.len() >= SHARED_VALUES {
            aheads.par_extend(shares.par_iter().map(|share| wave.work_ahead(share.clone(), before)));
        }
        for (number, mut share) in shares.into_iter().enumerate() {
            let starts = wave.steps[share.start].starts;
            if let Some(ahead) = aheads.get(number).filter(|ahead| starts || ahead.follows(follower.marginal())) {
                for (part, number) in ahead.steps.parts().zip(&mut share) {
                    let Part::Step(step) = part else { unreachable!("only single steps were pushed") };
                    self.write(wave, number, step)?;
                }
                follower.start(&ahead.last);
            }
            share.try_for_each(|number| self.write(wave, number, wave.make(number, follower)))?;
        }
        Ok(())
    }

    fn empty(&mut self, wave: &mut Wave, follower: &mut Follower) -> Result<()> {
        let written = self.write_wave(wave, follower);
        wave.steps.clear();
        wave.values.clear();
        written
    }
}

impl Follow<'_> {
    pub fn matrix(&self, matrix: Matrix, writer: &mut StreamWriter) -> Result<()> {
        let mut follower = Follower::new(matrix.states());
        let mut wave = Wave { matrix: Arc::new(matrix), steps: Vec::new(), values: Vec::new() };
        let mut output = Output { follow: self, writer, largest_move: NOTABLE_MOVE, moved: None };
        let walked = self.each_step("Writing steps", |step: &InputStep, given| {
            let starts = self.gaps.starts_run(self.input, step)?;
            if let Some(tail) = step.before.and_then(|before| before.tail) {
                wave.add(step.head, &tail.marginal, true, true, None);
            }
            wave.add(step.head, given, starts, false, new_label(step));
            if wave.values.len() < WAVE_VALUES { Ok(()) } else { output.empty(&mut wave, &mut follower) }
        });
        // A fault in a waiting step comes before the one that ended the walk.
        output.empty(&mut wave, &mut follower).and(walked)?;
        if let Some((head, state)) = output.moved {
            let (largest, state, step) = (output.largest_move, self.states.name(state), self.input.step_name(&head));
            self.input.context.notice(format_args!(
                "to fit the matrix, marginals were moved by at most {largest:.1e} (`{state}`, {step})"
            ));
        }
        Ok(())
    }
}
