//! Durations and groups mean the same as counts and sets of states.

use markhive::{Archive, Layout};
use markhive_datasets::random::{Expression, Random, Reference, SeedableRng};

use crate::support::{Form, PROMISE, Sandbox, World, assert_near};

fn one_of(states: &[usize]) -> Box<Expression> {
    Expression::Step { states: states.to_vec(), negated: false }.into()
}

fn repeat(states: &[usize], least: usize, most: Option<usize>) -> Box<Expression> {
    Expression::Repeat(one_of(states), least, most).into()
}

#[test]
fn they_agree_with_counted_patterns_and_the_reference() {
    let rng = &mut Random::seed_from_u64(7);
    let forms = [Form::Matrix, Form::Transitions, Form::Independent];
    let world = std::iter::repeat_with(|| World::random(rng, &forms, 1500, 1)).find(|world| world.states >= 4).unwrap();
    let sandbox = Sandbox::new();
    for mut options in world.imports(rng, &sandbox, Layout::Separated) {
        options.input.step = Some("30s".parse().unwrap());
        options.input.max_gap = options.input.max_gap.map(|_| "90s".parse().unwrap());
        options.write.groups = vec!["stored=s0,s1".parse().unwrap()];
        Archive::at(sandbox.path("hive")).import("s", &options).unwrap();
    }
    let outside = Expression::Step { states: vec![0, 1], negated: true };
    for (pattern, counted) in [
        ("s0{90s}", *repeat(&[0], 3, Some(3))),
        ("s1 s0{1m,}", Expression::Then(one_of(&[1]), repeat(&[0], 2, None))),
        ("s1 @given{30s,2m}", Expression::Then(one_of(&[1]), repeat(&[2, 3], 1, Some(4)))),
        ("s2 @stored{45s,100s}", Expression::Then(one_of(&[2]), repeat(&[0, 1], 2, Some(3)))),
        ("[^@stored] @stored{2m}", Expression::Then(outside.into(), repeat(&[0, 1], 4, Some(4)))),
        ("[@given s0]{5m}", *repeat(&[0, 2, 3], 10, Some(10))),
    ] {
        let ask = |pattern: &str| format!("match hive s '{pattern}' --group given=s2,s3 --min-p 0.05");
        assert_eq!(sandbox.csv(&ask(pattern)), sandbox.csv(&ask(&counted.to_string())), "{pattern}");
        let mut reference = Reference::new(&counted);
        let exact = world.runs.iter().flat_map(|timed| reference.p(&timed.run).unwrap());
        let is_clear = |p: &f64| *p > 0.05 + PROMISE;
        let found: Vec<_> = sandbox.column(&ask(pattern), "p").into_iter().filter(is_clear).collect();
        assert!(!found.is_empty(), "{pattern}");
        assert_near(&found, &exact.filter(is_clear).collect::<Vec<_>>());
    }
}

#[test]
fn durations_need_an_even_step_that_divides_them() {
    let sandbox = Sandbox::new();
    sandbox.write("even.csv", "time,a\n0,1\n1,1\n2,1\n");
    sandbox.write("late.csv", "entity,time,a\neven,4,1\n");
    sandbox.run("import hive s --marginals even.csv --independent --step 30s");
    sandbox.assert_matches("hive s 'a{1m}'", "p", &[1.0, 1.0]);
    sandbox.refuses("match hive s 'a{45s}'", &["a step of 30s"]);
    sandbox.run("import hive s --marginals late.csv --independent --step 30s --append");
    sandbox.refuses("match hive s 'a{1m}'", &["even step"]);
}
