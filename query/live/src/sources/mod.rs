//! Each source is read on a thread of its own, a bounded way ahead of the rules.

mod arriving;
mod finished;

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::thread::{self, Thread};

use arrow::array::RecordBatch;
use markhive_files::{BadLine, Mark, ReadOptions};
use markhive_types::{Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::run::{Aside, Columns, WatchOptions};

/// How many parcels may wait.
const AHEAD: usize = 4;

/// How much of a file has been taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The text that holds the rows before `end`.
    mark: Mark,
    /// All the good rows before `first` have been taken, and in order of time, `taken` of those from there to `end`.
    first: u64,
    end: u64,
    taken: u64,
}

/// A source's next rows, which may be none.
pub struct Parcel {
    pub columns: Columns,
    pub rows: RecordBatch,
    pub bad: Vec<BadLine>,
    /// After these rows. A pipe has none.
    pub position: Option<Position>,
    pub may_gain_columns: bool,
}

impl Parcel {
    pub fn new(columns: &Columns, rows: RecordBatch, position: Option<Position>) -> Self {
        Self { columns: columns.clone(), rows, bad: Vec::new(), position, may_gain_columns: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// All its rows are there already, and come in order of time.
    Finished,
    Followed,
    Pipe,
}

impl Kind {
    fn of(path: &Path, follows: bool, context: &Context) -> Self {
        let is_standard = path == "-";
        match std::fs::metadata(if is_standard { Path::new("/dev/stdin") } else { path }) {
            _ if context.file(path).is_some() => Self::Finished,
            Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => Self::Pipe,
            Err(_) if is_standard => Self::Pipe,
            _ if follows && !is_standard => Self::Followed,
            _ => Self::Finished,
        }
    }
}

/// Hands parcels over, and wakes the thread that runs the rules.
pub struct Courier {
    parcels: SyncSender<Result<Option<Parcel>>>,
    taker: Thread,
}

impl Courier {
    fn hand(&self, message: Result<Option<Parcel>>) -> Result<()> {
        self.parcels.send(message).map_err(|_| Error::new(ErrorKind::Cancelled, "cancelled"))?;
        self.taker.unpark();
        Ok(())
    }

    pub fn deliver(&self, parcel: Parcel) -> Result<()> {
        self.hand(Ok(Some(parcel)))
    }
}

pub enum News {
    Nothing,
    Rows(Box<Parcel>),
    Ended,
}

/// Dropping it stops the reading.
pub struct Reader {
    pub kind: Kind,
    parcels: Receiver<Result<Option<Parcel>>>,
    context: Context,
}

impl Reader {
    /// Goes on from `saved`, if the file still begins as it did. A finished file's faults are all found here.
    pub fn open(
        path: &Path,
        read: ReadOptions,
        saved: Option<Position>,
        options: &WatchOptions,
        aside: &mut Aside,
        context: &Context,
    ) -> Result<Self> {
        let (kind, context) = (Kind::of(path, options.follow, context), context.for_one_job());
        match kind {
            Kind::Finished => {
                let keeps_bad = options.rejects.is_some().then_some(aside);
                let file = finished::Finished::open(path, read, saved, keeps_bad, &context)?;
                Self::spawn(kind, context, move |courier, context| file.send(courier, context))
            }
            Kind::Followed => {
                let (path, from) = (path.to_owned(), arriving::start_of(path, saved, &context)?);
                Self::spawn(kind, context, move |courier, context| {
                    arriving::follow(&path, read, from, courier, context)
                })
            }
            Kind::Pipe => {
                let path = path.to_owned();
                Self::spawn(kind, context, move |courier, context| arriving::pipe(&path, &read, courier, context))
            }
        }
    }

    pub fn spawn(
        kind: Kind,
        context: Context,
        work: impl FnOnce(&Courier, &Context) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (sender, parcels) = sync_channel(AHEAD);
        let (courier, own_context) = (Courier { parcels: sender, taker: thread::current() }, context.clone());
        thread::Builder::new().spawn(move || courier.hand(work(&courier, &own_context).map(|()| None)))?;
        Ok(Self { kind, parcels, context })
    }

    /// Never waits.
    pub fn news(&self) -> Result<News> {
        match self.parcels.try_recv() {
            Ok(message) => Ok(message?.map_or(News::Ended, |parcel| News::Rows(parcel.into()))),
            Err(TryRecvError::Empty) => Ok(News::Nothing),
            Err(TryRecvError::Disconnected) => Err(Error::invalid("a source's reader stopped before its end")),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.context.cancel();
    }
}

fn notice_other_file(path: &Path, context: &Context) {
    context.notice(format_args!("{} does not begin as the last file did, so all of it is read", path.display()));
}
