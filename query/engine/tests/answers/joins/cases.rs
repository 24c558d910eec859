//! Random joint patterns, and a plain twin: the parties as one dense chain.

use markhive_datasets::random::{Expression, Random, RngExt, Run};

use crate::worlds::TimedRun;

/// The states of a party that `cell` stands for. The subject's changes slowest.
pub fn states_of(mut cell: usize, states: &[usize]) -> Vec<usize> {
    let mut own = vec![0; states.len()];
    for (state, count) in own.iter_mut().zip(states).rev() {
        (*state, cell) = (cell % count, cell / count);
    }
    own
}

/// A pattern's text, and the same pattern over cells. `names` and `states` are by party.
pub fn random_pattern(rng: &mut Random, names: &[&str], states: &[usize]) -> (String, Expression) {
    let mut expression = Expression::random(rng, 3);
    (with_tests(rng, &mut expression, names, states), expression)
}

fn with_tests(rng: &mut Random, expression: &mut Expression, names: &[&str], counts: &[usize]) -> String {
    let mut inner = |part: &mut Expression| with_tests(rng, part, names, counts);
    match expression {
        Expression::Start => "^".to_owned(),
        Expression::End => "$".to_owned(),
        Expression::Then(a, b) => format!("{} {}", inner(a), inner(b)),
        Expression::Or(a, b) => format!("({} | {})", inner(a), inner(b)),
        Expression::Repeat(body, least, most) => {
            format!("({}){{{least},{}}}", inner(body), most.map(|most| most.to_string()).unwrap_or_default())
        }
        Expression::Step { states, .. } if states.is_empty() => ".".to_owned(),
        Expression::Step { states: cells, negated } => {
            (*cells, *negated) = ((0..counts.iter().product()).collect(), false);
            let tests: Vec<_> = (0..rng.random_range(1..3)).map(|_| random_test(rng, cells, names, counts)).collect();
            tests.join(["&", " & "][rng.random_range(0..2)])
        }
    }
}

/// Leaves the cells that pass.
fn random_test(rng: &mut Random, cells: &mut Vec<usize>, names: &[&str], counts: &[usize]) -> String {
    let (party, wanted) = (rng.random_range(0..names.len()), rng.random_bool(0.7));
    if party + 1 < names.len() && rng.random_bool(0.6) {
        let other = rng.random_range(party + 1..names.len());
        cells.retain(|&cell| (states_of(cell, counts)[party] == states_of(cell, counts)[other]) == wanted);
        return format!("{}{}={}", names[party], if wanted { "" } else { "!" }, names[other]);
    }
    let state = rng.random_range(0..counts[party]);
    cells.retain(|&cell| (states_of(cell, counts)[party] == state) == wanted);
    let set = if wanted { format!("s{state}") } else { format!("[^s{state}]") };
    if party == 0 { set } else { format!("{}:{set}", names[party]) }
}

/// A run of each party, and the times that they share.
pub struct JointRun<'a> {
    pub runs: Vec<&'a TimedRun>,
    pub times: Vec<i64>,
}

/// In order of time.
pub fn joint_runs<'a>(parties: &[&'a [TimedRun]]) -> Vec<JointRun<'a>> {
    let mut joint: Vec<_> =
        parties[0].iter().map(|run| JointRun { runs: vec![run], times: run.times.clone() }).collect();
    for party in &parties[1..] {
        let longer = joint.iter().flat_map(|earlier| {
            party.iter().map(|run| JointRun {
                runs: [earlier.runs.as_slice(), &[run]].concat(),
                times: earlier.times.iter().copied().filter(|time| run.times.binary_search(time).is_ok()).collect(),
            })
        });
        joint = longer.filter(|run| !run.times.is_empty()).collect();
    }
    joint
}

impl JointRun<'_> {
    /// Which of a party's steps are joint ones.
    pub fn steps_of(&self, party: usize) -> Vec<usize> {
        self.times.iter().map(|time| self.runs[party].times.binary_search(time).unwrap()).collect()
    }

    /// The chain whose states are the cells.
    pub fn dense(&self) -> Run {
        let outer = |a: &[f64], b: &[f64]| a.iter().flat_map(|a| b.iter().map(move |b| a * b)).collect::<Vec<_>>();
        let (mut marginals, mut tables) =
            (vec![vec![1.0]; self.times.len()], vec![vec![vec![1.0]]; self.times.len() - 1]);
        for (party, TimedRun { run, .. }) in self.runs.iter().copied().enumerate() {
            let steps = self.steps_of(party);
            marginals.iter_mut().zip(&steps).for_each(|(all, &step)| *all = outer(all, &run.marginals[step]));
            for (all, pair) in tables.iter_mut().zip(steps.windows(2)) {
                let own = run.tables[pair[0]..pair[1]].iter().cloned().reduce(|a, b| product(&a, &b)).unwrap();
                *all = all.iter().flat_map(|row| own.iter().map(|next| outer(row, next))).collect();
            }
        }
        Run { weights: marginals.clone(), marginals, tables }
    }
}

fn product(a: &[Vec<f64>], b: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let cell = |row: &[f64], to: usize| row.iter().zip(b).map(|(p, next)| p * next[to]).sum();
    a.iter().map(|row| (0..b.len()).map(|to| cell(row, to)).collect()).collect()
}
