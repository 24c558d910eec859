//! A backward pass that finds, for each row, the positions that can take it and still finish a match.
//!
//! It goes by the bitmaps alone, and hopes for the best past a window's open end. A walk that takes the first live
//! choice at each row therefore never has to turn back, unless a condition has more to it than its bitmap.

mod sets;

use std::ops::Range;

use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;

use self::sets::{DEAD, END, OPEN, Sets};
use crate::program::Program;
use crate::{Search, Variables, Window, bits};

/// With up to this many variables, a row's bits index a table. With more they are hashed.
const TABLED_VARIABLES: usize = 6;
const UNKNOWN: u32 = u32::MAX;
/// An automaton that has grown past this is begun again at the next window.
const KEPT_BYTES: usize = 4 << 20;

/// Each bit of a byte, moved to a byte of its own.
const SPREAD: [u64; 256] = {
    let (mut table, mut at) = ([0; 256], 0);
    while at < 256 * 8 {
        table[at / 8] |= (((at / 8) as u64 >> (at % 8)) & 1) << (at % 8 * 8);
        at += 1;
    }
    table
};

#[derive(Clone)]
pub struct Liveness {
    sets: Sets,
    /// How often the sets have been numbered afresh.
    pub generation: u64,
    /// A state is a set's number shifted left by this much, so that adding a row's bits to it indexes `table`.
    shift: usize,
    table: Vec<u32>,
    /// By a state and then a row's bits.
    hashed: FxHashMap<Box<[u64]>, u32>,
    /// The variables that can take a match's first row. `None` if a match can be empty.
    openers: Option<Variables>,
    closers: Variables,
    /// How many words past its first a match can reach.
    reach: usize,
    /// By row.
    states: Vec<u32>,
    /// The rows at which a match may start.
    pub starts: Vec<u64>,
    /// By word, whether a match may hold any of its rows.
    is_in_reach: Vec<bool>,
    pub rows_read: u64,
}

impl Liveness {
    pub fn new(program: &Program, search: &Search) -> Self {
        let entries = [program.entry(false), program.entry(true)];
        let openers = entries.iter().flat_map(|&entry| program.choices_of(entry)).map(|choice| choice.mark.variable());
        let closers = program.marks.iter().zip(&program.nodes).filter(|(_, node)| node.accepts);
        Self {
            sets: Sets::new(program, search.variables),
            generation: 0,
            shift: if search.variables <= TABLED_VARIABLES { search.variables } else { 0 },
            table: Vec::new(),
            hashed: FxHashMap::default(),
            openers: entries.iter().all(|&entry| !program.nodes[entry].accepts).then(|| openers.collect()),
            closers: closers.map(|(mark, _)| mark.variable()).collect(),
            reach: search.pattern.longest().map_or(usize::MAX, |rows| rows.div_ceil(64)),
            states: Vec::new(),
            starts: Vec::new(),
            is_in_reach: Vec::new(),
            rows_read: 0,
        }
    }

    /// How many sets there are.
    pub fn count(&self) -> usize {
        self.sets.count()
    }

    /// The number of each row's set.
    #[inline]
    pub fn sets_at(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let shift = self.shift;
        self.states[rows].iter().map(move |&state| state as usize >> shift)
    }

    #[inline]
    pub fn set_at(&self, row: usize) -> usize {
        self.states[row] as usize >> self.shift
    }

    #[inline]
    pub fn has(&self, set: usize, position: u32) -> bool {
        bits::get(&self.sets.all, set * self.sets.words * 64 + position as usize)
    }

    /// Reads the rows from `first` on.
    pub fn load(&mut self, window: &Window, first: usize, context: &Context) -> Result<()> {
        if self.bytes() > KEPT_BYTES {
            self.sets.clear();
            (self.table, self.hashed) = Default::default();
            self.generation += 1;
        }
        self.table.resize(self.sets.count() << self.shift, UNKNOWN);
        context.afford(window.rows * size_of::<u32>(), "an unfinished match of the row pattern")?;
        self.states.resize(window.rows, 0);
        self.find_starts(window, first);
        for partition in window.partitions_from(first) {
            let mut state = (if partition.has_end { END } else { OPEN } as u32) << self.shift;
            for (word, rows) in bits::by_word(partition.rows.start.max(first)..partition.horizon).rev() {
                let is_dead = state as usize == DEAD && any_of(&self.closers, window, word) == 0;
                if is_dead || !self.is_in_reach[word] {
                    state = DEAD as u32;
                    self.states[rows].fill(state);
                    continue;
                }
                self.rows_read += rows.len() as u64;
                state = if window.bitmaps.len() <= TABLED_VARIABLES {
                    self.read_by_table(window, rows, state, context)?
                } else {
                    self.read_by_hash(window, rows, state, context)?
                };
            }
        }
        Ok(())
    }

