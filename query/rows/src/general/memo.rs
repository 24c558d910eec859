//! Remembers dead ends, so that two ways of matching that later conditions cannot tell apart are followed only once.

use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;

use crate::program::Program;
use crate::scene::Route;
use crate::{Scene, Search, Variable, bits};

/// Something that a condition reads.
#[derive(Clone, Copy)]
enum Read {
    Pointer { route: Route, variable: Variable, reads_label: bool },
    Aggregate(usize),
    MatchNumber,
}

#[derive(Clone)]
pub struct Memo {
    /// Each with the positions after which it still matters.
    reads: Vec<(Read, Vec<u64>)>,
    /// By position, word of rows and all that later conditions can see: the rows from which no match can finish. The key
    /// leaves nothing out, so it serves later attempts too.
    dead_ends: FxHashMap<Box<[u64]>, u64>,
    key: Vec<u64>,
    pub bytes: usize,
    /// The last row that it knows anything about.
    pub furthest: usize,
    /// Its cost so far, in steps of the search.
    pub work: u64,
}

impl Memo {
    pub fn new(search: &Search, program: &Program, scene: &Scene) -> Self {
        let variable_at = |position: usize| program.marks[position].variable();
        let mut reads = Vec::new();
        for (variable, needs) in (0..=Variable::MAX).zip(&search.needs) {
            let Some(needs) = needs else { continue };
            let is_reader = |position| variable_at(position) == variable;
            for pointer in &needs.pointers {
                let (route, reads_label) = (scene.routes[*pointer], needs.labels.contains(pointer));
                // A last row is of no interest where another is sure to take its place.
                let is_last_row = route.from_last && route.logical == 0 && !reads_label;
                let replaces = |position| is_last_row && scene.is_in(route.set, variable_at(position));
                reads.push((Read::Pointer { route, variable, reads_label }, program.leading_to(is_reader, replaces)));
            }
            // An aggregate's argument may read the number too.
            let number = (needs.match_number || !needs.aggregates.is_empty()).then_some(Read::MatchNumber);
            let others = needs.aggregates.iter().copied().map(Read::Aggregate).chain(number);
            reads.extend(others.map(|read| (read, program.leading_to(is_reader, |_| false))));
        }
        Self { reads, dead_ends: FxHashMap::default(), key: Vec::new(), bytes: 0, furthest: 0, work: 0 }
    }

    pub fn clear(&mut self) {
        (self.dead_ends, self.bytes, self.furthest) = Default::default();
    }

    /// Whether no match can finish, now that `position` has taken the scene's last row.
    #[inline(never)]
    pub fn is_dead_end(&mut self, position: u32, scene: &Scene, deadline: i64) -> bool {
        self.write_key(position, scene, deadline);
        self.dead_ends.get(self.key.as_slice()).is_some_and(|rows| rows >> (scene.row() % 64) & 1 == 1)
    }

    #[inline(never)]
    pub fn add_dead_end(&mut self, position: u32, scene: &Scene, deadline: i64, context: &Context) -> Result<()> {
        self.write_key(position, scene, deadline);
        self.furthest = self.furthest.max(scene.row());
        let bit = 1 << (scene.row() % 64);
        if let Some(rows) = self.dead_ends.get_mut(self.key.as_slice()) {
            *rows |= bit;
            return Ok(());
        }
        self.dead_ends.insert(self.key.as_slice().into(), bit);
        self.bytes += size_of_val(self.key.as_slice()) + 64;
        self.work += 32;
        context.afford(self.bytes, "the search for the row pattern").map_err(|error| {
            error.fix("raise --memory, or leave fewer ways to label the same rows, with stricter conditions or WITHIN")
        })
    }

    fn write_key(&mut self, position: u32, scene: &Scene, deadline: i64) {
        let key = &mut self.key;
        key.clear();
        key.extend([u64::from(position) << 32 | (scene.row() / 64) as u64, deadline as u64]);
        for (read, _) in self.reads.iter().filter(|(_, matters)| bits::get(matters, position as usize)) {
            match *read {
                Read::Pointer { route, variable, reads_label } => {
                    write_pointer(key, scene, route, variable, reads_label)
                }
                Read::Aggregate(aggregate) => key.extend(scene.aggregate(aggregate)),
                Read::MatchNumber => key.push(scene.number),
            }
        }
        self.work += 2 + key.len() as u64 / 2;
    }
}

/// Writes all of the match so far that can decide what a pointer finds at a later test of `variable`.
fn write_pointer(key: &mut Vec<u64>, scene: &Scene, route: Route, variable: Variable, reads_label: bool) {
    let Route { set, from_last, logical, physical } = route;
    let count = scene.count(set);
    let members = if from_last {
        // The row under test may itself be the last member.
        let wanted = logical.saturating_add(usize::from(!scene.is_in(set, variable)));
        key.push(wanted.min(count) as u64);
        count.saturating_sub(wanted)..count
    } else {
        key.push(logical.saturating_add(1).min(count) as u64);
        logical..logical.saturating_add(1).min(count)
    };
    // Of all the rows, the last few go without saying.
    if set.is_some() || !from_last {
        // With a name of its own for the newest row, neighbouring rows can share a key.
        let name = |row: usize| if row == scene.row() { u64::MAX } else { row as u64 };
        key.extend(members.clone().map(|index| name(scene.member(set, index))));
    }
    if reads_label {
        let label = |row: usize| scene.label_at(row).map_or(u64::MAX, u64::from);
        key.extend(members.map(|index| label(scene.member(set, index).wrapping_add_signed(physical))));
        // Members yet to come may look back at these.
        let recent = &scene.labels[scene.labels.len().saturating_sub(physical.min(0).unsigned_abs())..];
        key.push(recent.len() as u64);
        key.extend(recent.iter().map(|&label| u64::from(label)));
    }
}
