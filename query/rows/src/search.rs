//! What to look for.

use crate::{RowPattern, Variable, Variables};

/// Where the search goes on after a match. After an empty one, that is always the next row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum Skip {
    PastLastRow,
    ToNextRow,
    /// With the name that errors give it.
    ToFirst(Variables, String),
    ToLast(Variables, String),
}

/// A row, found from a match. `PREV(FIRST(A.x, 1), 2)` is `{ A, from_last: false, logical: 1, physical: -2 }`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub struct Pointer {
    pub variables: Variables,
    pub from_last: bool,
    /// How many of these variables' rows to pass over.
    pub logical: usize,
    /// How many rows of the partition to move on from there.
    pub physical: isize,
}

/// What a variable's condition reads beyond its bitmap. It must read nothing else, since two ways of matching that
/// agree on all this are merged.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Indices into [`Search::pointers`].
    pub pointers: Vec<usize>,
    /// Those of `pointers` at whose row it also reads the label, as `PREV(CLASSIFIER())` does.
    pub labels: Vec<usize>,
    /// Indices into [`Search::aggregates`].
    pub aggregates: Vec<usize>,
    pub match_number: bool,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub pattern: RowPattern,
    /// How many primary variables there are.
    pub variables: usize,
    pub skip: Skip,
    pub pointers: Vec<Pointer>,
    /// For each aggregate in a condition, the variables whose rows it takes.
    pub aggregates: Vec<Variables>,
    /// By variable. `None` if the bitmap is the whole condition.
    pub needs: Vec<Option<Needs>>,
    /// Whether windows will come with a [`crate::Within`].
    pub within: bool,
    /// No row passes both bitmaps. A variable that excludes itself never passes.
    pub excludes: Vec<(Variable, Variable)>,
    /// A row that passes the first bitmap passes the second.
    pub implies: Vec<(Variable, Variable)>,
}

impl Search {
    /// Whether the bitmaps alone decide what matches.
    pub fn is_row_local(&self) -> bool {
        !self.within && self.needs.iter().all(Option::is_none)
    }
}
