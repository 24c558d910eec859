//! What has occurred, when, and of which rows.

use serde::{Deserialize, Serialize};

/// A time, and a place among all that happens at that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub time: i64,
    pub turn: u64,
}

impl Moment {
    /// The turn of relative timers. No row may have it.
    pub const TIMERS: u64 = u64::MAX;
}

/// A row or a tick that an occurrence is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    /// The leaf that took the row, or the periodic node that ticked.
    pub node: u32,
    /// The caller's number for a row, which must rise with its arrival. For a tick, its time.
    pub value: i64,
}

impl Part {
    /// The value of a sample that had not occurred by its tick.
    pub const MISSING: i64 = i64::MIN;
}

/// Most that wait have one or two, and need no allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Parts {
    One(Part),
    Two([Part; 2]),
    Many(Vec<Part>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Occurrence {
    pub start: Moment,
    pub end: Moment,
    parts: Parts,
}

impl Occurrence {
    #[inline]
    pub fn of(part: Part, start: Moment, end: Moment) -> Self {
        Self { start, end, parts: Parts::One(part) }
    }

    #[inline]
    pub(super) fn joining(start: Moment, end: Moment, pieces: &[&[Part]]) -> Self {
        let parts = match *pieces {
            [&[first], [], &[second]] | [&[first], &[second]] => Parts::Two([first, second]),
            _ => Parts::Many(pieces.concat()),
        };
        Self { start, end, parts }
    }

    /// Has each of the parts once, in order of arrival.
    pub(super) fn union(start: Moment, end: Moment, mut parts: Vec<Part>) -> Self {
        parts.sort_unstable();
        parts.dedup();
        Self { start, end, parts: Parts::Many(parts) }
    }

    #[inline]
    pub fn parts(&self) -> &[Part] {
        match &self.parts {
            Parts::One(part) => std::slice::from_ref(part),
            Parts::Two(parts) => parts,
            Parts::Many(parts) => parts,
        }
    }

    #[inline]
    fn parts_mut(&mut self) -> &mut [Part] {
        match &mut self.parts {
            Parts::One(part) => std::slice::from_mut(part),
            Parts::Two(parts) => parts,
            Parts::Many(parts) => parts,
        }
    }
}

/// An occurrence that later ones may be paired with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub occurrence: Occurrence,
    /// Counts all that have begun to wait, so it orders them the same way whatever their keys' numbers.
    pub serial: u64,
    pub collected: Option<Box<Collected>>,
}

/// What an open window has seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Collected {
    pub gathered: Vec<Part>,
    pub sample: Option<Vec<Part>>,
}

impl Waiting {
    #[inline]
    pub fn gathered(&self) -> &[Part] {
        self.collected.as_ref().map_or(&[], |collected| &collected.gathered)
    }

    pub fn sample(&self) -> Option<&[Part]> {
        self.collected.as_ref()?.sample.as_deref()
    }

    /// Leaves out missing samples.
    #[inline]
    pub fn each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        let mut each =
            |parts: &mut [Part]| parts.iter_mut().filter(|part| part.value != Part::MISSING).for_each(&mut *visit);
        each(self.occurrence.parts_mut());
        if let Some(collected) = &mut self.collected {
            each(&mut collected.gathered);
            each(collected.sample.as_deref_mut().unwrap_or_default());
        }
    }

    /// With its timer, and room to spare in its queue.
    #[inline]
    pub fn bytes(&self) -> usize {
        2 * size_of::<Self>() + size_of_val(self.occurrence.parts()) + size_of_val(self.gathered())
    }
}
