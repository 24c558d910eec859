//! Describing and checking a view as it is stored, without bringing it up to date.

use markhive_archive::{Archive, Manifest};
use markhive_types::{Context, Result};

use super::store::{Details, load};
use super::{entry_name, mendable};
use crate::StreamInfo;
use crate::upkeep::VIEW;

/// The manifest must have the view.
pub(crate) fn describe(manifest: &Manifest, name: &str) -> Result<StreamInfo> {
    let entry = &manifest.entries[&entry_name(name)];
    let Details { definition, groups, .. } = Details::of(entry, name)?;
    Ok(StreamInfo {
        name: name.to_owned(),
        kind: VIEW,
        entities: groups,
        segments: entry.files.keys().filter(|role| role.starts_with("blocks")).count() as u64,
        bytes: entry.files.values().map(|file| file.bytes).sum(),
        source: Some(definition.source),
        sql: Some(definition.sql),
        ..StreamInfo::default()
    })
}

/// Checks every byte, and gives their number.
pub(crate) fn verify(archive: &Archive, name: &str, context: &Context) -> Result<u64> {
    let Some(entry) = archive.entry(&entry_name(name))? else { return Ok(0) };
    entry.verify().map_err(|error| mendable(error, name))?;
    let bytes = entry.entry.files.values().map(|file| file.bytes).sum();
    let view = load(name, entry, context)?;
    view.directory
        .heads
        .iter()
        .try_for_each(|head| context.check_cancelled().and_then(|()| view.read(&head.place)).map(drop))?;
    Ok(bytes)
}
