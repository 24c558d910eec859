//! The options that every job that writes a stream shares.

use std::fmt;
use std::str::FromStr;

use markhive_archive::segment::Layout;
use markhive_automata::Groups;
use markhive_types::chain::StateId;
use markhive_types::{Error, Names, Result, suggestion};
use serde::{Deserialize, Serialize};

const STREAM_NAME_BYTES: usize = 255;

/// What to do if the stream exists. If it does not, every mode creates it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteMode {
    /// Refuse.
    #[default]
    Create,
    /// Add rows to an event stream; or new entities, and later steps of stored ones, to a Markov stream.
    Append,
    Replace,
}

impl FromStr for WriteMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "create" => Ok(Self::Create),
            "append" => Ok(Self::Append),
            "replace" => Ok(Self::Replace),
            _ => Err(Error::invalid(format!("`{text}` is not a way to write")).fix("use create, append or replace")),
        }
    }
}

impl fmt::Display for WriteMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Append => "append",
            Self::Replace => "replace",
        })
    }
}

/// How a stream is written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WriteOptions {
    pub mode: WriteMode,
    /// By default an append keeps the stream's layout, and a new stream is separated.
    pub layout: Option<Layout>,
    /// Stored with the stream. Each replaces a stored group of the same name.
    pub groups: Vec<Group>,
}

/// A named set of states, which a pattern writes as `@name`. It parses from `asleep=n1,n2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub states: Vec<String>,
}

impl FromStr for Group {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, states) = text.split_once('=').unwrap_or((text, ""));
        let name = name.trim().trim_start_matches('@').to_owned();
        let states: Vec<_> = states.split(',').map(|state| state.trim().to_owned()).collect();
        if name.is_empty() || states.iter().any(String::is_empty) {
            return Err(Error::invalid(format!("`{text:.60}` is not a group")).fix("write it as asleep=n1,n2,n3"));
        }
        Ok(Self { name, states })
    }
}

/// The stored groups, with `extra` added to them or replacing them.
pub(crate) fn resolve_groups(stored: &Groups, extra: &[Group], states: &Names) -> Result<Groups> {
    let mut groups = Groups::new();
    for Group { name, states: members } in extra {
        let number = |state: &String| {
            states.number(state).map(|number| number as StateId).ok_or_else(|| {
                Error::invalid(format!("group `{name}` lists `{state:.60}`, which is not a state"))
                    .fix(suggestion(state, states.list()))
            })
        };
        let mut members = members.iter().map(number).collect::<Result<Vec<_>>>()?;
        members.sort_unstable();
        members.dedup();
        if groups.insert(name.clone(), members).is_some() {
            return Err(Error::invalid(format!("group `{name}` is given twice")).fix("list all its states at once"));
        }
    }
    Ok(stored.clone().into_iter().chain(groups).collect())
}

pub(crate) fn check_stream_name(name: &str) -> Result<()> {
    let fault = match name {
        "" => "is empty".to_owned(),
        _ if name.len() > STREAM_NAME_BYTES => format!("is longer than {STREAM_NAME_BYTES} bytes"),
        _ if name.contains(char::is_control) => format!("{name:?} has a control character"),
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the stream's name {fault}")).fix("choose another"))
}
