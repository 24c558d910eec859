//! Decides what an append infers: where new readings meet stored ones, and how many stored steps they change.

use std::ops::Range;

use markhive_hmm::{Belief, Model, Run, unchanged_steps};
use markhive_types::{Context, Error, Result};

use super::filtering::settled_steps;
use super::note::{Fingerprint, Note};
use super::stored::StoredSteps;
use super::task::{Task, chunks};
use crate::input::too_early;
use crate::readings::Prepared;
use crate::stream::{MarkovStream, Method};
use crate::write::Replaced;

pub(super) struct Appending<'a> {
    pub stream: &'a MarkovStream,
    pub readings: &'a Prepared,
    pub model: &'a Model,
    pub fingerprint: Fingerprint,
    pub method: Method,
    pub context: &'a Context,
}

/// A stored run, and what it is to become.
struct Revision<'a> {
    old: StoredSteps<'a>,
    new: Task<'a>,
    /// How many steps the two begin with alike.
    common: usize,
}

impl<'a> Appending<'a> {
    /// What to infer, and which stored steps that replaces.
    pub fn plan(&self) -> Result<(Vec<Task<'a>>, Replaced)> {
        let (mut tasks, mut replaced, mut end) = (Vec::new(), Replaced::default(), 0);
        for runs in self.readings.runs().chunk_by(|a, b| a.entity == b.entity) {
            self.context.check_cancelled()?;
            let mut later = end..end + runs.len();
            end = later.end;
            if let Some(entity) = self.stream.find_entity(&runs[0].entity)
                && let Some(revision) = self.meet(entity, &mut later)?
            {
                let (task, steps) = self.cut(entity, revision)?;
                replaced.insert(task.entity().into(), steps);
                tasks.push(task);
            }
            tasks.extend(later.map(|run| Task::whole(self.readings, run)));
        }
        Ok((tasks, replaced))
    }

