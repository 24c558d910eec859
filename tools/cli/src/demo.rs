//! `markhive demo`: badges in a simulated building, from raw readings to answers.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use markhive::arrow::array::AsArray;
use markhive::arrow::datatypes::Float64Type;
use markhive::{
    Archive, Context, CorrelationSource, Error, Format, ImportOptions, InferOptions, IngestOptions, InputOptions,
    IoContext, MatchOptions, Observer, Per, Result, Stream, WriteMode, WriteOptions,
};
use markhive_datasets::{Badge, Building};

use crate::Shell;

const ARCHIVE: &str = "building.hive";
const BADGES: usize = 6;
const HOURS: usize = 8;
const DAY: &str = "2026-03-02";
const FIRST_HOUR: usize = 9;
const BREWING_SECONDS: usize = 20;

/// Joins events to a Markov stream: how sure were the antennas of the kitchen, each time a drink was poured?
const JOIN: &str = "SELECT drink, count(*) AS cups, avg(kitchen) AS p \
    FROM coffees JOIN marginals('badges') USING (entity, time) GROUP BY drink";

const QUESTIONS: [(&str, &str); 5] = [
    ("Visits to the kitchen", "[^kitchen] kitchen"),
    ("Visits to the printer", "[^printer] printer"),
    ("Stays of 2 minutes in the lab", "[^lab] lab{2m}"),
    ("Stays of 5 minutes in a meeting", "[^meeting_room] meeting_room{5m}"),
    ("Trips from printer to kitchen", "printer [^printer kitchen]{1,30} kitchen"),
];

#[derive(Args)]
pub struct Demo {
    /// Where to leave the readings, the model and the archive
    #[arg(default_value = "markhive-demo")]
    dir: PathBuf,
    /// Simulate another day
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Then serve the archive's web page
    #[cfg(feature = "sql")]
    #[arg(long)]
    serve: bool,
}

impl Demo {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Demonstration { archive, report, badge } = demonstrate(&self.dir, self.seed, &shell.context)?;
        std::io::stdout().write_all((report + &suggestions(&shell.program, &archive, &badge)).as_bytes())?;
        #[cfg(feature = "sql")]
        if self.serve {
            crate::serve::serve(&archive, &Default::default(), shell)?;
        }
        Ok(())
    }
}

/// What the demo made.
pub struct Demonstration {
    pub archive: PathBuf,
    /// Its answers, beside the truth and the best path's.
    pub report: String,
    /// One of the archive's entities.
    badge: String,
}

/// The demo's own jobs have nothing to tell its user.
struct Unheard;

impl Observer for Unheard {}

/// Simulates a day into `dir`, which must be empty or hold an earlier demo.
pub fn demonstrate(dir: &Path, seed: u64, context: &Context) -> Result<Demonstration> {
    let path = dir.join(ARCHIVE);
    claim_directory(dir, &path)?;
    let archive = Archive::at(&path).with_context(context.clone().with_observer(Arc::new(Unheard)));
    let building = Building::default();
    let badges = building.simulate(seed, BADGES, HOURS * 3600);
    let places = building.states().len();
    context.notice(format_args!(
        "Simulating {BADGES} badges for {HOURS} hours among {places} places, with antennas in the corridor only."
    ));

    let (readings, model) = (dir.join("readings.csv"), dir.join("model.json"));
    let antenna =
        |badge: &Badge, second: usize| badge.readings[second].map_or("", |symbol| &building.symbols()[symbol]);
    save(&readings, &table(Building::COLUMN, &badges, antenna))?;
    save(&model, &building.model_json())?;
    let start = format!("{DAY} {FIRST_HOUR:02}:00:00");
    let input = InputOptions { step: Some("1s".parse()?), start: Some(start), ..InputOptions::default() };
    let write = WriteOptions { mode: WriteMode::Replace, ..WriteOptions::default() };
    let options = InferOptions { from: vec![readings], model, ..InferOptions::default() };
    archive.infer("badges", &InferOptions { input: input.clone(), write: write.clone(), ..options })?;
    let exact = archive.stream("badges")?;

    let coffees = dir.join("coffees.csv");
    save(&coffees, &coffee_log(&building, &badges))?;
    let options = IngestOptions { files: vec![coffees], mode: WriteMode::Replace, ..IngestOptions::default() };
    archive.ingest("coffees", &options)?;

    // The truth and the best path are stored as streams that are certain, so that one query counts in all three.
    let certain = |name: &str, paths: &str, input: InputOptions| {
        let file = dir.join(format!("{name}.csv"));
        let column_of_ones = std::iter::once("p").chain(std::iter::repeat("1"));
        save(&file, &paths.lines().zip(column_of_ones).map(|(row, p)| format!("{row},{p}\n")).collect::<String>())?;
        let options = ImportOptions {
            marginals: vec![file],
            correlations: Some(CorrelationSource::Independent),
            states: Some(building.states().to_vec()),
            input,
            write: write.clone(),
            ..ImportOptions::default()
        };
        archive.import(name, &options)?;
        archive.stream(name)
    };
    let place = |badge: &Badge, second: usize| &building.states()[badge.states[second]];
    let truth = certain("truth", &table("state", &badges, place), input)?;
    let (best_path, mut csv) = (exact.best_path(), Vec::new());
    let schema = best_path.schema();
    markhive::write(best_path, schema, Format::Csv, &mut csv)?;
    let guess = certain("best_path", &String::from_utf8_lossy(&csv), InputOptions::default())?;

    let mut report =
        format!("\n{:<33}{:<42}{:>6}{:>10}{:>11}\n", "How many, in all?", "pattern", "truth", "markhive", "best path");
    for (question, pattern) in QUESTIONS {
        let (truth, exact, guess) =
            (expected(&truth, pattern)?, expected(&exact, pattern)?, expected(&guess, pattern)?);
        let _ = writeln!(report, "{question:<33}{pattern:<42}{truth:>6.0}{exact:>10.1}{guess:>11.0}");
    }
    report +=
        "\nmarkhive gives the expected count over every path that the readings allow. The best path is one guess.\n";
    Ok(Demonstration { archive: path, report, badge: badges[0].name.clone() })
}

