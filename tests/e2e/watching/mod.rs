//! `markhive watch`: its sources, event time, and storing, resuming and replaying.

mod agreement;
mod composite;
mod event_time;
mod sources;
mod storing;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::support::Sandbox;

/// Long enough for a machine that is busy with other tests.
const PATIENCE: Duration = Duration::from_secs(60);

const TENS: &str = "SELECT RSTREAM(count(*) AS n) FROM s [RANGE 10 SLIDE 10]";

/// A sandbox with these statements in `rules.sql`.
fn with_rules(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rules.sql", rules);
    sandbox
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).expect(line)
}

/// One key of each line, with spaces between.
fn values(lines: &str, key: &str) -> String {
    lines.lines().map(|line| parse(line)[key].to_string()).collect::<Vec<_>>().join(" ")
}

fn unix_milliseconds() -> u128 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis()
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// How many rows a stream of `hive` has, if it is there.
fn stored_rows(sandbox: &Sandbox, stream: &str) -> u64 {
    markhive::Archive::at(sandbox.path("hive")).events(stream).map_or(0, |stream| stream.row_count())
}

/// A watch that is running, with a pipe to its standard input. Dropping it kills it.
struct Running {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Running {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut child = sandbox.command(&format!("watch rules.sql {flags}")).stdin(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { input: child.stdin.take(), child, lines }
    }

    fn send(&mut self, text: &str) {
        self.input.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn next(&mut self) -> Value {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => parse(&line),
            Err(error) => panic!("{error}: {}", self.kill().1),
        }
    }

    /// The rest of its results, and its notices.
    fn rest(&mut self) -> (String, String) {
        let mut notices = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut notices).unwrap();
        (self.lines.iter().map(|line| line + "\n").collect(), notices)
    }

    #[track_caller]
    fn finish(mut self) -> (String, String) {
        self.input = None;
        let rest = self.rest();
        assert!(self.child.wait().unwrap().success(), "{}", rest.1);
        rest
    }

    fn kill(&mut self) -> (String, String) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.rest()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
