//! Inferring a Markov stream from readings and a hidden Markov model.
//!
//! The readings become [`Task`]s, one for each run or for what an append leaves of it. One of three methods turns
//! those into steps. The readings are stored too, so that the next append can work back from the end.

mod bench;
mod filtering;
mod note;
mod options;
mod output;
mod parcel;
mod particles;
pub(crate) mod partitioned;
mod refits;
mod resume;
mod selection;
mod smoothing;
mod stored;
mod task;

use std::fs;
use std::path::Path;

use markhive_archive::Archive;
use markhive_hmm::{Model, Run};
use markhive_markov::OPEN_HORIZON;
use markhive_types::{Context, Error, IoContext, Result, quoted_list};

pub use bench::InferBench;
use filtering::Filtering;
use note::{Checkpoint, Fingerprint, Note};
pub use options::InferOptions;
pub(crate) use parcel::{Parcel, Part};
use refits::{Refits, fitted_until};
use resume::Appending;
use selection::Selecting;
use serde::{Deserialize, Serialize};
use task::{Task, by_entity, chunks, longest_entity, total_steps};

use crate::readings::{Prepared, Share, Source, Stored, Wanted, no_steps, prepare_share};
use crate::stream::{Inference, MarkovStream, Method};
use crate::write::{Correlations, Description, ReadingFiles, Replaced, Sealed, StreamWriter, Written};

/// What [`infer`] did.
#[derive(Debug, Default)]
pub struct Inferred {
    /// All zero if an append found nothing new, and so made no commit.
    pub written: Written,
    /// How many stored steps an append replaced.
    pub replaced: u64,
    /// The natural logarithm of the probability of the written steps' readings. Where those continue a stored run, it
    /// starts from the distribution of the last step that was kept.
    pub log_likelihood: f64,
}

/// Writes the posterior over the model's states to `stream`, in one commit.
pub fn infer(archive: &Archive, stream: &str, options: &InferOptions, context: &Context) -> Result<Inferred> {
    let (setup, mut writer) = Setup::begin(archive, stream, options, context)?;
    let staged = setup.stage(Share::default(), &mut writer)?;
    setup.publish(staged, writer)
}

/// A job whose options have been checked, and whose model has been read.
struct Setup<'a> {
    archive: &'a Archive,
    stream: &'a str,
    options: &'a InferOptions,
    context: &'a Context,
    model: Model,
    method: Method,
    is_from_stream: bool,
}

/// Steps that wait for their commit.
#[derive(Serialize, Deserialize)]
struct Staged {
    #[serde(with = "crate::partition::as_json")]
    sealed: Sealed,
    replaced: u64,
    log_likelihood: f64,
}

impl<'a> Setup<'a> {
    fn begin(
        archive: &'a Archive,
        stream: &'a str,
        options: &'a InferOptions,
        context: &'a Context,
    ) -> Result<(Self, StreamWriter)> {
        options.check()?;
        let is_from_stream = matches!(Source::find(archive, &options.from, context), Ok(Source::Stream(_)));
        if is_from_stream && options.from[0] == Path::new(stream) {
            return Err(Error::invalid(format!("stream `{stream}` holds the readings, so it cannot take the result"))
                .fix("give the inferred stream another name"));
        }
        let model = read_model(&options.model, context)?;
        let writer = StreamWriter::begin(archive, stream, &options.write, context)?;
        let stored = writer.existing();
        let method = options.method(stored.as_deref())?;
        stored
            .map_or(Ok(()), |stored| check_states(&model, &stored))
            .map_err(|error| error.in_file(options.model.display()))?;
        Ok((Self { archive, stream, options, context, model, method, is_from_stream }, writer))
    }

