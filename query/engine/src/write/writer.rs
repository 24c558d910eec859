//! Checks the order of steps, follows entities and runs across segments, and commits.

use std::sync::Arc;

use markhive_archive::{Archive, Commit, Scratch, SegmentEntry, StreamEntry};
use markhive_automata::Groups;
use markhive_types::chain::Step;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, ErrorKind, Result, limits};

use super::change::{self, Append};
use super::options::check_stream_name;
use super::staging::Staging;
use super::{Description, WriteMode, WriteOptions, Written, resolve_groups};
use crate::stream::{Details, GapRange, MarkovStream, Tail};

enum Purpose {
    Create,
    Replace,
    /// To a stream that may not exist yet.
    Append(Option<Arc<MarkovStream>>),
    Rewrite(Arc<MarkovStream>),
}

/// The entity whose steps are being pushed, as of its last step.
struct Current {
    name: String,
    time: i64,
    run: Option<String>,
}

/// Writes one stream. Dropping it without a commit leaves the archive as it was.
pub(crate) struct StreamWriter {
    name: String,
    purpose: Purpose,
    options: WriteOptions,
    context: Context,
    details: Option<Details>,
    current: Option<Current>,
    /// The entities that an append has written, to be checked for conflicts.
    appended: Vec<Box<str>>,
    gaps: Option<GapRange>,
    written: Written,
    segments: Vec<SegmentEntry>,
    /// Declared before the commit, so that it is dropped first.
    staging: Option<Staging>,
    commit: Commit,
}

