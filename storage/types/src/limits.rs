//! The stated limits. Input past one of them is refused by name.

/// States in a stream.
pub const STATES: usize = 65_535;
/// Bytes in a pattern.
pub const PATTERN_BYTES: usize = 64 << 10;
/// Levels of nesting in a pattern.
pub const PATTERN_DEPTH: usize = 200;
/// States in a pattern's automaton.
pub const AUTOMATON_STATES: usize = 100_000;
/// Paths drawn for each run.
pub const SAMPLES: usize = 10_000_000;
/// Bytes in a line of a text file.
pub const LINE_BYTES: usize = 16 << 20;
/// Columns in a file.
pub const COLUMNS: usize = 10_000;
/// Operators in one chain of a SQL query, such as `a OR b OR c`.
pub const SQL_OPERATORS: usize = 1_000;
/// The default memory budget, in bytes.
pub const DEFAULT_MEMORY: usize = 2 << 30;
/// The smallest memory budget, in bytes.
pub const LEAST_MEMORY: usize = 64 << 20;
/// How far a sum may be from 1, or a given marginal from the chain's own.
pub const TOLERANCE: f64 = 0.03;

/// The points of one timeline.
pub const TIMELINE_POINTS: usize = 20_000;
