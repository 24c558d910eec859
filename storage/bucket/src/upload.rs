//! Sends a new file: in one request if it is small, and otherwise in parts while it is being written.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use markhive_archive::NewFile;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartId, PutMode};

use crate::connection::Connection;
use crate::process::Started;

const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 3;

pub struct Upload {
    connection: Arc<Connection>,
    name: String,
    buffer: Vec<u8>,
    size: u64,
    /// Set while the server holds parts of an unfinished file.
    id: Option<MultipartId>,
    sending: VecDeque<Started<PartId>>,
    parts: Vec<PartId>,
}

impl Upload {
    pub fn new(connection: Arc<Connection>, name: &str) -> Self {
        let (buffer, sending, parts) = Default::default();
        Self { connection, name: name.to_owned(), buffer, size: 0, id: None, sending, parts }
    }

    fn send_part(&mut self) -> io::Result<()> {
        let (connection, path) = (self.connection.clone(), self.connection.path(&self.name));
        let id = match &self.id {
            Some(id) => id.clone(),
            None => {
                let path = path.clone();
                let id = connection.run(|own| async move { own.retry(0, || own.client.create_multipart(&path)).await });
                self.id.insert(id?).clone()
            }
        };
        self.wait_until(PARTS_AT_ONCE - 1)?;
        let (number, part) = (self.parts.len() + self.sending.len(), Bytes::from(std::mem::take(&mut self.buffer)));
        connection.sent.fetch_add(part.len() as u64, Relaxed);
        self.sending.push_back(self.connection.process.start(async move {
            connection.retry(part.len(), || connection.client.put_part(&path, &id, number, part.clone().into())).await
        }));
        Ok(())
    }

    fn wait_until(&mut self, sending: usize) -> io::Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(sending)) {
            self.parts.push(part.wait()?);
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == PART_BYTES {
            self.send_part()?;
        }
        let taken = bytes.len().min(PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        self.size += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Upload {
    fn sync(mut self: Box<Self>) -> io::Result<()> {
        let (name, size) = (self.name.clone(), self.size);
        let Some(id) = self.id.clone() else {
            let contents = std::mem::take(&mut self.buffer).into();
            return self.connection.run(|own| async move { own.put(&name, contents, PutMode::Overwrite).await });
        };
        self.send_part()?;
        self.wait_until(0)?;
        let parts = std::mem::take(&mut self.parts);
        self.connection.run(|own| async move {
            let path = own.path(&name);
            match own.retry(PART_BYTES, || own.client.complete_multipart(&path, &id, parts.clone())).await {
                // The upload is gone if an earlier try completed it, and the answer was lost.
                Err(error) if error.kind() == ErrorKind::NotFound => match own.head(&name).await? {
                    Some(stored) if stored.size == size => Ok(()),
                    _ => Err(io::Error::other("the server discarded the upload")),
                },
                answer => answer.map(drop),
            }
        })?;
        self.id = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        let (path, _) = (self.connection.path(&self.name), self.wait_until(0));
        let _ = self.connection.run(|own| async move { own.retry(0, || own.client.abort_multipart(&path, &id)).await });
    }
}
