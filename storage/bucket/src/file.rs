//! Reads the parts of an object from memory, or else from the disk's cache, or else from the bucket.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use markhive_archive::{FileEntry, file_names};
use markhive_types::{Error, ErrorKind, RemoteFile, Result};

use crate::connection::Connection;
use crate::disk::PAGE;
use crate::locked;
use crate::options::Location;
use crate::process::Process;
use crate::spans::Span;

/// Parts that are closer than this share a request.
const NEAR: usize = 2 << 10;

pub struct Object {
    location: Arc<Location>,
    pub name: String,
    size: usize,
    /// What the caches know it by. A name is never used for other contents.
    key: Arc<str>,
    is_cached: bool,
}

pub struct OpenObject(pub Arc<Object>);

impl Object {
    pub fn new(location: &Arc<Location>, file: &FileEntry, is_cached: bool) -> Self {
        let place = if is_cached { location.checksum().into() } else { file_names::random() };
        let (name, size) = (file.name.clone(), file.bytes as usize);
        Self { location: location.clone(), key: format!("{place:08x}-{name}-{size}").into(), name, size, is_cached }
    }

    fn pages_of(&self, range: &Range<usize>) -> Range<usize> {
        range.start / PAGE * PAGE..self.size.min(range.end.next_multiple_of(PAGE))
    }

    fn named(&self, error: io::Error) -> Error {
        let error = match error.kind() {
            io::ErrorKind::NotFound => Error::new(ErrorKind::Damaged, "this file is missing")
                .fix("if the stream has changed since it was opened, open it again; if not, restore it from a backup"),
            _ => error.into(),
        };
        error.in_file(format_args!("{}/{}", self.location.url, self.name))
    }

    fn start(self: &Arc<Self>, process: &'static Process, spans: Vec<Arc<Span>>) {
        for span in spans {
            let object = self.clone();
            process.runtime.spawn(async move {
                let fetch = process.runtime.spawn(object.clone().fetch(process, span.range.clone()));
                // A panic must not leave readers waiting.
                let bytes = fetch.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
                if bytes.is_err() {
                    locked(&process.spans).remove(&object.key, &span);
                }
                span.bytes.get_or_init(|| bytes.map_err(|error| object.named(error)));
            });
        }
    }

    async fn fetch(self: Arc<Self>, process: &'static Process, range: Range<usize>) -> io::Result<Bytes> {
        let connection = process.connection(&self.location)?;
        let _turn = connection.reads.acquire().await;
        let disk = connection.disk.as_ref().filter(|_| self.is_cached);
        let Some((mut bytes, missing)) = disk.and_then(|disk| disk.read(&self.key, range.clone())) else {
            return self.download(&connection, range).await;
        };
        if !missing.is_empty() {
            let rest = self.download(&connection, range.start + missing.start..range.start + missing.end).await?;
            bytes[missing].copy_from_slice(&rest);
        }
        Ok(bytes.into())
    }

    async fn download(&self, connection: &Connection, range: Range<usize>) -> io::Result<Bytes> {
        let (bytes, meta) = connection.get(&self.name, Some(range.clone())).await?;
        if meta.size != self.size as u64 || bytes.len() != range.len() {
            let how = format!("this file has {} bytes instead of {}, so its stream", meta.size, self.size);
            return Err(io::Error::other(Error::damaged(how)));
        }
        if let Some(disk) = connection.disk.as_ref().filter(|_| self.is_cached) {
            let _ = disk.write(&self.key, range.start, &bytes);
        }
        // A small answer may be a slice of a large buffer, which it would keep.
        Ok(if bytes.len() < 512 << 10 { Bytes::copy_from_slice(&bytes) } else { bytes })
    }
}

impl RemoteFile for OpenObject {
    fn read(&self, range: Range<usize>) -> Result<Bytes> {
        let (object, process) = (&self.0, Process::current()?);
        let mut spans = locked(&process.spans);
        let added = spans.cover(&object.key, object.pages_of(&range));
        let parts: Vec<_> = spans.meeting(&object.key, range.clone()).cloned().collect();
        spans.trim();
        drop(spans);
        object.start(process, added);
        let part = |span: &Arc<Span>| -> Result<Bytes> {
            let Range { start, end } = span.range;
            Ok(span.bytes.wait().clone()?.slice(range.start.max(start) - start..range.end.min(end) - start))
        };
        match &parts[..] {
            [only] => part(only),
            parts => Ok(parts.iter().map(part).collect::<Result<Vec<_>>>()?.concat().into()),
        }
    }

    fn request(&self, ranges: Vec<Range<usize>>) {
        let (object, Ok(process)) = (&self.0, Process::current()) else { return };
        let mut ranges: Vec<_> = ranges.iter().map(|range| object.pages_of(range)).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end + NEAR;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        let mut spans = locked(&process.spans);
        let added = ranges.into_iter().flat_map(|range| spans.cover(&object.key, range)).collect();
        spans.trim();
        drop(spans);
        object.start(process, added);
    }

    fn is_requested(&self, range: Range<usize>) -> bool {
        Process::current().is_ok_and(|process| locked(&process.spans).gaps(&self.0.key, range).is_empty())
    }

    fn forget(&self) {
        let (object, Ok(process)) = (&self.0, Process::current()) else { return };
        if let Some(disk) = process.connection(&object.location).ok().as_ref().and_then(|own| own.disk.as_ref()) {
            disk.forget(&object.key, object.size);
        }
        locked(&process.spans).forget(&object.key);
    }
}