impl StreamWriter {
    /// Refuses at once what the commit would refuse.
    pub(crate) fn begin(archive: &Archive, name: &str, options: &WriteOptions, context: &Context) -> Result<Self> {
        check_stream_name(name)?;
        let snapshot = match archive.snapshot(Some(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            snapshot => Some(snapshot?).filter(|snapshot| snapshot.manifest().streams.contains_key(name)),
        };
        let purpose = match (options.mode, snapshot) {
            (WriteMode::Create, Some(_)) => return Err(change::already_exists(name)),
            (WriteMode::Create, None) => Purpose::Create,
            (WriteMode::Replace, _) => Purpose::Replace,
            (WriteMode::Append, None) => Purpose::Append(None),
            (WriteMode::Append, Some(snapshot)) => {
                Purpose::Append(Some(Arc::new(MarkovStream::from_snapshot(&snapshot, name)?)))
            }
        };
        Self::new(archive, name, purpose, options.clone(), context)
    }

    /// For compaction. The writer is already described, and must be pushed every step of `stream`. It keeps the
    /// stream's tails as they are, and its commit replaces exactly the stream's segments.
    pub(crate) fn rewrite(archive: &Archive, stream: Arc<MarkovStream>, context: &Context) -> Result<Self> {
        let writer = Self::new(archive, stream.name(), Purpose::Rewrite(stream.clone()), <_>::default(), context)?;
        Ok(Self { details: Some(stream.details().clone()), ..writer })
    }

    fn new(archive: &Archive, name: &str, purpose: Purpose, options: WriteOptions, context: &Context) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            purpose,
            options,
            context: context.clone(),
            details: None,
            current: None,
            appended: Vec::new(),
            gaps: None,
            written: Written::default(),
            segments: Vec::new(),
            staging: None,
            commit: archive.begin()?,
        })
    }

    /// The stream that is being appended to.
    pub(crate) fn existing(&self) -> Option<Arc<MarkovStream>> {
        if let Purpose::Append(base) = &self.purpose { base.clone() } else { None }
    }

    pub(crate) fn scratch(&self) -> Scratch {
        self.commit.scratch()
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
            return Err(Error::invalid(format!("the times of stream `{}` are {old}, but these are {new}", self.name))
                .fix(format!("give the times as {old}, or write another stream")));
        }
        self.details = Some(Details {
            states: states.list().to_vec(),
            groups: resolve_groups(&Groups::new(), &self.options.groups, &states)?,
            clock: stored.map_or(clock, |stored| stored.clock),
            layout: self.options.layout.or(stored.map(|stored| stored.layout)).unwrap_or_default(),
            correlations: [correlations].into(),
            gaps: None,
            usual_gap,
            max_gap,
        });
        Ok(())
    }

    /// An entity's first step, unless it starts a run, continues the entity's stored one.
    pub(crate) fn push(&mut self, entity: &str, time: i64, step: Step) -> Result<()> {
        match &self.current {
            Some(current) if current.name == entity => {
                if time <= current.time {
                    let shown = self.details().clock.show(time);
                    return Err(Error::invalid(format!("entity `{entity}` has time {shown} twice or out of order")));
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

    /// Labels the run of the last step that was pushed.
    pub(crate) fn label_run(&mut self, label: &str) {
        if let Some(current) = self.current.as_mut().filter(|current| current.run.as_deref() != Some(label)) {
            current.run = Some(label.to_owned());
        }
    }

    pub(crate) fn commit(mut self) -> Result<Written> {
        self.end_entity()?;
        let Some(staging) = self.staging.take() else {
            return Err(Error::invalid(format!("there are no steps to write to stream `{}`", self.name)));
        };
        self.segments.push(staging.finish()?);
        self.context.check_cancelled()?;
        let details = Details { gaps: self.gaps, ..self.details().clone() };
        let Self { name, purpose, options, appended, mut written, segments, commit, .. } = self;
        let new = StreamEntry { id: commit.unique_id(), details: details.to_json(), segments };
        written.bytes = new.files().map(|file| file.bytes).sum();
        commit.finish(Some(&name), |latest, next| match &purpose {
            Purpose::Create if next.streams.contains_key(&name) => Err(change::already_exists(&name)),
            Purpose::Create | Purpose::Replace => {
                next.streams.insert(name.clone(), new);
                Ok(())
            }
            Purpose::Append(base) => {
                let (base, layout, groups) = (base.as_deref(), options.layout, &options.groups);
                Append { name: &name, base, entities: &appended, steps: written.steps, layout, groups }
                    .apply(latest, next, new, details)
            }
            Purpose::Rewrite(base) => {
                assert_eq!(written.steps, base.steps(), "a rewrite must be given every step");
                change::rewrite(next, base, new.segments)
            }
        })?;
        Ok(written)
    }

    fn details(&self) -> &Details {
        self.details.as_ref().expect("the stream is described before its steps")
    }

    fn begin_entity(&mut self, entity: &str, time: i64, step: Step) -> Result<()> {
        if let Some(Current { name, .. }) = self.current.as_ref().filter(|current| current.name.as_str() > entity) {
            return Err(Error::invalid(format!("entity `{entity}` is out of order, after `{name}`")));
        }
        let stored = self.existing().map_or(Ok(None), |base| base.tail_of(entity))?;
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
        if matches!(self.purpose, Purpose::Append(_)) {
            self.appended.push(entity.into());
        }
        self.resume(stored, step)
    }

    /// Makes sure of a segment with room, in which `step` can follow `tail`.
    fn resume(&mut self, tail: Option<Tail>, step: Step) -> Result<()> {
        if let Some(full) = self.staging.take_if(|staging| staging.is_full()) {
            self.segments.push(full.finish()?);
        }
        let layout = self.details().layout;
        let staging = match &mut self.staging {
            Some(staging) => staging,
            none => none.insert(Staging::begin(&self.commit, layout, &self.context)?),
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
        if let (Purpose::Rewrite(base), Some(current), Some(staging)) =
            (&self.purpose, &self.current, &mut self.staging)
            && let Some(tail) = base.tail_of(&current.name)?
        {
            staging.end_entity(&current.name, &tail);
        } else {
            self.suspend_entity();
        }
        Ok(())
    }
}
