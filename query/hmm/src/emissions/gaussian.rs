//! A Gaussian emission's JSON, in either form of covariance.

use std::str::FromStr;

use markhive_types::{Error, Result, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::diagonal::{Diagonal, Normal};
use super::full::{Full, Joint};
use super::{EmissionType, Shared, add_columns, column_names};
use crate::Column;
use crate::column::Domain;
use crate::json::{Field, MEAN, NUMBER, Object, POSITIVE};

/// How far two mirrored correlations may differ, as rounding makes them.
const ASYMMETRY: f64 = 1e-4;

/// Whether the columns of a Gaussian emission may be correlated within a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Covariance {
    Diagonal,
    Full,
}

impl FromStr for Covariance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "diagonal" | "diag" => Ok(Self::Diagonal),
            "full" => Ok(Self::Full),
            _ => Err(Error::invalid(format!("`{text:.60}` is not a form of covariance")).fix("use diagonal or full")),
        }
    }
}

/// An emission with this mean and variance for each column, in every state.
pub fn uncorrelated(columns: Vec<usize>, moments: impl Fn(usize) -> (f64, f64), states: usize) -> Shared {
    let normals = columns.iter().map(|&column| moments(column)).map(|(mean, variance)| Normal::new(mean, variance));
    let states = vec![normals.collect(); states];
    Diagonal::shared(columns, states)
}

/// Each state's covariance is a matrix, or a list of variances. The latter, or `"diagonal": true`, is kept by fitting.
pub fn read(object: &Object, states: usize, columns: &mut Vec<Column>) -> Result<Shared> {
    let columns = add_columns(&object.field("columns")?.list("column", limits::COLUMNS)?, Domain::Any, columns)?;
    let means = object.field("mean")?.each("list", "state", states)?;
    let means = means.iter().map(|mean| mean.numbers("column", columns.len(), &MEAN)).collect::<Result<Vec<_>>>()?;
    let covariances = object.field("covariance")?.each("matrix", "state", states)?;
    let is_marked = object.optional("diagonal")?.map_or(Ok(false), |field| field.parse("true or false"))?;
    let states = means.into_iter().zip(&covariances);
    if is_marked || columns.len() == 1 || !covariances[0].is_list_of_lists() {
        let states = states.map(|(mean, field)| read_normals(&mean, field));
        Ok(Diagonal::shared(columns, states.collect::<Result<_>>()?))
    } else {
        Ok(Full::shared(columns, states.map(|(mean, field)| read_joint(mean, field)).collect::<Result<_>>()?))
    }
}

fn read_normals(mean: &[f64], field: &Field) -> Result<Vec<Normal>> {
    let size = mean.len();
    let variances = if field.is_list_of_lists() {
        let matrix = read_matrix(field, size)?;
        if matrix.iter().filter(|&&entry| entry != 0.0).count() > size {
            return Err(field.error("is not diagonal").fix("remove `diagonal`, or make the other entries 0"));
        }
        matrix.into_iter().step_by(size + 1).collect()
    } else {
        field.numbers("column", size, &POSITIVE)?
    };
    Ok(mean.iter().zip(variances).map(|(&mean, variance)| Normal::new(mean, variance)).collect())
}

fn read_joint(mean: Vec<f64>, field: &Field) -> Result<Joint> {
    let matrix = read_matrix(field, mean.len())?;
    Joint::new(mean, matrix).ok_or_else(|| {
        field.error("is not positive definite").fix("add a little to its diagonal, or drop a column that others imply")
    })
}

/// A symmetric matrix with a positive diagonal, row by row.
fn read_matrix(field: &Field, size: usize) -> Result<Vec<f64>> {
    let mut matrix = Vec::new();
    for (i, row) in field.each("row", "column", size)?.iter().enumerate() {
        matrix.extend(row.numbers("column", size, &NUMBER)?);
        let variance = matrix[i * size + i];
        if variance < POSITIVE.least {
            return Err(row.error(format_args!("has the variance {variance:?}")).fix("give a number above 0"));
        }
        for j in 0..i {
            let (below, above) = (matrix[i * size + j], matrix[j * size + i]);
            if (below - above).abs() > ASYMMETRY * variance.sqrt() * matrix[j * size + j].sqrt() {
                return Err(field.error("is not symmetric").fix(format_args!("make [{i}][{j}] equal [{j}][{i}]")));
            }
            matrix[i * size + j] = above;
        }
    }
    Ok(matrix)
}

pub fn to_json(positions: &[usize], columns: &[Column], mean: Value, covariance: Value) -> Value {
    let columns = column_names(positions, columns);
    json!({"type": EmissionType::Gaussian.name(), "columns": columns, "mean": mean, "covariance": covariance})
}
