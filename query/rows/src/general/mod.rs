//! The search that can do everything: depth first, in order of preference, along live positions only.

mod effort;
mod guide;
mod live;
mod memo;

use std::sync::Arc;

use markhive_types::{Context, Error, Result};

use self::effort::Effort;
use self::guide::Guide;
use self::memo::Memo;
use crate::liveness::Liveness;
use crate::matcher::Cursor;
use crate::program::Program;
use crate::window::Partition;
use crate::{Aggregate, Expr, Matches, Scene, Search, Skip, Window, bits, required_variables};

pub use live::{Decision, Future, LiveMatcher, Standing};

/// The output is full once overlapping matches have this many rows, and more than the window.
const FULL: usize = 1 << 16;

enum Outcome {
    Matched,
    Failed,
    /// It needs rows that are not here yet.
    Paused,
}

#[derive(Clone)]
pub struct General {
    program: Arc<Program>,
    context: Context,
    skip: Skip,
    scene: Scene,
    /// The choice that took each row of the attempt. It names no rows, so a paused attempt survives a shift.
    path: Vec<u32>,
    /// The memory that each row of an attempt takes.
    row_bytes: usize,
    memo: Memo,
    effort: Effort,
    /// With a time limit: each variable that a match needs, and the next row that passes its bitmap.
    required: Vec<(usize, Option<usize>)>,
    pub tests: u64,
}

impl General {
    pub fn new(search: &Search, program: Arc<Program>, context: &Context) -> Self {
        let scene = Scene::new(search);
        Self {
            context: context.clone(),
            skip: search.skip.clone(),
            path: Vec::new(),
            row_bytes: size_of::<u32>() + scene.bytes_per_row(),
            memo: Memo::new(search, &program, &scene),
            scene,
            effort: Effort::default(),
            required: required_variables(&search.pattern).iter().map(|variable| (variable.into(), None)).collect(),
            program,
            tests: 0,
        }
    }

    /// Drops all that names a row or an aggregate's state.
    pub fn forget(&mut self, aggregates: &mut impl Aggregate) {
        self.memo.clear();
        aggregates.forget();
    }

    /// Says whether it stopped because the output is full.
    pub fn run(
        &mut self,
        window: &Window,
        liveness: &Liveness,
        partition: &Partition,
        cursor: &mut Cursor,
        (expr, aggregates): (&mut impl Expr, &mut impl Aggregate),
        found: &mut Matches,
    ) -> Result<bool> {
        self.enter(partition);
        while let Some(start) = bits::first_in(&liveness.starts, cursor.row..partition.horizon) {
            cursor.row = start;
            if found.marks.len() > FULL.max(window.rows) {
                return Ok(true);
            }
            let outcome = if self.is_out_of_time(window, start, partition) {
                Outcome::Failed
            } else {
                self.scene.begin(start, cursor.number, aggregates);
                self.attempt(window, liveness, partition, expr, aggregates)?
            };
            match outcome {
                Outcome::Paused => return Ok(false),
                Outcome::Failed => cursor.row += 1,
                Outcome::Matched => {
                    self.record(start, found);
                    *cursor = Cursor { row: start + self.rows_to_skip()?, number: cursor.number + 1 };
                }
            }
            self.path.clear();
            self.tend_memo(cursor.row, aggregates);
        }
        cursor.row = partition.horizon;
        Ok(false)
    }

    #[inline]
    fn enter(&mut self, partition: &Partition) {
        self.scene.partition = partition.rows.clone();
        self.required.iter_mut().for_each(|(_, next)| *next = None);
    }

    /// Adds the attempt that has just matched.
    #[inline]
    fn record(&self, start: usize, found: &mut Matches) {
        found.begin(start);
        found.marks.extend(self.path.iter().map(|&choice| self.program.choices[choice as usize].mark));
    }

    /// Whether a variable that every match needs has no row in time.
    #[inline]
    fn is_out_of_time(&mut self, window: &Window, start: usize, partition: &Partition) -> bool {
        let Some(within) = window.within else { return false };
        self.required.iter_mut().any(|(variable, next)| {
            let find = || bits::first_in(window.bitmaps[*variable], start..partition.horizon);
            let row = next.filter(|&row| row >= start).or_else(find).unwrap_or(partition.horizon - 1);
            *next = Some(row);
            within.keys[row] > within.deadlines[start]
        })
    }

