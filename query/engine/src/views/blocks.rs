//! The bytes of a view's blocks: those that are stored, and those that have just been fitted.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use markhive_archive::{Bytes, OpenEntry, Scratch};
use markhive_types::{Error, Result};

use super::directory::Place;

/// Stands for the file of a block that is not stored.
pub(super) const SPOOLED: u32 = u32::MAX;

pub(super) fn role(file: u32) -> String {
    format!("blocks-{file}")
}

pub(super) struct Blocks {
    pub stored: Option<OpenEntry>,
    spool: Mutex<Spool>,
}

/// Bytes that move to a scratch file whenever enough have gathered.
#[derive(Default)]
struct Spool {
    file: Option<File>,
    in_file: u64,
    held: Vec<u8>,
}

impl Blocks {
    pub fn new(stored: Option<OpenEntry>) -> Self {
        Self { stored, spool: Mutex::default() }
    }

    /// Holds about `memory` bytes at most.
    pub fn add(&self, block: &[u8], scratch: &Scratch, memory: usize) -> Result<Place> {
        let checksum = crc32fast::hash(block);
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        let Spool { file, in_file, held } = &mut *spool;
        if held.len() > memory / 2 {
            let file = match file {
                Some(file) => file,
                none => none.insert(scratch.file()?),
            };
            file.seek(SeekFrom::End(0))?;
            file.write_all(held)?;
            *in_file += held.len() as u64;
            held.clear();
        }
        let offset = *in_file + held.len() as u64;
        held.extend_from_slice(block);
        Ok(Place { offset, bytes: block.len() as u64, file: SPOOLED, checksum })
    }

    /// A block's checked bytes.
    pub fn read(&self, place: &Place) -> Result<Bytes> {
        if place.file == SPOOLED {
            return self.read_spooled(place);
        }
        let (stored, role) = (self.stored.as_ref().ok_or_else(|| Error::damaged("a view"))?, role(place.file));
        let file = stored.unchecked_file(&role)?;
        let range = place.offset as usize..place.offset.saturating_add(place.bytes) as usize;
        file.read_ahead(&range);
        file.checked(range, place.checksum).ok_or_else(|| stored.damaged(&role))
    }

    fn read_spooled(&self, place: &Place) -> Result<Bytes> {
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(start) = place.offset.checked_sub(spool.in_file) {
            let block = spool.held.get(start as usize..).and_then(|rest| rest.get(..place.bytes as usize));
            return block.map(Bytes::copy_from_slice).ok_or_else(|| Error::damaged("a view"));
        }
        let (file, mut block) = (spool.file.as_mut().expect("some bytes are in it"), vec![0; place.bytes as usize]);
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut block)?;
        Ok(block.into())
    }
}
