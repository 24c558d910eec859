//! The form of a new model: an emission for each column, with every state alike and every move allowed.

use std::f64::consts::TAU;

use markhive_types::chain::Matrix;
use markhive_types::{Error, Result, limits, quoted_list};

use super::Fitter;
use crate::emissions::{Categorical, Emissions, Gamma, Poisson, SYMBOLS, Scalar, VonMises, uncorrelated};
use crate::{Column, Covariance, EmissionType, Model};

/// With more Gaussian columns than this, the covariance is diagonal by default.
const FULL_COLUMNS: usize = 10;

/// What one number of a model takes, over the copies that fitting and writing make.
const BYTES_PER_NUMBER: usize = 128;

impl Fitter<'_> {
    /// The type that was asked for, or else the default.
    pub(super) fn emission_type(&self, column: usize) -> EmissionType {
        match self.types.get(column).copied().flatten() {
            _ if self.columns[column].symbols.is_some() => EmissionType::Categorical,
            Some(wanted) => wanted,
            None if self.summaries[column].has_others => EmissionType::Gaussian,
            None => EmissionType::Categorical,
        }
    }

    pub(super) fn columns_of(&self, wanted: EmissionType) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| self.emission_type(column) == wanted).collect()
    }

    /// Also tells the user which emissions it chose.
    pub(super) fn blank(&self, names: Vec<String>, covariance: Option<Covariance>) -> Result<Model> {
        let (states, gaussian) = (names.len(), self.columns_of(EmissionType::Gaussian));
        let is_full = covariance.map_or(gaussian.len() <= FULL_COLUMNS, |form| form == Covariance::Full);
        let columns = (0..self.columns.len()).map(|column| self.checked_column(column)).collect::<Result<Vec<_>>>()?;
        let numbers = columns.iter().map(|column| column.symbols.as_ref().map_or(3, Vec::len)).sum::<usize>()
            + if is_full { gaussian.len().pow(2) } else { 0 };
        self.context.afford(states * (states + numbers) * BYTES_PER_NUMBER, &format!("a model of {states} states"))?;

        let mut list = Vec::new();
        for (column, summary) in self.summaries.iter().enumerate() {
            list.push(match self.emission_type(column) {
                EmissionType::Categorical => {
                    let symbols = columns[column].symbols.as_ref().map_or(0, Vec::len);
                    Categorical::shared(column, vec![uniform(symbols); states])
                }
                EmissionType::Gaussian if column != gaussian[0] => continue,
                EmissionType::Gaussian => {
                    let moments = |column: usize| (self.summaries[column].mean, self.variances[column]);
                    let emission = uncorrelated(gaussian.clone(), moments, states);
                    is_full.then(|| emission.with_covariance(Covariance::Full)).flatten().unwrap_or(emission)
                }
                EmissionType::Poisson => Scalar::shared(column, vec![Poisson { rate: summary.mean.max(1.0) }; states]),
                EmissionType::Gamma => {
                    let zero = if summary.has_zero || self.settings.pseudo_count > 0.0 { 0.5 } else { 0.0 };
                    let scale = if summary.mean.is_normal() { summary.mean } else { 1.0 };
                    Scalar::shared(column, vec![Gamma { shape: 1.0, scale, zero }; states])
                }
                EmissionType::VonMises => {
                    Scalar::shared(column, vec![VonMises { mean: 0.0, concentration: 0.0 }; states])
                }
            });
        }
        self.describe(is_full);
        let matrix = Matrix::from_dense(vec![uniform(states); states]);
        Ok(Model::new(names, uniform(states), matrix, Emissions::new(columns, list, states)))
    }

    /// Numbers that are all 0 or 1 become symbols, and are already their positions.
    fn checked_column(&self, number: usize) -> Result<Column> {
        let (column, summary) = (&self.columns[number], &self.summaries[number]);
        let name = &column.name;
        match column.symbols.as_ref().map_or(summary.count as usize, Vec::len) {
            0 => Err(Error::invalid(format!("`{name:.60}` has no readings")).fix("leave it out of --observe")),
            symbols if column.symbols.is_some() && symbols > SYMBOLS => {
                Err(Error::limit(format!("`{name:.60}` has {symbols} symbols, and the limit is {SYMBOLS}"))
                    .fix("group them, or leave it out of --observe"))
            }
            _ if column.symbols.is_some() || self.emission_type(number) != EmissionType::Categorical => {
                Ok(column.clone())
            }
            _ if summary.has_others => Err(Error::invalid(format!("`{name:.60}` was read as numbers, not as symbols"))
                .fix("give it another type of emission")),
            _ => Ok(Column::new(name.clone(), Some(vec!["0".to_owned(), "1".to_owned()]))),
        }
    }

    fn describe(&self, is_full: bool) {
        let describe = |emission: EmissionType| {
            let columns = self.columns_of(emission);
            let form = match (emission, columns.len()) {
                (_, 0) => return None,
                (EmissionType::Gaussian, 2..) if is_full => " with full covariance",
                (EmissionType::Gaussian, 2..) => " with diagonal covariance",
                _ => "",
            };
            let names = quoted_list(columns.iter().map(|&column| &self.columns[column].name));
            Some(format!("{}{form} for {names}", emission.name()))
        };
        let choices: Vec<_> = EmissionType::ALL.into_iter().filter_map(describe).collect();
        self.context.notice(format_args!("emissions: {}", choices.join("; ")));
        for column in self.columns_of(EmissionType::VonMises).into_iter().filter(|&c| self.variances[c].sqrt() > TAU) {
            let name = &self.columns[column].name;
            self.context.notice(format_args!("`{name:.60}` looks like degrees, but angles are read as radians"));
        }
    }
}

/// Refuses a number of states that no new model can have.
pub fn check_states(states: usize) -> Result<()> {
    if states == 0 {
        return Err(Error::invalid("a model needs at least one state").fix("give --states 2 or more"));
    }
    if states > limits::STATES {
        let cause = format!("there are {states} states, and the limit is {}", limits::STATES);
        return Err(Error::limit(cause).fix("use fewer"));
    }
    Ok(())
}

fn uniform(count: usize) -> Vec<f64> {
    vec![(count as f64).recip(); count]
}
