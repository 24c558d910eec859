//! Looking after an archive: describing, checking, compacting and dropping its streams.

mod compact;
mod info;
mod info_table;
mod verify;

use markhive_archive::{Archive, Snapshot};
use markhive_types::{Error, ErrorKind, Result};

pub use compact::{CompactOptions, Compacted, compact, compact_with};
pub(crate) use info::VIEW;
pub use info::{ColumnInfo, StreamInfo, info, segment_files};
pub use info_table::info_rows;
pub use verify::{Verified, verify};

use crate::views;

/// Removes a stream or a model view, and its files, even if they are damaged.
pub fn drop_stream(archive: &Archive, stream: &str) -> Result<()> {
    // Asked first, since beginning a commit would create a missing archive.
    let snapshot = archive.snapshot(Some(stream))?;
    if views::exists(snapshot.manifest(), stream) {
        return views::remove(archive, stream);
    }
    snapshot.stream(stream)?;
    drop(snapshot);
    archive.begin()?.finish(Some(stream), |latest, next| {
        latest.stream(stream)?;
        next.streams.remove(stream);
        Ok(())
    })
}

/// The stream that was asked for, or else all of them.
fn chosen(snapshot: &Snapshot, stream: Option<&str>) -> Result<Vec<String>> {
    match stream {
        Some(name) => snapshot.stream(name).map(|_| vec![name.to_owned()]),
        None => Ok(snapshot.manifest().streams.keys().cloned().collect()),
    }
}

/// The streams and the model views that were asked for.
fn chosen_with_views(snapshot: &Snapshot, name: Option<&str>) -> Result<(Vec<String>, Vec<String>)> {
    let views = views::names(snapshot.manifest()).filter(|view| name.is_none_or(|name| name == *view));
    let views: Vec<_> = views.map(str::to_owned).collect();
    Ok((if name.is_some() && !views.is_empty() { Vec::new() } else { chosen(snapshot, name)? }, views))
}

/// Does the job for each stream. A file's name does not tell whose it is, so an error about damage says.
fn for_each_stream<T>(names: &[String], mut job: impl FnMut(&str) -> Result<T>) -> Result<Vec<T>> {
    let blame = |error: Error, name: &str| match error.kind() {
        ErrorKind::Damaged => error.fix(format_args!(
            "restore the archive from a backup, write stream `{name}` again with --replace, or drop it"
        )),
        _ => error,
    };
    names.iter().map(|name| job(name).map_err(|error| blame(error, name))).collect()
}
