//! What each `--join` names.

use std::mem::discriminant;
use std::sync::Arc;

use markhive_types::{Error, Result, suggestion};

use crate::MarkovStream;
use crate::matching::no_entity;

pub(super) struct Partner {
    pub name: String,
    pub stream: Arc<MarkovStream>,
    /// `None` for the entity that has the subject's name.
    pub entity: Option<usize>,
}

/// One way to read what a `--join` points at.
struct Reading<'a> {
    stream: &'a str,
    /// Empty for the subject's own.
    entity: &'a str,
}

pub(super) fn resolve(stream: &Arc<MarkovStream>, joins: &[String]) -> Result<Vec<Partner>> {
    let mut partners: Vec<Partner> = Vec::new();
    for text in joins {
        let partner = Partner::named(stream, text)?;
        let is_same = |other: &MarkovStream, entity| other.name() == partner.stream.name() && entity == partner.entity;
        if is_same(stream, None) || partners.iter().any(|other| is_same(&other.stream, other.entity)) {
            let cause =
                format!("--join {text} names a chain that is in the join already, and is not independent of it");
            return Err(Error::invalid(cause).fix("name each once, and combine its tests with `&`"));
        }
        if partners.iter().any(|other| other.name == partner.name) {
            let error = Error::invalid(format!("two partners are called `{}`", partner.name));
            return Err(error.fix("give each its own name, as in --join NAME=STREAM/ENTITY"));
        }
        if discriminant(&partner.stream.clock()) != discriminant(&stream.clock()) {
            let (first, second) = (stream.name(), partner.stream.name());
            let error = Error::invalid(format!("of `{first}` and `{second}`, only one has timestamps for times"));
            return Err(error.fix("import the other with --step and --start"));
        }
        partners.push(partner);
    }
    Ok(partners)
}

/// Subjects that share a partner do not match independently, as `--across` needs them to.
pub(crate) fn refuse_shared_partners(stream: &Arc<MarkovStream>, joins: &[String]) -> Result<()> {
    let Some(Partner { name, .. }) = resolve(stream, joins)?.into_iter().find(|partner| partner.entity.is_some())
    else {
        return Ok(());
    };
    let cause = format!("every subject's matches depend on `{name}`, so --across cannot take them to be independent");
    Err(Error::invalid(cause).fix("leave out --across: the sum of p_any is the expected number that match"))
}

impl Partner {
    fn named(stream: &Arc<MarkovStream>, text: &str) -> Result<Self> {
        let is_whole = |text| stream.find_entity(text).is_some() || stream.earlier_siblings().iter().any(|s| s == text);
        let (name, target) = text.split_once('=').filter(|_| !is_whole(text)).unwrap_or((text, text));
        if name.is_empty() {
            return Err(Error::invalid(format!("--join `{text}` has no name")).fix("write it as NAME=STREAM/ENTITY"));
        }
        let mut found = readings(stream, target, stream.earlier_siblings());
        if found.is_empty() {
            let streams = stream.latest_siblings()?;
            found = readings(stream, target, &streams);
            if found.is_empty() {
                let cause = format!("`{target}` is neither an entity of `{}` nor a stream", stream.name());
                let known = stream.entities().iter().flatten().chain(streams.iter().map(String::as_str));
                return Err(Error::invalid(cause).fix(suggestion(target, known)));
            }
        }
        let [Reading { stream: other, entity }] = found[..] else {
            let forms: Vec<_> =
                found.iter().map(|read| format!("--join {name}={}/{}", read.stream, read.entity)).collect();
            let error = Error::invalid(format!("--join {text} can mean an entity or a stream"));
            return Err(error.fix(format!("write {}", forms.join(" or "))));
        };
        let other = stream.sibling(other)?;
        let find = || {
            other.find_entity(entity).ok_or_else(|| no_entity(other.name(), entity, other.entities().iter().flatten()))
        };
        let entity = (!entity.is_empty()).then(find).transpose()?;
        Ok(Self { name: name.to_owned(), stream: other, entity })
    }
}

fn readings<'a>(stream: &'a MarkovStream, target: &'a str, streams: &[String]) -> Vec<Reading<'a>> {
    let in_stream = |name: &String| {
        let rest = target.strip_prefix(name.as_str())?;
        let entity = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        Some(Reading { stream: &target[..name.len()], entity })
    };
    let own = stream.find_entity(target).map(|_| Reading { stream: stream.name(), entity: target });
    own.into_iter().chain(streams.iter().filter_map(in_stream)).collect()
}
