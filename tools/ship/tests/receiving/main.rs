//! The portal's side of the protocol, with no HTTP in between.

mod bad_input;
mod exactly_once;
mod managing;
mod ranking;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use markhive::{Archive, Format};
use markhive_ship::portal::{Caller, Counts, Portal, Receiver, Refusal};
use markhive_ship::protocol::{self, Backlog, Hello, Upload, Welcome};
use tempfile::TempDir;

const SPEEDS: &str = "SELECT time, speed FROM gps EVERY 5s BUFFER IN speeds";

struct Site {
    receiver: Receiver,
    archive: Archive,
    portal: Portal,
    folder: TempDir,
}

impl Site {
    fn new(query: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive::at(folder.path());
        let portal = Portal::new(&archive);
        portal.add_query(query, "query").unwrap();
        Self { receiver: Receiver::open(&archive).unwrap(), archive, portal, folder }
    }

    fn restarted(self) -> Self {
        let Self { receiver, archive, portal, folder } = self;
        drop(receiver);
        Self { receiver: Receiver::open(&archive).unwrap(), archive, portal, folder }
    }

    /// Adds a node, which says hello.
    fn node(&self, name: &str) -> Node {
        let caller = self.receiver.authenticate(&self.portal.add_node(name, false).unwrap()).unwrap();
        let mut node = Node { caller, instance: "first".to_owned(), welcome: Welcome::default() };
        node.hello(self, Vec::new());
        node
    }

    /// The rows in CSV, with a space after each.
    fn sql(&self, query: &str) -> String {
        let (rows, mut text) = (self.archive.sql().unwrap().query(query).unwrap(), Vec::new());
        let schema = rows.schema();
        markhive::write(rows, schema, Format::Csv, &mut text).unwrap();
        String::from_utf8(text).unwrap().lines().skip(1).collect::<Vec<_>>().join(" ")
    }

    fn counts(&self) -> Counts {
        self.portal.status().unwrap().nodes[0].counts
    }
}

struct Node {
    caller: Caller,
    instance: String,
    welcome: Welcome,
}

impl Node {
    fn hello(&mut self, site: &Site, buffers: Vec<Backlog>) {
        let (instance, revision) = (self.instance.clone(), self.welcome.revision);
        let hello = Hello { protocol: protocol::VERSION, instance, revision, buffers };
        self.welcome = site.receiver.hello(&self.caller, &serde_json::to_vec(&hello).unwrap()).unwrap();
    }

    fn upload(&self, batch: u64, packed: &[u8]) -> Upload {
        let (session, digest) = (self.welcome.session, protocol::digest(packed));
        Upload { session, batch, buffer: "speeds".to_owned(), digest, offset: 0 }
    }

    fn send(&self, site: &Site, batch: u64, packed: &[u8]) -> Result<(), Refusal> {
        self.send_as(site, self.upload(batch, packed), packed)
    }

    fn send_as(&self, site: &Site, upload: Upload, body: &[u8]) -> Result<(), Refusal> {
        let transfer = site.receiver.begin(&self.caller, upload)?;
        transfer.add(body)?;
        site.receiver.store(transfer)
    }
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn packed<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let time = columns.iter().map(|(name, _)| *name).find(|&name| name == "time");
    protocol::pack(&RecordBatch::try_from_iter(columns).unwrap(), time).unwrap()
}

/// A row at each of these times, with ten times that speed.
fn speeds(times: std::ops::Range<i64>) -> Vec<u8> {
    packed([("time", integers(times.clone())), ("speed", integers(times.map(|time| 10 * time)))])
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Refusal>, status: u16, words: &str) {
    let Err(refusal) = outcome else { panic!("it was taken, and not refused with `{words}`") };
    assert_eq!(refusal.status(), status, "{refusal:?}");
    assert!(refusal.to_string().contains(words), "`{words}` is not in: {refusal}");
}
