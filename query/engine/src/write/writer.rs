//! Checks the order of steps, follows entities and runs across segments, and commits.

use std::sync::Arc;

use markhive_archive::segment::Rounding;
use markhive_archive::{Archive, Commit, Scratch, SegmentEntry};
use markhive_automata::Groups;
use markhive_types::chain::{Sheet, Step, StepLists};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result, limits};
use serde::{Deserialize, Serialize};

use super::append::Append;
use super::lossy::Rounder;
use super::readings::{Fill, ReadingFiles, Replaced};
use super::staging::Staging;
use super::{Change, Correlations, Description, WriteMode, WriteOptions, Written, resolve_groups};
use crate::stream::{Details, GapRange, Inference, Loss, MarkovStream, READINGS, Tail};

/// The entity whose steps are being pushed, as of its last step.
struct Current {
    name: String,
    time: i64,
    run: Option<String>,
}

/// Sealed segments that no commit lists yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    details: Details,
    segments: Vec<SegmentEntry>,
    /// The entities that an append has written.
    appended: Vec<Box<str>>,
    written: Written,
}

impl Sealed {
    /// Adds the steps of other entities, which the same job wrote.
    pub(crate) fn join(&mut self, other: Self) {
        self.details.gaps = GapRange::union(self.details.gaps, other.details.gaps);
        self.segments.extend(other.segments);
        self.appended.extend(other.appended);
        self.written.entities += other.written.entities;
        self.written.runs += other.written.runs;
        self.written.steps += other.written.steps;
    }
}

/// Writes one Markov stream. Dropping it without a commit leaves the archive as it was.
pub(crate) struct StreamWriter {
    /// The stored steps that the new ones follow.
    earlier: Option<Arc<MarkovStream>>,
    /// The steps that are being written again, if this is a rewrite or a copy.
    rewritten: Option<Arc<MarkovStream>>,
    options: WriteOptions,
    context: Context,
    details: Option<Details>,
    /// Absent unless the stream is lossy.
    rounder: Option<Arc<Rounder>>,
    current: Option<Current>,
    /// The entities that an append has written, to be checked for conflicts.
    appended: Vec<Box<str>>,
    replaced: Replaced,
    gaps: Option<GapRange>,
    written: Written,
    segments: Vec<SegmentEntry>,
    /// How many steps had been written at the end of each of those.
    segment_ends: Vec<u64>,
    /// Declared before the change, so that it is dropped first.
    staging: Option<Staging>,
    change: Change,
}

impl StreamWriter {
    /// Refuses at once what the commit would refuse.
    pub(crate) fn begin(archive: &Archive, name: &str, options: &WriteOptions, context: &Context) -> Result<Self> {
        let (change, base) = Change::begin(archive, name, options.mode, context)?;
        let earlier = base.map(|snapshot| MarkovStream::from_snapshot(&snapshot, name)).transpose()?;
        earlier.iter().try_for_each(|stored| stored.refuse_if_lossy("nothing can be appended to it"))?;
        Ok(Self::new(change, earlier.map(Arc::new), options.clone(), context))
    }

    /// Writes the steps of `part` again, and keeps their tails as they are. Its runs may begin in `earlier`.
    pub(super) fn rewrite(
        change: Change,
        earlier: MarkovStream,
        part: MarkovStream,
        context: &Context,
    ) -> Result<Self> {
        let part = Arc::new(part);
        let mut writer = Self::new(change, Some(Arc::new(earlier)), WriteOptions::default(), context);
        writer.details = Some(writer.change.conversion().applied_to(part.details().clone()));
        writer.replaced = part.replaced_earlier().map(|(entity, steps)| (entity.into(), steps)).collect();
        writer.push_stream(&part, &format!("Compacting {}", part.name()))?;
        Ok(writer)
    }

