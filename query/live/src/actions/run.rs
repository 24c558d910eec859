//! RUN: a program that gets the event on its standard input.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::{Failure, GLANCE};

pub(super) fn run(program: &str, arguments: &[String], id: &str, json: &str, timeout: Duration) -> Result<(), Failure> {
    let failure = |what: String| Failure { cause: format!("`{program}` {what}"), may_pass: false };
    let mut command = Command::new(program);
    // Standard output is for results alone.
    command.args(arguments).env("MARKHIVE_ACTION_ID", id).stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = command.spawn().map_err(|error| failure(format!("could not be started: {error}")))?;
    let outcome = feed(&mut child, json).and_then(|()| wait(&mut child, timeout));
    if !matches!(outcome, Ok(Some(_))) {
        let _ = child.kill().and_then(|()| child.wait());
    }
    match outcome {
        Ok(Some(status)) if status.success() => Ok(()),
        Ok(Some(status)) => Err(failure(format!("failed with {status}"))),
        Ok(None) => Err(failure(format!("was killed after {timeout:?}"))),
        Err(error) => Err(failure(format!("could not be run: {error}"))),
    }
}

/// On another thread, since a program that does not read would hold up the write, and with it the time-out.
fn feed(child: &mut Child, json: &str) -> io::Result<()> {
    let (input, line) = (child.stdin.take(), format!("{}\n", json.trim_end()));
    thread::Builder::new().spawn(move || input.map(|mut input| input.write_all(line.as_bytes()))).map(drop)
}

fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let (status, waited) = (child.try_wait()?, start.elapsed());
        if status.is_some() || waited >= timeout {
            return Ok(status);
        }
        thread::sleep((waited / 4).clamp(Duration::from_micros(200), GLANCE));
    }
}
