//! Smooths runs approximately, with particles.

use markhive_hmm::{Model, particles};
use markhive_types::{Context, Error, Result};
use twox_hash::XxHash64;

use super::output::Output;
use super::task::Task;
use crate::write::StreamWriter;

/// Returns an estimate of the log-likelihood.
pub(super) fn write_particles(
    model: &Model,
    tasks: &[Task],
    (count, seed): (usize, u64),
    writer: &mut StreamWriter,
    context: &Context,
) -> Result<f64> {
    let write_run = |task: &Task| {
        // A run's draws do not depend on what else is inferred with it, so an append gives what one write would.
        let seed = XxHash64::oneshot(seed, &[task.entity().as_bytes(), &task.time(0)?.to_le_bytes()].concat());
        let mut output = Output::new(task, writer, context);
        particles(model, task, count, seed, context, |number, step| output.push(number, step)).map_err(|error| {
            let lost = Error::invalid(format!("the particles lost track: none of the {count} explains this reading"))
                .fix("use more --particles, or leave that option out to see whether the model can explain it at all");
            error.explain(|step, _| task.blame(step, lost))
        })
    };
    tasks.iter().map(write_run).sum()
}
