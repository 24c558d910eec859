//! Prepared runs, as fitting reads them.

use std::borrow::Cow;
use std::ops::Range;

use markhive_hmm::Training;
use markhive_types::{Error, Result};

use crate::readings::RunView;

impl Training for RunView<'_> {
    fn labels(&self, steps: Range<usize>) -> Result<Cow<'_, [u32]>> {
        RunView::labels(self, steps)
    }

    fn blame(&self, step: usize, error: Error) -> Error {
        RunView::blame(self, step, error)
    }
}

pub fn borrowed<'a>(runs: &'a [RunView]) -> Vec<&'a dyn Training> {
    runs.iter().map(|run| run as &dyn Training).collect()
}
