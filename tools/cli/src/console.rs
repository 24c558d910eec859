//! Standard error: notices, and a progress bar where it is a terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use markhive::Observer;

#[derive(Default)]
pub struct Console {
    bar: Mutex<Option<ProgressBar>>,
}

impl Console {
    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, message: impl Display) {
        // Messages quote users' files, whose control characters must not drive the terminal.
        let mut line = String::new();
        for c in message.to_string().chars() {
            if c.is_control() && c != '\n' { line.extend(c.escape_default()) } else { line.push(c) }
        }
        // A closed standard error is no reason to fail the job.
        let print = || drop(writeln!(std::io::stderr(), "{line}"));
        match &*self.bar() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn end_stage(&self) {
        self.bar().take().inspect(|bar| bar.finish_and_clear());
    }
}

impl Observer for Console {
    fn notice(&self, message: &str) {
        self.say(message);
    }

    fn stage(&self, name: &str, total: Option<u64>) {
        self.end_stage();
        if std::io::stderr().is_terminal() {
            let (bar, template) = match total {
                Some(total) => (ProgressBar::new(total), "{msg} {bar:30} {percent}%, {eta} left"),
                None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos}"),
            };
            let style = ProgressStyle::with_template(template).expect("both templates are valid");
            *self.bar() = Some(bar.with_style(style).with_message(name.to_owned()));
        }
    }

    fn progress(&self, amount: u64) {
        self.bar().as_ref().inspect(|bar| bar.inc(amount));
    }
}
