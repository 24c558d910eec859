//! A scratch directory, and the binary running in it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::Index;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::{PLANS, assert_mentions, assert_near};

pub struct Sandbox(TempDir);

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// The number on the line of standard error that begins with `name: `.
    #[track_caller]
    pub fn figure(&self, name: &str) -> f64 {
        let found = self.stderr.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")?.parse().ok());
        found.expect(&self.stderr)
    }
}

/// A row of CSV, indexed by the names in its header.
#[derive(Debug, PartialEq)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    pub fn parse_all(text: &str) -> Vec<Self> {
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(|cells| Self(cells.unwrap())).collect()
    }

    pub fn number(&self, column: &str) -> f64 {
        self[column].parse().unwrap()
    }
}

impl Index<&str> for Row {
    type Output = str;

    fn index(&self, column: &str) -> &str {
        &self.0[column]
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// The name and bytes of each file in a directory.
    pub fn files(&self, directory: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(directory)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// `line` holds the arguments, quoted as for a shell.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_markhive"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Printed {
        succeeded(line, self.command(line).output().unwrap())
    }

    /// For a command that prints little. It also gives the most memory that the command held.
    #[track_caller]
    pub fn run_measured(&self, line: &str) -> (Printed, Option<u64>) {
        let mut child = self.command(line).spawn().unwrap();
        let peak = peak_bytes(&mut child);
        (succeeded(line, child.wait_with_output().unwrap()), peak)
    }

    /// The CSV of a query on `hive`, without its header. It must be the same with indexes off.
    #[track_caller]
    pub fn sql(&self, query: &str) -> String {
        let line = format!("sql hive -c {}", shlex::try_quote(query).unwrap());
        let printed = self.csv(&line);
        assert_eq!(printed, self.csv(&format!("{line} --no-indexes")), "{query}");
        printed.split_once('\n').expect(query).1.trim_end().to_owned()
    }

    #[track_caller]
    pub fn pipe(&self, input: &[u8], line: &str) -> Printed {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        succeeded(line, child.wait_with_output().unwrap())
    }

    /// Runs a command that must fail in good order, and gives its error, which must mention each of `parts`.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) -> String {
        let output = self.command(line).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "`{line:.300}` gave {}:\n{stderr}", output.status);
        assert_eq!(String::from_utf8_lossy(&output.stdout), "", "`{line:.300}`");
        let error = &stderr[stderr.find("error: ").expect(&stderr)..];
        assert_mentions(error, parts);
        error.to_owned()
    }

    #[track_caller]
    pub fn csv(&self, line: &str) -> String {
        self.run(&format!("{line} --format csv")).stdout
    }

    #[track_caller]
    pub fn rows(&self, line: &str) -> Vec<Row> {
        Row::parse_all(&self.csv(line))
    }

    #[track_caller]
    pub fn column(&self, line: &str, column: &str) -> Vec<f64> {
        self.rows(line).iter().map(|row| row.number(column)).collect()
    }

    /// Checks one column of what `match` prints, on every plan.
    #[track_caller]
    pub fn assert_matches(&self, arguments: &str, column: &str, exact: &[f64]) {
        for plan in PLANS {
            assert_near(&self.column(&format!("match {arguments} --plan {plan}"), column), exact);
        }
    }

    /// `target` is an archive and a stream.
    #[track_caller]
    pub fn info(&self, target: &str) -> Value {
        serde_json::from_str(&self.run(&format!("info {target} --format jsonl")).stdout).unwrap()
    }
}

/// The most that a process is seen to hold, where Linux tells. Mapped files, its own code among them, do not count.
fn peak_bytes(child: &mut Child) -> Option<u64> {
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        peak = peak.max(kib.map(|kib| kib.trim().parse::<u64>().unwrap() << 10));
        std::thread::sleep(Duration::from_millis(5));
    }
    peak
}

#[track_caller]
fn succeeded(line: &str, output: Output) -> Printed {
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "`{line:.300}` gave {}:\n{stderr}", output.status);
    Printed { stdout, stderr }
}
