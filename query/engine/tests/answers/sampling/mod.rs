//! Best paths, drawn paths and the estimates that are made from them.

mod estimates;
mod paths;

use std::collections::BTreeMap;
use std::sync::Arc;

use markhive_datasets::random::{Correlation, Random, Run};
use markhive_engine::{MarkovStream, Question, Scope};
use markhive_types::Context;

use crate::worlds::{Answer, Form, TimedRun, World};

/// Each entity's paths, by sample.
type Drawn = BTreeMap<String, Vec<Vec<usize>>>;

fn ask(stream: &Arc<MarkovStream>, question: Question) -> Answer {
    Answer::of(question.ask(stream, &Context::default()).unwrap())
}

fn states(answer: &Answer) -> Vec<usize> {
    answer.texts("state").iter().map(|name| name[1..].parse().unwrap()).collect()
}

fn draw(stream: &Arc<MarkovStream>, count: usize, seed: u64, scope: Scope) -> Drawn {
    let (answer, mut drawn) = (ask(stream, Question::SamplePaths { count, seed, scope }), Drawn::new());
    let (entities, samples, times) = (answer.texts("entity"), answer.integers("sample"), answer.integers("time"));
    assert!(entities.iter().zip(&samples).zip(&times).is_sorted_by(|a, b| a < b));
    for ((entity, sample), state) in entities.into_iter().zip(samples).zip(states(&answer)) {
        drawn.entry(entity).or_insert_with(|| vec![Vec::new(); count])[sample.unwrap() as usize].push(state);
    }
    drawn
}

fn period(since: i64, until: i64) -> Scope {
    Scope { since: Some(since.to_string()), until: Some(until.to_string()), ..Scope::default() }
}

/// The entity `e0` has a run of each length, one after the other from time 0, and `e1` a run of 70 steps.
fn long_world(rng: &mut Random, states: usize, encoding: usize, lengths: &[usize]) -> World {
    let matrix = Run::random_matrix(rng, states);
    let (form, correlation) = match encoding {
        0 => (Form::Independent, Correlation::Independent),
        1 => (Form::Matrix(matrix.clone()), Correlation::Weighted(&matrix)),
        _ => (Form::Transitions, Correlation::Free),
    };
    let mut timed = |entity: &str, first: usize, steps: usize| TimedRun {
        entity: entity.into(),
        times: (first as i64..).take(steps).collect(),
        run: Run::random(rng, states, steps, correlation),
    };
    let mut runs: Vec<_> =
        (0..lengths.len()).map(|run| timed("e0", lengths[..run].iter().sum(), lengths[run])).collect();
    runs.push(timed("e1", 0, 70));
    World { states, form, runs }
}
