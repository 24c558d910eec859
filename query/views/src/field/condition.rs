//! A test on fields, as a window and a tree of inequalities.

use markhive_types::{Error, Result};

use super::extent::{Extent, MAX_VARIABLES};
use super::multinomial::Multinomial;
use crate::curve::{Formula, Relation, Test};

/// What a polynomial must be. Negations have been moved into these, so that a looser comparison gives a larger region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Negative,
    NotPositive,
    Zero,
    NotZero,
}

pub(super) enum Logic {
    /// By its place among the comparisons.
    Comparison(usize),
    All(Vec<Logic>),
    Any(Vec<Logic>),
}

pub(super) struct Condition {
    /// It fails outside this box, which has no width along a variable that it fixes.
    pub window: Extent,
    /// The strict bounds on each variable.
    open_ends: [Vec<f64>; MAX_VARIABLES],
    /// Straight polynomials in several variables, which must not be above zero.
    planes: Vec<Multinomial>,
    pub comparisons: Vec<(Formula, Sign)>,
    pub logic: Logic,
    /// Whether the region depends on more than the variables.
    pub names_values: bool,
}

impl Sign {
    /// Whether a polynomial whose values are between these has this sign, if that settles it.
    #[inline]
    pub fn verdict(self, (least, greatest): (f64, f64)) -> Option<bool> {
        match self {
            _ if least == 0.0 && greatest == 0.0 => Some(matches!(self, Self::NotPositive | Self::Zero)),
            Self::NotZero => Some(true),
            Self::Zero => (least > 0.0 || greatest < 0.0).then_some(false),
            Self::Negative | Self::NotPositive => (greatest <= 0.0 || least >= 0.0).then_some(greatest <= 0.0),
        }
    }
}

impl Logic {
    /// Without the levels that change nothing.
    fn joined(is_all: bool, given: Vec<Self>) -> Self {
        let mut parts = Vec::new();
        for part in given {
            match (part, is_all) {
                (Self::All(inner), true) | (Self::Any(inner), false) => parts.extend(inner),
                (part, _) => parts.push(part),
            }
        }
        match (parts.len(), is_all) {
            (1, _) => parts.remove(0),
            (_, true) => Self::All(parts),
            (_, false) => Self::Any(parts),
        }
    }

    /// The outcome if the comparisons' verdicts settle it, and otherwise one of those on which it hangs.
    #[inline]
    pub fn verdict(&self, verdicts: &[Option<bool>]) -> Result<bool, usize> {
        match self {
            Self::Comparison(place) => verdicts[*place].ok_or(*place),
            Self::All(parts) => Self::verdict_of(parts, false, verdicts),
            Self::Any(parts) => Self::verdict_of(parts, true, verdicts),
        }
    }

    fn verdict_of(parts: &[Self], decisive: bool, verdicts: &[Option<bool>]) -> Result<bool, usize> {
        let mut outcome = Ok(!decisive);
        for part in parts {
            match part.verdict(verdicts) {
                Ok(own) if own == decisive => return Ok(decisive),
                Ok(_) => {}
                open => outcome = outcome.and(open),
            }
        }
        outcome
    }
}

impl Condition {
    pub fn new(variables: usize, test: &Test) -> Result<Self> {
        let mut condition = Self {
            window: Extent::ALL,
            open_ends: Default::default(),
            planes: Vec::new(),
            comparisons: Vec::new(),
            logic: Logic::All(Vec::new()),
            names_values: false,
        };
        condition.logic = condition.add(variables, test, true, true)?;
        (0..variables).for_each(|_| condition.narrow_to_planes());
        Ok(condition)
    }

    /// `is_needed` says that the whole fails wherever this part does not have this outcome.
    fn add(&mut self, variables: usize, test: &Test, outcome: bool, is_needed: bool) -> Result<Logic> {
        match test {
            Test::Variable(..) => Err(Error::invalid("a test on a field must name its variables by their places")),
            Test::Not(test) => self.add(variables, test, !outcome, is_needed),
            Test::All(tests) | Test::Any(tests) => {
                let is_all = matches!(test, Test::All(_)) == outcome || tests.len() == 1;
                let parts = tests.iter().map(|test| self.add(variables, test, outcome, is_needed && is_all));
                parts.collect::<Result<_>>().map(|parts| Logic::joined(is_all, parts))
            }
            Test::Compare(formula, relation) => {
                let (formula, sign) = match (relation, outcome) {
                    (Relation::Less, true) | (Relation::GreaterOrEqual, false) => (formula.clone(), Sign::Negative),
                    (Relation::LessOrEqual, true) | (Relation::Greater, false) => (formula.clone(), Sign::NotPositive),
                    (Relation::Greater, true) | (Relation::LessOrEqual, false) => (-formula.clone(), Sign::Negative),
                    (Relation::GreaterOrEqual, true) | (Relation::Less, false) => (-formula.clone(), Sign::NotPositive),
                    (Relation::Equal, true) | (Relation::NotEqual, false) => (formula.clone(), Sign::Zero),
                    (Relation::NotEqual, true) | (Relation::Equal, false) => (formula.clone(), Sign::NotZero),
                };
                let names_values = names_from(&formula, variables);
                self.names_values |= names_values;
                let may_narrow = !names_values && is_needed && sign != Sign::NotZero;
                if may_narrow && formula.degree(&[1; MAX_VARIABLES])? <= 2 && self.narrow(&formula, sign) {
                    return Ok(Logic::All(Vec::new()));
                }
                self.comparisons.push((formula, sign));
                Ok(Logic::Comparison(self.comparisons.len() - 1))
            }
        }
    }

