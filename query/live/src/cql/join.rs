//! A join of two relations that change.
//!
//! It first lists what each change does to the pairs with equal keys, then tests all the new pairs at once, and then
//! goes through the list. Within a step rows leave before others enter, so no pair both comes and goes in one.

use std::collections::VecDeque;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;
use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::changes::{Changes, Move, NONE, Tags, entry, of_step, passing};
use super::held::Held;
use super::leg::{side_by_side, without_nulls};
use super::query::{Join, evaluate, key_table};
use crate::{KeyTable, NO_KEY};

const LEFT: usize = 0;
const RIGHT: usize = 1;
/// About what a pair costs while it is being made.
const PAIR_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
struct Side {
    rows: Held,
    /// Each tag's key.
    keys: Vec<u32>,
    /// Each key's tags, oldest first.
    buckets: Vec<VecDeque<u32>>,
}

/// Rows are named by their tags. `row` is the left one's number among those held.
enum Effect {
    Meet {
        left: u32,
        right: u32,
        row: u32,
    },
    /// It has no `row` if it is the left one that leaves.
    Part {
        left: u32,
        right: u32,
        row: Option<u32>,
    },
    LeftEnters {
        left: u32,
        row: u32,
    },
    LeftLeaves(u32),
    StepEnds,
}

/// A left row of a left join.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Outer {
    matches: u32,
    /// The tag of the joined row that it has when it has no match.
    padded: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Joiner {
    keys: KeyTable,
    sides: [Side; 2],
    /// The tag of each pair that matched, unless no later stage cares when it leaves.
    pairs: Option<FxHashMap<(u32, u32), u32>>,
    outers: Vec<Outer>,
    tags: Tags,
    /// For each power of two, how many buckets have at least so many rows.
    widths: [u32; 32],
}

/// The effects of some steps, and the two rows of each meeting.
#[derive(Default)]
struct Effects {
    list: Vec<Effect>,
    met: [Vec<u32>; 2],
    idle_keys: Vec<u32>,
}

impl Joiner {
    pub fn new(join: &Join, schemas: [&SchemaRef; 2], needs_tags: bool) -> Result<Self> {
        let side = |schema: &SchemaRef| Side { rows: Held::new(schema.clone()), keys: Vec::new(), buckets: Vec::new() };
        let (keys, pairs) = (key_table(&join.keys[LEFT])?, (needs_tags || join.is_left).then(FxHashMap::default));
        Ok(Self { keys, sides: schemas.map(side), pairs, outers: Vec::new(), tags: Tags::default(), widths: [0; 32] })
    }

    pub fn apply(&mut self, join: &Join, inputs: [Changes; 2], steps: u32, context: &Context) -> Result<Changes> {
        let effects = self.effects(join, &inputs, steps, context)?;
        let rights = self.sides[RIGHT].rows.gather(&effects.met[RIGHT])?;
        let joined =
            |lefts: &[u32], places| side_by_side(join, &self.sides[LEFT].rows.gather(lefts)?, &rights, &places);
        let mut matched = None;
        if !join.on.is_empty() {
            let pairs = joined(&effects.met[LEFT], (0..rights.num_rows() as u32).collect())?;
            matched = passing(pairs, &join.on)?.1;
        }
        let (moves, lefts, places) = self.play(join, effects.list, matched);
        let rows: RecordBatch = side_by_side(join, &self.sides[LEFT].rows.gather(&lefts)?, &rights, &places)?;
        for key in effects.idle_keys {
            if self.sides.iter().all(|side| side.buckets[key as usize].is_empty()) {
                self.sides.iter_mut().for_each(|side| side.buckets[key as usize] = VecDeque::new());
                self.keys.free(key);
            }
        }
        self.sides.iter_mut().try_for_each(|side| side.rows.tidy())?;
        Changes { moves, rows }.filter(&join.filters)
    }

    fn effects(&mut self, join: &Join, inputs: &[Changes; 2], steps: u32, context: &Context) -> Result<Effects> {
        let mut effects = Effects::default();
        let mut entering = Vec::new();
        for (side, Changes { rows, .. }) in inputs.iter().enumerate() {
            let values = evaluate(&join.keys[side], rows)?;
            let ids = self.keys.ids(&values, rows.num_rows())?;
            let usable = without_nulls(ids.clone(), &values);
            effects.idle_keys.extend(ids.iter().zip(&usable).filter(|(id, usable)| id != usable).map(|(id, _)| id));
            entering.push((self.sides[side].rows.push(rows)?..).zip(usable));
        }
        self.sides.iter_mut().for_each(|side| side.buckets.resize_with(self.keys.slots(), VecDeque::new));
        let mut rest = [&inputs[LEFT].moves[..], &inputs[RIGHT].moves[..]];
        for step in 0..steps {
            let moves = rest.each_mut().map(|rest| of_step(rest, step));
            for (side, enters) in [(LEFT, false), (RIGHT, false), (RIGHT, true), (LEFT, true)] {
                for change in moves[side].iter().filter(|change| change.enters == enters) {
                    match enters.then(|| entering[side].next()).flatten() {
                        Some((row, key)) => self.enter(side, change.tag, row, key, &mut effects),
                        None => self.leave(side, change.tag, &mut effects),
                    }
                    context.afford(effects.list.len() * PAIR_BYTES, "one step of the join")?;
                }
            }
            effects.list.push(Effect::StepEnds);
        }
        Ok(effects)
    }

