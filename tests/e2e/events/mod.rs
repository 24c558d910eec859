//! Event streams: `ingest`, `sql`, and the other commands on them.

mod commands;
mod ingesting;
#[cfg(unix)]
mod interrupting;
mod real_data;
mod spilling;
mod traps;
mod variants;

use crate::support::Sandbox;

/// A sandbox whose archive `hive` has `text` as the stream `s`.
#[track_caller]
fn ingested(text: &str, options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", text);
    sandbox.run(&format!("ingest hive s in.csv {options}"));
    sandbox
}
