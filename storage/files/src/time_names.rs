//! What time columns are usually called.

/// In order of preference, and without spaces or punctuation.
pub const NAMES: [&str; 12] = [
    "time",
    "timestamp",
    "datetime",
    "date",
    "ts",
    "eventtime",
    "start",
    "starttime",
    "startdate",
    "t",
    "epoch",
    "step",
];

pub fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(|mark: char| !mark.is_alphanumeric(), "")
}
