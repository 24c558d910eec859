//! Each markhive job, written once: typed options, a snapshot and a [`Context`](markhive_types::Context) go in, and
//! Arrow batches or a commit come out.

mod best_path;
mod catalog;
mod columns;
mod condition;
mod events;
mod export;
mod filtered;
mod fit;
mod import;
mod infer;
mod ingest;
mod input;
mod markov_table;
mod matching;
mod narrowing;
mod noise;
mod parallel;
mod readings;
mod rows;
mod scope;
mod stream;
mod upkeep;
mod write;

pub use best_path::best_path;
pub use catalog::{AnyStream, Catalog};
pub use condition::{Comparison, Condition, Value};
pub use events::write::{Ingested, StoreOptions, store_rows, type_name};
pub use events::{ColumnCache, EventStream, Reading, Scan, ScanOptions, Share};
pub use export::{marginals, transitions};
pub use fit::{FitOptions, FitReport, Observed, fit};
pub use import::{CorrelationSource, ImportOptions, Weights, import};
pub use infer::{InferBench, InferOptions, Inferred, infer};
pub use ingest::{IngestOptions, ingest};
pub use input::{GapRule, InputOptions};
pub use markhive_archive::Archive;
pub use markhive_hmm::{Covariance, EmissionType};
pub use markov_table::{MarkovTable, MatchSource};
pub use matching::{Explanation, MatchOptions, Plan, Report, match_events, matches};
pub use readings::{Gather, Gathered, PivotAs, ReadingOptions, Recipe, RecordedInput, Unlabelled};
pub use rows::Rows;
pub use scope::{Per, Scope};
pub use stream::{MarkovStream, Method};
pub use upkeep::{
    ColumnInfo, Compacted, StreamInfo, Verified, compact, drop_stream, info, info_rows, segment_files, verify,
};
pub use write::{Correlations, Group, Layout, MaxGap, WriteMode, WriteOptions, Written};
