//! A chain, together with the memory that it was decoded into.

use std::sync::Arc;

use markhive_types::chain::{Chain, Columns, Moves, OwnedColumns, RemoteColumns};

/// The columns of a block that is not stored as it is read.
#[derive(Default)]
pub(super) struct Decoded {
    pub marginals: OwnedColumns,
    pub moves: OwnedColumns,
    pub fetched: Option<Fetched>,
}

/// What else a block needs if its segment is remote.
pub(super) struct Fetched {
    pub encoding: u32,
    pub run_starts: Vec<u16>,
    /// The marginals and the moves, if they are not compressed.
    pub columns: Option<[RemoteColumns; 2]>,
}

impl Decoded {
    pub fn bytes(&self) -> usize {
        let bytes = |OwnedColumns { heads, values }: &_| size_of_val(heads.as_slice()) + size_of_val(values.as_slice());
        let remote = self.fetched.iter().flat_map(|fetched| fetched.columns.iter().flatten()).map(RemoteColumns::bytes);
        size_of::<Self>() + bytes(&self.marginals) + bytes(&self.moves) + remote.sum::<usize>()
    }
}

/// Moves of the same encoding, with these columns.
#[inline]
pub(super) fn with_columns<'a>(moves: Moves<'a>, columns: Columns<'a>) -> Moves<'a> {
    match moves {
        Moves::Explicit(_) => Moves::Explicit(columns),
        Moves::Factored { matrix, .. } => Moves::Factored { matrix, weights: columns },
        Moves::Backward { matrix, .. } => Moves::Backward { matrix, weights: columns },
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
        let [marginals, moves] = match &decoded.fetched {
            Some(Fetched { columns: Some(columns), .. }) => columns.each_ref().map(RemoteColumns::view),
            _ => [decoded.marginals.view(), decoded.moves.view()],
        };
        let run_starts = decoded.fetched.as_ref().map_or(self.chain.run_starts, |fetched| &fetched.run_starts);
        Chain { marginals, moves: with_columns(self.chain.moves, moves), run_starts, ..self.chain.clone() }
    }
}
