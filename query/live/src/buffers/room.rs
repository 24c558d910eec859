//! Keeping the buffers within their capacity, and their files few.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow::compute::concat_batches;
use markhive_archive::Archive;
use markhive_types::{Error, Result};

use super::chunk::{Chunk, MOST_MEMORY};
use super::form::ids;
use super::{Buffer, Buffers, Change, Ids, Ledger};
use crate::run::integers;

/// Once space has run out, this part of it is freed, so that the next rows need no file to be written again.
const SLACK: u64 = 16;

impl Ledger {
    fn file_bytes(&self) -> u64 {
        self.buffers.values().flat_map(|buffer| &buffer.chunks).map(|chunk| chunk.bytes).sum()
    }

    fn is_tidy(&self) -> bool {
        self.file_bytes() <= self.capacity && self.buffers.values().all(|buffer| small_tail(buffer).is_none())
    }
}

impl Buffers {
    /// Evicts rows until the rest fit, and joins small files.
    pub fn make_room(archive: &Archive) -> Result<()> {
        // What a file will take is known only once it is written, so this may need another round.
        while !Self::expect(archive)?.ledger.is_tidy() {
            Change::make(archive, |change| {
                if change.ledger.file_bytes() > change.ledger.capacity { change.shrink() } else { change.join_tails() }
            })?;
        }
        Ok(())
    }
}

/// The last chunks, if they are worth making one. Sizes then double, so a row is written only a few times.
fn small_tail(buffer: &Buffer) -> Option<Range<usize>> {
    let (last, earlier) = buffer.chunks.split_last()?;
    let mut memory = last.memory;
    let joins = |chunk: &&Chunk| {
        let is_small = chunk.memory <= 2 * memory;
        memory += chunk.memory;
        is_small && memory <= MOST_MEMORY && chunk.form == last.form
    };
    let count = earlier.iter().rev().take_while(joins).count();
    (count > 0).then(|| earlier.len() - count..buffer.chunks.len())
}

/// A buffer's waiting rows from the oldest on, each with its time, number and share of its file.
struct Oldest<'a> {
    buffer: &'a Buffer,
    chunks: std::slice::Iter<'a, Chunk>,
    /// Those of one chunk, the oldest last.
    rows: Vec<(i64, u64)>,
    row_bytes: f64,
    taken: Ids,
}

impl Oldest<'_> {
    fn time(&mut self, buffers: &Buffers) -> Result<Option<i64>> {
        while self.rows.is_empty()
            && let Some(chunk) = self.chunks.next()
        {
            let rows = buffers.rows(self.buffer, chunk, 0)?;
            let times = self.buffer.forms[chunk.form].time.as_ref().and_then(|name| rows.column_by_name(name));
            let times = times.map_or_else(|| vec![chunk.made; rows.num_rows()].into(), integers);
            self.rows = times.iter().copied().zip(ids(&rows).iter().copied()).rev().collect();
            self.row_bytes = chunk.bytes as f64 / chunk.rows as f64;
        }
        Ok(self.rows.last().map(|&(time, _)| time))
    }
}

/// The oldest rows of the lowest priorities that take about so many bytes, by buffer.
fn victims(buffers: &Buffers, mut bytes: f64) -> Result<Vec<(String, Ids)>> {
    let (all, mut victims) = (&buffers.ledger.buffers, Vec::new());
    for priority in all.values().map(|buffer| buffer.priority).collect::<BTreeSet<_>>() {
        let oldest = |buffer| Oldest {
            buffer,
            chunks: buffer.chunks.iter(),
            rows: Vec::new(),
            row_bytes: 0.0,
            taken: Ids::default(),
        };
        let peers = all.iter().filter(|(_, buffer)| buffer.priority == priority);
        let mut peers: Vec<_> = peers.map(|(name, buffer)| (name, oldest(buffer))).collect();
        while bytes > 0.0 {
            let mut first: Option<(i64, &mut Oldest)> = None;
            for (_, peer) in &mut peers {
                if let Some(time) = peer.time(buffers)?.filter(|time| first.as_ref().is_none_or(|it| *time < it.0)) {
                    first = Some((time, peer));
                }
            }
            let Some((_, peer)) = first else { break };
            peer.taken.0.extend(peer.rows.pop().map(|(_, id)| id));
            bytes -= peer.row_bytes;
        }
        victims.extend(peers.into_iter().map(|(name, peer)| (name.clone(), peer.taken)));
    }
    Ok(victims)
}

impl Change {
    /// Space that sent rows still take is won back before any waiting row is given up.
    fn shrink(&mut self) -> Result<()> {
        let Some(before) = &self.before else { return Ok(()) };
        let target = self.ledger.capacity - self.ledger.capacity / SLACK;
        let waiting: u64 = self.ledger.buffers.values().map(Buffer::bytes).sum();
        if waiting > self.ledger.capacity {
            for (name, ids) in victims(before, (waiting - target) as f64)? {
                self.ledger.evict(&name, &ids);
            }
        }
        let mut wasteful = Vec::new();
        for (name, buffer) in &mut self.ledger.buffers {
            buffer.chunks.retain(|chunk| chunk.count(&buffer.waiting) > 0);
            for (place, chunk) in buffer.chunks.iter().enumerate() {
                let gone = chunk.rows - chunk.count(&buffer.waiting);
                wasteful.extend((gone > 0).then(|| (chunk.bytes * gone / chunk.rows, name.clone(), place)));
            }
        }
        wasteful.sort_unstable();
        while self.ledger.file_bytes() > target
            && let Some((_, name, place)) = wasteful.pop()
        {
            self.rewrite(&name, place..place + 1)?;
        }
        Ok(())
    }

    fn join_tails(&mut self) -> Result<()> {
        let tail = |(name, buffer): (&String, &Buffer)| Some((name.clone(), small_tail(buffer)?));
        let tails: Vec<_> = self.ledger.buffers.iter().filter_map(tail).collect();
        tails.into_iter().try_for_each(|(name, places)| self.rewrite(&name, places))
    }

    /// Makes one chunk of the waiting rows of these.
    fn rewrite(&mut self, name: &str, places: Range<usize>) -> Result<()> {
        let (Some(before), Some(buffer)) = (&self.before, self.ledger.buffers.get_mut(name)) else { return Ok(()) };
        let old = &buffer.chunks[places.clone()];
        let parts = old.iter().map(|chunk| before.rows(buffer, chunk, 0)).collect::<Result<Vec<_>>>()?;
        let rows = concat_batches(parts[0].schema_ref(), &parts).map_err(Error::limit)?;
        let (chunk, file) = Chunk::stage(&self.commit, &rows, old[0].form, old[0].made)?;
        self.files.insert(chunk.file.clone(), file);
        buffer.chunks.splice(places, [chunk]);
        Ok(())
    }
}
