//! `markhive bench`: a command repeated in one process, with its input open.

use std::io::Write;
use std::time::{Duration, Instant};

use clap::Subcommand;
use markhive::arrow::array::{AsArray, RecordBatch};
use markhive::arrow::datatypes::Float64Type;
use markhive::{MatchOptions, Plan, Result};

use crate::Shell;
use crate::infer::Infer;
use crate::query::Query;

const LEAST_RUNS: usize = 5;
const LEAST_TIME: Duration = Duration::from_millis(300);

#[derive(Subcommand)]
pub enum Bench {
    /// Print a JSON line for each plan, or for --plan alone: the median seconds, the rows and their total probability
    Match(Box<Query>),
    /// Smooth, store nothing, and print a JSON line: the median seconds, the steps, and the number and the total of the
    /// marginals of at least 0.1
    Infer(Box<Infer>),
    /// Print a JSON line with the median seconds and the rows
    #[cfg(feature = "sql")]
    Sql(crate::sql::Script),
}

impl Bench {
    pub fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::Match(query) => time_plans(&query, shell),
            Self::Infer(infer) => time_smoothing(*infer, shell),
            #[cfg(feature = "sql")]
            Self::Sql(script) => script.bench(shell),
        }
    }
}

fn time_plans(query: &Query, shell: &Shell) -> Result<()> {
    let stream = shell.archive(&query.target.archive).any_stream(&query.target.stream)?;
    for plan in Plan::ALL.into_iter().filter(|&plan| query.plan.is_none_or(|only| only == plan)) {
        let options = MatchOptions { plan, ..query.options() };
        let (seconds, batches) =
            median_seconds(|| stream.matches_explained(&query.pattern, &options)?.0.collect::<Result<Vec<_>>>())?;
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let total = batches
            .iter()
            .filter_map(|batch| batch.column_by_name("p_any").or(batch.column_by_name("p")))
            .flat_map(|column| column.as_primitive::<Float64Type>().values())
            .fold(0.0, |sum, p| sum + p);
        print_line(&serde_json::json!({ "plan": plan.name(), "seconds": seconds, "rows": rows, "total": total }))?;
    }
    Ok(())
}

fn time_smoothing(infer: Infer, shell: &Shell) -> Result<()> {
    let (target, options) = infer.into_parts();
    let bench = shell.archive(&target.archive).bench_infer(&options)?;
    shell.console.end_stage();
    let (seconds, (steps, rows, total)) = median_seconds(|| bench.run())?;
    let rate = (steps as f64 / seconds).round() as u64;
    print_line(
        &serde_json::json!({ "seconds": seconds, "rows": rows, "total": total, "steps": steps, "steps_per_s": rate }),
    )
}

pub fn print_line(line: &serde_json::Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

/// Times `job` after one run that is not counted, and gives its last result too.
pub fn median_seconds<T>(job: impl Fn() -> Result<T>) -> Result<(f64, T)> {
    let (mut result, mut times) = (job()?, Vec::new());
    let began = Instant::now();
    while times.len() < LEAST_RUNS || began.elapsed() < LEAST_TIME {
        let start = Instant::now();
        result = job()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok((times[times.len() / 2].as_secs_f64(), result))
}
