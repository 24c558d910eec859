//! Writes rows to a named file, which appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use flate2::write::GzEncoder;
use markhive_types::{Error, ErrorKind, Result};
use tempfile::NamedTempFile;

use super::format::{content_extension, extension};
use super::{Format, encode, encoder};

/// Names that promise something other than what would be written.
const FOREIGN_EXTENSIONS: [&str; 10] = ["7z", "arrow", "bz2", "feather", "lz4", "npy", "xls", "xlsx", "xz", "zip"];

/// Writes the batches to `path`, and returns the number of rows. `-` is standard output.
///
/// With no `format` the extension decides, or else it is CSV. A `.tsv` file gets tabs, and a `.gz` or `.zst` file is
/// compressed. A failure leaves an ordinary file as it was.
pub fn write_file(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    schema: SchemaRef,
    format: Option<Format>,
    path: &Path,
) -> Result<u64> {
    let format = format.or_else(|| Format::of_path(path)).unwrap_or(Format::Csv);
    let encoder = encoder(&schema, format, if content_extension(path) == "tsv" { b'\t' } else { b',' })?;
    let mut job_failed = false;
    let batches = batches.inspect(|batch| job_failed = batch.is_err());
    let written = pack(path, |mut to| encode(batches, encoder, &mut to));
    written.map_err(|error| if job_failed { error } else { error.in_file(path.display()) })
}

/// Writes text that is already formatted, in the same way.
pub fn write_text_file(text: &str, path: &Path) -> Result<()> {
    pack(path, |to| Ok(to.write_all(text.as_bytes())?)).map_err(|error| error.in_file(path.display()))
}

/// Compresses what `write` writes, as the file's name says.
fn pack<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    match extension(path).as_str() {
        "gz" => deliver(path, |to| {
            let mut packer = GzEncoder::new(to, flate2::Compression::default());
            let written = write(&mut packer)?;
            packer.finish()?;
            Ok(written)
        }),
        "zst" => deliver(path, |to| {
            let mut packer = zstd::Encoder::new(to, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            packer.include_checksum(true)?;
            let written = write(&mut packer)?;
            packer.finish()?;
            Ok(written)
        }),
        other if FOREIGN_EXTENSIONS.contains(&other) => {
            Err(Error::invalid(format!("markhive does not write .{other} files"))
                .fix("name a .csv, .tsv, .jsonl or .parquet file, and add .gz or .zst to compress it"))
        }
        _ => deliver(path, write),
    }
}

fn deliver<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    if path == Path::new("-") || path == Path::new("/dev/stdout") {
        return write(&mut io::stdout().lock());
    }
    let existing = fs::metadata(path).ok();
    // A descriptor may lead to an ordinary file, but its owner would lose sight of one put in its place.
    let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix));
    if is_descriptor || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write(&mut File::options().append(true).open(path)?);
    }
    // A link stays, and its target is replaced.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut staged = stage_beside(&target)?;
    if let Some(metadata) = existing {
        staged.as_file().set_permissions(metadata.permissions())?;
    }
    let written = write(staged.as_file_mut())?;
    staged.persist(&target).map_err(|failure| failure.error)?;
    Ok(written)
}

fn stage_beside(target: &Path) -> Result<NamedTempFile> {
    let directory = target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Created by hand to get a new file's usual permissions, and not a temporary file's private ones.
    let staged = tempfile::Builder::new().prefix(".markhive-").make_in(directory, |path| File::create_new(path));
    staged.map_err(|error| {
        let cause = format!("no file can be created in {} ({})", directory.display(), error.kind());
        Error::new(ErrorKind::Io(error.kind()), cause).fix("choose a directory that exists and can be written")
    })
}