    /// Finds the first stored run that changes. Leaves in `runs` those of the entity that come after it.
    fn meet(&self, entity: usize, runs: &mut Range<usize>) -> Result<Option<Revision<'a>>> {
        let (steps, tail) = (self.stream.entity_steps(entity), self.stream.tail(entity)?);
        let first = Task::whole(self.readings, runs.start);
        let time = first.time(0)?;
        if self.readings.runs()[runs.start].follows_stored {
            runs.start += 1;
            let old = self.run_at(steps.end - 1);
            // A grid gives its last steps again.
            let common = (self.stream.first_at_or_after(old.position(0)..steps.end, time)? - old.position(0)) as usize;
            return Ok(Some(Revision { old, new: first.after(old.slice(0..common), tail.run), common }));
        }
        if time > tail.time {
            return Ok(None);
        }
        // Rows that begin among the stored steps must begin with one of them. A grid would need the rows before too.
        let from = self.stream.first_at_or_after(steps.clone(), time)?;
        let joins = self.stream.time_at(from)? == time && self.readings.open_from(first.entity()).is_none();
        if self.readings.is_whole_history() && (from == steps.start || joins) {
            return self.first_difference(from..steps.end, runs);
        }
        Err(first.blame(0, too_early(self.stream.clock(), tail.time)))
    }

    /// Compares an entity's runs with the stored `steps` that they should begin with.
    fn first_difference(&self, mut steps: Range<u64>, runs: &mut Range<usize>) -> Result<Option<Revision<'a>>> {
        let last = Task::whole(self.readings, runs.end - 1);
        let note = Note::of(self.stream, last.entity())?;
        let is_comparable = note.is_some_and(|note| note.fingerprint.readings == self.fingerprint.readings);
        while !steps.is_empty()
            && let Some(run) = runs.next()
        {
            let (old, new) = (self.run_at(steps.start), Task::whole(self.readings, run));
            let lead = (steps.start - old.position(0)) as usize;
            let alike = self.common_steps(&old.slice(lead..old.steps()), &new, is_comparable)?;
            if alike == new.steps() && (lead + alike == old.steps() || Range::is_empty(runs)) {
                steps.start = old.position(old.steps());
                continue;
            }
            let offered: u64 = self.readings.runs()[run..runs.end].iter().map(|run| run.steps).sum();
            if offered < steps.end - steps.start || last.time(last.steps() - 1)? < self.stream.time_at(steps.end - 1)? {
                let error = Error::invalid("the readings differ from the stored ones here, and lack some stored steps")
                    .fix("read all the rows that the stream was inferred from, or use --replace");
                return Err(new.blame(alike.min(new.steps() - 1), error));
            }
            return Ok(Some(Revision { old, new: new.after(old.slice(0..lead), None), common: lead + alike }));
        }
        Ok(None)
    }

    /// Where the stored readings are absent or mean something else, only the times are compared.
    fn common_steps(&self, old: &StoredSteps, new: &Task, is_comparable: bool) -> Result<usize> {
        let (shorter, width) = (old.steps().min(new.steps()), self.model.columns().len());
        let (mut stored, mut buffer) = (Vec::new(), Vec::new());
        for steps in chunks(shorter, width) {
            self.context.check_cancelled()?;
            let times = new.times(steps.clone())?;
            let mut alike = old.times(steps.clone())?.iter().zip(&*times).take_while(|(a, b)| a == b).count();
            if is_comparable && old.try_read(steps.clone(), &mut stored)? {
                let values = stored.iter().zip(new.read(steps.clone(), &mut buffer)?);
                alike = alike.min(values.take_while(|(a, b)| a == b || (a.is_nan() && b.is_nan())).count() / width);
            }
            if alike < steps.len() {
                return Ok(steps.start + alike);
            }
        }
        Ok(shorter)
    }

    /// What is left to infer of the run, and how many of the entity's stored steps are replaced.
    fn cut(&self, entity: usize, revision: Revision<'a>) -> Result<(Task<'a>, u64)> {
        let note = self.note_to_continue(&revision)?;
        let (&Revision { old, ref new, common }, end) = (&revision, self.stream.entity_steps(entity).end);
        let (kept, belief) = match self.method {
            Method::Smoothed if common > 0 => {
                let unchanged = unchanged_steps(self.model, &old, new, common).map_err(|error| new.explain(error))?;
                (unchanged.min(new.steps() - 1), None)
            }
            Method::Filtered { lag } => self.take_up_filter(&revision, note, lag, end)?,
            _ => (0, None),
        };
        let replaced = end - old.position(kept);
        let before = self.stream.tail_before(new.entity(), replaced)?.filter(|_| kept > 0);
        Ok((revision.new.skip(kept, before.map(|tail| tail.marginal), belief), replaced))
    }

    /// How many of the run's steps are kept, and the belief after them. The entity's stored steps stop at `end`.
    fn take_up_filter(&self, revision: &Revision, note: Note, lag: usize, end: u64) -> Result<(usize, Option<Belief>)> {
        let &Revision { old, ref new, common } = revision;
        let kept = common.saturating_sub(lag).min(new.steps() - 1);
        let saved = old.steps().saturating_sub(note.checkpoint.steps_after);
        let (first, belief) = if old.position(old.steps()) == end && saved <= kept {
            (saved, note.checkpoint.belief)
        } else if kept == 0
            || note.fingerprint.model == self.fingerprint.model && !self.fingerprint.follows_another(self.stream)
        {
            // A late row before the checkpoint leaves nowhere to resume but the start of the run.
            (0, None)
        } else {
            let error = Error::invalid("this row is late, and another model filtered some of the stream")
                .fix("pass over it with a --since after the stored steps, or infer from all the rows with --replace");
            return Err(new.blame(common.min(new.steps() - 1), error));
        };
        // The next checkpoint cannot come before the first step that is written.
        let kept = kept.min(settled_steps(new, self.readings, lag)?);
        if kept <= first {
            return Ok((first, belief));
        }
        Ok((kept, new.belief_after(first..kept, belief.as_ref(), self.model, self.context)?))
    }

    fn note_to_continue(&self, Revision { new, common, .. }: &Revision) -> Result<Note<'a>> {
        let why = match Note::of(self.stream, new.entity())? {
            None => "whose readings the stream does not keep",
            Some(note) if note.fingerprint.model == self.fingerprint.model => return Ok(note),
            Some(_) if self.method.lag().is_none() => "which was inferred with another model",
            Some(note) if note.fingerprint.readings == self.fingerprint.readings => return Ok(note),
            Some(_) => "whose model had other columns, symbols or another recipe",
        };
        let new_run = if new.label().is_some() { "a new `run` label" } else { "a --max-gap shorter than the gap" };
        let error = Error::invalid(format!("these readings would continue a stored run, {why}"))
            .fix(format!("infer from all the readings with --replace, or start a new run here with {new_run}"));
        Err(new.blame((*common).min(new.steps() - 1), error))
    }

    fn run_at(&self, position: u64) -> StoredSteps<'a> {
        StoredSteps::run_at(self.stream, position, self.model.columns().len())
    }
}
