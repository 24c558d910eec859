//! A formula and a condition on some views, with holes for the numbers that each row of a step's input gives.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type};
use markhive_engine::views::{At, DEFAULT_TOLERANCE, Formula, Region, Relation, Signal, Test, View};
use markhive_types::{Context, Error, Result};

use super::coverage::Coverage;
use super::model::{axis_of, position};

const KEPT_REGIONS: usize = 8;

/// The views that a step works on. Its first arguments are their groups' numbers.
pub struct Views {
    pub all: Vec<Arc<View>>,
    pub context: Context,
    pub tolerance: f64,
    /// Those of the latest tests. A region remembers its subdivision, which most groups can share.
    regions: Mutex<Vec<(Test, Arc<Region>)>>,
}

impl Views {
    pub fn new(all: Vec<Arc<View>>, tolerance: Option<f64>, context: Context) -> Self {
        Self { all, context, tolerance: tolerance.unwrap_or(DEFAULT_TOLERANCE), regions: Mutex::default() }
    }

    pub fn region(&self, test: Test) -> Result<Arc<Region>> {
        let mut regions = self.regions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, region)) = regions.iter().find(|(known, _)| *known == test) {
            return Ok(region.clone());
        }
        let region = Arc::new(Region::new(self.dimensions(), &test, self.tolerance)?);
        regions.truncate(KEPT_REGIONS - 1);
        regions.insert(0, (test, region.clone()));
        Ok(region)
    }

    pub fn dimensions(&self) -> usize {
        self.all[0].definition().variables.len()
    }

    pub fn names(&self) -> String {
        self.all.iter().map(|view| view.name()).collect::<Vec<_>>().join(", ")
    }
}

/// One row of a step's arguments.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub arguments: &'a [ArrayRef],
    pub row: usize,
}

impl Row<'_> {
    pub fn group(self, view: usize) -> usize {
        self.arguments[view].as_primitive::<Int64Type>().value(self.row) as usize
    }

    pub fn position(self, argument: usize) -> Option<At> {
        position(&self.arguments[argument], self.row)
    }

    fn flag(self, argument: usize) -> bool {
        let flags = self.arguments[argument].as_boolean();
        flags.is_valid(self.row) && flags.value(self.row)
    }

    fn number(self, argument: usize) -> Result<Option<f64>> {
        let numbers = self.arguments[argument].as_primitive::<Float64Type>();
        match numbers.is_valid(self.row).then(|| numbers.value(self.row)) {
            Some(odd) if !odd.is_finite() => Err(Error::invalid(format!("a formula on a model view has {odd} in it"))
                .fix("leave out such rows, and divide by NULLIF(divisor, 0)")),
            number => Ok(number),
        }
    }
}

/// What a [`Formula::Value`] stands for in a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Argument(usize),
    Variable(usize),
    /// By its place among the question's values.
    Value(usize),
}

/// A condition. It has no negation, so that a comparison with null can simply fail.
#[derive(Clone)]
pub enum Rule {
    /// An argument that is true or false.
    Flag(usize),
    /// Against zero.
    Compare(Formula, Relation),
    Variable {
        variable: usize,
        relation: Relation,
        argument: usize,
    },
    All(Vec<Rule>),
    Any(Vec<Rule>),
}

/// A formula for each of some conditions, of which exactly one holds anywhere.
pub type Cases = Vec<(Rule, Formula)>;

pub struct Question {
    pub operands: Vec<Operand>,
    /// Each is a view's place and one of its values. The question is asked where all of them are defined.
    pub values: Vec<(usize, usize)>,
    pub rule: Rule,
    pub cases: Cases,
    /// For each view that has a value which only one side of an OR names.
    pub coverages: Vec<Coverage>,
}

impl Question {
    pub fn check_coverage(&self, views: &Views, row: Row) -> Result<()> {
        self.coverages.iter().try_for_each(|coverage| coverage.check(views, row, self.rule.limits(0, row)))
    }

    pub fn signal(&self, views: &Views, row: Row) -> Result<Signal> {
        self.check_coverage(views, row)?;
        let one = |&(view, value): &(usize, usize)| views.all[view].signal(row.group(view), &[value], &views.context);
        self.values[1..].iter().map(one).try_fold(one(&self.values[0]), Signal::join)
    }

