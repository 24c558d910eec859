//! Standing CQL queries, beside a plain version that is written from their definition.

mod cases;
mod definition;
mod harness;
mod particulars;
mod refusals;
