//! Each markhive job, written once: typed options, a snapshot and a [`Context`](markhive_types::Context) go in, and
//! Arrow batches or a commit come out.

mod best_path;
mod catalog;
mod columns;
mod condition;
mod copy;
mod events;
mod export;
mod filtered;
mod fit;
mod import;
mod infer;
mod ingest;
mod input;
mod join;
mod markov_table;
mod matching;
mod narrowing;
mod noise;
mod parallel;
mod path_rows;
mod question;
mod readings;
mod rows;
mod sampling;
mod scope;
mod stream;
mod subject;
mod summary;
mod upkeep;
mod write;

pub use best_path::best_path;
pub use catalog::{AnyStream, Catalog};
pub use condition::{Comparison, Condition, Near, Value};
pub use copy::copy;
pub use events::write::{Ingested, StoreOptions, store_rows, type_name};
pub use events::{ColumnCache, EventStream, Reading, Scan, ScanOptions, Share, gallop};
pub use export::{marginals, transitions};
pub use fit::{FitOptions, FitReport, Observed, check_model_file, fit, fit_model};
pub use import::{ArrayCorrelations, Arrays, CorrelationSource, ImportOptions, Weights, import, import_arrays};
pub use infer::{InferBench, InferOptions, Inferred, infer, read_model};
pub use ingest::{IngestOptions, ingest};
pub use input::{GapRule, InputOptions, notice_lookalikes};
pub use markhive_archive::Archive;
pub use markhive_hmm::{Column, Covariance, EmissionType, Model, Sequences};
pub use markov_table::{AnswerTable, MarkovTable, MatchSource};
pub use matching::{Explanation, MatchOptions, Plan, Report, match_events, matches};
pub use question::Question;
pub use readings::{Gather, Gathered, PivotAs, ReadingOptions, Recipe, RecordedInput, Unlabelled};
pub use rows::Rows;
pub use scope::{Per, Scope};
pub use stream::{MarkovStream, Method};
pub use summary::SummaryOptions;
pub use upkeep::{
    ColumnInfo, Compacted, StreamInfo, Verified, compact, drop_stream, info, info_rows, segment_files, verify,
};
pub use write::{Correlations, Group, Layout, MaxGap, WriteMode, WriteOptions, Written};