    /// Takes the description and the steps of a whole stream, and keeps their tails as they are.
    pub(crate) fn copy(&mut self, source: &Arc<MarkovStream>, inference: Option<Inference>) -> Result<()> {
        let Details { clock, layout, ref correlations, usual_gap, max_gap, .. } = *source.details();
        if self.earlier.is_none() {
            self.options.layout.get_or_insert(layout);
        }
        let states = source.states().clone();
        self.describe(Description { states, clock, correlations: Correlations::Inferred, usual_gap, max_gap })?;
        let compressed = self.earlier.as_ref().unwrap_or(source).details().compressed;
        self.details =
            Some(Details { correlations: correlations.clone(), inference, compressed, ..self.details().clone() });
        self.push_stream(source, "Writing steps")
    }

    /// Takes the description of a whole stream, and rounds its steps.
    pub(crate) fn approximate(&mut self, source: &Arc<MarkovStream>, epsilon: f64) -> Result<()> {
        let loss = Some(Loss { source: source.name().to_owned(), epsilon, rounding: Rounding::default() });
        self.details = Some(Details { compressed: true, loss, ..source.details().clone() });
        self.rounder = Some(Arc::new(Rounder::new(epsilon, &self.context)));
        self.push_stream(source, &format!("Rounding {}", source.name()))
    }

    fn push_stream(&mut self, stream: &Arc<MarkovStream>, stage: &str) -> Result<()> {
        const PROGRESS_STEPS: u64 = 4096;
        self.rewritten = Some(stream.clone());
        stream.fit_cache(&self.context);
        self.context.stage(stage, Some(stream.steps()));
        for first in (0..stream.steps()).step_by(PROGRESS_STEPS as usize) {
            let (end, names) = (stream.steps().min(first + PROGRESS_STEPS), stream.entities());
            stream.read_steps(first..end, |entity, time, step| self.push(names.value(entity), time, step))?;
            self.context.progress(end - first)?;
        }
        Ok(())
    }

    fn new(change: Change, earlier: Option<Arc<MarkovStream>>, options: WriteOptions, context: &Context) -> Self {
        Self {
            earlier,
            rewritten: None,
            options,
            context: context.clone(),
            details: None,
            rounder: None,
            current: None,
            appended: Vec::new(),
            replaced: Replaced::default(),
            gaps: None,
            written: Written::default(),
            segments: Vec::new(),
            segment_ends: Vec::new(),
            staging: None,
            change,
        }
    }

    /// The stream that is being appended to.
    pub(crate) fn existing(&self) -> Option<Arc<MarkovStream>> {
        self.earlier.clone()
    }

    pub(crate) fn scratch(&self) -> Scratch {
        self.change.commit().scratch()
    }

    /// Must be called once, before the first push.
    pub(crate) fn describe(&mut self, description: Description) -> Result<()> {
        let Description { states, clock, correlations, usual_gap, max_gap } = description;
        if states.list().len() > limits::STATES {
            return Err(Error::limit(format!("a stream may have at most {} states", limits::STATES)));
        }
        let existing = self.existing();
        let stored = existing.as_deref().map(MarkovStream::details);
        let kind = |clock| if clock == Clock::Integer { "integers" } else { "timestamps" };
        if let Some((old, new)) = stored.map(|stored| (kind(stored.clock), kind(clock))).filter(|(a, b)| a != b) {
            let name = self.change.name();
            return Err(Error::invalid(format!("the times of stream `{name}` are {old}, but these are {new}"))
                .fix(format!("give the times as {old}, or write another stream")));
        }
        if correlations != Correlations::Inferred && stored.is_some_and(|stored| stored.method().lag().is_some()) {
            return Err(Error::invalid(format!(
                "stream `{}` is filtered, so only infer can add to it",
                self.change.name()
            ))
            .fix("use infer --append, or import into another stream"));
        }
        self.details = Some(Details {
            states: states.list().to_vec(),
            groups: resolve_groups(&Groups::new(), &self.options.groups, &states)?,
            clock: stored.map_or(clock, |stored| stored.clock),
            layout: self.options.layout.or(stored.map(|stored| stored.layout)).unwrap_or_default(),
            compressed: stored.is_some_and(|stored| stored.compressed),
            correlations: [correlations].into(),
            gaps: None,
            usual_gap,
            max_gap,
            inference: None,
            loss: None,
        });
        Ok(())
    }

