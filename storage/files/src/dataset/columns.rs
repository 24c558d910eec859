//! Unites the columns of many files by name.

use markhive_types::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::reader::{Key, check_width};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<Key>", into = "Vec<Key>")]
pub struct Columns {
    keys: Vec<Key>,
    exact: FxHashMap<Key, usize>,
    /// The first column with each name in lower case.
    folded: FxHashMap<Key, usize>,
}

impl Columns {
    /// The column for each of a file's keys: the one so named, or else one so named in any case that is still free.
    pub(crate) fn place(&self, keys: &[Key]) -> Vec<Option<usize>> {
        let keys = distinct(keys);
        let mut taken: FxHashSet<_> = keys.iter().filter_map(|key| self.exact.get(key)).collect();
        let place =
            |key| self.exact.get(key).or_else(|| self.folded.get(&fold(key)).filter(|&it| taken.insert(it))).copied();
        keys.iter().map(place).collect()
    }

    /// As [`Columns::place`], adding those that are new.
    pub(crate) fn unite(&mut self, keys: &[Key]) -> Result<Vec<usize>> {
        let places = self.place(keys).into_iter().zip(distinct(keys)).map(|(place, key)| {
            place.unwrap_or_else(|| {
                self.folded.entry(fold(&key)).or_insert(self.keys.len());
                self.exact.insert(key.clone(), self.keys.len());
                self.keys.push(key);
                self.keys.len() - 1
            })
        });
        let places = places.collect();
        check_width(self.keys.len()).map(|()| places)
    }

    /// A name for each column, other than `reserved`. A record's own keys have first pick, before those around it.
    pub fn names(&self, reserved: Option<&str>) -> Vec<String> {
        let is_reserved = |name: &str| reserved.is_some_and(|reserved| reserved.eq_ignore_ascii_case(name));
        let keeps_name = |key: &Key| key.level == 0 && !is_reserved(&key.name);
        let kept = self.keys.iter().filter(|key| keeps_name(key)).map(|key| key.name.as_str());
        let mut taken: FxHashSet<_> = kept.chain(reserved).map(str::to_lowercase).collect();
        let name = |key: &Key| {
            if keeps_name(key) { key.name.clone() } else { first_free(&key.name, |it| taken.insert(it.to_lowercase())) }
        };
        self.keys.iter().map(name).collect()
    }
}

impl From<Columns> for Vec<Key> {
    fn from(columns: Columns) -> Self {
        columns.keys
    }
}

impl TryFrom<Vec<Key>> for Columns {
    type Error = Error;

    fn try_from(keys: Vec<Key>) -> Result<Self> {
        let mut columns = Self::default();
        columns.unite(&keys).map(|_| columns)
    }
}

fn fold(key: &Key) -> Key {
    Key { name: key.name.to_lowercase(), level: key.level }
}

/// The first of `name`, `name_2`, `name_3`... that can be claimed.
fn first_free(name: &str, mut claim: impl FnMut(&str) -> bool) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 1);
    while !claim(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

/// Names the unnamed, and numbers the repeats.
fn distinct(keys: &[Key]) -> Vec<Key> {
    let (mut taken, mut met): (FxHashSet<Key>, _) = (keys.iter().cloned().collect(), FxHashSet::default());
    let rename = |(number, key): (usize, &Key)| {
        if !key.name.is_empty() && met.insert(key.clone()) {
            return key.clone();
        }
        let (name, level) = (if key.name.is_empty() { format!("column{number}") } else { key.name.clone() }, key.level);
        Key { name: first_free(&name, |name| taken.insert(Key { name: name.to_owned(), level })), level }
    };
    (1..).zip(keys).map(rename).collect()
}
