//! One partition's share of a job, as it travels and as it is done.

use std::sync::{Arc, Mutex, PoisonError};

use markhive_archive::{Archive, EntityRange, Excerpt};
use markhive_types::{Context, Error, Observer, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Language;
use super::ingest::IngestTask;
use super::queries::{MatchTask, SeriesTask};
use crate::fit::partitioned::FitTask;
use crate::infer::partitioned::InferTask;
use crate::matching::GapSurvey;
use crate::{EventStream, MarkovStream, Question, Rows};

/// A snapshot, a partition of it, and what to do there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Work {
    #[serde(with = "as_json")]
    excerpt: Excerpt,
    #[serde(with = "as_json")]
    task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    Match(MatchTask),
    Ask { stream: String, question: Question },
    Explore(Box<SeriesTask>),
    Sql { query: String, use_indexes: bool },
    Gaps { stream: String },
    Ingest(Box<IngestTask>),
    Infer(InferTask),
    Fit(Box<FitTask>),
}

/// What a piece of work gives.
pub enum Output {
    /// One partition's part of a query's result.
    Rows(Rows),
    /// Something that only the process that began the job can read.
    Reply(Vec<u8>),
}

impl Output {
    /// What a scheduler hands back.
    pub fn into_reply(self) -> Result<Vec<u8>> {
        match self {
            Self::Reply(bytes) => Ok(bytes),
            Self::Rows(_) => Err(Error::invalid("this unit of work gives rows")),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub notices: Vec<String>,
    pub body: Vec<u8>,
}

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}

impl Work {
    pub(super) fn new(excerpt: Excerpt, task: Task) -> Self {
        Self { excerpt, task }
    }

    /// The name of the job.
    pub fn job(&self) -> &'static str {
        match &self.task {
            Task::Match(_) => "match",
            Task::Ask { .. } => "summary",
            Task::Explore(_) => "explore",
            Task::Sql { .. } => "sql",
            Task::Gaps { .. } => "gaps",
            Task::Ingest(_) => "ingest",
            Task::Infer(_) => "infer",
            Task::Fit(_) => "fit",
        }
    }

    /// The entities of its partition.
    pub fn entities(&self) -> EntityRange {
        let subjects = if let Task::Match(task) = &self.task { task.subjects.as_ref() } else { None };
        subjects.or(self.excerpt.entities.values().next()).cloned().unwrap_or_default()
    }

    /// `archive` is any handle on the place where the job began.
    pub fn perform(&self, archive: &Archive, language: &dyn Language, context: &Context) -> Result<Output> {
        let archive = &archive.excerpt(self.excerpt.clone());
        // Whatever else a job needs travels with it, and a worker's own file must not pass for a stream of the same name.
        let reads_files = matches!(self.task, Task::Ingest(_) | Task::Sql { .. });
        let context = &if reads_files { context.clone() } else { context.clone().without_files() };
        let reply = |work: &dyn Fn(&Context) -> Result<Vec<u8>>| {
            let notices = Arc::new(Notices::default());
            let body = work(&context.clone().with_observer(notices.clone()))?;
            let notices = notices.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
            encode(&Reply { notices, body }).map(Output::Reply)
        };
        match &self.task {
            Task::Match(task) => task.rows(archive, context).map(Output::Rows),
            Task::Ask { stream, question } => {
                question.ask(&Arc::new(MarkovStream::open(archive, stream)?), context).map(Output::Rows)
            }
            Task::Explore(task) if task.is_survey() => {
                reply(&|context| encode(&task.values(archive, language, context)?))
            }
            Task::Explore(task) => task.rows(archive, language, context).map(Output::Rows),
            Task::Sql { query, use_indexes } => language.query(archive, query, *use_indexes, context).map(Output::Rows),
            Task::Gaps { stream } => {
                reply(&|context| encode(&GapSurvey::of(&Arc::new(EventStream::open(archive, stream)?), context)?))
            }
            Task::Ingest(task) => reply(&|context| task.perform(archive, context)),
            Task::Infer(task) => reply(&|context| task.perform(archive, context)),
            Task::Fit(task) => reply(&|context| task.perform(archive, context)),
        }
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(message).map_err(|error| Error::invalid(format!("the work cannot be sent: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        Error::invalid("these bytes are not the unit of work, or the result, that was expected")
            .fix("pass each on unchanged, and give every machine the same version of markhive")
    })
}

/// For the parts of a message that postcard cannot hold, such as fields that may be left out.
pub(crate) mod as_json {
    use serde::de::{self, DeserializeOwned};
    use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

    pub fn serialize<S: Serializer>(part: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(part).map_err(ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}
