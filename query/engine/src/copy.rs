//! Copying a Markov stream, usually into another archive.

use std::sync::Arc;

use markhive_archive::Archive;
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result, quoted_list};

use crate::stream::{Inference, MarkovStream};
use crate::write::{Group, StreamWriter, WriteOptions, Written};

/// Writes the steps of `source` to `stream`, in one commit, with their readings, groups and kind.
///
/// An append adds its runs as new ones.
pub fn copy(
    source: &Arc<MarkovStream>,
    archive: &Archive,
    stream: &str,
    options: &WriteOptions,
    context: &Context,
) -> Result<Written> {
    source.refuse_if_lossy("a copy of its steps would pass for exact")?;
    let mut options = options.clone();
    let name = |&state: &StateId| source.states().list()[usize::from(state)].clone();
    for (group, members) in source.groups() {
        if !options.groups.iter().any(|given| given.name == *group) {
            options.groups.push(Group { name: group.clone(), states: members.iter().map(name).collect() });
        }
    }
    let mut writer = StreamWriter::begin(archive, stream, &options, context)?;
    let mut inference = source.details().inference.clone();
    if let Some(stored) = writer.existing() {
        check_append(source, &stored)?;
        if let (Some(ours), Some(theirs)) = (&mut inference, &stored.details().inference) {
            ours.several_models |= theirs.several_models || theirs.model != ours.model;
        }
    }
    writer.copy(source, inference)?;
    writer.commit()
}

fn check_append(source: &MarkovStream, stored: &MarkovStream) -> Result<()> {
    let name = stored.name();
    let (ours, theirs) = (source.states().list(), stored.states().list());
    let methods = [source, stored].map(|stream| stream.details().method());
    let refits = |inference: &Inference| inference.refit_every.is_some();
    let cause = if ours != theirs {
        format!("the states are {}, but those of stream `{name}` are {}", quoted_list(ours), quoted_list(theirs))
    } else if !methods[0].is_like(methods[1]) {
        format!("stream `{name}` is {}, but these steps are {}", methods[1], methods[0])
    } else if [source, stored].iter().any(|stream| stream.details().inference.as_ref().is_some_and(refits)) {
        "a stream that was written with --refit-every takes no part in an append".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid(cause).fix("append only to a stream of the same kind and states, or choose another name"))
}
