//! A contact with the portal: hello, then batches until the buffers are empty or the link fails.
//!
//! Invariant: a batch is recorded as in doubt before its first byte leaves, and no other is sent until the portal has
//! said whether it was stored, by answering the upload or a later hello.

mod sending;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use markhive::{Context, Error, Result};
use markhive_engine::Archive;
use markhive_live::buffers::{Buffers, Change};
use markhive_sql::Filler;

use self::sending::Turn;
use super::link::{Failure, Link};
use super::pace::Pace;
use super::{Shipped, pause, queries, status};
use crate::protocol::{self, HELLO, Hello, Welcome};

/// How often new rows are looked for.
const FILLING: Duration = Duration::from_millis(250);
/// How often the portal hears of the backlog, is asked for new queries, and ranks the buffers afresh.
const SESSION: Duration = Duration::from_secs(5);
/// A busy session goes on until it has sent this many bytes of rows for each one of summaries.
const ROWS_PER_SUMMARY: u64 = 10;
/// How long a buffer whose rows were refused is left alone, unless the queries change.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub struct Contact<'a> {
    link: Link,
    archive: &'a Archive,
    filler: Filler,
    context: &'a Context,
    pace: Pace,
    /// What the portal said last, with `committed` kept up to date.
    welcome: Welcome,
    greeted: Instant,
    filled: Instant,
    /// What this session owes in bytes of rows, for its summaries.
    owed: u64,
    turns: BTreeMap<String, Turn>,
    refused: BTreeMap<String, (Instant, String)>,
    was_heard: bool,
    pub shipped: Shipped,
}

impl<'a> Contact<'a> {
    pub fn new(link: Link, archive: &'a Archive, filler: Filler, context: &'a Context) -> Self {
        let (welcome, owed, turns, refused, was_heard, shipped) = Default::default();
        let (pace, greeted, filled) = (Pace::new(), Instant::now(), Instant::now());
        Self {
            link,
            archive,
            filler,
            context,
            pace,
            welcome,
            greeted,
            filled,
            owed,
            turns,
            refused,
            was_heard,
            shipped,
        }
    }

    /// Whether the portal has answered since this was last asked.
    pub fn take_was_heard(&mut self) -> bool {
        std::mem::take(&mut self.was_heard)
    }

    pub fn run(&mut self, follow: bool) -> Result<(), Failure> {
        // Whatever can be done without the link is done before it is tried.
        self.fill(!follow)?;
        self.pace = Pace::new();
        self.greet(!follow)?;
        // Whether the portal knows the backlog as it is now.
        let mut has_reported = false;
        loop {
            self.context.check_cancelled()?;
            // A single run takes only the rows that were there, or else a busy source could keep it going for ever.
            if follow && self.filled.elapsed() >= FILLING {
                self.fill(false)?;
            }
            let has_sent = self.send_next()?;
            has_reported &= !has_sent;
            if !has_sent && !follow && has_reported {
                return self.refusals().map_err(Failure::Final);
            }
            let is_due = self.greeted.elapsed() >= SESSION && (self.owed == 0 || !has_sent);
            // A trickle of new rows must not bring a hello for each batch.
            if is_due || !has_sent && !has_reported && (!follow || self.greeted.elapsed() >= SESSION / 5) {
                has_reported = !self.greet(!follow)?;
            } else if !has_sent {
                pause(FILLING / 5, self.context)?;
            }
        }
    }

    /// If another process is at it, this waits only if it `must_finish`.
    fn fill(&mut self, must_finish: bool) -> Result<()> {
        while !self.filler.fill()? && must_finish {
            pause(FILLING / 5, self.context)?;
        }
        self.filled = Instant::now();
        Ok(())
    }

    /// Begins a session, which settles any doubt and brings the queries up to date. Says whether those changed.
    fn greet(&mut self, must_fill: bool) -> Result<bool, Failure> {
        let (ledger, portal) = (Buffers::expect(self.archive)?.ledger, self.link.identity());
        let since = if ledger.portal == portal { ledger.revision } else { 0 };
        let buffers = status::backlogs(&ledger);
        let hello = Hello { protocol: protocol::VERSION, instance: ledger.instance, revision: since, buffers };
        let (hello, began) = (serde_json::to_vec(&hello).map_err(Error::invalid)?, Instant::now());
        let welcome: Welcome = self.link.ask(HELLO, &(), hello, self.context)?;
        self.pace.note_round_trip(began.elapsed());
        let (is_first, has_changed) = (self.welcome.node.is_empty(), welcome.revision != since);
        if has_changed || is_first {
            queries::announce(&welcome, self.context);
            self.refused.clear();
        }
        if has_changed || ledger.portal != portal {
            Change::make(self.archive, |change| {
                queries::apply(&mut change.ledger, &welcome, since, &portal);
                Ok(())
            })?;
        }
        (self.welcome, self.greeted, self.was_heard, self.owed) = (welcome, Instant::now(), true, 0);
        self.turns.retain(|_, turn| !has_changed && !turn.needs_ranking);
        if ledger.doubt.is_some_and(|doubt| doubt.number == self.welcome.committed) {
            self.settle(true)?;
        }
        if has_changed {
            self.fill(must_fill)?;
        }
        self.resume()?;
        Ok(has_changed)
    }

    fn settle(&mut self, was_stored: bool) -> Result<()> {
        let (rows, bytes) = Change::make(self.archive, |change| {
            let doubt = change.ledger.doubt.as_ref().filter(|_| was_stored);
            let (bytes, name) = doubt.map(|doubt| (doubt.bytes, doubt.buffer.clone())).unwrap_or_default();
            if self.turns.get(&name).is_some_and(|turn| !turn.lacks_ranking) {
                change.ledger.buffers.entry(name).and_modify(|buffer| buffer.refusal = None);
            }
            Ok((change.ledger.settle(was_stored), bytes))
        })?;
        self.shipped = Shipped { rows: self.shipped.rows + rows, bytes: self.shipped.bytes + bytes };
        self.owed = self.owed.saturating_sub(bytes);
        Ok(())
    }

    fn refusals(&self) -> Result<()> {
        let Some((name, (_, cause))) = self.refused.first_key_value() else { return Ok(()) };
        let fix = format!("{}, and these wait until it takes them", self.shipped);
        Err(Error::invalid(format!("the portal refuses the rows of `{name}`: {cause}")).fix(fix))
    }
}