/// The demo overwrites its own files, so it must not land among someone else's.
fn claim_directory(dir: &Path, archive: &Path) -> Result<()> {
    if dir.to_string_lossy().contains("://") {
        let fix = "name a directory, and then send its archive there with `markhive copy`";
        return Err(Error::invalid("the demo writes plain files too").in_file(dir.display()).fix(fix));
    }
    std::fs::create_dir_all(dir).for_path(dir)?;
    if !archive.is_dir() && dir.read_dir().for_path(dir)?.next().is_some() {
        return Err(Error::invalid("the directory is not empty").in_file(dir.display()).fix("name a new one"));
    }
    std::fs::create_dir_all(archive).for_path(archive)
}

fn save(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).for_path(path)
}

/// CSV with a row for each badge and second.
fn table<T: std::fmt::Display>(columns: &str, badges: &[Badge], cells: impl Fn(&Badge, usize) -> T) -> String {
    let mut text = format!("entity,time,{columns}\n");
    for badge in badges {
        for second in 0..badge.states.len() {
            let _ = writeln!(text, "{},{second},{}", badge.name, cells(badge, second));
        }
    }
    text
}

/// What the coffee machine records: whoever has just spent a while in the kitchen.
fn coffee_log(building: &Building, badges: &[Badge]) -> String {
    let mut text = "entity,time,drink\n".to_owned();
    for badge in badges {
        let mut second = 0;
        for stay in badge.states.chunk_by(|a, b| a == b) {
            if building.states()[stay[0]] == "kitchen" && stay.len() > BREWING_SECONDS {
                let (poured, drink) = (second + BREWING_SECONDS, ["espresso", "latte", "tea"][second % 3]);
                let clock = format!("{:02}:{:02}:{:02}", FIRST_HOUR + poured / 3600, poured / 60 % 60, poured % 60);
                let _ = writeln!(text, "{},{DAY} {clock},{drink}", badge.name);
            }
            second += stay.len();
        }
    }
    text
}

fn expected(stream: &Stream, pattern: &str) -> Result<f64> {
    let options = MatchOptions { per: Some(Per::All), ..MatchOptions::default() };
    let rows = stream.matches(pattern, &options)?.into_batch()?;
    Ok(rows["expected"].as_primitive::<Float64Type>().values().iter().sum())
}

/// Commands that run as printed, however this one was started.
fn suggestions(program: &OsStr, archive: &Path, badge: &str) -> String {
    let quoted = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from);
    let program = quoted(&program.to_string_lossy());
    let archive = quoted(&archive.to_string_lossy());
    let sql = if cfg!(feature = "sql") { format!("  {program} sql {archive} -c \"{JOIN}\"\n") } else { String::new() };
    format!(
        "\nTry these next:
  {program} info {archive}
  {program} match {archive} badges '[^kitchen] kitchen{{30s}}' --top 5
  {program} match {archive} badges 'lab [^lab]{{1,60}} kitchen' --entity {badge} --per 2h
  {program} match {archive} badges '[^lounge] lounge{{2m}}' --min-p 0.1 --explain
{sql}"
    )
}
