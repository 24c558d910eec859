//! What a model view is made of. Expressions are kept as SQL, and bound to the source whenever it is read.

use std::sync::Arc;

use markhive_types::Result;
use markhive_views::curve::{Formula, Interpolation};
use markhive_windows::Expr;
use serde::{Deserialize, Serialize};

use crate::EventStream;

/// Binds the text of an SQL expression to the columns of a view's source.
pub type Binder<'a> = &'a dyn Fn(&str, &EventStream) -> Result<Arc<dyn Expr>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewDefinition {
    /// The statement that made the view.
    pub sql: String,
    /// An event stream or a stored table.
    pub source: String,
    /// Which of its rows to use.
    pub filter: Option<String>,
    /// There is a model for each combination of their values.
    pub keys: Vec<Term>,
    /// One for a curve, and more for a field.
    pub variables: Vec<Term>,
    /// Each has a model of its own.
    pub values: Vec<Term>,
    pub model: ViewModel,
    /// The longest distance between readings that is bridged, as a duration or a number.
    pub max_gap: Option<String>,
    pub extrapolate: bool,
}

/// A column of a view, and the expression on the source that gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    pub name: String,
    pub sql: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ViewModel {
    Interpolate(Interpolation),
    Fit {
        degree: usize,
        pieces: Pieces,
        robust: bool,
    },
    /// Each row gives a piece. The expressions of the view's variable and values are not used.
    Function {
        /// One for each value. [`Formula::Value`] stands for a parameter, after the variables if there are several.
        formulas: Vec<Formula>,
        parameters: Vec<String>,
        /// The expressions for the piece's two ends, in each variable.
        between: Vec<(String, String)>,
    },
}

/// Where a fit's pieces end. Widths and places are durations and times if the variable is a time, and else numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pieces {
    One,
    /// A width for each variable, or one for all.
    Every(Vec<String>),
    At(Vec<String>),
    /// Wherever it takes to stay this near every reading.
    MaxError(f64),
}