    /// Gives `None` if there is nothing new to write.
    fn stage(&self, share: Share, writer: &mut StreamWriter) -> Result<Option<Staged>> {
        let Self { options, context, ref model, method, .. } = *self;
        let (existing, fingerprint) = (writer.existing(), Fingerprint::of(model));
        let stored = existing.as_deref();
        let selecting = Selecting::new(options, stored, self.is_from_stream)?;
        let (is_whole, longest) = (share.is_whole(), share.agreed.map_or(0, |agreed| agreed.longest_entity));
        let Some(readings) = &self.read(fingerprint, &selecting, share, writer)? else {
            return if is_whole { Err(no_steps()) } else { Ok(None) };
        };
        let job = Job { model, fingerprint, method, readings, stored, longest, context };

        let (tasks, replaced, refits) = job.plan(options)?;
        if tasks.is_empty() && stored.is_some() {
            return Ok(None);
        }
        writer.describe(Description {
            states: model.states().iter().collect(),
            clock: readings.clock(),
            correlations: Correlations::Inferred,
            usual_gap: readings.usual_gap(),
            max_gap: readings.max_gap(),
        })?;
        let refit_every = refits.as_ref().map(|refits| refits.every);
        let replaced_steps = replaced.values().sum();
        let inference = Inference {
            method,
            model: fingerprint.model_in_hex(),
            refit_every,
            several_models: stored.is_some_and(|stream| fingerprint.follows_another(stream)),
            selection: selecting.record(readings.clock())?,
        };
        writer.describe_inference(inference, replaced);

        let (log_likelihood, checkpoints) = job.write_steps(&tasks, refits, writer)?;
        let sealed = writer.seal(Some(&|files| job.write_readings(&tasks, &checkpoints, files)))?;
        job.mention_earlier_steps(&tasks)?;
        Ok(Some(Staged { sealed, replaced: replaced_steps, log_likelihood }))
    }

    fn read(
        &self,
        fingerprint: Fingerprint,
        selecting: &Selecting,
        share: Share,
        writer: &StreamWriter,
    ) -> Result<Option<Prepared>> {
        let (existing, own) = (writer.existing(), fingerprint.readings);
        let carry = |entity: &str| {
            let note = existing.as_deref().map_or(Ok(None), |stream| Note::of(stream, entity))?;
            let note = note.filter(|note| note.fingerprint.readings == own && !note.carry.is_empty());
            Ok(note.map(|note| note.carry.to_vec()))
        };
        let stored =
            existing.as_deref().map(|stream| Stored { stream, reaches_start: selecting.reaches_start, carry: &carry });
        let (from, wanted, scratch) = (&self.options.from, Wanted::Model(&self.model), Some(writer.scratch()));
        prepare_share(
            self.archive,
            from,
            wanted,
            None,
            &selecting.options,
            stored.as_ref(),
            scratch,
            share,
            self.context,
        )
    }

    fn publish(&self, staged: Option<Staged>, writer: StreamWriter) -> Result<Inferred> {
        let Self { stream, context, .. } = *self;
        let Some(Staged { sealed, replaced, log_likelihood }) = staged else {
            context.notice(format_args!("stream `{stream}` already has all these readings, so nothing was written"));
            return Ok(Inferred::default());
        };
        let written = writer.publish(sealed)?;
        if replaced > 0 {
            context.notice(format_args!(
                "the new readings changed {replaced} of the stored steps, which the log-likelihood covers too"
            ));
        }
        Ok(Inferred { written, replaced, log_likelihood })
    }
}

/// Reads a model's file.
pub fn read_model(path: &Path, context: &Context) -> Result<Model> {
    context.permit(path)?;
    let text = match context.file(path) {
        Some(bytes) => std::io::read_to_string(bytes.as_ref()).for_path(path),
        None => {
            let bytes = fs::metadata(path).for_path(path)?.len().try_into().unwrap_or(usize::MAX);
            context.afford(bytes, "the model").and_then(|()| fs::read_to_string(path).for_path(path))
        }
    };
    text.and_then(|text| Model::from_json(&text)).map_err(|error| error.in_file(path.display()))
}

/// Tells models apart, by all that decides their probabilities.
pub fn fingerprint(model: &Model) -> u64 {
    Fingerprint::of(model).model
}

fn check_states(model: &Model, stored: &MarkovStream) -> Result<()> {
    if stored.states().list() == model.states() {
        return Ok(());
    }
    let (ours, theirs) = (quoted_list(model.states()), quoted_list(stored.states().list()));
    Err(Error::invalid(format!("the model's states are {ours}, but the stream's are {theirs}"))
        .fix("append with a model of the same states in the same order, or write another stream"))
}

struct Job<'a> {
    model: &'a Model,
    fingerprint: Fingerprint,
    method: Method,
    readings: &'a Prepared,
    stored: Option<&'a MarkovStream>,
    /// The most steps that an entity of any partition has.
    longest: u64,
    context: &'a Context,
}

