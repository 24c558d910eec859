//! Commits what a watch has taken, on another thread, so that results never wait for the disk.
//!
//! Invariant: a commit's checkpoint is the state after exactly the steps in its journal, and its streams hold exactly
//! the rows and the appended results of those steps. Once `--retain` has dropped a row, the journal is never read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use markhive_archive::{Archive, Claim, Commit, Manifest, NamedEntry};
use markhive_engine::{Append, append_together};
use markhive_types::{Context, Error, Result};
use twox_hash::XxHash64;

use super::record::{Details, Lane, PREFIX, Record, STATE, journal_role};
use super::{ARRIVAL, Checkpoint, Stored, uncancellable};
use crate::run::{Columns, Log, Player, Step, add_step, share_of};
use crate::saved;

/// The least time from one commit to the next.
const INTERVAL: Duration = Duration::from_millis(500);
/// The journal's last part is written anew by each commit, until it has so many steps.
const PART_STEPS: usize = 8192;

pub struct Keeper {
    archive: Archive,
    name: String,
    pub lanes: Vec<Lane>,
    /// For each lane, the columns to index word by word.
    pub text: Vec<Vec<String>>,
    /// What the next commit will store.
    pub backlog: Log,
    /// The number and the steps of the journal's last part.
    part: usize,
    steps: Vec<Step>,
    /// As the last finished commit left it.
    entry: Option<NamedEntry>,
    running: Option<JoinHandle<Result<NamedEntry>>>,
    due: Instant,
    context: Context,
    _claims: Vec<Claim>,
    /// Keeps the directory for the claims, and removes a new one if nothing is ever committed.
    _lease: Commit,
}

/// Fails if another watch is storing the stream.
fn claim(archive: &Archive, stream: &str) -> Result<Claim> {
    archive.claim_soon(XxHash64::oneshot(0, format!("{PREFIX}{stream}").as_bytes()))?.ok_or_else(|| {
        Error::conflict(format!("another watch is storing `{stream}` in `{archive}`"))
            .fix("stop it, put both files' rules in one, or give the source another name")
    })
}

impl Keeper {
    /// Goes on with the watch that had any of these sources, if one did. Its lanes come first.
    pub fn open(archive: &Archive, sources: &[String], context: &Context) -> Result<(Self, Option<Checkpoint>)> {
        let lease = archive.begin()?;
        let mut claims = sources.iter().map(|stream| claim(archive, stream)).collect::<Result<Vec<_>>>()?;
        let record = Record::of(archive, sources)?;
        let mut lanes = record.as_ref().map_or(Vec::new(), |record| record.lanes.clone());
        for lane in lanes.iter().filter(|lane| !sources.contains(&lane.stream)) {
            claims.push(claim(archive, &lane.stream)?);
        }
        for stream in sources {
            if lanes.iter().all(|lane| lane.stream != *stream) {
                let last = Stored::open_if_there(archive, stream)?.map_or(Ok(0), |stored| stored.last_arrival())?;
                lanes.push(Lane { stream: stream.clone(), first_arrival: last + 1, rows: 0 });
            }
        }
        let part = record.as_ref().map_or(0, |record| record.journal_parts().saturating_sub(1));
        let keeper = Self {
            archive: archive.clone(),
            name: record.as_ref().map_or_else(|| format!("{PREFIX}{}", sources[0]), |record| record.name.clone()),
            text: vec![Vec::new(); lanes.len()],
            lanes,
            backlog: Log::default(),
            part,
            steps: record.as_ref().map_or(Ok(Vec::new()), |record| record.journal_part(part))?,
            entry: record.as_ref().map(|record| record.open.entry.clone()),
            running: None,
            due: Instant::now(),
            context: share_of(&uncancellable(context)?, 2)?,
            _claims: claims,
            _lease: lease,
        };
        Ok((keeper, record.map(|record| record.checkpoint()).transpose()?))
    }

    /// Whether there is anything to commit, or ever has been.
    pub fn has_begun(&self) -> bool {
        self.entry.is_some() || self.running.is_some() || !self.backlog.rows.is_empty()
    }

