//! Decoding on one thread while another uses the results.

use std::sync::mpsc::sync_channel;
use std::{iter, panic, thread};

use markhive_types::Result;

use crate::partition::has_one_thread;

/// The same items, each made on another thread while the one before is in use.
pub fn read_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
) -> Result<Box<dyn Iterator<Item = T> + Send>> {
    if has_one_thread() {
        return Ok(Box::new(items));
    }
    let (sender, receiver) = sync_channel(1);
    // Not scoped, or an error would have to wait for a thread that is blocked on standard input.
    let mut maker = Some(thread::Builder::new().spawn(move || items.all(|item| sender.send(item).is_ok()))?);
    Ok(Box::new(iter::from_fn(move || {
        let item = receiver.recv().ok();
        // A thread that died must not pass for the end of the input.
        if let Some(Err(cause)) = maker.take_if(|_| item.is_none()).map(thread::JoinHandle::join) {
            panic::resume_unwind(cause);
        }
        item
    })))
}
