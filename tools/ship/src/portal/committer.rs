//! The one thread that commits. Whatever comes while it is busy goes into its next round.
//!
//! Invariant: hellos and uploads take effect here, one after the other. So once a hello is answered, every upload of
//! an earlier session has been either stored or refused for good.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};

use markhive::{Archive, Error, ErrorKind, Result};

use super::round::Round;
use super::unpack::{Unpacked, unpack};
use super::{Caller, Refusal, tokens};
use crate::protocol::{Hello, Upload, Welcome};

/// A round's unpacked rows take at most this fraction of the memory budget, and one batch more.
const SHARE_OF_MEMORY: usize = 8;

/// A hello gets a welcome, and an upload nothing.
pub type Answer = Result<Option<Welcome>, Refusal>;

pub struct Job {
    pub caller: Caller,
    pub request: Request,
    pub reply: Sender<Answer>,
}

pub enum Request {
    Hello(Hello),
    /// With the packed batch.
    Rows(Upload, Vec<u8>),
}

/// A job, and its rows if it has any.
type Member = (Job, Option<Unpacked>);

struct Session {
    number: u64,
    instance: String,
}

pub struct Committer {
    archive: Archive,
    /// By node. They end with the process, as does every upload that they could fence.
    sessions: HashMap<String, Session>,
    /// A commit has failed, so the manifest that is read may not be durable.
    is_in_doubt: bool,
}

impl Committer {
    pub fn new(archive: Archive) -> Self {
        Self { archive, sessions: HashMap::new(), is_in_doubt: false }
    }

    pub fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        let mut waiting = VecDeque::new();
        while let Some(first) = waiting.pop_front().or_else(|| jobs.recv().ok()) {
            waiting.push_front(first);
            waiting.extend(jobs.try_iter());
            // A bug that one upload meets must not stop the portal. Its round's jobs are dropped, and so fail.
            let round = || {
                let members = self.choose(&mut waiting);
                self.settle(members);
            };
            self.is_in_doubt |= catch_unwind(AssertUnwindSafe(round)).is_err();
        }
    }

    /// Takes the jobs that fit in memory together. Of one stream's, it takes those with the first one's columns.
    fn choose(&self, waiting: &mut VecDeque<Job>) -> Vec<Member> {
        let (mut members, mut shapes, mut bytes) = (Vec::new(), HashMap::new(), 0);
        let mut deferred = Vec::new();
        while bytes <= self.archive.context().memory() / SHARE_OF_MEMORY
            && let Some(job) = waiting.pop_front()
        {
            let Request::Rows(upload, packed) = &job.request else {
                members.push((job, None));
                continue;
            };
            match unpack(packed) {
                Ok(batch) => {
                    let shape = (batch.rows.schema(), batch.time);
                    if *shapes.entry(upload.buffer.clone()).or_insert_with(|| shape.clone()) == shape {
                        bytes += batch.bytes;
                        members.push((job, Some(batch)));
                    } else {
                        deferred.push(job);
                    }
                }
                Err(error) => drop(job.reply.send(Err(error.into()))),
            }
        }
        deferred.into_iter().rev().for_each(|job| waiting.push_front(job));
        members
    }

    /// Answers every member. A round that fails is halved, so that one node's bad rows hold up no other's.
    fn settle(&mut self, mut members: Vec<Member>) {
        match self.attempt(&members) {
            Ok(answers) => members.iter().zip(answers).for_each(|((job, _), answer)| drop(job.reply.send(answer))),
            Err(error) if members.len() > 1 && error.kind() != ErrorKind::Cancelled => {
                let later = members.split_off(members.len() / 2);
                self.settle(members);
                self.settle(later);
            }
            Err(error) => members.iter().for_each(|(job, _)| drop(job.reply.send(Err(error.clone().into())))),
        }
    }

    fn attempt(&mut self, members: &[Member]) -> Result<Vec<Answer>> {
        let mut round = Round::begin(&self.archive)?;
        let outcomes: Vec<_> = members.iter().map(|member| self.enter(member, &mut round)).collect();
        let mut answers = Vec::new();
        for ((job, _), outcome) in members.iter().zip(outcomes) {
            answers.push(match (&job.request, outcome) {
                (Request::Hello(hello), Ok(())) => {
                    let session = u64::from_le_bytes(tokens::random()?) >> 16;
                    Ok(Some(Welcome { session, ..round.welcome(&job.caller.node, hello) }))
                }
                (_, outcome) => outcome.map(|()| None),
            });
        }
        let committed = round.commit(self.is_in_doubt);
        self.is_in_doubt = committed.is_err();
        committed?;
        for ((job, _), answer) in members.iter().zip(&answers) {
            if let (Request::Hello(hello), Ok(Some(welcome))) = (&job.request, answer) {
                let session = Session { number: welcome.session, instance: hello.instance.clone() };
                self.sessions.insert(job.caller.node.clone(), session);
            }
        }
        Ok(answers)
    }

    fn enter(&self, (job, batch): &Member, round: &mut Round) -> Result<(), Refusal> {
        let node = &job.caller.node;
        round.admit(&job.caller)?;
        match (&job.request, batch) {
            (Request::Hello(hello), _) => round.hello(node, hello),
            (Request::Rows(upload, _), batch) => {
                let session = self.sessions.get(node).filter(|session| session.number == upload.session);
                let (session, batch) = session.zip(batch.as_ref()).ok_or(Refusal::OutOfStep("session"))?;
                round.rows(node, &session.instance, upload, batch)
            }
        }
    }
}

pub fn stopped() -> Refusal {
    Refusal::Failed(Error::new(ErrorKind::Cancelled, "the thread that commits gave no answer"))
}