    /// May follow [`Self::describe`]. The steps of the entities in `replaced` take the place of their last stored ones.
    pub(crate) fn describe_inference(&mut self, inference: Inference, replaced: Replaced) {
        self.details = Some(Details { inference: Some(inference), ..self.details().clone() });
        self.replaced = replaced;
    }

    /// An entity's first step, unless it starts a run, continues the entity's stored one.
    pub(crate) fn push(&mut self, entity: &str, time: i64, step: Step) -> Result<()> {
        match &self.current {
            Some(current) if current.name == entity => {
                if time <= current.time {
                    return Err(self.out_of_order(entity, time));
                }
                if self.staging.as_ref().is_some_and(Staging::is_full) {
                    let tail = self.suspend_entity();
                    self.resume(tail, step)?;
                }
            }
            _ => self.begin_entity(entity, time, step)?,
        }
        let (current, staging) = self.current.as_mut().zip(self.staging.as_mut()).expect("the entity has begun");
        if step.starts_run() {
            current.run = None;
            self.written.runs += 1;
        } else {
            let gap = time.saturating_sub(current.time);
            self.gaps = GapRange::union(self.gaps, Some(GapRange { smallest: gap, largest: gap }));
        }
        current.time = time;
        self.written.steps += 1;
        staging.push(time, step)
    }

    /// As [`push`](Self::push) for each step of the sheet.
    pub(crate) fn push_sheet(&mut self, entity: &str, times: &[i64], sheet: &Sheet) -> Result<()> {
        self.push(entity, times[0], sheet.step(0, sheet.matrix(), &mut StepLists::default()))?;
        for pair in times.windows(2) {
            if pair[1] <= pair[0] {
                return Err(self.out_of_order(entity, pair[1]));
            }
            let gap = pair[1].saturating_sub(pair[0]);
            self.gaps = GapRange::union(self.gaps, Some(GapRange { smallest: gap, largest: gap }));
        }
        let (current, staging) = self.current.as_mut().zip(self.staging.as_mut()).expect("the entity has begun");
        current.time = times[times.len() - 1];
        self.written.steps += times.len() as u64 - 1;
        staging.push_sheet(times, sheet, 1)
    }

    /// Labels the run of the last step that was pushed.
    pub(crate) fn label_run(&mut self, label: &str) {
        if let Some(current) = self.current.as_mut().filter(|current| current.run.as_deref() != Some(label)) {
            current.run = Some(label.to_owned());
        }
    }

    pub(crate) fn commit(self) -> Result<Written> {
        match self.rewritten.clone().filter(|part| part.has_readings()) {
            Some(part) => self.commit_with(Some(&|files| files.copy(&part))),
            None => self.commit_with(None),
        }
    }

    /// Commits the steps together with their readings, which a write that replaces steps must have.
    pub(crate) fn commit_with(mut self, readings: Option<Fill>) -> Result<Written> {
        let sealed = self.seal(readings)?;
        self.publish(sealed)
    }

    /// Ends the last segment, and writes the steps' readings.
    pub(crate) fn seal(&mut self, readings: Option<Fill>) -> Result<Sealed> {
        self.end_entity()?;
        let Some(staging) = self.staging.take() else {
            return Err(Error::invalid(format!("there are no steps to write to stream `{}`", self.change.name())));
        };
        self.segment_ends.push(self.written.steps);
        let (commit, replaced, ends) = (self.change.commit(), &self.replaced, &self.segment_ends);
        let (last, readings) = match readings {
            Some(fill) => rayon::join(|| staging.finish(), || ReadingFiles::write(commit, replaced, ends, fill)),
            None => (staging.finish(), Ok(Vec::new())),
        };
        self.segments.push(last?);
        for (segment, file) in self.segments.iter_mut().zip(readings?) {
            segment.derived.insert(READINGS.to_owned(), file);
        }
        let mut details = Details { gaps: self.gaps, ..self.details().clone() };
        if let Some((loss, rounder)) = details.loss.as_mut().zip(self.rounder.as_ref()) {
            loss.rounding = rounder.so_far();
        }
        let (segments, appended) = (std::mem::take(&mut self.segments), std::mem::take(&mut self.appended));
        Ok(Sealed { details, segments, appended, written: self.written })
    }

