//! Choosing the next batch, and sending it.

use std::time::Instant;

use markhive::{ErrorKind, Result};
use markhive_live::buffers::{Batch, Buffer, Buffers, Change, Queue, Ranker};
use markhive_live::row_bytes;
use markhive_sql::ShippingQuery;

use super::{AFTER_REFUSAL, Contact, ROWS_PER_SUMMARY};
use crate::node::link::Failure;
use crate::protocol::{MOST_PACKED_BYTES, MOST_UNPACKED_BYTES, RANK, ROWS, Rank, Ranking, Upload, digest, pack};

/// The rows that all the queues together keep at hand.
const QUEUE_BYTES: usize = 4 << 20;

/// What is kept of a buffer from one batch to the next.
pub struct Turn {
    queue: Queue,
    /// What a row took in its last batch.
    row_bytes: f64,
    /// Whether its order is the portal's, and so lasts only for the session.
    pub needs_ranking: bool,
    /// Whether that could not be had.
    pub lacks_ranking: bool,
}

impl Contact<'_> {
    /// Goes on with a batch that was cut off, if the portal has its start and no higher priority waits. Any other batch
    /// that is still in doubt was not stored, and never can be, so its rows go back among the rest.
    pub(super) fn resume(&mut self) -> Result<(), Failure> {
        let buffers = Buffers::expect(self.archive)?;
        let Some(doubt) = &buffers.ledger.doubt else { return Ok(()) };
        let (packed, priority) = (buffers.outgoing()?, buffers.ledger.buffers.get(&doubt.buffer).map(|it| it.priority));
        let is_first = self.next(&buffers).is_none_or(|(_, best)| Some(best.priority) <= priority);
        let partial = self.welcome.partial.take().filter(|it| it.digest == digest(&packed) && it.bytes < doubt.bytes);
        match partial.filter(|_| is_first && doubt.number.checked_sub(1) == Some(self.welcome.committed)) {
            Some(partial) => self.upload(&doubt.buffer, &packed, partial.bytes),
            None => Ok(self.settle(false)?),
        }
    }

    fn next<'b>(&self, buffers: &'b Buffers) -> Option<(&'b String, &'b Buffer)> {
        buffers.ledger.next(|name| self.refused.get(name).is_none_or(|(when, _)| when.elapsed() >= AFTER_REFUSAL))
    }

    /// Says whether any rows were waiting.
    pub(super) fn send_next(&mut self) -> Result<bool, Failure> {
        let buffers = Buffers::expect(self.archive)?;
        self.turns.retain(|name, turn| turn.needs_ranking || buffers.ledger.buffers[name].has_waiting());
        let Some((name, buffer)) = self.next(&buffers) else { return Ok(false) };
        let mut turn = match self.turns.remove(name) {
            Some(turn) => turn,
            None => self.begin_turn(&buffers, name, buffer)?,
        };
        let wanted = self.pace.batch_bytes(buffers.ledger.share(buffer));
        let room = QUEUE_BYTES / buffers.ledger.buffers.values().filter(|other| other.has_waiting()).count();
        let mut count = (wanted / turn.row_bytes).ceil() as usize;
        let (Batch { rows, ids, .. }, packed, fits) = loop {
            let Some(batch) = turn.queue.best(&buffers, buffer, count, room, self.context)? else { return Ok(false) };
            let packed = pack(&batch.rows, batch.time.as_deref())?;
            let fits = packed.len() <= MOST_PACKED_BYTES && row_bytes(&batch.rows) <= MOST_UNPACKED_BYTES / 8 * 7;
            count = batch.rows.num_rows() / 2;
            if count == 0 || fits && packed.len() as f64 <= 2.0 * wanted {
                break (batch, packed, fits);
            }
        };
        turn.row_bytes = packed.len() as f64 / rows.num_rows() as f64;
        self.turns.insert(name.clone(), turn);
        let number = self.welcome.committed.saturating_add(1);
        if !fits {
            self.context
                .notice(format_args!("a row of `{name}` is too large for any batch, and is counted as evicted"));
            Change::make(self.archive, |change| {
                change.ledger.evict(name, &ids);
                Ok(())
            })?;
        } else if Change::make(self.archive, |change| change.seal(number, name, &ids, &packed))? {
            self.upload(name, &packed, 0)?;
        }
        Ok(true)
    }

    fn upload(&mut self, name: &str, packed: &[u8], offset: u64) -> Result<(), Failure> {
        let (session, batch) = (self.welcome.session, self.welcome.committed.saturating_add(1));
        let upload = Upload { session, batch, buffer: name.to_owned(), digest: digest(packed), offset };
        let (rest, began) = (&packed[offset as usize..], Instant::now());
        match self.link.post(ROWS, &upload, rest.to_vec(), self.context) {
            // Anything on the way can say 200, but only a portal says nothing more.
            Ok(answer) if answer.is_empty() => {
                self.pace.note_upload(rest.len(), began.elapsed());
                self.welcome.committed = batch;
                self.refused.remove(name);
                Ok(self.settle(true)?)
            }
            Ok(_) => Err(Failure::Link("an upload was answered by something other than the portal".to_owned())),
            Err(Failure::Refused(cause)) => {
                self.settle(false)?;
                self.complain(name, format!("the portal refuses its rows: {cause}"))?;
                self.refused.insert(name.to_owned(), (Instant::now(), cause));
                Ok(())
            }
            Err(failure) => Err(failure),
        }
    }

    fn complain(&self, name: &str, cause: String) -> Result<()> {
        let said = Change::make(self.archive, |change| {
            Ok(change.ledger.buffers.get_mut(name).and_then(|buffer| buffer.refusal.replace(cause.clone())))
        })?;
        if said.as_ref() != Some(&cause) {
            self.context.notice(format_args!("`{name}`: {cause}"));
        }
        Ok(())
    }

    fn begin_turn(&mut self, buffers: &Buffers, name: &str, buffer: &Buffer) -> Result<Turn, Failure> {
        let query = buffer.query.as_ref().and_then(|text| ShippingQuery::parse(text, "query").ok());
        let query = query.filter(|query| query.summary.is_some());
        // The rows are worth more than their order, so they go even if they cannot be ranked.
        let ranker = match query.as_ref().map(|query| self.rank(query, buffers, name, buffer)) {
            None => None,
            Some(Ok(ranker)) => ranker,
            Some(Err(Failure::Refused(cause))) => {
                self.complain(name, format!("its rows are not ranked: {cause}")).map(|()| None)?
            }
            Some(Err(failure)) => return Err(failure),
        };
        let (needs_ranking, lacks_ranking) = (query.is_some(), query.is_some() && ranker.is_none());
        let row_bytes = (buffer.bytes() as f64 / buffer.rows() as f64).max(0.1);
        Ok(Turn { queue: Queue::new(ranker), row_bytes, needs_ranking, lacks_ranking })
    }

    fn rank(
        &mut self,
        query: &ShippingQuery,
        buffers: &Buffers,
        name: &str,
        buffer: &Buffer,
    ) -> Result<Option<Ranker>, Failure> {
        let summary = match query.summarize(buffers.waiting(buffer), self.filler.confined()) {
            Ok(Some(summary)) => summary,
            Ok(None) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error.into()),
            Err(error) => return Err(Failure::Refused(format!("{:.500}", error.to_string()))),
        };
        let packed = pack(&summary.rows, None)?;
        if packed.len() > MOST_PACKED_BYTES {
            return Err(Failure::Refused("the summary is too large; select less".to_owned()));
        }
        self.owed += ROWS_PER_SUMMARY * packed.len() as u64;
        let rank = Rank { session: self.welcome.session, buffer: name.to_owned() };
        let ranking: Ranking = self.link.ask(RANK, &rank, packed, self.context)?;
        Ok(Some(summary.ranker(&ranking)?))
    }
}
