//! Each markhive job, written once: typed options, a snapshot and a [`Context`](markhive_types::Context) go in, and
//! Arrow batches or a commit come out.

mod best_path;
mod catalog;
mod clustering;
mod columns;
mod condition;
mod copy;
mod events;
mod explore;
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
pub mod partition;
mod path_rows;
mod question;
mod readings;
mod rows;
mod sampling;
mod scope;
mod stream;
mod subject;
mod summary;
mod timeline;
mod upkeep;
pub mod views;
mod write;

pub use best_path::best_path;
pub use catalog::{AnyStream, Catalog};
pub use clustering::{
    ClusterBench, ClusterCount, ClusterFiles, ClusterOptions, Distance, Init, Missing, cluster_rows, cluster_table,
};
pub use columns::time_field;
pub use condition::{Comparison, Condition, Near, Value};
pub use copy::copy;
pub use events::write::{Append, Ingested, StoreOptions, append_together, sort_rows, store_rows, type_name};
pub use events::{ARRIVAL, Surplus, TAKEN};
pub use events::{ColumnCache, EventStream, Reading, Scan, ScanOptions, Share};
pub use explore::{BoundSeries, Exploration, ExploreOptions, Series, Source as SeriesSource, Windows};
pub use export::{marginals, transitions};
pub use fit::{FitOptions, FitReport, Observed, check_model_file, fit, fit_model};
pub use import::{ArrayCorrelations, Arrays, CorrelationSource, ImportOptions, Weights, import, import_arrays};
pub use infer::{InferBench, InferOptions, Inferred, fingerprint, infer, read_model};
pub use ingest::{IngestOptions, ingest, options_for_append};
pub use input::{GapRule, InputOptions, notice_lookalikes};
pub use markhive_archive::Archive;
pub use markhive_archive::segment::Rounding;
pub use markhive_archive::{Copied, Traffic};
pub use markhive_hmm::{Column, Covariance, EmissionType, Model, Sequences};
pub use markov_table::{AnswerTable, MarkovTable, MatchSource};
pub use matching::{Explanation, MatchOptions, Plan, Report, match_events, matches};
pub use question::Question;
pub use readings::{
    CodedRows, Gather, Gathered, LiveReadings, OpenStep, PivotAs, ReadingOptions, Recipe, RecordedInput, Unlabelled,
};
pub use rows::Rows;
pub use scope::{Per, Scope};
pub use stream::{Loss, MarkovStream, Method};
pub use summary::SummaryOptions;
pub use timeline::{TimelineOptions, entity_extents, timeline};
pub use upkeep::{
    ColumnInfo, CompactOptions, Compacted, StreamInfo, Verified, compact, compact_with, drop_stream, info, info_rows,
    segment_files, verify,
};
pub use write::{Correlations, Group, Layout, MaxGap, WriteMode, WriteOptions, Written, after_append};
