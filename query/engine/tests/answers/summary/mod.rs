//! Summaries, bouts, moves and entropy.

mod dense;
mod figures;
mod listing;

use std::sync::Arc;

use markhive_datasets::random::Run;
use markhive_engine::{MarkovStream, Question};
use markhive_types::Context;

use crate::worlds::{Answer, Form, TimedRun, World};

fn ask(stream: &Arc<MarkovStream>, question: Question) -> Answer {
    Answer::of(question.ask(stream, &Context::default()).unwrap())
}

/// One entity with one run, at the times 0, 1 and so on.
fn world_of(run: Run) -> World {
    let (states, times) = (run.marginals[0].len(), (0..run.marginals.len() as i64).collect());
    World { states, form: Form::Transitions, runs: vec![TimedRun { entity: "e0".into(), times, run }] }
}

fn run_of(first: Vec<f64>, tables: Vec<Vec<Vec<f64>>>) -> Run {
    let mut marginals = vec![first];
    for (step, table) in tables.iter().enumerate() {
        marginals.push(Run::steady(&marginals[step], table, 2).marginals.remove(1));
    }
    Run { marginals, tables, weights: Vec::new() }
}
