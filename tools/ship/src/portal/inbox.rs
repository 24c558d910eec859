//! The bytes of uploads, from their arrival until their commit. An upload that is cut off can go on later.
//!
//! Invariant: a node has at most one upload here, and only its newest request may add to that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use markhive::Error;

use super::{Caller, Refusal};
use crate::protocol::{self, MOST_PACKED_BYTES, Partial, Upload};

pub struct Inbox {
    /// For the bytes of all nodes.
    room: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: HashMap<String, Slot>,
    /// Ticks with each request and each chunk.
    clock: u64,
}

#[derive(Default)]
struct Slot {
    digest: String,
    bytes: Vec<u8>,
    /// When the request that may add to it began.
    owner: Option<u64>,
    last_used: u64,
    /// The size of a whole upload that is on its way to a commit.
    queued: Option<usize>,
}

/// One request's right to add to a node's upload.
pub struct Transfer {
    inbox: Arc<Inbox>,
    began: u64,
    pub(super) caller: Caller,
    pub(super) upload: Upload,
}

impl Inbox {
    pub fn new(room: usize) -> Self {
        // A growing upload may hold twice its size.
        Self { room: room.max(2 * MOST_PACKED_BYTES), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops any request that is still adding to the node's upload, and says how far that got.
    pub fn interrupt(&self, node: &str) -> Option<Partial> {
        let mut state = self.state();
        let slot = state.slots.get_mut(node).filter(|slot| slot.queued.is_none())?;
        slot.owner = None;
        // The last byte may have come before a cut, and a partial upload is less than all.
        let bytes = slot.bytes.len().checked_sub(1)? as u64;
        Some(Partial { digest: slot.digest.clone(), bytes })
    }

    pub fn begin(self: &Arc<Self>, caller: Caller, upload: Upload) -> Result<Transfer, Refusal> {
        let mut state = self.state();
        state.clock += 1;
        let began = state.clock;
        let slot = state.slots.entry(caller.node.clone()).or_default();
        if slot.queued.is_some() {
            return Err(Refusal::OutOfStep("batch"));
        }
        if upload.offset > 0 && (slot.digest != upload.digest || upload.offset > slot.bytes.len() as u64) {
            *slot = Slot::default();
            return Err(Refusal::OutOfStep("offset"));
        }
        slot.bytes.truncate(upload.offset as usize);
        slot.bytes.shrink_to_fit();
        (slot.digest, slot.owner) = (upload.digest.clone(), Some(began));
        Ok(Transfer { inbox: self.clone(), began, caller, upload })
    }
}

impl State {
    fn slot_of(&mut self, transfer: &Transfer) -> Option<&mut Slot> {
        self.slots.get_mut(&transfer.caller.node).filter(|slot| slot.owner == Some(transfer.began))
    }

    /// Forgets the uploads that have been still for longest. Their nodes send them again.
    fn shrink_to(&mut self, room: usize) {
        while self.slots.values().map(|slot| slot.queued.unwrap_or(slot.bytes.capacity())).sum::<usize>() > room {
            let unfinished = self.slots.values_mut().filter(|slot| !slot.bytes.is_empty());
            let Some(stillest) = unfinished.min_by_key(|slot| slot.last_used) else { return };
            *stillest = Slot::default();
        }
    }
}

impl Transfer {
    /// Keeps the next part of the body.
    pub fn add(&self, chunk: &[u8]) -> Result<(), Refusal> {
        let mut state = self.inbox.state();
        state.clock += 1;
        let now = state.clock;
        let slot = state.slot_of(self).ok_or(Refusal::OutOfStep("offset"))?;
        if slot.bytes.len() + chunk.len() > MOST_PACKED_BYTES {
            *slot = Slot::default();
            return Err(Error::limit(format!("the body has more than {} MiB", MOST_PACKED_BYTES >> 20)).into());
        }
        slot.bytes.extend_from_slice(chunk);
        slot.last_used = now;
        state.shrink_to(self.inbox.room);
        Ok(())
    }

    /// The whole batch. It counts against the inbox's room until this is dropped.
    pub(super) fn take(&self) -> Result<Vec<u8>, Refusal> {
        let bytes = {
            let mut state = self.inbox.state();
            let slot = state.slot_of(self).ok_or(Refusal::OutOfStep("offset"))?;
            slot.queued = Some(slot.bytes.capacity());
            std::mem::take(&mut slot.bytes)
        };
        if protocol::digest(&bytes) == self.upload.digest { Ok(bytes) } else { Err(Refusal::OutOfStep("digest")) }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Some(slot) = self.inbox.state().slot_of(self).filter(|slot| slot.queued.is_some()) {
            *slot = Slot::default();
        }
    }
}
