//! Smoothing, against figures worked by hand and against a plain twin.

mod building;
mod chunks;
mod continuing;
mod expecting;
mod figures;
mod sequences;
mod traps;
mod twin;

use markhive_hmm::{Model, PassError, Readings, smooth};
use markhive_types::chain::{BlockBuilder, StateId, Step, StepReader};
use serde_json::json;

const MISSING: f64 = f64::NAN;

type Dense = Vec<Vec<f64>>;

/// A model's numbers.
struct Hmm {
    initial: Vec<f64>,
    transition: Dense,
    emissions: Vec<Dense>,
}

impl Hmm {
    fn new<const N: usize, const K: usize>(initial: [f64; N], moves: [[f64; N]; N], emission: [[f64; K]; N]) -> Self {
        let emissions = vec![emission.map(Vec::from).into()];
        Self { initial: initial.into(), transition: moves.map(Vec::from).into(), emissions }
    }

    fn model(&self) -> Model {
        let numbers = |count: usize| (0..count).collect::<Vec<_>>();
        let emission = |(column, p): (usize, &Dense)| json!({"type": "categorical", "column": column, "symbols": numbers(p[0].len()), "p": p});
        let emissions: Vec<_> = self.emissions.iter().enumerate().map(emission).collect();
        let states = numbers(self.initial.len());
        let model =
            json!({"states": states, "initial": self.initial, "transition": self.transition, "emissions": emissions});
        Model::from_json(&model.to_string()).unwrap()
    }

    fn run<'a>(&self, values: &'a [f64]) -> Readings<'a> {
        Readings { width: self.emissions.len(), values }
    }

    /// The steps as they are emitted.
    fn smooth(&self, readings: &[f64]) -> Result<Run, PassError> {
        let mut run = Run::default();
        run.log_likelihood =
            smooth(&self.model(), &self.run(readings), None, readings.len() as u64, |number, step| {
                assert_eq!((number, step.starts_run()), (run.marginals.len(), number == 0));
                run.push(self.initial.len(), step);
                Ok(())
            })?;
        Ok(run)
    }

    /// The steps as they are read back from blocks.
    fn stored(&self, readings: &[f64]) -> Run {
        let (mut run, mut builder) = (Run::default(), BlockBuilder::default());
        let log_likelihood = smooth(&self.model(), &self.run(readings), None, readings.len() as u64, |number, step| {
            builder.push(step);
            if builder.is_full() || (number + 1) * self.emissions.len() == readings.len() {
                StepReader::default().read(&builder.finish().chain(), |_, step| {
                    run.push(self.initial.len(), step);
                    Ok(())
                })?;
            }
            Ok(())
        });
        Run { log_likelihood: log_likelihood.unwrap(), ..run }
    }
}

#[derive(Debug, Default)]
struct Run {
    log_likelihood: f64,
    marginals: Dense,
    /// The joint table of each step with the next, row by row.
    joints: Dense,
}

impl Run {
    fn push(&mut self, states: usize, step: Step) {
        if let Some(previous) = self.marginals.last() {
            let possible: Vec<(StateId, f64)> = (0..).zip(previous.iter().copied()).filter(|&(_, p)| p > 0.0).collect();
            let (mut moves, mut joint) = (Vec::new(), vec![0.0; states * states]);
            step.list_moves(&possible, &mut moves);
            assert!(possible.iter().all(|&(state, _)| moves.iter().any(|step| step.from == state)));
            for step in moves {
                let from = usize::from(step.from);
                joint[from * states + usize::from(step.to)] = previous[from] * step.p;
            }
            self.joints.push(joint);
        }
        let mut marginal = vec![0.0; states];
        step.marginal.iter().for_each(|&(state, p)| marginal[usize::from(state)] = p);
        self.marginals.push(marginal);
    }

    fn column(&self, state: usize) -> Vec<f64> {
        self.marginals.iter().map(|marginal| marginal[state]).collect()
    }
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (position, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() < 1e-6, "{found} for {expected}, at {position}");
    }
}