    /// Leaves what was sealed to the process that will publish it.
    pub(crate) fn hand_over(self) -> Result<()> {
        self.change.into_commit().hand_over()
    }

    /// See [`Change::adopt`].
    pub(crate) fn adopt(&mut self, commit: Commit) {
        self.change.adopt(commit);
    }

    pub(crate) fn publish(self, Sealed { details, segments, appended, mut written }: Sealed) -> Result<Written> {
        let Self { earlier, options, change, .. } = self;
        written.bytes = segments.iter().map(SegmentEntry::bytes).sum();
        let (name, base, groups) = (&change.name().to_owned(), earlier.as_deref(), &options.groups);
        let append = Append { name, base, entities: &appended, steps: written.steps, layout: options.layout, groups };
        change.finish(details.to_json(), segments, |latest, entry, segments| {
            append.admit(latest, entry, details.clone())?;
            entry.segments.extend(segments);
            Ok(())
        })?;
        Ok(written)
    }

    fn details(&self) -> &Details {
        self.details.as_ref().expect("the stream is described before its steps")
    }

    fn out_of_order(&self, entity: &str, time: i64) -> Error {
        let shown = self.details().clock.show(time);
        Error::invalid(format!("entity `{entity}` has time {shown} twice or out of order"))
    }

    fn begin_entity(&mut self, entity: &str, time: i64, step: Step) -> Result<()> {
        if let Some(Current { name, .. }) = self.current.as_ref().filter(|current| current.name.as_str() > entity) {
            return Err(Error::invalid(format!("entity `{entity}` is out of order, after `{name}`")));
        }
        let replaced = self.replaced.get(entity).copied().unwrap_or(0);
        let stored = self.existing().map_or(Ok(None), |base| base.tail_before(entity, replaced))?;
        match &stored {
            Some(tail) if time <= tail.time => {
                let [new, last] = [time, tail.time].map(|time| self.details().clock.show(time));
                let cause =
                    format!("entity `{entity}` is already stored up to time {last}, so {new} cannot be appended");
                return Err(Error::invalid(cause).fix("append only later steps, or import everything with --replace"));
            }
            None if !step.starts_run() => {
                return Err(Error::invalid(format!("entity `{entity}` has no earlier step for its first to follow")));
            }
            _ => {}
        }
        self.end_entity()?;
        let (time, run) = stored.as_ref().map_or((time, None), |tail| (tail.time, tail.run.clone()));
        self.current = Some(Current { name: entity.to_owned(), time, run });
        self.written.entities += 1;
        self.written.runs += u64::from(!step.starts_run());
        if self.options.mode == WriteMode::Append {
            self.appended.push(entity.into());
        }
        self.resume(stored, step)
    }

    /// Makes sure of a segment with room, in which `step` can follow `tail`.
    fn resume(&mut self, tail: Option<Tail>, step: Step) -> Result<()> {
        if let Some(full) = self.staging.take_if(|staging| staging.is_full()) {
            self.segments.push(full.finish()?);
            self.segment_ends.push(self.written.steps);
        }
        let details = self.details.as_ref().expect("the stream is described before its steps");
        let staging = match &mut self.staging {
            Some(staging) => staging,
            none => none.insert(Staging::begin(self.change.commit(), details, self.rounder.clone(), &self.context)?),
        };
        tail.filter(|_| !step.starts_run()).map_or(Ok(()), |tail| staging.continue_from(&tail))
    }

    /// Ends the current entity's part of the segment, before a cut.
    fn suspend_entity(&mut self) -> Option<Tail> {
        let (current, staging) = self.current.as_ref().zip(self.staging.as_mut())?;
        let tail = Tail { run: current.run.clone(), ..staging.tail(current.time) };
        staging.end_entity(&current.name, &tail);
        Some(tail)
    }

    fn end_entity(&mut self) -> Result<()> {
        // A rewrite is pushed values that were rounded to `f32`, and no labels.
        if let (Some(part), Some(current), Some(staging)) = (&self.rewritten, &self.current, &mut self.staging)
            && let Some(tail) = part.tail_of(&current.name)?
        {
            staging.end_entity(&current.name, &tail);
        } else {
            self.suspend_entity();
        }
        Ok(())
    }
}
