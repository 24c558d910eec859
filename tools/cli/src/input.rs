//! The flags that find entities, times and runs in users' files.

use clap::Args;
use markhive::{Duration, GapRule, InputOptions, Tz};

// What rows of any kind may need.
#[derive(Args)]
pub struct Keys {
    /// Take the entity from each file's path: the first group, or the whole match
    #[arg(long, value_name = "REGEX", conflicts_with = "entity_column")]
    pub entity_from: Option<String>,
    /// How the times are written, as in '%d/%m/%Y %H:%M'; or unix, unix_ms, unix_us, unix_ns or integer
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<String>,
    /// The stream's time zone, and that of times without an offset [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = markhive::parse_zone)]
    pub tz: Option<Tz>,
}

#[derive(Args)]
#[command(next_help_heading = "Entities, times and runs")]
pub struct Input {
    /// The column that names each row's entity [default: `entity`, or else the file's name]
    #[arg(long, value_name = "COLUMN")]
    entity_column: Option<String>,
    /// The column of times [default: `time` or the like, or else the row number from 0]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    #[command(flatten)]
    keys: Keys,
    /// Turn step numbers into times this far apart, as in 30s
    #[arg(long, value_name = "DURATION")]
    step: Option<Duration>,
    /// The time of step 0 [default: 1970-01-01]
    #[arg(long, value_name = "TIME", requires = "step", allow_negative_numbers = true)]
    start: Option<String>,
    /// Start a new run after each longer gap [default: refuse a gap of over ten times the median]
    #[arg(long, value_name = "DURATION|none")]
    max_gap: Option<GapRule>,
}

impl From<Input> for InputOptions {
    fn from(input: Input) -> Self {
        let Input { entity_column, time_column, keys, step, start, max_gap } = input;
        let Keys { entity_from, time_format, tz } = keys;
        Self { entity_column, entity_from, time_column, time_format, tz, step, start, max_gap }
    }
}

#[derive(Args)]
#[command(mut_arg("step", |step| step.help(GRID_STEP)), mut_arg("start", |start| start.help(GRID_START)))]
pub struct Readings {
    #[command(flatten)]
    pub input: Input,
    /// Only this entity; may be repeated
    #[arg(long = "entity", value_name = "ENTITY", allow_negative_numbers = true)]
    pub entities: Vec<String>,
    /// Only steps at this time or later
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    pub since: Option<String>,
    /// Only readings before this time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    pub until: Option<String>,
}

const GRID_STEP: &str = "Put the rows on a grid of steps this long, as in 1m; or turn step numbers into such times";
const GRID_START: &str = "An edge of the grid [default: midnight], or the time of step 0 [default: 1970-01-01]";
