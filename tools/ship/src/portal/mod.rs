//! The portal: an archive that keeps queries for its nodes, and stores the rows that they send.
//!
//! [`Portal`] manages it, from any process. One [`Receiver`] at a time answers the nodes.

mod committer;
mod inbox;
mod ranking;
mod receiver;
mod records;
mod refusal;
mod round;
mod status;
mod tokens;
mod unpack;

use markhive::{Archive, Error, ErrorKind, Result};
use markhive_sql::ShippingQuery;
use markhive_types::suggestion;

pub use inbox::Transfer;
pub use receiver::{Caller, Receiver};
use records::{Queries, Record, StoredQuery, Token, Tokens};
pub use refusal::Refusal;
pub use status::{BufferStatus, Counts, NodeStatus, QueryStatus, Status};

/// The column of each stream that says which node a row is from.
const NODE: &str = "node";
const NODE_NAME_BYTES: usize = 64;

/// The queries and nodes of an archive. A server that is receiving sees each change at once.
///
/// ```
/// use markhive_ship::portal::Portal;
///
/// let portal = Portal::new(&markhive::Archive::in_memory());
/// portal.add_query("SELECT time, speed FROM gps EVERY 5s BUFFER IN fast PRIORITY 2", "query")?;
/// let token = portal.add_node("car1", false)?;
///
/// let status = portal.status()?;
/// assert_eq!((status.queries[0].priority, status.nodes[0].last_contact), (2, None));
/// # Ok::<(), markhive::Error>(())
/// ```
#[derive(Clone)]
pub struct Portal {
    archive: Archive,
}

impl Portal {
    /// This touches nothing: the first query or node makes the archive a portal.
    pub fn new(archive: &Archive) -> Self {
        Self { archive: archive.clone() }
    }

    /// Whether the archive has had a query or a node.
    pub fn exists(&self) -> Result<bool> {
        let manifest = self.archive.storage().manifest()?;
        Ok([Queries::ENTRY, Tokens::ENTRY].iter().any(|entry| manifest.entries.contains_key(*entry)))
    }

    /// Stores each query in `text` in the place of any with its buffer, and gives the buffers' names.
    /// Errors call the text `source`.
    pub fn add_query(&self, text: &str, source: &str) -> Result<Vec<String>> {
        let parsed = ShippingQuery::parse_all(text, source)?;
        if parsed.is_empty() {
            return Err(Error::invalid("there is no query").fix("write SELECT ... BUFFER IN name").in_file(source));
        }
        parsed.iter().try_for_each(ranking::check)?;
        let mut said = Vec::new();
        Queries::edit(self.archive.storage(), |queries, manifest| {
            said.clear();
            for query in &parsed {
                let name = &query.buffer;
                let is_taken = manifest.streams.contains_key(name) || markhive_engine::views::exists(manifest, name);
                if is_taken && !queries.by_buffer.contains_key(name) {
                    return Err(Error::conflict(format!("`{name}` holds other rows than those of nodes"))
                        .fix("name another buffer, or drop it"));
                }
                said.push(format!("{} query `{name}`", queries.set(query)));
            }
            Ok(())
        })?;
        said.iter().for_each(|line| self.archive.context().notice(line));
        Ok(parsed.into_iter().map(|query| query.buffer).collect())
    }

    /// Stops a query. Its stream stays, and still takes the rows that nodes have buffered.
    pub fn drop_query(&self, buffer: &str) -> Result<()> {
        // A commit would create a missing archive.
        self.archive.storage().manifest()?;
        Queries::edit(self.archive.storage(), |queries, _| {
            let known: Vec<_> = queries.running().map(|(name, ..)| name.clone()).collect();
            let query = queries.by_buffer.get_mut(buffer).filter(|query| query.text.is_some());
            let query = query.ok_or_else(|| unknown("query", buffer, &known))?;
            queries.revision += 1;
            (query.revision, query.text) = (queries.revision, None);
            Ok(())
        })?;
        self.archive.context().notice(format_args!("dropped query `{buffer}`; its stream stays"));
        Ok(())
    }

    /// Gives a new token for a node. Only its hash is kept, so it cannot be shown again.
    /// With `replace`, it takes the place of the token that the node has.
    pub fn add_node(&self, name: &str, replace: bool) -> Result<String> {
        if name.is_empty() || name.len() > NODE_NAME_BYTES || name.contains(char::is_control) {
            return Err(Error::invalid(format!("{name:.80?} cannot be a node's name"))
                .fix(format_args!("use 1 to {NODE_NAME_BYTES} bytes, and no control characters")));
        }
        let token = tokens::new()?;
        Tokens::edit(self.archive.storage(), |tokens, _| {
            if !replace && tokens.by_node.get(name).is_some_and(|token| token.sha256.is_some()) {
                return Err(Error::conflict(format!("node `{name}` already has a token"))
                    .fix("choose another name, or add --replace to give it a new token and revoke the old"));
            }
            tokens.by_node.insert(name.to_owned(), Token { sha256: Some(tokens::hash(&token)) });
            Ok(())
        })?;
        self.archive.context().notice(format_args!("added node `{name}`; its token cannot be shown again"));
        Ok(token)
    }

    /// Nothing is stored with the node's token once this returns. Its rows and its counts stay.
    pub fn revoke(&self, node: &str) -> Result<()> {
        self.archive.storage().manifest()?;
        Tokens::edit(self.archive.storage(), |tokens, _| {
            let known: Vec<_> = tokens.by_node.keys().cloned().collect();
            tokens.by_node.get_mut(node).ok_or_else(|| unknown("node", node, &known))?.sha256 = None;
            Ok(())
        })?;
        self.archive.context().notice(format_args!("revoked the token of `{node}`"));
        Ok(())
    }

    /// The queries, and how each node stood when it last said.
    pub fn status(&self) -> Result<Status> {
        Status::of(&self.archive.storage().manifest()?)
    }
}

impl Queries {
    /// Says what became of the query.
    fn set(&mut self, query: &ShippingQuery) -> &'static str {
        let old = self.by_buffer.get(&query.buffer);
        let outcome = match old.and_then(|old| old.text.as_ref()) {
            Some(text) if *text == query.text => return "kept",
            Some(_) => "replaced",
            None => "added",
        };
        // Nodes may still hold rows of an earlier text.
        let earlier = old.map_or(Some(Default::default()), |old| old.columns.clone());
        let columns = earlier.zip(query.columns()).map(|(mut names, new)| {
            names.extend(new.iter().map(|name| name.to_lowercase()));
            names
        });
        self.revision += 1;
        let stored = StoredQuery { revision: self.revision, text: Some(query.text.clone()), columns };
        self.by_buffer.insert(query.buffer.clone(), stored);
        outcome
    }
}

fn unknown(kind: &str, name: &str, known: &[String]) -> Error {
    let fix =
        if known.is_empty() { format!("add one with markhive portal add-{kind}") } else { suggestion(name, known) };
    Error::new(ErrorKind::NotFound, format_args!("the portal has no {kind} `{name:.80}`")).fix(fix)
}
