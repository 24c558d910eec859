//! Copying a snapshot to another archive. Files keep their names, which is how a later copy knows what is there.

use std::collections::BTreeSet;
use std::io::Write;

use markhive_types::{Context, Error, ErrorKind, Result, Source, quoted_list};
use serde::{Deserialize, Serialize};

use super::Commit;
use crate::overlap::side_by_side;
use crate::{Archive, FileEntry, Manifest, Snapshot, StagedFile, VIEW_PREFIX};

const FILES_AT_ONCE: usize = 3;

/// What a copy did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Copied {
    pub streams: u64,
    /// What was copied.
    pub files: u64,
    pub bytes: u64,
    /// The bytes that were there already.
    pub kept_bytes: u64,
}

/// The last copy into an archive: checksums of where it came from, and of what it left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastCopy {
    source: u32,
    contents: u32,
}

/// Merely reading a view may refit it, so a change to one is no one's work.
fn is_derived(entry: &str) -> bool {
    entry.starts_with(VIEW_PREFIX)
}

impl Archive {
    /// Makes `target` what this archive is now, in one commit. Unless it may `replace` anything, it loses only what
    /// earlier copies put there. If it may, it also copies the files that are there already, in case they are damaged.
    pub fn copy_to(&self, target: &Self, replace: bool, context: &Context) -> Result<Copied> {
        let snapshot = self.uncached().whole_snapshot()?;
        let source = snapshot.manifest();
        let copy = LastCopy { source: self.place_checksum(), contents: contents_checksum(source) };
        let check = |old: &Manifest| if replace { Ok(()) } else { refuse_loss(old, source, &copy, target) };
        match target.manifest() {
            // Without a manifest, the files would look like an archive that has lost its own.
            Err(error) if error.kind() == ErrorKind::NotFound => target.begin()?.finish(Some(""), |_, _| Ok(()))?,
            old => check(&old?)?,
        }

        let mut commit = target.begin()?;
        commit.stage_pin(&source.encode())?;
        let present = if replace { BTreeSet::new() } else { target.list()? };
        let is_whole = |file: &FileEntry| target.store.open(file).is_ok_and(|own| own.0.size() as u64 == file.bytes);
        let (kept, missing): (Vec<_>, Vec<_>) =
            source.files().partition(|file| present.contains(&file.name) && is_whole(file));
        let [kept_bytes, bytes] = [&kept, &missing].map(|files| files.iter().map(|file| file.bytes).sum());
        context.stage("Copying", Some(bytes));
        side_by_side(FILES_AT_ONCE, &missing, |file| commit.copy_file(&snapshot, file, context))?;
        context.check_cancelled()?;

        commit.adopted.extend(source.files().map(|file| file.name.clone()));
        commit.finish(Some(""), |latest, next| {
            check(latest.manifest())?;
            let present = target.list()?;
            if !source.files().all(|file| present.contains(&file.name)) {
                return Err(Error::conflict("another writer removed a file of the copy").fix("run the command again"));
            }
            (next.streams, next.entries) = (source.streams.clone(), source.entries.clone());
            next.last_copy = Some(copy.clone());
            Ok(())
        })?;
        Ok(Copied { streams: source.streams.len() as u64, files: missing.len() as u64, bytes, kept_bytes })
    }

    fn place_checksum(&self) -> u32 {
        let directory = self.store.directory().and_then(|path| path.canonicalize().ok());
        crc32fast::hash(directory.map_or_else(|| self.to_string(), |path| path.display().to_string()).as_bytes())
    }
}

impl Commit {
    /// The file has its name only once it is whole.
    fn copy_file(&self, from: &Snapshot, file: &FileEntry, context: &Context) -> Result<()> {
        let (contents, archive) = (from.paged(file)?, &self.archive);
        let mut copy =
            if archive.is_remote() { StagedFile::create(archive, file.name.clone()) } else { self.create("copy") }?;
        for chunk in contents.chunks(0..contents.size()) {
            let chunk = chunk.ok_or_else(|| contents.blame(Error::damaged("the file").in_file(from.path_of(file))))?;
            copy.write_all(&chunk)?;
            from.pager(file).unmap();
            context.progress(chunk.len() as u64)?;
        }
        let staged = copy.seal()?;
        if staged.name != file.name {
            archive.store.rename(&staged.name, &file.name).map_err(|error| archive.file_error(&file.name, error))?;
        }
        Ok(())
    }
}

fn contents_checksum(manifest: &Manifest) -> u32 {
    let entries = manifest.entries.iter().map(|(name, entry)| (name, (!is_derived(name)).then_some(entry)));
    let contents = (&manifest.streams, entries.collect::<Vec<_>>());
    crc32fast::hash(&serde_json::to_vec(&contents).expect("a manifest's keys are strings"))
}

fn refuse_loss(old: &Manifest, new: &Manifest, copy: &LastCopy, at: &Archive) -> Result<()> {
    // Neither sign is enough alone: a stale copy shares streams with the original, and a new archive may take its path.
    let is_related =
        old.streams.is_empty() || old.streams.values().any(|old| new.streams.values().any(|new| new.id == old.id));
    let untouched = LastCopy { source: copy.source, contents: contents_checksum(old) };
    if is_related && old.last_copy == Some(untouched) {
        return Ok(());
    }
    let streams = old.streams.iter().filter(|&(name, old)| {
        !new.streams.get(name).is_some_and(|new| new.id == old.id && new.segments.starts_with(&old.segments))
    });
    let entries = old.entries.iter();
    let entries =
        entries.filter(|&(name, old)| !new.entries.get(name).is_some_and(|new| is_derived(name) || new == old));
    let lost: Vec<_> = streams.map(|(name, _)| name).chain(entries.map(|(name, _)| name)).collect();
    if lost.is_empty() {
        return Ok(());
    }
    let cause = format!("`{at}` holds data that the copy would overwrite: {}", quoted_list(lost));
    Err(Error::conflict(cause).fix("add --replace, or copy to a new place"))
}
