//! What the scenarios share.

mod sandbox;
mod world;

pub use sandbox::{Row, Sandbox};
pub use world::{Form, World};

/// How far any probability may be from the exact one.
pub const PROMISE: f64 = 1e-5;

pub const PLANS: [&str; 4] = ["auto", "scan", "btree", "bitmap"];

/// Where a real data set's file is. They are not in the repository.
pub fn data_path(name: &str) -> std::path::PathBuf {
    let root = std::env::var_os("MARKHIVE_DATA").expect("set MARKHIVE_DATA to the directory of real data sets");
    std::path::PathBuf::from(root).join(name)
}

#[track_caller]
pub fn assert_near(found: &[f64], exact: &[f64]) {
    assert_eq!(found.len(), exact.len(), "{found:?} against {exact:?}");
    for (position, (found, exact)) in found.iter().zip(exact).enumerate() {
        assert!((found - exact).abs() <= PROMISE, "value {position} is {found}, not {exact}");
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text:.2000}");
    }
}

/// A header and its rows, as the text of a file.
pub fn lines(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

const STATES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// A model whose readings are `x` and `y`, in the column `seen`.
pub fn model<const N: usize>(initial: [f64; N], moves: [[f64; N]; N], emissions: [[f64; 2]; N]) -> String {
    serde_json::json!({
        "states": STATES[..N],
        "initial": initial[..],
        "transition": moves.map(Vec::from)[..],
        "emissions": [{ "type": "categorical", "column": "seen", "symbols": ["x", "y"], "p": emissions[..] }],
    })
    .to_string()
}

/// One entity's readings for [`model`], a character for each step from 1. A space is a missing reading.
pub fn readings(symbols: &str) -> String {
    lines("time,seen", (1..).zip(symbols.chars()).map(|(time, symbol)| format!("{time},{symbol}").trim().to_owned()))
}