    #[inline]
    fn attempt(
        &mut self,
        window: &Window,
        guide: &impl Guide,
        partition: &Partition,
        expr: &mut impl Expr,
        aggregates: &mut impl Aggregate,
    ) -> Result<Outcome> {
        let Self { program, context, scene, path, row_bytes, memo, effort, tests, .. } = self;
        let (nodes, choices) = (program.nodes.as_slice(), program.choices.as_slice());
        let entry = &nodes[program.entry(partition.has_start && scene.start == partition.rows.start)];
        let node_after = |path: &[u32]| path.last().map_or(entry, |&at| &nodes[choices[at as usize].position as usize]);
        let deadline = window.within.map_or(0, |within| within.deadlines[scene.start]);
        let is_in_time = |row: usize| window.within.is_none_or(|within| within.keys[row] <= deadline);
        let step_back = |scene: &mut Scene, effort: &mut Effort, memo: &Memo| {
            scene.pop();
            if effort.step_back() { context.check_cancelled().and_then(|()| effort.review(memo.work)) } else { Ok(()) }
        };
        effort.begin_attempt();
        // A paused attempt goes on from where it stood.
        for &choice in path.iter() {
            scene.push(choices[choice as usize].mark.variable(), aggregates)?;
        }
        let mut node = node_after(path);
        let mut untried = node.choices.start;
        'rows: loop {
            let row = scene.start + path.len();
            if row == partition.horizon {
                guide.reach_end(row, node);
                if !partition.has_end && !node.is_final() {
                    return Ok(Outcome::Paused);
                }
                if node.accepts_at_end {
                    return Ok(Outcome::Matched);
                }
            } else {
                let set = guide.reach(row, node);
                let candidates = if is_in_time(row) { untried..node.choices.end } else { 0..0 };
                for at in candidates {
                    let choice = choices[at as usize];
                    if !guide.allows(set, choice) {
                        continue;
                    }
                    scene.push(choice.mark.variable(), aggregates)?;
                    *tests += u64::from(choice.has_needs || window.within.is_some());
                    if !choice.has_needs || expr.holds(choice.mark.variable(), scene, aggregates)? {
                        if !(effort.uses_memo && memo.is_dead_end(choice.position, scene, deadline)) {
                            if path.len() == path.capacity() {
                                context.afford(path.len() * *row_bytes, "an unfinished match of the row pattern")?;
                            }
                            path.push(at);
                            node = &nodes[choice.position as usize];
                            untried = node.choices.start;
                            continue 'rows;
                        }
                        effort.note_saving();
                    }
                    step_back(scene, effort, memo)?;
                }
                if node.accepts {
                    return Ok(Outcome::Matched);
                }
            }
            let Some(failed) = path.pop() else { return Ok(Outcome::Failed) };
            if effort.uses_memo {
                memo.add_dead_end(choices[failed as usize].position, scene, deadline, context)?;
            }
            step_back(scene, effort, memo)?;
            (node, untried) = (node_after(path), failed + 1);
        }
    }

    /// Keeps the memo for the next attempt only while it may pay.
    #[inline]
    fn tend_memo(&mut self, next_start: usize, aggregates: &mut impl Aggregate) {
        if !self.effort.uses_memo {
            aggregates.forget();
        } else if self.effort.is_memo_fruitless() || next_start > self.memo.furthest {
            self.effort.rest_memo();
            self.forget(aggregates);
        } else if self.memo.bytes > self.context.memory() / 8 {
            self.forget(aggregates);
        }
    }

    /// How far the next attempt starts from the match in the scene.
    #[inline]
    fn rows_to_skip(&self) -> Result<usize> {
        let mut labels = self.scene.labels.iter();
        let (target, which, name) = match &self.skip {
            _ if labels.len() == 0 => return Ok(1),
            Skip::ToNextRow => return Ok(1),
            Skip::PastLastRow => return Ok(labels.len()),
            Skip::ToFirst(variables, name) => (labels.position(|&label| variables.contains(label)), "FIRST", name),
            Skip::ToLast(variables, name) => (labels.rposition(|&label| variables.contains(label)), "LAST", name),
        };
        let (cause, fix) = match target {
            Some(rows @ 1..) => return Ok(rows),
            Some(_) => ("that is the match's first row, so the search would start there again", "SKIP TO NEXT ROW"),
            None => ("a match gave it no row", "a variable that every match holds"),
        };
        Err(Error::invalid(format!("AFTER MATCH SKIP TO {which} {name} failed: {cause}")).fix(format!("use {fix}")))
    }
}
