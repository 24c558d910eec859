//! Views of two or more variables.

use markhive_types::{Context, Error, Result};

use super::ViewDefinition;

pub(super) fn check(_: &ViewDefinition) -> Result<()> {
    Err(Error::invalid("a view can have only one variable"))
}

pub(super) fn fit(definition: &ViewDefinition, _: &[Vec<f64>], _: &[f64], _: &Context) -> Result<Vec<u8>> {
    check(definition).map(|()| Vec::new())
}
