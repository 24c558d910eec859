//! Lists of names: numbering them, and pointing a user to the right one.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

/// Distinct names, numbered in the order in which they were first seen.
#[derive(Clone, Debug, Default)]
pub struct Names {
    list: Vec<String>,
    numbers: FxHashMap<String, u32>,
}

impl Names {
    /// The name's number, which is new if the name is.
    pub fn intern(&mut self, name: &str) -> u32 {
        self.number(name).unwrap_or_else(|| {
            let number = self.list.len() as u32;
            self.list.push(name.to_owned());
            self.numbers.insert(name.to_owned(), number);
            number
        })
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    pub fn list(&self) -> &[String] {
        &self.list
    }

    /// The `headings`, with each that differs from just one of these names by letter case alone spelled as that name.
    /// A name that is itself among the headings stands for no other.
    pub fn respell(&self, headings: &[String]) -> Vec<String> {
        let taken: Self = headings.iter().collect();
        let mut free = FxHashMap::default();
        for name in self.list.iter().filter(|name| taken.number(name).is_none()) {
            free.entry(name.to_lowercase()).and_modify(|only| *only = None).or_insert(Some(name));
        }
        let respell = |heading: &String| match self.number(heading) {
            Some(_) => heading.clone(),
            None => free.remove(&heading.to_lowercase()).flatten().unwrap_or(heading).clone(),
        };
        headings.iter().map(respell).collect()
    }

    /// The first two names that a reader could take for one.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let mut seen = FxHashMap::default();
        self.list.iter().find_map(|name| {
            let plain: String = name.trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect();
            seen.insert(plain, name.as_str()).map(|earlier| [earlier, name.as_str()])
        })
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut all = Self::default();
        for name in names {
            all.intern(name.as_ref());
        }
        all
    }
}

/// The first few names, each in backticks.
pub fn quoted_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(12).map(|name| format!("`{:.60}`", name.as_ref())).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// What to tell a user who asked for `wanted`: the nearest known name, or else the choices.
pub fn suggestion<S: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    // Long names are cut, since an edit distance is quadratic.
    let fold = |name: &str| format!("{name:.64}").to_lowercase();
    let wanted = fold(wanted);
    let distances = known.iter().map(|name| (strsim::osa_distance(&wanted, &fold(name.as_ref())), name.as_ref()));
    match distances.min_by_key(|&(distance, _)| distance) {
        Some((distance, name)) if 2 * distance <= wanted.chars().count() => format!("did you mean `{name}`?"),
        _ => format!("the choices are {}", quoted_list(known)),
    }
}