    /// Whether a commit could begin without waiting. Fails if the last one did.
    pub fn is_free(&mut self) -> Result<bool> {
        if self.running.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait()?;
        }
        Ok(self.running.is_none() && Instant::now() >= self.due)
    }

    /// Waits until what has been begun is durable.
    pub fn wait(&mut self) -> Result<()> {
        if let Some(running) = self.running.take() {
            self.entry = Some(running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(())
    }

    /// Begins to commit the backlog, whose rows fit `columns`, with what `save` gives.
    pub fn commit(
        &mut self,
        columns: &[Columns],
        save: impl FnOnce() -> Result<(Checkpoint, Vec<Append>)>,
    ) -> Result<()> {
        self.wait()?;
        let began = Instant::now();
        let (checkpoint, mut appends) = save()?;
        // A large state must leave most of the time for rows.
        self.due = began + INTERVAL.max(5 * began.elapsed());
        let Log { steps, rows, .. } = std::mem::take(&mut self.backlog);
        for (number, batches) in rows.into_iter().enumerate().filter(|(_, batches)| !batches.is_empty()) {
            appends.push(numbered(&mut self.lanes[number], &columns[number], batches, self.text[number].clone())?);
        }
        if self.steps.len() >= PART_STEPS {
            // Steps are of no use without their rows, so the journal then begins again.
            (self.part, self.steps) = (if self.has_every_row()? { self.part + 1 } else { 0 }, Vec::new());
        }
        steps.into_iter().for_each(|step| add_step(&mut self.steps, step));
        let change = Change {
            name: self.name.clone(),
            before: self.entry.clone(),
            lanes: self.lanes.clone(),
            journal: (journal_role(self.part), saved::encode(&self.steps)?),
            checkpoint,
            appends,
        };
        let (archive, context) = (self.archive.clone(), self.context.clone());
        self.running = Some(thread::Builder::new().spawn(move || change.commit(&archive, &context))?);
        Ok(())
    }

    /// Whether no row has been dropped for `--retain`, so that the steps can be taken again.
    pub fn has_every_row(&self) -> Result<bool> {
        for lane in &self.lanes {
            if Stored::open_if_there(&self.archive, &lane.stream)?.is_some_and(|stored| stored.lacks_rows_of(lane)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives `player` every step that has been committed.
    pub fn play(&mut self, player: Player, context: &Context) -> Result<()> {
        self.wait()?;
        let record = Record::of(&self.archive, &[self.lanes[0].stream.clone()])?;
        record.map_or(Ok(()), |record| record.play(&self.archive, player, context))
    }
}

impl Drop for Keeper {
    /// The claims must outlast the commit.
    fn drop(&mut self) {
        self.running.take().map(JoinHandle::join);
    }
}

/// The rows with their numbers of arrival.
fn numbered(lane: &mut Lane, columns: &Columns, batches: Vec<RecordBatch>, text: Vec<String>) -> Result<Append> {
    let shape = columns.adding(ARRIVAL, DataType::Int64).file_shape();
    let number = |rows: RecordBatch| {
        let (mut arrays, first) =
            (columns.fit(&rows, columns.time())?.columns().to_vec(), lane.first_arrival + lane.rows as i64);
        arrays.push(Arc::new(Int64Array::from_iter_values(first..first + rows.num_rows() as i64)));
        lane.rows += rows.num_rows() as u64;
        RecordBatch::try_new(shape.schema.clone(), arrays).map_err(Error::invalid)
    };
    let batches = batches.into_iter().map(number).collect::<Result<_>>()?;
    Ok(Append { stream: lane.stream.clone(), shape, text, batches })
}

/// One commit.
struct Change {
    name: String,
    before: Option<NamedEntry>,
    lanes: Vec<Lane>,
    journal: (String, Vec<u8>),
    checkpoint: Checkpoint,
    appends: Vec<Append>,
}

impl Change {
    fn commit(self, archive: &Archive, context: &Context) -> Result<NamedEntry> {
        let Self { name, before, lanes, journal: (role, steps), checkpoint, appends } = self;
        let state = saved::encode(&checkpoint)?;
        drop(checkpoint);
        let mut entry = before.clone().unwrap_or_default();
        entry.files.retain(|other, _| other == STATE || *other <= role);
        entry.details = serde_json::to_value(Details { sources: lanes.clone() }).map_err(Error::invalid)?;
        let stage = |commit: &Commit| {
            let (state, steps) = (commit.entry_file("state", &state)?, commit.entry_file("journal", &steps)?);
            Ok([(STATE.to_owned(), state), (role.clone(), steps)])
        };
        let edit = |files: [_; 2], next: &mut Manifest| {
            if next.entries.get(&name) != before.as_ref() {
                return Err(Error::conflict("a source's stream was dropped or replaced while it was being watched")
                    .fix("run the command again, to begin afresh"));
            }
            let id = |lane: &Lane| Some((lane.stream.clone(), next.streams.get(&lane.stream)?.id.clone()));
            entry.streams = lanes.iter().filter(|lane| lane.rows > 0).filter_map(id).collect::<BTreeMap<_, _>>();
            entry.files.extend(files);
            next.entries.insert(name.clone(), entry.clone());
            Ok(())
        };
        append_together(archive, &appends, stage, edit, context)?;
        Ok(entry)
    }
}
