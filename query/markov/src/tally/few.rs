//! A step among few pairs: every pair has a row, so that hardly a branch depends on the data.

use fearless_simd::Simd;
use markhive_automata::Table;
use markhive_types::chain::StateId;

use super::Pair;
use super::bands::Bands;
use crate::Layer;

const MOST_LETTERS: usize = 8;
const MOST_PAIRS: usize = 32;
/// In a wider window, leaving out the impossible moves repays its branches.
const NARROW: usize = 32;

/// Here a pair's state is a letter.
#[derive(Clone)]
pub struct Few {
    /// For each pair, the row and the letter of each pair that leads to it.
    sources: Vec<Vec<(u8, u8)>>,
    /// The last layer's letters.
    letters: [StateId; MOST_LETTERS],
    /// Room for the rows that lead to one pair, with their probabilities.
    taken: [(usize, f64); MOST_PAIRS],
}

impl Few {
    /// Also gives every pair that the table can reach, unless they are too many.
    pub fn new(table: &Table) -> Option<(Self, Vec<Pair>)> {
        if table.letters() > MOST_LETTERS {
            return None;
        }
        let after = |node| (0..table.letters() as u32).map(move |letter| Pair::after(table, node, letter as _, letter));
        let mut pairs: Vec<Pair> = after(table.start()).chain(after(table.midway())).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let (mut sources, mut row) = (vec![Vec::new(); pairs.len()], 0);
        while let Some(&from) = pairs.get(row) {
            for to in after(from.node) {
                let found = pairs.iter().position(|&pair| pair == to).unwrap_or(pairs.len());
                if found == pairs.len() {
                    pairs.push(to);
                    sources.push(Vec::new());
                }
                sources[found].push((row as u8, from.state as u8));
            }
            if pairs.len() > MOST_PAIRS {
                return None;
            }
            row += 1;
        }
        Some((Self { sources, letters: [StateId::MAX; MOST_LETTERS], taken: Default::default() }, pairs))
    }

    /// Whether each of the layer's states has a letter of its own. In a join they may share one.
    #[inline]
    pub fn suits(layer: Layer) -> bool {
        layer.letters.iter().fold(0u32, |seen, letter| seen | 1 << letter).count_ones() as usize == layer.letters.len()
    }

    #[inline]
    pub fn remember(&mut self, layer: Layer) {
        self.letters = std::array::from_fn(|position| layer.letters.get(position).copied().unwrap_or(StateId::MAX));
    }

    /// Where a letter was in the last layer.
    pub fn position(&self, letter: u32) -> Option<usize> {
        self.letters.iter().position(|&own| u32::from(own) == letter)
    }

    /// Returns the mass that leaves the window.
    #[inline(always)]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        table: &Table,
        pairs: &[Pair],
        layer: Layer,
        from: &Bands,
        to: &mut Bands,
    ) -> f64 {
        let previous = self.letters;
        self.remember(layer);
        let mut into = [[0.0; MOST_LETTERS]; MOST_LETTERS];
        for edge in layer.edges {
            let (from, to) =
                (previous[edge.from as usize % MOST_LETTERS], self.letters[edge.to as usize % MOST_LETTERS]);
            into[usize::from(to) % MOST_LETTERS][usize::from(from) % MOST_LETTERS] = edge.p;
        }
        to.follow(from, pairs.len());
        let mut spilled = 0.0;
        for (row, (pair, sources)) in pairs.iter().zip(&self.sources).enumerate() {
            let (into, accepts) = (&into[pair.state as usize % MOST_LETTERS], table.accepts(pair.node, layer.ends_run));
            let terms =
                sources.iter().map(|&(row, letter)| (usize::from(row), into[usize::from(letter) % MOST_LETTERS]));
            spilled += if from.width() <= NARROW {
                to.gather(simd, row, accepts, from, terms)
            } else {
                let mut count = 0;
                for term in terms {
                    self.taken[count % MOST_PAIRS] = term;
                    count += usize::from(term.1 > 0.0);
                }
                to.gather(simd, row, accepts, from, self.taken[..count].iter().copied())
            };
        }
        spilled
    }
}
