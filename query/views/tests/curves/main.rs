//! Curves of one variable, held in memory.

mod algebra;
mod fits;
mod interpolation;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use markhive_types::Result;
use markhive_views::curve::{
    At, Axis, Block, Carry, Curve, Cuts, Formula, Interpolation, Method, Outline, Queue, Reading, Recipe, Relation,
    Sample, Signal, Summary, Test,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const VALUE: Formula = Formula::Value(0);

struct Held {
    recipe: Recipe,
    outlines: Vec<Outline>,
    blocks: Vec<Vec<u8>>,
    reads: AtomicUsize,
}

impl Curve for Held {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn outlines(&self) -> &[Outline] {
        &self.outlines
    }

    fn block(&self, number: usize) -> Result<Block> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        Ok(self.recipe.decode(&self.blocks[number]).unwrap())
    }
}

impl Held {
    fn fit(recipe: Recipe, points: impl IntoIterator<Item = (At, f64)>) -> Result<Arc<Self>> {
        let mut readings = points.into_iter().map(|(at, value)| Reading { at, value, stamp: 0 });
        let mut refill = |held: &mut Vec<Reading>| {
            held.extend(readings.by_ref().take(7));
            Ok(())
        };
        let (mut queue, mut carry, mut blocks) = (Queue::new(&mut refill), Carry::default(), Vec::new());
        while queue.glance(0)?.is_some() {
            blocks.push(recipe.fit_block(&mut queue, &mut carry, At::MAX)?);
            queue.end_block();
        }
        let outlines = blocks.iter().map(|bytes| recipe.decode(bytes).unwrap().outline(recipe.axis)).collect();
        Ok(Arc::new(Self { recipe, outlines, blocks, reads: AtomicUsize::new(0) }))
    }

    fn signal(self: &Arc<Self>) -> Signal {
        Signal::new(self.recipe.axis, [self.clone() as Arc<dyn Curve>])
    }
}

fn recipe(method: Method) -> Recipe {
    Recipe { axis: Axis::Number, method, max_gap: None, extrapolates: false }
}

fn through(kind: Interpolation) -> Recipe {
    recipe(Method::Interpolate(kind))
}

fn fitted(degree: usize, cuts: Cuts, robust: bool) -> Recipe {
    recipe(Method::Fit { degree, cuts, robust })
}

fn signal(recipe: Recipe, points: &[(f64, f64)]) -> Signal {
    Held::fit(recipe, points.iter().map(|&(x, y)| (At::of_number(x), y))).unwrap().signal()
}

fn sample(signal: &mut Signal, x: f64) -> Option<Sample> {
    signal.read(0, &[At::of_number(x)]).unwrap()[0]
}

fn value(signal: &mut Signal, x: f64) -> Option<f64> {
    sample(signal, x).map(|sample| sample.value)
}

fn spans(signal: &Signal, test: &Test) -> Vec<(f64, f64)> {
    let spans = signal.clone().spans(test).unwrap().map(Result::unwrap);
    spans.map(|span| (Axis::Number.number(span.start), Axis::Number.number(span.end))).collect()
}

fn whole(signal: &mut Signal) -> Summary {
    signal.summarize(&VALUE, &Test::always()).unwrap()
}

fn is(formula: Formula, relation: Relation, level: f64) -> Test {
    Test::Compare(formula - Formula::Constant(level), relation)
}

fn between(from: f64, to: f64) -> Test {
    let ends = [(Relation::GreaterOrEqual, from), (Relation::LessOrEqual, to)];
    Test::All(ends.map(|(relation, x)| Test::Variable(relation, At::of_number(x))).into())
}

/// A wave with noise, at uneven steps with some long ones.
fn wave(seed: u64, count: usize) -> Vec<(f64, f64)> {
    let (mut random, mut x) = (Xoshiro256PlusPlus::seed_from_u64(seed), -20.0);
    let point = |_| {
        x += random.random_range(0.05..0.3) + if random.random_bool(0.004) { 3.0 } else { 0.0 };
        (x, 5.0 * f64::sin(x / 25.0) + random.random_range(-0.3..0.3))
    };
    (0..count).map(point).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}
