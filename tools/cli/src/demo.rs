//! `markhive demo`: badges in a simulated building, from raw readings to answers.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use clap::Args;
use markhive::arrow::array::{AsArray, RecordBatch};
use markhive::arrow::datatypes::Float64Type;
use markhive::{
    Archive, CorrelationSource, Error, ImportOptions, InferOptions, InputOptions, IoContext, MatchOptions, Per, Result,
    Stream, WriteMode, WriteOptions,
};
use markhive_datasets::{Badge, Building};

use crate::Shell;

const ARCHIVE: &str = "building.hive";
const BADGES: usize = 6;
const HOURS: usize = 8;
const START: &str = "2026-03-02 09:00:00";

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
}

impl Demo {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let path = self.dir.join(ARCHIVE);
        self.claim_directory(&path)?;
        let archive = Archive::at(&path);
        let building = Building::default();
        let badges = building.simulate(self.seed, BADGES, HOURS * 3600);
        let places = building.states().len();
        shell.console.say(format_args!(
            "Simulating {BADGES} badges for {HOURS} hours among {places} places, with antennas in the corridor only."
        ));

        let (readings, model) = (self.dir.join("readings.csv"), self.dir.join("model.json"));
        let antenna =
            |badge: &Badge, second: usize| badge.readings[second].map_or("", |symbol| &building.symbols()[symbol]);
        save(&readings, &table(Building::COLUMN, &badges, antenna))?;
        save(&model, &building.model_json())?;
        let input =
            InputOptions { step: Some("1s".parse()?), start: Some(START.to_owned()), ..InputOptions::default() };
        let write = WriteOptions { mode: WriteMode::Replace, ..WriteOptions::default() };
        archive.infer(
            "badges",
            &InferOptions { from: vec![readings], model, input: input.clone(), write: write.clone() },
        )?;
        let exact = archive.stream("badges")?;

        // The truth and the best path are stored as streams that are certain, so that one query counts in all three.
        let best_path = exact.best_path().into_batch()?;
        let decoded = best_path["state"].as_any_dictionary();
        let (keys, names) = (decoded.normalized_keys(), decoded.values().as_string::<i32>());
        let mut sorted: Vec<_> = badges.iter().map(|badge| &badge.name).collect();
        sorted.sort_unstable();
        let guessed = |badge: &Badge, second| {
            names.value(keys[sorted.partition_point(|&name| *name < badge.name) * badge.states.len() + second])
        };
        let certain = |name: &str, paths: String| {
            let file = self.dir.join(format!("{name}.csv"));
            // A row of zero names each state that the paths never visit.
            let absent = building.states().iter().filter(|state| !paths.contains(&format!(",{state},")));
            let absent: String = absent.map(|state| format!("{},0,{state},0\n", badges[0].name)).collect();
            save(&file, &(paths + &absent))?;
            let (input, write, correlations) = (input.clone(), write.clone(), Some(CorrelationSource::Independent));
            archive.import(
                name,
                &ImportOptions { marginals: vec![file], correlations, input, write, ..ImportOptions::default() },
            )?;
            archive.stream(name)
        };
        let truth = certain(
            "truth",
            table("state,p", &badges, |badge, second| format!("{},1", building.states()[badge.states[second]])),
        )?;
        let guess =
            certain("best_path", table("state,p", &badges, |badge, second| format!("{},1", guessed(badge, second))))?;

        let mut report = format!(
            "\n{:<33}{:<42}{:>6}{:>10}{:>11}\n",
            "How many, in all?", "pattern", "truth", "markhive", "best path"
        );
        for (question, pattern) in QUESTIONS {
            let (truth, exact, guess) =
                (expected(&truth, pattern)?, expected(&exact, pattern)?, expected(&guess, pattern)?);
            let _ = writeln!(report, "{question:<33}{pattern:<42}{truth:>6.0}{exact:>10.1}{guess:>11.0}");
        }
        report += "\nmarkhive gives the expected count over every path that the readings allow. The best path is one guess.\n";
        Ok(std::io::stdout().write_all((report + &suggestions(&path, &badges[0].name)).as_bytes())?)
    }

    /// The demo overwrites its own files, so it must not land among someone else's.
    fn claim_directory(&self, archive: &Path) -> Result<()> {
        std::fs::create_dir_all(&self.dir).for_path(&self.dir)?;
        if !archive.is_dir() && self.dir.read_dir().for_path(&self.dir)?.next().is_some() {
            return Err(Error::invalid("the directory is not empty").in_file(self.dir.display()).fix("name a new one"));
        }
        std::fs::create_dir_all(archive).for_path(archive)
    }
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

fn expected(stream: &Stream, pattern: &str) -> Result<f64> {
    let options = MatchOptions { per: Some(Per::All), ..MatchOptions::default() };
    let rows: RecordBatch = stream.matches(pattern, &options)?.into_batch()?;
    Ok(rows["expected"].as_primitive::<Float64Type>().values().iter().sum())
}

/// Commands that run as printed, however this one was started.
fn suggestions(archive: &Path, badge: &str) -> String {
    let quoted = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from);
    let program = std::env::args_os().next().map_or("markhive".to_owned(), |path| quoted(&path.to_string_lossy()));
    let archive = quoted(&archive.to_string_lossy());
    format!(
        "\nTry these next:
  {program} info {archive}
  {program} match {archive} badges '[^kitchen] kitchen{{30s}}' --top 5
  {program} match {archive} badges 'lab [^lab]{{1,60}} kitchen' --entity {badge} --per 2h
  {program} match {archive} badges '[^lounge] lounge{{2m}}' --min-p 0.1 --explain
"
    )
}