    /// Each formula with the row's numbers in it, and where it applies. There are none if a number is null.
    pub fn cases(&self, dimensions: usize, row: Row) -> Result<Vec<(Formula, Test)>> {
        let mut cases = Vec::new();
        for (rule, formula) in &self.cases {
            let Some(formula) = self.formula(formula, dimensions, row)? else { return Ok(Vec::new()) };
            let tests = [&self.rule, rule].map(|rule| self.test(rule, dimensions, row));
            cases.push((formula, Test::All(tests.into_iter().collect::<Result<_>>()?)));
        }
        Ok(cases)
    }

    /// `None` if an argument is null. In a field's formula, the values are numbered after the variables.
    fn formula(&self, formula: &Formula, dimensions: usize, row: Row) -> Result<Option<Formula>> {
        let fill = |part: &Formula| self.formula(part, dimensions, row);
        Ok(match formula {
            Formula::Value(operand) => match (self.operands[*operand], dimensions) {
                (Operand::Argument(argument), _) => row.number(argument)?.map(Formula::Constant),
                (Operand::Variable(_), 1) => Some(Formula::Variable),
                (Operand::Variable(place), _) | (Operand::Value(place), 1) => Some(Formula::Value(place)),
                (Operand::Value(place), _) => Some(Formula::Value(dimensions + place)),
            },
            Formula::Sum(a, b) => fill(a)?.zip(fill(b)?).map(|(a, b)| a + b),
            Formula::Product(a, b) => fill(a)?.zip(fill(b)?).map(|(a, b)| a * b),
            Formula::Power(base, exponent) => fill(base)?.map(|base| base.power(*exponent)),
            Formula::Constant(_) | Formula::Variable => Some(formula.clone()),
        })
    }

    pub fn test(&self, rule: &Rule, dimensions: usize, row: Row) -> Result<Test> {
        let each = |rules: &[Rule]| rules.iter().map(|rule| self.test(rule, dimensions, row)).collect::<Result<_>>();
        let test = match rule {
            Rule::Flag(argument) => row.flag(*argument).then(Test::always),
            Rule::Compare(formula, relation) => {
                self.formula(formula, dimensions, row)?.map(|formula| Test::Compare(formula, *relation))
            }
            &Rule::Variable { variable, relation, argument } => row.position(argument).map(|at| match dimensions {
                1 => Test::Variable(relation, at),
                _ => {
                    let limit = axis_of(row.arguments[argument].data_type()).number(at);
                    Test::Compare(Formula::Value(variable) - Formula::Constant(limit), relation)
                }
            }),
            Rule::All(rules) => Some(Test::All(each(rules)?)),
            Rule::Any(rules) => Some(Test::Any(each(rules)?)),
        };
        Ok(test.unwrap_or(Test::Any(Vec::new())))
    }
}

/// The least and the greatest position that a variable may have. They are crossed if it can have none.
#[derive(Clone, Copy)]
pub struct Limits(pub At, pub At);

impl Limits {
    pub const OPEN: Self = Self(At::MIN, At::MAX);
    pub const EMPTY: Self = Self(At::MAX, At::MIN);

    pub fn of(relation: Relation, at: At) -> Self {
        match relation {
            Relation::Less | Relation::LessOrEqual => Self(At::MIN, at),
            Relation::Greater | Relation::GreaterOrEqual => Self(at, At::MAX),
            Relation::Equal => Self(at, at),
            Relation::NotEqual => Self::OPEN,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// What to cover of a model with this extent. One that extrapolates goes as far as it is asked to.
    pub fn within(self, extent: Self, extrapolates: bool) -> Self {
        let start = if extrapolates && self.0 != At::MIN { self.0 } else { self.0.max(extent.0) };
        Self(start, if extrapolates && self.1 != At::MAX { self.1 } else { self.1.min(extent.1) })
    }
}

impl Rule {
    pub fn limits(&self, wanted: usize, row: Row) -> Limits {
        match self {
            &Self::Variable { variable, relation, argument } if variable == wanted => {
                row.position(argument).map_or(Limits::EMPTY, |at| Limits::of(relation, at))
            }
            Self::All(rules) => rules.iter().map(|rule| rule.limits(wanted, row)).fold(Limits::OPEN, Limits::and),
            Self::Any(rules) => rules.iter().map(|rule| rule.limits(wanted, row)).fold(Limits::EMPTY, Limits::or),
            Self::Flag(_) | Self::Compare(..) | Self::Variable { .. } => Limits::OPEN,
        }
    }
}
