//! Views of two or more variables. Each value of each group is one field, which is made again whole when it gains rows.

use std::sync::Arc;

use markhive_types::{Context, Error, Result};
use markhive_views::curve::{Interpolation, MAX_FIT_DEGREE};
use markhive_views::field::{Cuts, Field, Interpolator, MAX_VARIABLES, Recipe, Regression};

use super::recipe::Variable;
use super::{Pieces, View, ViewDefinition, ViewModel, mendable};

/// The most terms in a fitted polynomial, whose time grows with their square.
const MOST_TERMS: usize = 126;

impl View {
    /// The model of one value of one group, if it has any readings and the view has several variables.
    pub fn field(&self, group: usize, value: usize) -> Result<Option<Arc<Field>>> {
        let values = self.definition().values.len();
        if let Some(field) = self.held.get(group * values + value) {
            return Ok(Some(field.clone()));
        }
        let bytes = if self.recipe.is_none() { self.field_bytes(group, value)? } else { None };
        let field =
            bytes.map(|bytes| Field::decode(&bytes).map_err(|error| mendable(error, &self.name))).transpose()?;
        Ok(field.map(|field| self.held.offer(group * values + value, values, field)))
    }
}

pub(super) fn check(definition: &ViewDefinition, variables: &[Variable]) -> Result<()> {
    if variables.len() > MAX_VARIABLES {
        return Err(Error::limit(format!("USING has {} variables, and the limit is {MAX_VARIABLES}", variables.len()))
            .fix("move some to FOR EACH"));
    }
    match &definition.model {
        ViewModel::Function { .. } if definition.extrapolate || definition.max_gap.is_some() => {
            Err(Error::invalid("a function of several variables takes neither EXTRAPOLATE nor MAX GAP")
                .fix("give its whole range with BETWEEN"))
        }
        ViewModel::Function { formulas, parameters, .. } => {
            let degrees = [vec![1; variables.len()], vec![0; parameters.len()]].concat();
            formulas.iter().try_for_each(|formula| formula.degree(&degrees).map(drop))
        }
        _ => recipe(definition, variables).map(drop),
    }
}

/// How many numbers stand for a row: its variables and a value, or the ends of a function's box and its parameters.
pub(super) fn row_width(definition: &ViewDefinition) -> usize {
    match &definition.model {
        ViewModel::Function { parameters, between, .. } => 2 * between.len() + parameters.len(),
        _ => definition.variables.len() + 1,
    }
}

/// The bytes of one value's field, from a column for each of a row's numbers.
pub(super) fn fit(
    definition: &ViewDefinition,
    variables: &[Variable],
    value: usize,
    columns: &[Vec<f64>],
    context: &Context,
) -> Result<Vec<u8>> {
    let count = variables.len();
    match &definition.model {
        ViewModel::Function { formulas, .. } => Field::given(count, &formulas[value], columns, context),
        _ => recipe(definition, variables)?.fit(&columns[..count], &columns[count], context),
    }
}

fn recipe(definition: &ViewDefinition, variables: &[Variable]) -> Result<Recipe> {
    match definition.model {
        ViewModel::Interpolate(kind) => interpolator(definition, kind, variables).map(Recipe::Interpolate),
        ViewModel::Fit { degree, ref pieces, robust } if definition.max_gap.is_none() => {
            let terms = || (1..=variables.len()).fold(1, |terms, count| terms * (degree + count) / count);
            if degree > MAX_FIT_DEGREE || terms() > MOST_TERMS {
                return Err(Error::limit(format!("DEGREE {degree} is too high for {} variables", variables.len()))
                    .fix("use a lower degree, with PIECES or MAX ERROR"));
            }
            // The hull is taken in the first two, so a time there would let the fit reach beyond the places with readings.
            let second_number = (0..variables.len()).filter(|&place| variables[place] == Variable::Number).nth(1);
            if !definition.extrapolate && second_number.is_some_and(|place| place > 1) {
                return Err(Error::invalid("a fit's first two variables are its space, and one of them is a time")
                    .fix("put the time last, as in USING x, y, time"));
            }
            let cuts = cuts(pieces, variables)?;
            Ok(Recipe::Fit(Regression { degree, cuts, robust, extrapolates: definition.extrapolate }))
        }
        _ => Err(Error::invalid("a fit in several variables takes no MAX GAP")
            .fix("use PIECES: a piece with no readings has no values")),
    }
}

fn interpolator(definition: &ViewDefinition, kind: Interpolation, variables: &[Variable]) -> Result<Interpolator> {
    if variables != [Variable::Number, Variable::Number] {
        return Err(Error::invalid("INTERPOLATE takes one variable, or two that are numbers in the same unit")
            .fix("use FIT, or put the time in FOR EACH"));
    }
    if !matches!(kind, Interpolation::Linear | Interpolation::Nearest) {
        return Err(Error::invalid("in two variables, METHOD is linear or nearest").fix("use FIT for a smooth surface"));
    }
    let max_gap = definition.max_gap.as_ref().map(|text| variables[0].length(text, "MAX GAP")).transpose()?;
    if max_gap.is_some() && definition.extrapolate {
        return Err(Error::invalid("in two variables, a view cannot have both MAX GAP and EXTRAPOLATE").fix("drop one"));
    }
    Ok(Interpolator { is_nearest: kind == Interpolation::Nearest, max_gap, extrapolates: definition.extrapolate })
}

fn cuts(pieces: &Pieces, variables: &[Variable]) -> Result<Cuts> {
    match pieces {
        Pieces::One => Ok(Cuts::None),
        Pieces::Every(widths) if widths.len() == 1 || widths.len() == variables.len() => {
            let widths = variables.iter().zip(widths.iter().cycle());
            widths.map(|(variable, text)| variable.length(text, "PIECES")).collect::<Result<_>>().map(Cuts::Every)
        }
        Pieces::Every(_) | Pieces::At(_) => {
            Err(Error::invalid("in several variables, PIECES takes a width for each, or one for all")
                .fix("write, for example, PIECES (10, 5)"))
        }
        Pieces::MaxError(bound) => super::recipe::error_bound(*bound).map(Cuts::MaxError),
    }
}
