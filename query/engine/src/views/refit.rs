//! Fits one curve, and keeps those of its old blocks that the new readings leave as they were.

use markhive_archive::Scratch;
use markhive_types::{Context, Error, Result};
use markhive_views::curve::{At, Carry, Outline, Queue, Reading, Recipe, Taken};

use super::blocks::Blocks;
use super::directory::{Directory, Head, blank_outline};
use super::source::Source;
use super::{ViewDefinition, field};

/// What has become of one curve's readings.
pub(super) struct Change {
    /// No new reading is before this.
    least: At,
    /// The first old block that may change, and the position from which readings are needed.
    first: usize,
    from: At,
    /// The readings that each block from there on has now. A curve with no blocks has one count.
    counts: Vec<u64>,
}

impl Change {
    pub fn new(old: &[Head], least: At) -> Self {
        let first = old.iter().position(|head| head.reach >= least.0).unwrap_or(0);
        let from = if first == 0 { At::MIN } else { At(old[first].start) };
        Self { least, first, from, counts: vec![0; (old.len() - first).max(1)] }
    }

    /// The time of the earliest old row that is needed.
    pub fn since(&self, old: &[Head]) -> i64 {
        old[self.first..].iter().map(|head| head.since).min().unwrap_or(i64::MAX)
    }

    /// Counts the reading, if it is needed.
    #[inline]
    pub fn count(&mut self, old: &[Head], at: At) -> bool {
        if at >= self.from {
            self.counts[old[self.first..].partition_point(|head| head.start <= at.0).saturating_sub(1)] += 1;
        }
        at >= self.from
    }

    pub fn readings(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The blocks that have seen no new reading. Readings are only ever added, so counts tell which have one.
    fn untouched(&self, old: &[Head]) -> Vec<usize> {
        let (mut untouched, mut next_new) = (Vec::new(), None);
        for (number, head) in old.iter().enumerate().skip(self.first).rev() {
            if head.readings != self.counts[number - self.first] {
                next_new = Some(head.start.max(self.least.0));
            } else if next_new.is_none_or(|new| head.reach < new) {
                untouched.push(number);
            }
        }
        untouched.reverse();
        untouched
    }
}

pub(super) struct Refitter<'a> {
    pub definition: &'a ViewDefinition,
    pub source: &'a Source,
    pub old: &'a Directory,
    pub blocks: &'a Blocks,
    pub scratch: &'a Scratch,
    pub context: &'a Context,
}

impl Refitter<'_> {
    /// All of the curve's blocks. `more` adds some of the readings that `change` has counted, or none at their end.
    pub fn refit(
        &self,
        curve: usize,
        change: &Change,
        more: &mut dyn FnMut(&mut Vec<Reading>) -> Result<()>,
    ) -> Result<Vec<(Head, Outline)>> {
        let range = self.old.blocks(curve);
        let (old, outlines) = (&self.old.heads[range.clone()], &self.old.outlines[range]);
        let kept = |number: usize| (old[number], outlines[number].clone());
        let carry_of = |number: usize| Carry::of_block(&self.blocks.read(&old[number].place)?).ok_or_else(damaged);
        let untouched = change.untouched(old);
        let mut refill = |held: &mut Vec<Reading>| {
            // A robust fit takes several times its readings' room.
            self.context.afford(4 * size_of_val(&held[..]), "one piece of the view, with its readings,")?;
            let before = held.len();
            more(held).and_then(|()| self.context.progress((held.len() - before) as u64))
        };
        let mut queue = Queue::new(&mut refill);
        let Some(recipe) = &self.source.recipe else {
            let blocks = if untouched.is_empty() { self.fit_field(curve, &mut queue)? } else { Some(kept(0)) };
            return Ok(Vec::from_iter(blocks));
        };
        let mut blocks: Vec<_> = (0..change.first).map(kept).collect();
        let mut carry = if change.first == 0 { Carry::default() } else { carry_of(change.first)? };
        while let Some(Reading { at, .. }) = queue.glance(0)? {
            let later = untouched.partition_point(|&number| old[number].start <= at.0);
            match untouched[..later].last() {
                Some(&number) if old[number].start == at.0 && carry_of(number)? == carry => {
                    blocks.push(kept(number));
                    queue.skip(old[number].readings)?;
                    if number + 1 < old.len() {
                        carry = carry_of(number + 1)?;
                    }
                }
                _ => {
                    let stop = untouched.get(later).map_or(At::MAX, |&number| At(old[number].start));
                    blocks.push(self.fit_block(recipe, &mut queue, &mut carry, at, stop)?);
                }
            }
        }
        Ok(blocks)
    }

    fn fit_block(
        &self,
        recipe: &Recipe,
        queue: &mut Queue,
        carry: &mut Carry,
        start: At,
        stop: At,
    ) -> Result<(Head, Outline)> {
        let bytes = recipe.fit_block(queue, carry, stop)?;
        let outline = recipe.decode(&bytes).ok_or_else(damaged)?.outline(recipe.axis);
        Ok((self.head(&bytes, start, queue.end_block())?, outline))
    }

    fn fit_field(&self, curve: usize, queue: &mut Queue) -> Result<Option<(Head, Outline)>> {
        let mut columns = vec![Vec::new(); field::row_width(self.definition)];
        for column in (0..columns.len()).cycle() {
            let Some(reading) = queue.get(0)? else { break };
            columns[column].push(reading.value);
            queue.take(1);
            self.context.afford(size_of_val(&columns[0][..]) * columns.len(), "one group of the view")?;
        }
        if columns[0].is_empty() {
            return Ok(None);
        }
        let value = curve % self.source.values;
        let bytes = field::fit(self.definition, &self.source.variables, value, &columns, self.context)?;
        Ok(Some((self.head(&bytes, At(0), queue.end_block())?, blank_outline())))
    }

    fn head(&self, bytes: &[u8], start: At, Taken { readings, since, reach }: Taken) -> Result<Head> {
        let place = self.blocks.add(bytes, self.scratch, self.context.memory() / 16)?;
        Ok(Head { place, start: start.0, reach: reach.0, since, readings })
    }
}

fn damaged() -> Error {
    Error::damaged("a view's block")
}
