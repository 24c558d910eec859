//! `infer` over partitions: a survey, so that all cut their runs alike, and then each one's segments in one commit.

use markhive_archive::Archive;
use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::selection::Selecting;
use super::{InferOptions, Inferred, Setup, Staged};
use crate::AnyStream;
use crate::partition::{Coordinator, Task, encode};
use crate::readings::{Agreed, Findings, Share, Wanted, divisible, no_steps};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InferTask {
    stream: String,
    options: InferOptions,
    /// Absent during the survey.
    agreed: Option<Agreed>,
}

impl Coordinator<'_> {
    /// As [`infer`](super::infer).
    pub fn infer(mut self, stream: &str, options: &InferOptions) -> Result<Inferred> {
        self.ship(&options.model)?;
        let (archive, context) = (&self.pinned(), &self.context().clone());
        let (setup, mut writer) = Setup::begin(archive, stream, options, context)?;
        let stored = writer.existing();
        let reading = Selecting::new(options, stored.as_deref(), setup.is_from_stream)?.options;
        let source = match divisible(archive, &options.from, Wanted::Model(&setup.model), &reading, context)? {
            Ok(_) if options.refit_every.is_some() => Err("--refit-every fits on all entities as it goes"),
            source => source,
        };
        let source = match source {
            Ok(source) => source,
            Err(why) => return super::infer(&self.undivided(why), stream, options, context),
        };
        let others: Vec<_> = stored.map(AnyStream::Markov).into_iter().collect();
        let mut excerpts = self.divide(&[AnyStream::Events(source)], &others, &reading.entities)?;

        let task = |agreed| Task::Infer(InferTask { stream: stream.to_owned(), options: options.clone(), agreed });
        let findings: Vec<Findings> = self.ask_all("Surveying the readings", &excerpts, &task(None))?;
        let mut have_steps = findings.iter().map(Findings::has_steps);
        excerpts.retain(|_| have_steps.next() == Some(true));
        if excerpts.is_empty() {
            return Err(no_steps());
        }
        let parts: Vec<Option<Staged>> = self.ask_all("Inferring", &excerpts, &task(Some(Agreed::of(findings))))?;
        let staged = parts.into_iter().flatten().reduce(|mut all, part| {
            all.sealed.join(part.sealed);
            all.replaced += part.replaced;
            all.log_likelihood += part.log_likelihood;
            all
        });
        writer.adopt(self.into_commit()?);
        setup.publish(staged, writer)
    }
}

impl InferTask {
    pub fn perform(&self, archive: &Archive, context: &Context) -> Result<Vec<u8>> {
        let (setup, mut writer) = Setup::begin(archive, &self.stream, &self.options, context)?;
        let Some(agreed) = &self.agreed else {
            let mut findings = Findings::default();
            setup.stage(Share { agreed: None, findings: Some(&mut findings) }, &mut writer)?;
            return encode(&findings);
        };
        let staged = setup.stage(Share { agreed: Some(agreed), findings: None }, &mut writer)?;
        writer.hand_over()?;
        encode(&staged)
    }
}
