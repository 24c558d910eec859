//! Commits and snapshots under crashes, races and damage.

mod concurrency;
mod crashes;
mod damage;
mod directories;
mod faulty_store;

use std::collections::BTreeMap;
use std::io::Write;

use markhive_archive::{Archive, Commit, FileEntry, SegmentEntry, Snapshot, StreamEntry};
use markhive_types::{Error, Result};

/// The text of each stream's segments.
type Contents = BTreeMap<String, Vec<String>>;

fn stage_file(commit: &Commit, extension: &str, text: &str) -> Result<FileEntry> {
    let mut file = commit.create(extension)?;
    file.write_all(text.as_bytes())?;
    file.seal()
}

fn stage(commit: &Commit, text: &str) -> Result<SegmentEntry> {
    let derived = [("index".to_owned(), stage_file(commit, "index", &text.to_uppercase())?)].into();
    Ok(SegmentEntry { data: stage_file(commit, "data", text)?, derived })
}

fn finish(commit: Commit, stream: &str, edit: impl FnOnce(&mut Vec<SegmentEntry>)) -> Result<()> {
    let new = StreamEntry { id: commit.unique_id(), details: serde_json::json!({ "p": 0.1 }), segments: Vec::new() };
    let mut edit = Some(edit);
    commit.finish(Some(stream), |_, next| {
        edit.take().expect("under a lock there is one attempt")(
            &mut next.streams.entry(stream.to_owned()).or_insert(new.clone()).segments,
        );
        Ok(())
    })
}

fn append(archive: &Archive, stream: &str, text: &str) -> Result<()> {
    let commit = archive.begin()?;
    let segment = stage(&commit, text)?;
    finish(commit, stream, |segments| segments.push(segment))
}

fn replace(archive: &Archive, stream: &str, text: &str) -> Result<()> {
    let commit = archive.begin()?;
    let segment = stage(&commit, text)?;
    finish(commit, stream, |segments| *segments = vec![segment])
}

fn texts(snapshot: &Snapshot, stream: &str) -> Result<Vec<String>> {
    let text = |segment: &SegmentEntry| {
        let data = snapshot.file(&segment.data)?;
        assert_eq!(data.as_ptr().addr() % 64, 0);
        assert_eq!(snapshot.file(&segment.derived["index"])?, data.to_ascii_uppercase());
        Ok(String::from_utf8(data.to_vec()).unwrap())
    };
    snapshot.stream(stream)?.segments.iter().map(text).collect()
}

fn contents(archive: &Archive) -> Result<Contents> {
    let snapshot = archive.snapshot(None)?;
    snapshot.manifest().streams.keys().map(|name| Ok((name.clone(), texts(&snapshot, name)?))).collect()
}

/// The files that are neither the manifest, the commit lock, nor listed.
fn leftovers(archive: &Archive, store: &dyn markhive_archive::Store) -> Vec<String> {
    let snapshot = archive.snapshot(None).unwrap();
    let mut names = store.list().unwrap();
    names.retain(|name| name != "manifest" && name != "commit.lock");
    names.retain(|name| snapshot.manifest().files().all(|file| file.name != *name));
    names
}

#[track_caller]
fn failure<T>(result: Result<T>) -> Error {
    result.err().expect("this should have failed")
}
