//! Answers the three requests of the [protocol](crate::protocol). It knows nothing of HTTP.

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use markhive::{Archive, Context, Error, Observer, Result};
use markhive_archive::Claim;

use super::committer::{Answer, Committer, Job, Request, stopped};
use super::inbox::{Inbox, Transfer};
use super::ranking::Ranker;
use super::records::{Queries, Record, Tokens};
use super::{Refusal, tokens};
use crate::protocol::{Hello, Rank, Ranking, Upload, VERSION, Welcome};

/// The key of the claim that a receiver holds: `portal` in ASCII.
const CLAIM: u64 = 0x706f_7274_616c;
/// How long a revoked token may still get as far as the checks that are exact.
const GATE_LIFE: Duration = Duration::from_secs(1);
const INSTANCE_BYTES: usize = 64;

/// A node that has shown its token. Only [`Receiver::authenticate`] makes one.
#[derive(Clone)]
pub struct Caller {
    pub(super) node: String,
    pub(super) hash: String,
}

/// Stores what nodes send, exactly once. Its methods wait for the disk, and any number of threads may call them.
pub struct Receiver {
    archive: Archive,
    /// The node of each token's hash, and when that was read.
    gate: Mutex<(HashMap<String, String>, Instant)>,
    inbox: Arc<Inbox>,
    ranker: Mutex<Ranker>,
    committer: Option<(Sender<Job>, JoinHandle<()>)>,
    _claim: Claim,
}

/// A server has no end to show progress towards.
struct NoticesOnly(Context);

impl Observer for NoticesOnly {
    fn notice(&self, message: &str) {
        self.0.notice(message);
    }
}

impl Receiver {
    /// Creates the archive if need be. Fails if another process is receiving into it.
    pub fn open(archive: &Archive) -> Result<Self> {
        let context = archive.context().clone().with_observer(Arc::new(NoticesOnly(archive.context().clone())));
        // Half of the budget is for commits, a quarter for bodies, and a quarter for rankings.
        let share = |parts: usize| {
            let bytes = (context.memory() / parts).max(markhive::limits::LEAST_MEMORY);
            context.clone().with_memory(bytes).map(|context| archive.clone().with_context(context))
        };
        archive.storage().begin()?.finish(Some(""), |_, _| Ok(()))?;
        let claim = claim(archive)?;
        // The last receiver may have died before its commit was durable. Any commit syncs it.
        Queries::edit(archive.storage(), |_, _| Ok(()))?;
        let (committer, (jobs, queue)) = (Committer::new(share(2)?), mpsc::channel());
        Ok(Self {
            gate: Mutex::new((HashMap::new(), Instant::now())),
            inbox: Arc::new(Inbox::new(context.memory() / 4)),
            ranker: Mutex::new(Ranker::new(share(4)?)),
            committer: Some((jobs, thread::Builder::new().spawn(move || committer.run(&queue))?)),
            archive: share(1)?,
            _claim: claim,
        })
    }

    /// Comes before the body is read, so that strangers cost little.
    pub fn authenticate(&self, token: &str) -> Result<Caller, Refusal> {
        let hash = tokens::hash(token);
        let mut gate = self.gate.lock().unwrap_or_else(PoisonError::into_inner);
        if !gate.0.contains_key(&hash) || gate.1.elapsed() > GATE_LIFE {
            let tokens = self.archive.storage().manifest().and_then(|manifest| Tokens::read(&manifest));
            let tokens = tokens.map_err(|error| self.reported(Refusal::Failed(error)))?.by_node.into_iter();
            *gate = (tokens.filter_map(|(node, token)| Some((token.sha256?, node))).collect(), Instant::now());
        }
        let node = gate.0.get(&hash).ok_or(Refusal::Unauthorized)?.clone();
        Ok(Caller { node, hash })
    }

    /// Takes a [`Hello`] in JSON, stores what it says, and begins a session.
    pub fn hello(&self, caller: &Caller, body: &[u8]) -> Result<Welcome, Refusal> {
        let hello = read_hello(body)?;
        let welcome = self.submit(caller, Request::Hello(hello))?.ok_or_else(stopped)?;
        Ok(Welcome { partial: self.inbox.interrupt(&caller.node), ..welcome })
    }

    /// Orders the parts of a packed summary.
    pub fn rank(&self, caller: &Caller, request: &Rank, packed: &[u8]) -> Result<Ranking, Refusal> {
        let mut ranker = self.ranker.lock().unwrap_or_else(PoisonError::into_inner);
        ranker.rank(caller, &request.buffer, packed).map_err(|refusal| self.reported(refusal))
    }

    /// Begins or resumes an upload. Add its body as that comes, and then [`store`](Self::store) it.
    pub fn begin(&self, caller: &Caller, upload: Upload) -> Result<Transfer, Refusal> {
        self.inbox.begin(caller.clone(), upload)
    }

    /// Returns once the rows are durable.
    pub fn store(&self, transfer: Transfer) -> Result<(), Refusal> {
        self.submit(&transfer.caller, Request::Rows(transfer.upload.clone(), transfer.take()?)).map(drop)
    }

    fn submit(&self, caller: &Caller, request: Request) -> Answer {
        let (reply, answer) = mpsc::channel();
        let (jobs, _) = self.committer.as_ref().ok_or_else(stopped)?;
        jobs.send(Job { caller: caller.clone(), request, reply }).map_err(|_| stopped())?;
        answer.recv().unwrap_or_else(|_| Err(stopped())).map_err(|refusal| self.reported(refusal))
    }

    fn reported(&self, refusal: Refusal) -> Refusal {
        if let (Refusal::Failed(error), Ok(())) = (&refusal, self.archive.context().check_cancelled()) {
            self.archive.context().notice(format_args!("a node must try again later: {error}"));
        }
        refusal
    }
}

impl Drop for Receiver {
    /// The claim must outlast the last commit.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.committer.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

/// Two receivers could not fence each other's uploads.
fn claim(archive: &Archive) -> Result<Claim> {
    archive.storage().claim_soon(CLAIM)?.ok_or_else(|| {
        Error::conflict(format!("another server is receiving into `{}`", archive.storage()))
            .fix("stop it, or serve without --receive")
    })
}

fn read_hello(body: &[u8]) -> Result<Hello> {
    let malformed = |error| Error::invalid(format!("the body is not a hello: {:.200}", format!("{error}")));
    let json: serde_json::Value = serde_json::from_slice(body).map_err(malformed)?;
    if let Some(version) = json["protocol"].as_u64().filter(|&version| version != u64::from(VERSION)) {
        return Err(Error::invalid(format!(
            "the node speaks version {version} of the protocol, and the portal {VERSION}"
        ))
        .fix("upgrade the older markhive"));
    }
    let hello: Hello = serde_json::from_value(json).map_err(malformed)?;
    if !(1..=INSTANCE_BYTES).contains(&hello.instance.len()) {
        return Err(Error::invalid(format!("an instance's name must have from 1 to {INSTANCE_BYTES} bytes")));
    }
    Ok(hello)
}
