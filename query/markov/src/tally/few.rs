//! A step among few pairs: every pair has a row, so that hardly a branch depends on the data.

use fearless_simd::Simd;
use markhive_automata::Table;
use markhive_types::chain::StateId;

use super::Pair;
use super::bands::Bands;
use crate::Layer;

const MOST_LETTERS: usize = 8;
const MOST_MOVES: usize = MOST_LETTERS * MOST_LETTERS;
const MOST_PAIRS: usize = 32;

/// How a pair's row is made.
#[derive(Clone)]
struct Row {
    /// The row of each pair that leads to it, and the number of that move among all those between letters.
    sources: Vec<(u8, u8)>,
    /// Inside a run, and at its end.
    accepts: [bool; 2],
}

/// Here a pair's state is a letter.
#[derive(Clone)]
pub struct Few {
    rows: Vec<Row>,
    /// The last layer's letters.
    letters: [StateId; MOST_LETTERS],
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
                sources[found].push((row as u8, (from.state * table.letters() as u32 + to.state) as u8));
            }
            if pairs.len() > MOST_PAIRS {
                return None;
            }
            row += 1;
        }
        let row = |(pair, sources): (&Pair, _)| Row {
            sources,
            accepts: [false, true].map(|ends| table.accepts(pair.node, ends)),
        };
        Some((
            Self { rows: pairs.iter().zip(sources).map(row).collect(), letters: [StateId::MAX; MOST_LETTERS] },
            pairs,
        ))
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
    pub fn step<S: Simd>(&mut self, simd: S, table: &Table, layer: Layer, from: &Bands, to: &mut Bands) -> f64 {
        let (previous, letters) = (self.letters, table.letters());
        self.remember(layer);
        let mut moves = [0.0; MOST_MOVES];
        if layer.edges.len() == letters * letters && previous == self.letters && previous.is_sorted() {
            // Every move is listed, and so is in its place.
            moves.iter_mut().zip(layer.edges).for_each(|(p, edge)| *p = edge.p);
        } else {
            for edge in layer.edges {
                let (from, to) =
                    (previous[edge.from as usize % MOST_LETTERS], self.letters[edge.to as usize % MOST_LETTERS]);
                moves[(usize::from(from) * letters + usize::from(to)) % MOST_MOVES] = edge.p;
            }
        }
        let term = |&(row, way): &(u8, u8)| (usize::from(row), moves[usize::from(way) % MOST_MOVES]);
        let rows = self.rows.iter().map(|row| (row.accepts[usize::from(layer.ends_run)], row.sources.iter().map(term)));
        to.gather(simd, from, rows)
    }
}
