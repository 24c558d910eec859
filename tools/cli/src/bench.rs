//! `markhive bench`: a command repeated in one process, with its input open.

use std::io::Write;
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use markhive::arrow::array::{AsArray, RecordBatch};
use markhive::arrow::datatypes::Float64Type;
use markhive::{MatchOptions, Plan, Result};

use crate::Shell;
use crate::infer::Infer;
use crate::query::Query;

const REPEATS: Repeats = Repeats { runs: 5, seconds: 0.3 };

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Timing")]
pub struct Repeats {
    /// Time each plan at least so often
    #[arg(long, value_name = "N", default_value_t = REPEATS.runs, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time each plan for at least so long
    #[arg(long, value_name = "S", default_value_t = REPEATS.seconds)]
    seconds: f64,
}

#[derive(Subcommand)]
pub enum Bench {
    /// Print a JSON line for each plan, or for --plan alone: the median seconds, the rows and their total probability
    Match {
        #[command(flatten)]
        query: Box<Query>,
        #[command(flatten)]
        repeats: Repeats,
    },
    /// Smooth, store nothing, and print a JSON line: the median seconds, the steps, and the number and the total of the
    /// marginals of at least 0.1
    Infer(Box<Infer>),
    /// Read a table once, and print a JSON line: the median seconds to cluster it, the rows, the inertia and the rounds
    Cluster(Box<crate::cluster::Cluster>),
    /// Print a JSON line with the median seconds and the rows
    #[cfg(feature = "sql")]
    Sql(crate::sql::Script),
    /// Print a JSON line with the median seconds and the rows
    #[cfg(feature = "sql")]
    Explore(Box<crate::explore::Request>),
}

impl Bench {
    pub fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::Match { query, repeats } => time_plans(&query, repeats, shell),
            Self::Cluster(cluster) => cluster.bench(shell),
            Self::Infer(infer) => time_smoothing(*infer, shell),
            #[cfg(feature = "sql")]
            Self::Sql(script) => script.bench(shell),
            #[cfg(feature = "sql")]
            Self::Explore(request) => request.bench(shell),
        }
    }
}

fn time_plans(query: &Query, repeats: Repeats, shell: &Shell) -> Result<()> {
    let stream = shell.archive(&query.target.archive).any_stream(&query.target.stream)?;
    let plans = Plan::ALL.into_iter().filter(|&plan| query.plan.is_none_or(|only| only == plan));
    let each: Vec<_> = plans.map(|plan| MatchOptions { plan, ..query.options() }).collect();
    let run = |options: &MatchOptions| stream.matches_explained(&query.pattern, options)?.0.collect::<Result<Vec<_>>>();
    for (MatchOptions { plan, .. }, (seconds, batches)) in each.iter().zip(median_seconds_of_each(&each, repeats, run)?)
    {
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
    Ok(median_seconds_of_each(&[()], REPEATS, |()| job())?.remove(0))
}

/// The same for several cases, which take turns, so that a change in the machine's speed falls on all alike.
fn median_seconds_of_each<C, T>(cases: &[C], repeats: Repeats, job: impl Fn(&C) -> Result<T>) -> Result<Vec<(f64, T)>> {
    let mut timed = cases.iter().map(|case| Ok((Vec::new(), job(case)?))).collect::<Result<Vec<_>>>()?;
    let turn = repeats.seconds / f64::from(repeats.runs);
    for _ in 0..repeats.runs {
        for (case, (times, result)) in cases.iter().zip(&mut timed) {
            let (began, before) = (Instant::now(), times.len());
            while times.len() == before || began.elapsed().as_secs_f64() < turn {
                let start = Instant::now();
                *result = job(case)?;
                times.push(start.elapsed());
            }
        }
    }
    let median = |mut times: Vec<Duration>| {
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64()
    };
    Ok(timed.into_iter().map(|(times, result)| (median(times), result)).collect())
}
