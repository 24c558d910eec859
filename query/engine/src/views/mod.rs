//! Model views: curves and fields that are fitted to an event stream, and kept in the archive as named entries.
//!
//! Invariant: a view is brought up to date with its source before it is handed out. Storing the result is only an
//! economy, so a view works as well in an archive that cannot be written.

mod blocks;
mod definition;
mod directory;
mod field;
mod groups;
mod held;
mod recipe;
mod refit;
mod refresh;
mod source;
mod store;
mod upkeep;
mod view;

use markhive_archive::{Archive, Manifest, VIEW_PREFIX};
use markhive_types::{Context, Error, ErrorKind, Result, suggestion};

pub use definition::{Binder, Pieces, Term, ViewDefinition, ViewModel};
pub use markhive_views::curve::{
    At, Axis, Extreme, Formula, Interpolation, Relation, Sample, Signal, Span, Spans, Summary, Test,
};
pub use markhive_views::field::{DEFAULT_TOLERANCE, Extent, Field, Integral, Patch, Peak, Region, Surveyor};
pub(crate) use upkeep::{describe, verify};
pub use view::View;

use crate::write::check_stream_name;
use crate::{AnyStream, Catalog, EventStream};
use store::Details;

/// Fits a view to all of its source, and stores it.
pub fn create(
    archive: &Archive,
    name: &str,
    definition: ViewDefinition,
    replace: bool,
    binder: Binder,
    context: &Context,
) -> Result<()> {
    check_stream_name(name)?;
    let is_free = |manifest: &Manifest| match (manifest.streams.contains_key(name), exists(manifest, name)) {
        (true, _) => Err(Error::conflict(format!("`{name}` is a stream")).fix("choose another name for the view")),
        (_, true) if !replace => Err(Error::conflict(format!("view `{name}` already exists"))
            .fix("write CREATE OR REPLACE MODEL VIEW, or choose another name")),
        _ => Ok(()),
    };
    is_free(&archive.manifest()?)?;
    let stream = EventStream::open(archive, &definition.source)?;
    let view = refresh::fit(name, definition, None, &stream, archive, binder, context)?;
    store::save(&view, archive, context, is_free)
}

/// Removes a view and its files, even if they are damaged.
pub fn remove(archive: &Archive, name: &str) -> Result<()> {
    let expect = |manifest: &Manifest| if exists(manifest, name) { Ok(()) } else { Err(missing(manifest, name)) };
    // Asked first, since beginning a commit would create a missing archive.
    expect(&archive.manifest()?)?;
    archive.begin()?.finish(Some(name), |_, next| expect(next).map(|()| drop(next.entries.remove(&entry_name(name)))))
}

pub(crate) fn names(manifest: &Manifest) -> impl Iterator<Item = &str> {
    manifest.entries.keys().filter_map(|name| name.strip_prefix(VIEW_PREFIX))
}

/// Whether there is a view of this name.
pub fn exists(manifest: &Manifest, name: &str) -> bool {
    manifest.entries.contains_key(&entry_name(name))
}

pub(crate) fn definition(manifest: &Manifest, name: &str) -> Result<ViewDefinition> {
    let entry = manifest.entries.get(&entry_name(name)).ok_or_else(|| missing(manifest, name))?;
    Ok(Details::of(entry, name)?.definition)
}

/// The view, fitted to at least the rows that the catalog has of its source.
pub(crate) fn open(catalog: &Catalog, name: &str, binder: Binder, context: &Context) -> Result<View> {
    let (archive, manifest) = (catalog.snapshot().archive(), catalog.snapshot().manifest());
    let entry = archive.entry(&entry_name(name))?.ok_or_else(|| missing(manifest, name))?;
    let (before, source) = (entry.entry.clone(), Details::of(&entry.entry, name)?.definition.source);
    let stream = match catalog.stream(&source) {
        Ok(AnyStream::Events(stream)) => stream,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {
            return Err(Error::invalid(format!("view `{name}` reads the event stream `{source}`, which is gone"))
                .fix("load that stream again, or drop the view"));
        }
    };
    let old = store::load(name, entry, context)?;
    if old.details.seen.covers(&stream) {
        return Ok(old);
    }
    let view = refresh::fit(name, old.definition().clone(), Some(old), &stream, archive, binder, context)?;
    if context.is_confined() {
        return Ok(view);
    }
    let is_unchanged = |latest: &Manifest| match latest.entries.get(&entry_name(name)) == Some(&before) {
        true => Ok(()),
        false => Err(Error::conflict("another writer changed the view")),
    };
    match store::save(&view, archive, context, is_unchanged) {
        Err(error) if matches!(error.kind(), ErrorKind::Io(_)) => {
            context.notice(format_args!("view `{name}` was brought up to date, but that could not be stored: {error}"));
        }
        Err(error) if error.kind() != ErrorKind::Conflict => return Err(error),
        _ => {}
    }
    Ok(view)
}

fn entry_name(view: &str) -> String {
    format!("{VIEW_PREFIX}{view}")
}

fn missing(manifest: &Manifest, name: &str) -> Error {
    let fix = match names(manifest).next() {
        Some(_) => suggestion(name, names(manifest)),
        None => "make one with CREATE MODEL VIEW".to_owned(),
    };
    Error::new(ErrorKind::NotFound, format_args!("there is no model view `{name}`")).fix(fix)
}

/// Says how to mend a view, if the error is about damage to it.
fn mendable(error: Error, name: &str) -> Error {
    match error.kind() {
        ErrorKind::Damaged => {
            error.fix(format_args!("make `{name}` again with CREATE OR REPLACE MODEL VIEW, or drop it"))
        }
        _ => error,
    }
}
