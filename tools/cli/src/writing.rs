//! `markhive import`, and what every command that writes a stream shares.

use std::path::PathBuf;

use clap::Args;
use markhive::{CorrelationSource, Group, ImportOptions, Layout, Result, Weights, WriteMode, WriteOptions, messages};

use crate::input::Input;
use crate::{Shell, Target};

#[derive(Args)]
pub struct Mode {
    /// Add to the stream, if it exists
    #[arg(long, conflicts_with = "replace")]
    append: bool,
    /// Replace the stream, if it exists
    #[arg(long)]
    replace: bool,
}

impl From<Mode> for WriteMode {
    fn from(Mode { append, replace }: Mode) -> Self {
        match (append, replace) {
            (true, _) => Self::Append,
            (_, true) => Self::Replace,
            _ => Self::Create,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Storing")]
pub struct Storing {
    #[command(flatten)]
    mode: Mode,
    /// separated or interleaved: marginals apart from correlations, or together [default: separated]
    #[arg(long)]
    layout: Option<Layout>,
    /// Store a name for some states, for use as @NAME in patterns; may be repeated
    #[arg(long = "group", value_name = "NAME=STATE,...")]
    groups: Vec<Group>,
}

impl From<Storing> for WriteOptions {
    fn from(Storing { mode, layout, groups }: Storing) -> Self {
        Self { mode: mode.into(), layout, groups }
    }
}

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    target: Target,
    /// Each step's probabilities: entity,time,state,p, or entity,time and a column for each state; - is standard input
    #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
    marginals: Vec<PathBuf>,
    /// The correlations, as entity,time,from,to,p
    #[arg(long, value_name = "FILE", num_args = 1.., group = "correlations")]
    transitions: Vec<PathBuf>,
    /// Recover the correlations from the model's transition matrix, or from one estimated from the marginals
    #[arg(long, value_name = "FILE|estimate", group = "correlations")]
    matrix: Option<PathBuf>,
    /// Take the steps to be independent
    #[arg(long, group = "correlations")]
    independent: bool,
    /// Pick the state columns, or name those of a file without a header
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    states: Option<Vec<String>>,
    /// Take any weights that are not negative, and rescale them
    #[arg(long, conflicts_with = "logits")]
    normalize: bool,
    /// Take log scores
    #[arg(long)]
    logits: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    storing: Storing,
}

impl Import {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let correlations = match self.matrix {
            Some(path) if path.as_os_str() == "estimate" => Some(CorrelationSource::Estimate),
            Some(path) => Some(CorrelationSource::Matrix(path)),
            None if self.independent => Some(CorrelationSource::Independent),
            None => (!self.transitions.is_empty()).then_some(CorrelationSource::Transitions(self.transitions)),
        };
        let weights = match (self.normalize, self.logits) {
            (true, _) => Weights::Normalize,
            (_, true) => Weights::Logits,
            _ => Weights::Probabilities,
        };
        let (input, write) = (self.input.into(), self.storing.into());
        let options =
            ImportOptions { marginals: self.marginals, correlations, states: self.states, weights, input, write };
        let written = shell.archive(&self.target.archive).import(&self.target.stream, &options)?;
        shell.console.say(messages::written(&self.target.stream, &written));
        Ok(())
    }
}
