//! A view's entry in the manifest, and its files.

use std::collections::BTreeMap;
use std::io::Write;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use markhive_archive::{Archive, Commit, FileEntry, Manifest, NamedEntry, OpenEntry};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, SPOOLED, role};
use super::directory::{Directory, Place};
use super::groups::no_keys;
use super::recipe::{Variable, recipe};
use super::{View, ViewDefinition, entry_name, mendable};
use crate::EventStream;

const KEYS: &str = "keys";
const DIRECTORY: &str = "directory";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "view")]
pub(super) struct Details {
    pub definition: ViewDefinition,
    pub variables: Vec<Variable>,
    pub groups: u64,
    pub seen: Seen,
}

/// The source, as it was when the view was fitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    id: String,
    details: serde_json::Value,
    rows: u64,
    #[serde(default)]
    dropped: u64,
    segments: Vec<String>,
}

impl Details {
    pub fn of(entry: &NamedEntry, name: &str) -> Result<Self> {
        let damaged = |_| mendable(Error::damaged(format_args!("the description of view `{name}`")), name);
        Self::deserialize(&entry.details).map_err(damaged)
    }
}

impl Seen {
    pub fn of(stream: &EventStream) -> Self {
        let entry = stream.entry();
        let segments = entry.segments.iter().map(|segment| segment.data.name.clone()).collect();
        let dropped = stream.dropped_rows().unwrap_or(u64::MAX);
        Self { id: entry.id.clone(), details: entry.details.clone(), rows: stream.rows(), dropped, segments }
    }

    /// Whether the stream has only gained rows since. An append that changes the columns may change old values too.
    pub fn has_grown_into(&self, stream: &EventStream) -> bool {
        let has_lost_none = stream.dropped_rows().is_ok_and(|dropped| dropped == self.dropped);
        self.id == stream.entry().id && self.details == stream.entry().details && has_lost_none
    }

    /// Whether the view has every row of the stream. Rows are never edited, so their number tells.
    pub fn covers(&self, stream: &EventStream) -> bool {
        self.has_grown_into(stream) && self.rows >= stream.rows()
    }

    /// The segments that hold the new rows. A merge may have put old ones among them.
    pub fn later_part(&self, stream: &EventStream) -> EventStream {
        let now = &stream.entry().segments;
        stream.part(now.iter().zip(&self.segments).take_while(|(own, seen)| own.data.name == **seen).count()..now.len())
    }
}

/// The view as it was stored, however old that is.
pub(super) fn load(name: &str, entry: OpenEntry, context: &Context) -> Result<View> {
    let details = Details::of(&entry.entry, name)?;
    let read = || {
        let mut keys = no_keys();
        if !details.definition.keys.is_empty() {
            let bytes = entry.file(KEYS)?;
            let batch = StreamReader::try_new(&bytes[..], None).ok().and_then(|mut batches| batches.next()?.ok());
            keys = batch.ok_or_else(|| entry.damaged(KEYS))?;
        }
        let bytes = entry.file(DIRECTORY)?;
        context.afford(bytes.len(), &format!("the list of the blocks of view `{name}`"))?;
        let directory = Directory::decode(&bytes, keys.num_rows() * details.definition.values.len());
        Ok((keys, directory.ok_or_else(|| entry.damaged(DIRECTORY))?))
    };
    let (keys, directory) = read().map_err(|error| mendable(error, name))?;
    let recipe = recipe(&details.definition, &details.variables)?;
    Ok(View::new(name, details, recipe, keys, (directory, Blocks::new(Some(entry))), context))
}

/// Commits the view, provided that the latest manifest passes the check.
pub(super) fn save(
    view: &View,
    archive: &Archive,
    context: &Context,
    check: impl Fn(&Manifest) -> Result<()>,
) -> Result<()> {
    let details = serde_json::to_value(&view.details).map_err(Error::invalid)?;
    // JSON has no infinities.
    Details::deserialize(&details).map_err(|_| Error::invalid("the view has a number that is not finite"))?;
    let commit = archive.begin()?;
    let mut files = BTreeMap::new();
    let places = write_blocks(view, &commit, &mut files, context)?;
    files.insert(DIRECTORY.to_owned(), commit.entry_file(DIRECTORY, &view.directory.encode(&places))?);
    if view.keys.num_columns() > 0 {
        files.insert(KEYS.to_owned(), commit.entry_file(KEYS, &encode(&view.keys).map_err(Error::invalid)?)?);
    }
    context.check_cancelled()?;
    commit.finish(Some(&view.name), |latest, next| {
        check(latest.manifest())?;
        // It names no stream to rest on, since a view outlives the replacement of its source.
        let entry = NamedEntry { details: details.clone(), streams: BTreeMap::new(), files: files.clone() };
        next.entries.insert(entry_name(&view.name), entry);
        Ok(())
    })
}

fn encode(keys: &RecordBatch) -> arrow::error::Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), &keys.schema())?;
    writer.write(keys)?;
    writer.into_inner()
}

/// Writes the new blocks to one file, and gives every block's place.
///
/// An old file is kept if at least half of it is still used, and that is over twice what the new file takes. The others'
/// blocks move to the new file, so the number of files grows only with the logarithm of the view's size.
fn write_blocks(
    view: &View,
    commit: &Commit,
    files: &mut BTreeMap<String, FileEntry>,
    context: &Context,
) -> Result<Vec<Place>> {
    let mut places: Vec<_> = view.directory.heads.iter().map(|head| head.place).collect();
    let mut used = BTreeMap::<u32, u64>::new();
    places.iter().for_each(|place| *used.entry(place.file).or_default() += place.bytes);
    let mut moving = used.remove(&SPOOLED).unwrap_or(0);
    let mut kept = Vec::new();
    for (&number, &bytes) in used.iter().rev() {
        match view.blocks.stored.as_ref().and_then(|stored| stored.entry.files.get(&role(number))) {
            Some(file) if 2 * bytes >= file.bytes && (bytes > 2 * moving || !kept.is_empty()) => {
                files.insert(role(number), file.clone());
                kept.push(number);
            }
            _ => moving += bytes,
        }
    }
    if moving == 0 {
        return Ok(places);
    }
    context.stage(&format!("Storing {}", view.name), Some(moving));
    let number = kept.first().map_or(0, |newest| newest + 1);
    let (mut file, mut offset, mut whole) = (commit.create("blocks")?, 0, crc32fast::Hasher::new());
    for place in places.iter_mut().filter(|place| !kept.contains(&place.file)) {
        let block = view.read(place)?;
        file.write_all(&block)?;
        whole.update(&block);
        *place = Place { file: number, offset, ..*place };
        offset += place.bytes;
        context.progress(place.bytes)?;
    }
    file.write_all(&whole.finalize().to_le_bytes())?;
    files.insert(role(number), file.seal()?);
    Ok(places)
}
