//! `markhive infer`.

use std::path::PathBuf;

use clap::Args;
use markhive::{Duration, InferOptions, Result, messages};

use crate::input::Readings;
use crate::writing::Storing;
use crate::{Shell, Target};

#[derive(Args)]
pub struct Infer {
    #[command(flatten)]
    target: Target,
    /// Files of readings, or an event stream of this archive; an empty cell is a missing reading
    #[arg(long, value_name = "FILE|STREAM", num_args = 1.., required = true)]
    from: Vec<PathBuf>,
    /// The model, as JSON
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Let each step see only N later readings; 0 filters [default: smooth over whole runs]
    #[arg(long, value_name = "N")]
    lag: Option<usize>,
    /// With --lag, walk forward: fit the model again this often, on earlier steps only
    #[arg(long, value_name = "DURATION")]
    refit_every: Option<Duration>,
    /// Approximate smoothing with N particles
    #[arg(long, value_name = "N")]
    particles: Option<usize>,
    /// Seeds the particles
    #[arg(long, value_name = "N", default_value_t = 0, requires = "particles")]
    seed: u64,
    #[command(flatten)]
    readings: Readings,
    #[command(flatten)]
    storing: Storing,
}

impl Infer {
    pub fn into_parts(self) -> (Target, InferOptions) {
        let Self { target, from, model, lag, refit_every, particles, seed, readings, storing } = self;
        let Readings { input, entities, since, until } = readings;
        let (input, write) = (input.into(), storing.into());
        (target, InferOptions { from, model, input, write, entities, since, until, lag, particles, seed, refit_every })
    }

    pub fn run(self, shell: &Shell) -> Result<()> {
        let (target, options) = self.into_parts();
        let inferred = shell.archive(&target.archive).infer(&target.stream, &options)?;
        messages::inferred(&target.stream, &inferred).iter().for_each(|line| shell.console.say(line));
        Ok(())
    }
}
