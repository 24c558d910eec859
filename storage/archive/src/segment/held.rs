//! A chain, together with the memory that it was decoded into.

use std::sync::Arc;

use markhive_types::chain::{Chain, Moves, OwnedColumns};

/// The columns of a block that is not stored as it is read.
pub(super) struct Decoded {
    pub marginals: OwnedColumns,
    pub moves: OwnedColumns,
}

impl Decoded {
    pub fn bytes(&self) -> usize {
        let bytes = |OwnedColumns { heads, values }: &_| size_of_val(heads.as_slice()) + size_of_val(values.as_slice());
        size_of::<Self>() + bytes(&self.marginals) + bytes(&self.moves)
    }
}

/// Moves of the same encoding, with these columns.
#[inline]
pub(super) fn with_columns<'a>(moves: Moves<'a>, columns: &'a OwnedColumns) -> Moves<'a> {
    match moves {
        Moves::Explicit(_) => Moves::Explicit(columns.view()),
        Moves::Factored { matrix, .. } => Moves::Factored { matrix, weights: columns.view() },
        Moves::Backward { matrix, .. } => Moves::Backward { matrix, weights: columns.view() },
        Moves::Independent => Moves::Independent,
    }
}

/// Some steps of a block, which stay in memory for as long as this does.
pub struct HeldChain<'a> {
    /// It has no columns if they were decoded.
    pub(super) chain: Chain<'a>,
    pub(super) decoded: Option<Arc<Decoded>>,
}

impl HeldChain<'_> {
    /// Says whether the last step ends its run.
    #[inline]
    #[must_use]
    pub fn closing_run(mut self, closes_run: bool) -> Self {
        self.chain.closes_run = closes_run;
        self
    }

    #[inline]
    pub fn view(&self) -> Chain<'_> {
        let Some(decoded) = &self.decoded else { return self.chain.clone() };
        let moves = with_columns(self.chain.moves, &decoded.moves);
        Chain { marginals: decoded.marginals.view(), moves, ..self.chain.clone() }
    }
}