    /// Shrinks the window to a bound on one variable, or to the box around an ellipse that follows the axes. True if the
    /// window now says all that the comparison does.
    fn narrow(&mut self, formula: &Formula, sign: Sign) -> bool {
        let polynomial = Multinomial::of(formula, &|axis| Multinomial::line(axis, 0.0, 1.0));
        let Some((axis, slope, root)) = as_bound(&polynomial) else {
            self.window = self.window.intersection(&around_ellipse(&polynomial).unwrap_or(Extent::ALL));
            if polynomial.terms().all(|(powers, _)| powers.iter().sum::<usize>() <= 1) {
                self.planes.push(polynomial);
            }
            return false;
        };
        if slope > 0.0 || sign == Sign::Zero {
            self.window.high[axis] = self.window.high[axis].min(root);
            self.open_ends[axis].extend((sign == Sign::Negative).then_some(root));
        }
        if slope < 0.0 || sign == Sign::Zero {
            self.window.low[axis] = self.window.low[axis].max(root);
            self.open_ends[axis].extend((sign == Sign::Negative).then_some(root));
        }
        true
    }

    /// Bounds each variable of a plane by what the window allows the others. A tight window keeps rounding small.
    fn narrow_to_planes(&mut self) {
        for plane in &self.planes {
            let slope = |axis| plane.coefficient(&std::array::from_fn(|own| usize::from(own == axis)));
            let axes = || (0..MAX_VARIABLES).filter(|&axis| slope(axis) != 0.0);
            for axis in axes() {
                let Extent { low, high } = self.window;
                let least = |other: usize| (slope(other) * low[other]).min(slope(other) * high[other]);
                let rest = axes().filter(|&other| other != axis).map(least);
                let rest = rest.chain([plane.coefficient(&[0; MAX_VARIABLES])]);
                let limit = rest.map(|term| 1e-12 * term.abs() + f64::MIN_POSITIVE - term).sum::<f64>() / slope(axis);
                if slope(axis) > 0.0 && limit > low[axis] {
                    self.window.high[axis] = high[axis].min(limit);
                } else if slope(axis) < 0.0 && limit < high[axis] {
                    self.window.low[axis] = low[axis].max(limit);
                }
            }
        }
    }

    pub fn fixes(&self, axis: usize) -> bool {
        self.window.low[axis] == self.window.high[axis]
    }

    /// Whether the bounds on some variable leave it no value.
    pub fn is_impossible(&self) -> bool {
        let is_excluded = |axis: usize| self.fixes(axis) && self.open_ends[axis].contains(&self.window.low[axis]);
        (0..MAX_VARIABLES).any(|axis| self.window.width(axis) < 0.0 || is_excluded(axis))
    }
}

fn names_from(formula: &Formula, first: usize) -> bool {
    match formula {
        Formula::Constant(_) | Formula::Variable => false,
        Formula::Value(place) => *place >= first,
        Formula::Sum(a, b) | Formula::Product(a, b) => names_from(a, first) || names_from(b, first),
        Formula::Power(base, _) => names_from(base, first),
    }
}

/// The variable, slope and root of a polynomial that is a straight line in one variable.
fn as_bound(polynomial: &Multinomial) -> Option<(usize, f64, f64)> {
    let mut varying = polynomial.terms().filter(|(powers, _)| *powers != [0; MAX_VARIABLES]);
    let (powers, slope) = varying.next()?;
    let axis = powers.iter().position(|&power| power == 1)?;
    let root = -polynomial.coefficient(&[0; MAX_VARIABLES]) / slope;
    (powers.iter().sum::<usize>() == 1 && varying.next().is_none() && !root.is_nan()).then_some((axis, slope, root))
}

fn around_ellipse(polynomial: &Multinomial) -> Option<Extent> {
    let (mut linear, mut square, mut depth, mut size) = ([0.0; MAX_VARIABLES], [0.0; MAX_VARIABLES], 0.0, 0.0);
    for (powers, coefficient) in polynomial.terms() {
        match (powers.iter().position(|&power| power > 0), powers.iter().sum::<usize>()) {
            (None, _) => (depth, size) = (-coefficient, coefficient.abs()),
            (Some(axis), 1) => linear[axis] = coefficient,
            (Some(axis), 2) if powers[axis] == 2 && coefficient > 0.0 => square[axis] = coefficient,
            _ => return None,
        }
    }
    let axes = (0..MAX_VARIABLES).filter(|&axis| linear[axis] != 0.0 || square[axis] != 0.0);
    let completed: f64 = axes.clone().map(|axis| linear[axis] * linear[axis] / (4.0 * square[axis])).sum();
    let depth = (depth + completed).max(0.0) + 1e-12 * (size + completed);
    let mut around = Extent::ALL;
    for axis in axes {
        let (centre, radius) = (-linear[axis] / (2.0 * square[axis]), (depth / square[axis]).sqrt());
        (around.low[axis], around.high[axis]) = (centre - radius, centre + radius);
    }
    (depth.is_finite() && depth > 0.0).then_some(around)
}