    fn enter(&mut self, side: usize, tag: u32, row: u32, key: u32, effects: &mut Effects) {
        let own = &mut self.sides[side];
        own.rows.put(tag, row);
        *entry(&mut own.keys, tag, NO_KEY) = key;
        if side == LEFT {
            effects.list.push(Effect::LeftEnters { left: tag, row });
        }
        let Some(bucket) = own.buckets.get_mut(key as usize) else { return };
        bucket.push_back(tag);
        self.widths[bucket.len().ilog2() as usize] += u32::from(bucket.len().is_power_of_two());
        let other = &self.sides[1 - side];
        for &partner in &other.buckets[key as usize] {
            let partner_row = other.rows.row(partner);
            effects.met[side].push(row);
            effects.met[1 - side].push(partner_row);
            effects.list.push(match side {
                LEFT => Effect::Meet { left: tag, right: partner, row },
                _ => Effect::Meet { left: partner, right: tag, row: partner_row },
            });
        }
    }

    fn leave(&mut self, side: usize, tag: u32, effects: &mut Effects) {
        let own = &mut self.sides[side];
        if own.rows.take(tag).is_none() {
            return;
        }
        let key = own.keys[tag as usize];
        if let Some(bucket) = own.buckets.get_mut(key as usize) {
            self.widths[bucket.len().ilog2() as usize] -= u32::from(bucket.len().is_power_of_two());
            bucket.iter().position(|&member| member == tag).map(|place| bucket.remove(place));
            effects.idle_keys.extend(bucket.is_empty().then_some(key));
            let other = &self.sides[1 - side];
            let part = |&partner: &u32| match side {
                LEFT => Effect::Part { left: tag, right: partner, row: None },
                _ => Effect::Part { left: partner, right: tag, row: Some(other.rows.row(partner)) },
            };
            if self.pairs.is_some() {
                effects.list.extend(other.buckets[key as usize].iter().map(part));
            }
        }
        if side == LEFT {
            effects.list.push(Effect::LeftLeaves(tag));
        }
    }

    /// Given which meetings matched, if not all, this gives the moves, and for each that enters its left row and its
    /// meeting.
    fn play(
        &mut self,
        join: &Join,
        effects: Vec<Effect>,
        matched: Option<Vec<u32>>,
    ) -> (Vec<Move>, Vec<u32>, UInt32Array) {
        let (mut moves, mut lefts, mut meetings) = (Vec::new(), Vec::new(), Vec::new());
        let mut matched = matched.map(|matched| matched.into_iter().peekable());
        let (mut step, mut meeting, mut touched) = (0, 0, Vec::new());
        let Self { pairs, outers, tags, .. } = self;
        for effect in effects {
            let mut leave = |tags: &mut Tags, tag| {
                tags.give_back(tag);
                moves.push(Move { step, tag, enters: false });
            };
            match effect {
                Effect::Meet { left, right, row } => {
                    if matched.as_mut().is_none_or(|matched| matched.next_if_eq(&meeting).is_some()) {
                        let tag =
                            pairs.as_mut().map_or(NONE, |pairs| *pairs.entry((left, right)).or_insert(tags.take()));
                        moves.push(Move { step, tag, enters: true });
                        lefts.push(row);
                        meetings.push(Some(meeting));
                        if join.is_left {
                            outers[left as usize].matches += 1;
                            touched.push((left, row));
                        }
                    }
                    meeting += 1;
                }
                Effect::Part { left, right, row } => {
                    let Some(tag) = pairs.as_mut().and_then(|pairs| pairs.remove(&(left, right))) else { continue };
                    leave(tags, tag);
                    if let Some(row) = row.filter(|_| join.is_left) {
                        outers[left as usize].matches -= 1;
                        touched.push((left, row));
                    }
                }
                Effect::LeftEnters { left, row } if join.is_left => {
                    *entry(outers, left, Outer::default()) = Outer::default();
                    touched.push((left, row));
                }
                Effect::LeftLeaves(left) if join.is_left => {
                    outers[left as usize].padded.into_iter().for_each(|tag| leave(tags, tag));
                }
                Effect::LeftEnters { .. } | Effect::LeftLeaves(_) => {}
                Effect::StepEnds => {
                    for (left, row) in touched.drain(..) {
                        let Outer { matches, padded } = &mut outers[left as usize];
                        if *matches == 0 && padded.is_none() {
                            moves.push(Move { step, tag: *padded.insert(tags.take()), enters: true });
                            lefts.push(row);
                            meetings.push(None);
                        } else if let Some(tag) = padded.take_if(|_| *matches > 0) {
                            tags.give_back(tag);
                            moves.push(Move { step, tag, enters: false });
                        }
                    }
                    step += 1;
                }
            }
        }
        (moves, lefts, meetings.into())
    }

    /// More than the rows that share any key on one side.
    pub fn widest(&self) -> usize {
        1 << self.widths.iter().take_while(|&&count| count > 0).count()
    }

    pub fn bytes(&self) -> usize {
        let side = |side: &Side| side.rows.bytes() + 24 * side.keys.len() + 48 * side.buckets.len();
        self.keys.bytes() + self.sides.iter().map(side).sum::<usize>() + 24 * self.tags.made()
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        (self.pairs, self.outers, self.tags, self.widths) = (saved.pairs, saved.outers, saved.tags, saved.widths);
        for (side, saved) in self.sides.iter_mut().zip(saved.sides) {
            (side.keys, side.buckets) = (saved.keys, saved.buckets);
            side.rows.restore(saved.rows)?;
        }
        self.keys.restore(saved.keys)
    }
}
