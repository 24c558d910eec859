//! `ingest` over portions of the files. As in one process, the types are guessed, and settled only if a guess fails.

use markhive_archive::{Archive, Excerpt};
use markhive_files::{Dataset, Leftovers, Portion};
use markhive_types::{Context, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Coordinator, Task, as_json, decode, encode};
use crate::events::write::{EventWriter, Staged, Widening};
use crate::ingest::{begin, commit, keep_new_files, read_options};
use crate::{IngestOptions, Ingested, WriteMode};

/// By default a portion has at most about this many bytes.
const PORTION_BYTES: u64 = 1 << 30;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IngestTask {
    stream: String,
    options: IngestOptions,
    portion: Portion,
    step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
enum Step {
    Fingerprint,
    Survey,
    /// With the fingerprints to store beside its rows.
    Load(Vec<u64>),
}

#[derive(Serialize, Deserialize)]
struct Loaded {
    #[serde(with = "as_json")]
    staged: Staged,
    leftovers: Leftovers,
}

/// What each round of the job has in common.
struct Rounds<'a> {
    coordinator: &'a Coordinator<'a>,
    excerpt: Excerpt,
    stream: &'a str,
    options: IngestOptions,
    count: usize,
}

impl Coordinator<'_> {
    /// As [`ingest`](crate::ingest). Every worker must find the files where this process does.
    pub fn ingest(self, stream: &str, options: &IngestOptions) -> Result<Ingested> {
        let context = &self.context().clone();
        if options.files.iter().any(|path| path.as_os_str() == "-" || path.exists() && !path.is_file()) {
            return crate::ingest(&self.undivided("only this one can read its input"), stream, options, context);
        }
        let (mut writer, mut dataset) = begin(&self.pinned(), stream, options, context)?;
        let Some(bytes) = dataset.bytes_on_disk() else {
            return crate::ingest(&self.undivided("the rows are in its memory"), stream, options, context);
        };
        let mut excerpt = self.blank();
        if options.mode == WriteMode::Append && writer.existing().is_some() {
            self.add_whole(std::slice::from_mut(&mut excerpt), stream)?;
        }
        let (count, unlisted) =
            (self.sizing.count(bytes, PORTION_BYTES), IngestOptions { files: Vec::new(), ..options.clone() });
        let rounds = Rounds { coordinator: &self, excerpt, stream, options: unlisted, count };

        let fingerprints: Vec<Vec<u64>> = rounds.ask("Comparing the files", &dataset, |_| Step::Fingerprint)?;
        let Some(fingerprints) = keep_new_files(&mut dataset, fingerprints.concat(), options, &writer, context)? else {
            return Ok(Ingested::default());
        };
        let mut loaded = rounds.load(&dataset, &fingerprints)?;
        if loaded.is_none() {
            dataset.settle_portions(rounds.ask("Settling the types", &dataset, |_| Step::Survey)?)?;
            loaded = rounds.load(&dataset, &fingerprints)?;
        }
        let changed = || Error::invalid("the files changed while they were being read").fix("run the job again");
        let (staged, leftovers): (Vec<_>, Vec<_>) =
            loaded.ok_or_else(changed)?.into_iter().map(|own| (own.staged, own.leftovers)).unzip();
        dataset.conclude_portions(leftovers)?;
        let staged = staged.into_iter().reduce(Staged::join).ok_or_else(changed)?;
        writer.adopt(self.into_commit()?);
        commit(writer, staged, &dataset, &fingerprints, options)
    }
}

impl Rounds<'_> {
    fn ask<T: DeserializeOwned>(&self, stage: &str, dataset: &Dataset, step: impl Fn(usize) -> Step) -> Result<Vec<T>> {
        self.coordinator.context().stage(stage, None);
        let portions = dataset.portions(self.count)?;
        let task = |part: usize| {
            let (stream, options, portion) = (self.stream.to_owned(), self.options.clone(), portions[part].clone());
            Task::Ingest(Box::new(IngestTask { stream, options, portion, step: step(part) }))
        };
        let replies = self.coordinator.ask_each(&vec![self.excerpt.clone(); portions.len()], task)?;
        replies.iter().map(|reply| decode(reply)).collect()
    }

    /// Gives `None` if a guess proved wrong in any portion.
    fn load(&self, dataset: &Dataset, fingerprints: &[u64]) -> Result<Option<Vec<Loaded>>> {
        let step = |part| Step::Load(if part == 0 { fingerprints.to_vec() } else { Vec::new() });
        Ok(self.ask::<Option<Loaded>>("Loading", dataset, step)?.into_iter().collect())
    }
}

impl IngestTask {
    pub(super) fn perform(&self, archive: &Archive, context: &Context) -> Result<Vec<u8>> {
        let writer = EventWriter::begin(archive, &self.stream, self.options.mode, context)?;
        let dataset = Dataset::of_portion(self.portion.clone(), &read_options(&self.options, &writer)?, context)?;
        let fingerprints = match &self.step {
            Step::Fingerprint => return encode(&dataset.fingerprints()?),
            Step::Survey => return encode(&dataset.into_surveyed_portion()?),
            Step::Load(fingerprints) => fingerprints,
        };
        let text = &self.options.text;
        let loaded =
            dataset.load_portion(|shape, rows| writer.stage(shape, rows, text, Widening::Allowed, fingerprints))?;
        if loaded.is_some() {
            writer.hand_over()?;
        }
        encode(&loaded.map(|(staged, leftovers)| Loaded { staged, leftovers }))
    }
}
