//! `markhive fit`.

use std::path::PathBuf;

use clap::Args;
use markhive::{
    Covariance, FitOptions, Gathered, Observed, PivotAs, ReadingOptions, Recipe, Result, Unlabelled, messages,
};

use crate::Shell;
use crate::input::Readings;

const EXAMPLES: &str = "\
Examples:
  markhive fit lab.hive room --observe light,co2 --label occupancy --out room.json
  markhive fit zoo.hive elk --observe length:gamma,angle:von-mises --states 2 --out elk.json
  markhive fit home.hive sensors --step 1m --pivot id --end-column end \\
      --labels diary --label activity --unlabelled idle --out home.json";

#[derive(Args)]
// Here `--start` is a model.
#[command(after_help = EXAMPLES, mut_arg("start", |time| time.long("start-time")))]
pub struct Fit {
    /// The archive's directory
    archive: PathBuf,
    /// The event stream that holds the readings, or files of them
    #[arg(value_name = "STREAM|FILE", required = true)]
    from: Vec<PathBuf>,
    /// The columns of readings. A type is categorical, gaussian, poisson, gamma or von-mises [default: by the values]
    #[arg(long, value_name = "COLUMN[:TYPE],...", value_delimiter = ',')]
    observe: Vec<Observed>,
    /// Write the model here, as JSON
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Add this to the count of each start, move and symbol [default: 1 with labels, or else 0]
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    pseudo_count: Option<f64>,
    /// full or diagonal [default: the --start model's, or else full for up to 10 Gaussian columns]
    #[arg(long, value_name = "FORM")]
    covariance: Option<Covariance>,
    /// The least variance of a state, as a share of its column's [default: 1e-6]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    variance_floor: Option<f64>,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    search: BaumWelch,
    #[command(flatten)]
    grid: Grid,
    #[command(flatten)]
    readings: Readings,
}

#[derive(Args)]
#[command(next_help_heading = "With labels")]
struct Counting {
    /// The column that holds each step's true state
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Take the labels from this event stream; where they overlap, the latest to start wins
    #[arg(long, value_name = "STREAM")]
    labels: Option<String>,
    /// What a step with no label is: a state of this name, or hidden among the others
    #[arg(long, value_name = "STATE|hidden")]
    unlabelled: Option<Unlabelled>,
}

#[derive(Args)]
#[command(next_help_heading = "Without labels")]
struct BaumWelch {
    /// Find this many states
    #[arg(long, value_name = "N")]
    states: Option<usize>,
    /// Improve this model; its zeros stay zero
    #[arg(long = "start", value_name = "MODEL")]
    start_model: Option<PathBuf>,
    /// The most rounds of Baum-Welch from each start [default: 200]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// Stop when a round changes the log-likelihood by less than this, per step [default: 1e-6]
    #[arg(long, value_name = "CHANGE", allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// With --states, keep the best of this many starts [default: 5]
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
    /// Chooses those starts
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Args)]
#[command(next_help_heading = "On a grid of --step")]
struct Grid {
    /// What a step makes of a column's cells: last, mean or count [default: mean for floats, or else last]
    #[arg(long, value_name = "COLUMN=HOW,...", value_delimiter = ',')]
    gather: Vec<Gathered>,
    /// Observe the sensors that this column names
    #[arg(long, value_name = "COLUMN")]
    pivot: Option<String>,
    /// on or changed, for each sensor; or one reading, the sensor that is last-fired or sighted [default: on]
    #[arg(long, value_name = "HOW")]
    pivot_as: Option<PivotAs>,
    /// Rows are intervals, which end at this column's time
    #[arg(long, value_name = "COLUMN")]
    end_column: Option<String>,
}

impl From<Grid> for Recipe {
    fn from(Grid { gather, pivot, pivot_as, end_column }: Grid) -> Self {
        let gather = gather.into_iter().map(|Gathered { column, gather }| (column, gather)).collect();
        Self { gather, pivot, pivot_as, end_column, ..Self::default() }
    }
}

impl Fit {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Counting { label, labels, unlabelled } = self.counting;
        let BaumWelch { states, start_model, iterations, tolerance, restarts, seed } = self.search;
        let Readings { input, entities, since, until } = self.readings;
        let (input, recipe) = (input.into(), self.grid.into());
        let options = FitOptions {
            observe: self.observe,
            label,
            states,
            start: start_model,
            out: self.out,
            readings: ReadingOptions { input, entities, since, until, recipe, labels, unlabelled },
            iterations,
            tolerance,
            restarts,
            seed,
            pseudo_count: self.pseudo_count,
            covariance: self.covariance,
            variance_floor: self.variance_floor,
        };
        let report = shell.archive(&self.archive).fit(&self.from, &options)?;

        shell.console.end_stage();
        messages::fitted(&report, Some(&options.out)).iter().for_each(|line| shell.console.say(line));
        Ok(())
    }
}
