//! Entities: their names, which may come from a file's path, and their order.

use std::path::Path;

use markhive_archive::sort::Order;
use markhive_files::entity_in_path;
use markhive_types::{Context, Names, Result};
use regex_lite::Regex;

use super::Record;

/// Numbered names, held within the memory budget.
#[derive(Default)]
pub struct BoundedNames {
    pub names: Names,
    bytes: usize,
}

impl BoundedNames {
    /// About what a name costs in lists and tables, apart from its text.
    const OVERHEAD: usize = 128;

    pub fn intern(&mut self, name: &str, what: &str, context: &Context) -> Result<u32> {
        if let Some(number) = self.names.number(name) {
            return Ok(number);
        }
        self.bytes += 2 * name.len() + Self::OVERHEAD;
        context.afford(self.bytes, what)?;
        Ok(self.names.intern(name))
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names.list()[number as usize]
    }
}

/// The entities met so far. They order records by name, bytewise, and then by time.
#[derive(Default)]
pub struct Entities {
    pub known: BoundedNames,
    in_order: Vec<u32>,
    ranks: Vec<u32>,
}

impl Order<Record> for Entities {
    type Key = (u32, i64);

    fn refresh(&mut self) {
        let names = self.known.names.list();
        self.in_order.extend(self.ranks.len() as u32..names.len() as u32);
        self.in_order.sort_by_key(|&number| &names[number as usize]);
        self.ranks.resize(names.len(), 0);
        for (rank, &number) in (0..).zip(&self.in_order) {
            self.ranks[number as usize] = rank;
        }
    }

    #[inline]
    fn key(&self, record: &Record) -> Self::Key {
        (self.ranks[record.entity as usize], record.time)
    }
}

/// The entity of a file with no entity column: what `pattern` finds in its path, or else its bare name.
pub fn name_from_path(path: &Path, pattern: Option<&Regex>) -> Result<String> {
    if let Some(pattern) = pattern {
        return entity_in_path(path, pattern);
    }
    if path == Path::new("-") {
        return Ok("stdin".to_owned());
    }
    let compressed =
        path.extension().is_some_and(|end| ["gz", "zst", "zstd"].iter().any(|known| end.eq_ignore_ascii_case(known)));
    let plain = if compressed { path.with_extension("") } else { path.to_owned() };
    Ok(plain.file_stem().unwrap_or_default().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_paths() {
        let name = |path: &str, pattern: Option<&str>| {
            name_from_path(Path::new(path), pattern.map(|text| Regex::new(text).unwrap()).as_ref())
        };
        assert_eq!(name("in/night.01.csv.gz", None).unwrap(), "night.01");
        assert_eq!(name("in/p07/scores.npy", Some(r"p\d+")).unwrap(), "p07");
        assert_eq!(name("in/p07/scores.npy", Some(r"p(\d+)")).unwrap(), "07");
        assert!(name("in/scores.npy", Some(r"p\d+")).unwrap_err().to_string().contains("finds no name"));
    }

    #[test]
    fn later_names_take_their_place_in_bytewise_order() {
        let mut entities = Entities::default();
        for name in ["9", "b", "10", "B", "007"] {
            entities.known.intern(name, "names", &Context::default()).unwrap();
            entities.refresh();
        }
        assert_eq!(entities.ranks, [2, 4, 1, 3, 0]);
    }
}
