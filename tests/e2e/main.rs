//! End-to-end tests: the real binary in a scratch directory, or the library where many cases must be quick.
//!
//! Run them with `cargo test --release --test e2e`. `real_data` says how to run the ignored ones.

mod alerts;
mod anchors;
mod buckets;
mod commands;
mod concurrent_writers;
mod counters;
mod damage;
mod demo;
mod docs;
mod durations_and_groups;
mod events;
mod exploring;
mod fitting;
mod importing;
mod inference;
mod killed_writer;
mod limits;
mod paper;
mod pattern_errors;
mod precision;
mod real_data;
mod reference;
mod released_formats;
mod row_patterns;
mod serving;
mod shipping;
mod support;
mod timeline;
mod watching;
