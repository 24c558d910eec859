//! Appending to several event streams in one commit, which may change named entries too.

use arrow::array::RecordBatch;
use markhive_archive::{Archive, Commit, Manifest};
use markhive_files::Shape;
use markhive_types::{Context, Error, Result};

use super::{EventWriter, Widening};
use crate::write::{WriteMode, after_append, overtaken};

/// How often to stage the rows, if other writers keep changing their streams first.
const ATTEMPTS: usize = 20;

/// Rows of stored types, for a stream that need not exist.
pub struct Append {
    pub stream: String,
    pub shape: Shape,
    /// The columns to index word by word.
    pub text: Vec<String>,
    pub batches: Vec<RecordBatch>,
}

/// Commits all the rows or none. `stage` adds files to the commit, and `edit` lists them in a manifest that already has
/// the rows. Either may be called again. Small segments are then merged.
pub fn append_together<T>(
    archive: &Archive,
    appends: &[Append],
    mut stage: impl FnMut(&Commit) -> Result<T>,
    mut edit: impl FnMut(T, &mut Manifest) -> Result<()>,
    context: &Context,
) -> Result<()> {
    for attempt in 1.. {
        let (mut commit, mut changes, mut was_overtaken) = (archive.begin()?, Vec::new(), false);
        for Append { stream, shape, text, batches } in appends {
            let writer = EventWriter::begin(archive, stream, WriteMode::Append, context)?;
            let before = writer.existing().map(|existing| existing.entry().clone());
            let staged = writer.stage(shape, batches.iter().cloned().map(Ok), text, Widening::Allowed, &[])?;
            let (files, after) = writer.into_entry(staged)?;
            commit.join(files);
            changes.push((stream, before, after));
        }
        let mut staged = Some(stage(&commit)?);
        // No stream has an empty name, so no segment is opened.
        let finished = commit.finish(Some(""), |_, next| {
            for (stream, before, after) in &changes {
                was_overtaken = next.streams.insert((*stream).clone(), after.clone()) != *before;
                if was_overtaken {
                    return Err(overtaken(stream, "kept changing the stream"));
                }
            }
            // In a bucket, a commit that loses a race is edited again.
            was_overtaken = staged.is_none();
            edit(staged.take().ok_or_else(|| Error::conflict("other writers kept committing first"))?, next)
        });
        if !was_overtaken || attempt == ATTEMPTS {
            finished?;
            break;
        }
    }
    appends.iter().for_each(|append| after_append(archive, &append.stream, context));
    Ok(())
}
