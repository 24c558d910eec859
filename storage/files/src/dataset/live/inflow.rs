//! The bytes of a pipe or a growing file, read on a thread of their own so that waiting for them can time out.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use markhive_types::{Context, Error, Result};

use crate::dataset::rejects::{Identity, identity};
use crate::source::{Bytes, Kind, Source};
use crate::text::decode_arriving;

const READ_BYTES: usize = 128 << 10;
/// No more is gathered once this much is there.
pub const BLOCK_BYTES: usize = 1 << 20;
/// How often the end of a growing file is looked at.
const POLL: Duration = Duration::from_millis(2);
/// So much of what was last read from a growing file must still be there.
const TAIL_BYTES: usize = 256;
/// How long a cancellation may go unnoticed.
const WAIT: Duration = Duration::from_millis(100);

pub struct Inflow {
    chunks: Receiver<Result<Vec<u8>>>,
    context: Context,
    /// What has come, and has not been taken. Once the input has ended, so has its last line.
    pub text: Vec<u8>,
    pub has_ended: bool,
}

impl Inflow {
    /// A file that is followed ends only when it is cut short or written over, or another takes its name.
    pub fn open(path: &Path, follows: bool, context: &Context) -> Result<Self> {
        let (sender, chunks) = sync_channel(2 * BLOCK_BYTES / READ_BYTES);
        let (path, own_context) = (path.to_owned(), context.clone());
        thread::Builder::new().spawn(move || {
            if let Err(error) = pump(path, follows, own_context, &sender) {
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { chunks, context: context.clone(), text: Vec::new(), has_ended: false })
    }

    /// Adds all that has come to the text, after a short wait if that is nothing. Says whether anything changed.
    pub fn gather(&mut self) -> Result<bool> {
        self.context.check_cancelled()?;
        let mut next = self.chunks.recv_timeout(WAIT);
        let has_news = !matches!(next, Err(RecvTimeoutError::Timeout));
        while let Ok(chunk) = next {
            self.text.extend_from_slice(&chunk?);
            if self.text.len() >= BLOCK_BYTES {
                return Ok(true);
            }
            next = self.chunks.recv_timeout(Duration::ZERO);
        }
        self.has_ended = matches!(next, Err(RecvTimeoutError::Disconnected));
        if self.has_ended && self.text.last().is_some_and(|&last| last != b'\n') {
            self.text.push(b'\n');
        }
        Ok(has_news)
    }
}

fn pump(path: PathBuf, follows: bool, context: Context, to: &SyncSender<Result<Vec<u8>>>) -> Result<()> {
    let bytes: Bytes = match path == Path::new("-") {
        true => Box::new(io::stdin()),
        false if follows => Box::new(Growing {
            file: File::open(&path)?,
            own: identity(&path),
            path,
            read: 0,
            tail: Vec::new(),
            context,
        }),
        false => Box::new(File::open(&path)?),
    };
    let source = Source::arriving(bytes)?;
    if !matches!(source.kind()?, Kind::Text) {
        return Err(Error::invalid("only JSON Lines and CSV can be read as they arrive").fix("give a finished file"));
    }
    let (mut text, mut buffer) = (decode_arriving(source.into_bytes())?, vec![0; READ_BYTES]);
    loop {
        match text.read(&mut buffer) {
            Ok(read) if read == 0 || to.send(Ok(buffer[..read].to_vec())).is_err() => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
    }
}

struct Growing {
    file: File,
    own: Option<Identity>,
    path: PathBuf,
    read: u64,
    tail: Vec<u8>,
    context: Context,
}

impl Growing {
    /// Its length would not tell, since it can be emptied and filled again between two looks.
    fn still_has_tail(&mut self) -> io::Result<bool> {
        let found = &mut [0; TAIL_BYTES][..self.tail.len()];
        self.file.seek(SeekFrom::Start(self.read - found.len() as u64))?;
        match self.file.read_exact(found) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            outcome => outcome.map(|()| *found == *self.tail),
        }
    }
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // Asked first, so that what was written just before the file was moved is still read.
            let is_replaced = identity(&self.path).is_some_and(|named| Some(&named) != self.own.as_ref());
            if !self.still_has_tail()? {
                return Ok(0);
            }
            let read = self.file.read(buffer)?;
            self.read += read as u64;
            self.tail.extend_from_slice(&buffer[read.saturating_sub(TAIL_BYTES)..read]);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
            if read > 0 || buffer.is_empty() || is_replaced {
                return Ok(read);
            }
            self.context.check_cancelled().map_err(io::Error::other)?;
            thread::sleep(POLL);
        }
    }
}
