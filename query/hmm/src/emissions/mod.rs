//! Emissions: what each state makes the readings say, and how that is estimated from weighted readings.

mod block;
mod categorical;
mod diagonal;
mod estimate;
mod evaluate;
mod full;
mod gaussian;
mod laws;
mod outside;
mod scalar;
mod special;
mod sweep;

use std::collections::HashSet;
use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;

use markhive_types::{Error, Result, limits, quoted_list};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::block::Block;
pub(crate) use self::categorical::{Categorical, SYMBOLS};
pub(crate) use self::estimate::{Estimator, Gatherer, LEAST_COUNT};
pub use self::gaussian::Covariance;
pub(crate) use self::gaussian::uncorrelated;
pub(crate) use self::laws::{Gamma, Poisson, VonMises};
use self::outside::Outside;
pub(crate) use self::scalar::Scalar;
use crate::Column;
use crate::column::Domain;
use crate::json::{Field, Object};

/// The type of an emission that can be fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EmissionType {
    Categorical,
    Gaussian,
    Poisson,
    Gamma,
    VonMises,
}

impl EmissionType {
    pub const ALL: [Self; 5] = [Self::Categorical, Self::Gaussian, Self::Poisson, Self::Gamma, Self::VonMises];

    /// As a model's JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Categorical => "categorical",
            Self::Gaussian => "gaussian",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
            Self::VonMises => "von_mises",
        }
    }

    pub(crate) fn domain(self) -> Domain {
        match self {
            Self::Poisson => Domain::Counts,
            Self::Gamma => Domain::NotNegative,
            _ => Domain::Any,
        }
    }

    fn choices() -> String {
        quoted_list(Self::ALL.map(Self::name))
    }
}

impl FromStr for EmissionType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = |name: &str| name.replace(['_', '-', ' '], "").to_lowercase();
        Self::ALL.into_iter().find(|known| plain(known.name()) == plain(text)).ok_or_else(|| {
            Error::invalid(format!("`{text:.60}` is not a type of emission that can be fitted"))
                .fix(format_args!("the choices are {}", Self::choices()))
        })
    }
}

pub(crate) type Shared = Arc<dyn Emission>;

/// Each state's distribution over some of a model's columns. A missing reading has likelihood 1 in every state.
pub(crate) trait Emission: Debug + Send + Sync {
    /// The log-likelihood of one step, which has a value for each of the model's columns.
    fn log(&self, reading: &[f64], state: usize) -> f64;

    /// Adds the same to each state's line, for a block of steps.
    fn add_logs(&self, readings: &Block, logs: &mut Block);

    fn to_json(&self, columns: &[Column]) -> Value;

    /// How many numbers fitting is free to choose.
    fn parameters(&self) -> usize;

    /// How many sums an estimate needs.
    fn sums(&self) -> usize;

    /// Adds some weighted steps to the sums.
    fn gather(&self, steps: &estimate::Weighted, sums: &mut [f64]);

    /// The likeliest emission of this form, given its sums. A state with no weight stays as it is.
    fn estimate(&self, sums: &[f64], estimator: &mut Estimator) -> Shared;

    /// The state's mean reading in the first column.
    fn mean(&self, state: usize) -> f64;

    /// The emission whose state `i` is this one's `order[i]`.
    fn reordered(&self, order: &[usize]) -> Shared;

    fn as_categorical(&self) -> Option<&Categorical> {
        None
    }

    /// A Gaussian emission in the given form, unless it has that form already.
    fn with_covariance(&self, _: Covariance) -> Option<Shared> {
        None
    }
}

/// A model's emissions, which explain each of its columns once.
#[derive(Clone, Debug)]
pub(crate) struct Emissions {
    pub columns: Arc<[Column]>,
    pub list: Vec<Shared>,
    states: usize,
}

impl Emissions {
    pub fn new(columns: Vec<Column>, list: Vec<Shared>, states: usize) -> Self {
        Self { columns: columns.into(), list, states }
    }

    pub fn from_json(field: &Field, states: usize) -> Result<Self> {
        let mut columns = Vec::new();
        let read = |item: Field| read_emission(&item.object()?, states, &mut columns);
        let list = field.list("emission", limits::COLUMNS)?.into_iter().map(read).collect::<Result<_>>()?;
        let mut seen = HashSet::new();
        if let Some(column) = columns.iter().find(|column| !seen.insert(&column.name)) {
            let cause = format!("has the column `{:.60}` twice", column.name);
            return Err(field.error(cause).fix("give each column one emission"));
        }
        Ok(Self::new(columns, list, states))
    }

    pub fn to_json(&self) -> Value {
        self.list.iter().map(|emission| emission.to_json(&self.columns)).collect()
    }

    /// The same columns, with each emission changed.
    pub fn map(&self, change: impl FnMut(&Shared) -> Shared) -> Self {
        Self { columns: self.columns.clone(), list: self.list.iter().map(change).collect(), states: self.states }
    }
}

/// Reads an emission, and adds its columns to the model's.
fn read_emission(object: &Object, states: usize, columns: &mut Vec<Column>) -> Result<Shared> {
    let field = object.field("type")?;
    let name = field.name()?;
    match name.parse() {
        Ok(EmissionType::Categorical) => Categorical::read(object, states, columns),
        Ok(EmissionType::Gaussian) => gaussian::read(object, states, columns),
        Ok(EmissionType::Poisson) => Scalar::<Poisson>::read(object, states, columns),
        Ok(EmissionType::Gamma) => Scalar::<Gamma>::read(object, states, columns),
        Ok(EmissionType::VonMises) => Scalar::<VonMises>::read(object, states, columns),
        Err(_) if name.eq_ignore_ascii_case(outside::TYPE) => Outside::read(object, states, false, columns),
        Err(_) if name.eq_ignore_ascii_case(outside::LOG_TYPE) => Outside::read(object, states, true, columns),
        Err(_) => Err(field.error(format_args!("is `{name:.60}`, which is not supported")).fix(format_args!(
            "the choices are {}, `{}` and `{}`",
            EmissionType::choices(),
            outside::TYPE,
            outside::LOG_TYPE
        ))),
    }
}

/// Adds columns of numbers, and returns their positions.
fn add_columns(names: &[Field], domain: Domain, columns: &mut Vec<Column>) -> Result<Vec<usize>> {
    let first = columns.len();
    for name in names {
        columns.push(Column::numbers(name.name()?, domain));
    }
    Ok((first..columns.len()).collect())
}

fn column_names(positions: &[usize], columns: &[Column]) -> Value {
    positions.iter().map(|&column| columns[column].name.as_str()).collect()
}

pub(crate) fn in_order<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&position| items[position].clone()).collect()
}
