//! Decoding on one thread while another uses the results.

use std::sync::mpsc::sync_channel;
use std::{iter, panic, thread};

use markhive_types::Result;

/// The same items, each made on another thread while the one before is in use.
pub fn read_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
) -> Result<impl Iterator<Item = T>> {
    let (sender, receiver) = sync_channel(1);
    // Not scoped, or an error would have to wait for a thread that is blocked on standard input.
    let mut maker = Some(thread::Builder::new().spawn(move || items.all(|item| sender.send(item).is_ok()))?);
    Ok(iter::from_fn(move || {
        let item = receiver.recv().ok();
        // A thread that died must not pass for the end of the input.
        if let Some(Err(cause)) = maker.take_if(|_| item.is_none()).map(thread::JoinHandle::join) {
            panic::resume_unwind(cause);
        }
        item
    }))
}