    fn find_starts(&mut self, window: &Window, first: usize) {
        let words = window.rows.div_ceil(64);
        self.starts.resize(words, 0);
        self.is_in_reach.resize(words, false);
        let mut reached = 0;
        for word in first / 64..words {
            self.starts[word] = self.openers.as_ref().map_or(u64::MAX, |openers| any_of(openers, window, word));
            if self.starts[word] != 0 {
                reached = (word + 1).saturating_add(self.reach);
            }
            self.is_in_reach[word] = word < reached;
        }
    }

    /// Reads rows of one word, last first.
    fn read_by_table(&mut self, window: &Window, rows: Range<usize>, mut state: u32, context: &Context) -> Result<u32> {
        let mut eights = [0u64; 8];
        for (variable, bitmap) in window.bitmaps.iter().enumerate() {
            for (eight, byte) in eights.iter_mut().zip(bitmap[rows.start / 64].to_le_bytes()) {
                *eight |= SPREAD[usize::from(byte)] << variable;
            }
        }
        let classes = eights.map(u64::to_le_bytes);
        let mut classes = &classes.as_flattened()[rows.start % 64..][..rows.len()];
        loop {
            let (table, mut unread) = (self.table.as_slice(), classes.len());
            for (slot, &class) in self.states[rows.start..][..unread].iter_mut().zip(classes).rev() {
                let next = table[state as usize + usize::from(class)];
                if next == UNKNOWN {
                    break;
                }
                (state, *slot) = (next, next);
                unread -= 1;
            }
            classes = &classes[..unread];
            let Some(&class) = classes.last() else { return Ok(state) };
            let next = self.learn(state, bits::ones(class.into()), context)?;
            self.table.resize(self.sets.count() << self.shift, UNKNOWN);
            self.table[state as usize + usize::from(class)] = next;
        }
    }

    fn read_by_hash(&mut self, window: &Window, rows: Range<usize>, mut state: u32, context: &Context) -> Result<u32> {
        let width = 1 + window.bitmaps.len().div_ceil(64);
        let mut keys = vec![0; 64 * width];
        for (variable, bitmap) in window.bitmaps.iter().enumerate() {
            bits::ones(bitmap[rows.start / 64]).for_each(|row| bits::set(&mut keys[row * width + 1..], variable));
        }
        for row in rows.rev() {
            let key = &mut keys[row % 64 * width..][..width];
            key[0] = state.into();
            state = if let Some(&next) = self.hashed.get(&*key) {
                next
            } else {
                let passed = (0..window.bitmaps.len()).filter(|&variable| bits::get(&key[1..], variable));
                let next = self.learn(state, passed, context)?;
                // Rows may differ without end while the sets stay few.
                if self.hashed.len() * (width * size_of::<u64>() + 64) < KEPT_BYTES {
                    self.hashed.insert((&*key).into(), next);
                }
                next
            };
            self.states[row] = state;
        }
        Ok(state)
    }

    #[cold]
    fn learn(&mut self, state: u32, passed: impl Iterator<Item = usize>, context: &Context) -> Result<u32> {
        let set = self.sets.before(state as usize >> self.shift, passed, context)?;
        context.afford(self.bytes(), "the row pattern's automaton")?;
        Ok((set << self.shift) as u32)
    }

    fn bytes(&self) -> usize {
        self.sets.bytes() + size_of_val(self.table.as_slice())
    }
}

/// The rows of one word that pass any of these variables' bitmaps.
fn any_of(variables: &Variables, window: &Window, word: usize) -> u64 {
    variables.iter().fold(0, |any, variable| any | window.bitmaps[usize::from(variable)][word])
}