impl<'a> Job<'a> {
    fn plan(&self, options: &InferOptions) -> Result<(Vec<Task<'a>>, Replaced, Option<Refits>)> {
        let Self { model, fingerprint, method, readings, stored, context, .. } = *self;
        if let Some(every) = options.refit_every {
            let (refits, tasks) = Refits::walk(model, readings, every, context)?;
            return Ok((tasks, Replaced::default(), Some(refits)));
        }
        let (tasks, replaced) = match stored {
            Some(stream) => Appending { stream, readings, model, fingerprint, method, context }.plan()?,
            None => (Task::all(readings), Replaced::default()),
        };
        if method.lag().is_some() {
            self.mention_hindsight(&tasks)?;
        }
        Ok((tasks, replaced, None))
    }

    /// A filter sees no later readings, but its model may have.
    fn mention_hindsight(&self, tasks: &[Task]) -> Result<()> {
        let clock = self.readings.clock();
        // A model that was fitted on another kind of time has not seen these steps.
        let Ok(Some(until)) = fitted_until(self.model, clock) else { return Ok(()) };
        for task in tasks {
            if task.time(0)? <= until {
                self.context.notice(format_args!(
                    "the model was fitted on readings up to {}, so earlier steps may reflect later ones; for a \
                     back-test, fit with --until and infer with --refit-every or --since",
                    clock.show(until)
                ));
                break;
            }
        }
        Ok(())
    }

    fn mention_earlier_steps(&self, tasks: &[Task]) -> Result<()> {
        let Some(stream) = self.stored else { return Ok(()) };
        for task in by_entity(tasks).map(|tasks| &tasks[0]) {
            let Some(entity) = stream.find_entity(task.entity()) else { continue };
            let (new, old) = (task.time(0)?, stream.time_at(stream.entity_steps(entity).start)?);
            if new < old {
                let [new, old] = [new, old].map(|time| stream.clock().show(time));
                self.context.notice(format_args!(
                    "steps were added before the first stored ones: entity `{}` now begins at {new}, not {old}",
                    task.entity()
                ));
                break;
            }
        }
        Ok(())
    }

    /// Returns the log-likelihood and, when filtering, a checkpoint for each entity.
    fn write_steps(
        &self,
        tasks: &[Task],
        refits: Option<Refits>,
        writer: &mut StreamWriter,
    ) -> Result<(f64, Vec<Checkpoint>)> {
        let Self { model, readings, context, .. } = *self;
        context.stage(if self.method.lag().is_some() { "Filtering" } else { "Smoothing" }, Some(total_steps(tasks)));
        let log_likelihood = match self.method {
            Method::Smoothed => {
                // Appends have no end, so they share one allowance for pruning, as the first write has one.
                let horizon =
                    if self.stored.is_some() { OPEN_HORIZON } else { longest_entity(tasks).max(self.longest) };
                smoothing::write_smoothed(model, tasks, horizon, writer, context)?
            }
            Method::Filtered { lag } => {
                return Filtering { model, readings, refits, lag }.write(tasks, writer, context);
            }
            Method::Particles { count, seed } => {
                particles::write_particles(model, tasks, (count, seed), writer, context)?
            }
        };
        Ok((log_likelihood, Vec::new()))
    }

    fn write_readings(&self, tasks: &[Task], checkpoints: &[Checkpoint], files: &mut ReadingFiles) -> Result<()> {
        let mut buffer = Vec::new();
        for (number, tasks) in by_entity(tasks).enumerate() {
            let entity = tasks[0].entity();
            files.begin_entity(entity);
            for task in tasks {
                for steps in chunks(task.steps(), self.model.columns().len()) {
                    self.context.check_cancelled()?;
                    files.push(steps.len(), task.read(steps, &mut buffer)?)?;
                }
            }
            let earlier = self.stored.map_or(Ok(None), |stream| Note::of(stream, entity))?;
            let note = Note {
                fingerprint: self.fingerprint,
                revision: earlier.map_or(0, |note| note.revision + 1),
                carry: self.readings.carry(entity).unwrap_or_default(),
                checkpoint: checkpoints.get(number).cloned().unwrap_or_default(),
            };
            files.end_entity(&note.encode())?;
        }
        Ok(())
    }
}
