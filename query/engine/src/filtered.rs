//! The questions that a filtered stream cannot answer.

use markhive_types::{Error, Result};

use crate::MarkovStream;

/// Refuses what needs one distribution over whole paths. `consequence` ends the sentence that says why.
pub(crate) fn refuse_if_filtered(stream: &MarkovStream, consequence: &str) -> Result<()> {
    let Some(lag) = stream.lag() else { return Ok(()) };
    let name = stream.name();
    let cause = format!("`{name}` is filtered (--lag {lag}): each step rests on different readings, so {consequence}");
    Err(Error::invalid(cause).fix("ask this of a smoothed stream, which `infer` writes without --lag"))
}
