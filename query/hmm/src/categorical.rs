//! A categorical emission: each state's distribution over the symbols of one column.

use std::array;
use std::collections::HashMap;
use std::hash::Hash;

use markhive_markov::{LANES, Lanes};
use markhive_types::chain::StateId;
use markhive_types::{Names, Result};

use crate::json::Object;

/// A symbol's position in its emission's list.
pub type Symbol = u16;

/// No reading. It has likelihood 1 in every state.
pub const MISSING: Symbol = Symbol::MAX;

/// Beyond this, different whole numbers can be the same `f64`.
const EXACT_NUMBERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// What each state makes one column of readings say.
#[derive(Clone, Debug)]
pub struct Categorical {
    column: String,
    symbols: Names,
    /// Other spellings. `None` marks one that several symbols share.
    by_number: HashMap<u64, Option<Symbol>>,
    by_lowercase: HashMap<String, Option<Symbol>>,
    /// By symbol, then by group of states.
    likelihoods: Vec<Vec<Lanes>>,
}

impl Categorical {
    pub(crate) fn from_json(emission: &Object, states: usize) -> Result<Self> {
        let column = emission.field("column")?.name()?;
        let symbols = emission.field("symbols")?.names("symbol", MISSING.into())?;
        let count = symbols.list().len();
        let rows = emission.field("p")?.rows(states, "symbol", count)?;
        let lanes = |rows: &[Vec<f64>], symbol| array::from_fn(|lane| rows.get(lane).map_or(0.0, |row| row[symbol]));
        Ok(Self {
            column,
            by_number: spellings(&symbols, number),
            by_lowercase: spellings(&symbols, |text| Some(text.to_lowercase())),
            likelihoods: (0..count)
                .map(|symbol| rows.chunks(LANES).map(|rows| lanes(rows, symbol)).collect())
                .collect(),
            symbols,
        })
    }

    /// The column of readings that this emission explains.
    pub fn column(&self) -> &str {
        &self.column
    }

    pub fn symbols(&self) -> &[String] {
        self.symbols.list()
    }

    /// The symbol with exactly this text, else the only one that is the same number (`1.0` is `1`),
    /// else the only one that differs just in letter case.
    pub fn symbol(&self, text: &str) -> Option<Symbol> {
        let exact = self.symbols.number(text).map(|symbol| symbol as Symbol);
        exact
            .or_else(|| *self.by_number.get(&number(text)?)?)
            .or_else(|| *self.by_lowercase.get(&text.to_lowercase())?)
    }

    #[inline]
    pub(crate) fn likelihood(&self, symbol: Symbol, state: StateId) -> f64 {
        self.likelihoods(symbol, usize::from(state) / LANES)[usize::from(state) % LANES]
    }

    #[inline]
    pub(crate) fn likelihoods(&self, symbol: Symbol, group: usize) -> Lanes {
        if symbol == MISSING { [1.0; LANES] } else { self.likelihoods[usize::from(symbol)][group] }
    }
}

fn number(text: &str) -> Option<u64> {
    // Adding zero turns -0 into 0.
    text.parse().ok().filter(|number: &f64| number.abs() < EXACT_NUMBERS).map(|number| (number + 0.0).to_bits())
}

fn spellings<K: Eq + Hash>(symbols: &Names, spell: impl Fn(&str) -> Option<K>) -> HashMap<K, Option<Symbol>> {
    let mut found = HashMap::new();
    for (symbol, text) in (0..MISSING).zip(symbols.list()) {
        if let Some(spelling) = spell(text) {
            found.entry(spelling).and_modify(|shared| *shared = None).or_insert(Some(symbol));
        }
    }
    found
}
