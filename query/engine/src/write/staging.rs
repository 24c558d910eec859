//! Stages one segment and its index. A second thread encodes, checksums and writes the blocks as they fill.
//!
//! A segment of less than one block starts no thread, which would take longer than all its work.

use std::collections::BTreeMap;
use std::io::Write;
use std::panic;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};

use markhive_archive::segment::{Codec, Contents, Layout, SegmentBuilder, SegmentWriter, Tail, TimedBlock};
use markhive_archive::{Commit, SegmentEntry, StagedFile};
use markhive_markov::spans::{SpanBuilder, Widths, widths};
use markhive_sets::IndexBuilder;
use markhive_types::chain::{BLOCK, OwnedColumns, Sheet, Step, TILE, each_tile};
use markhive_types::{Context, Result};

use super::lossy::Rounder;
use super::move_peaks::add_moves;
use crate::partition::has_one_thread;
use crate::stream::{Details, INDEX, LEAST_SPANNED_BLOCKS, LEAST_ZOOMED_BLOCKS, SPANS, SpanFile, ZOOM, ZoomBuilder};

const SEGMENT_STEPS: usize = 4 << 20;
const SEGMENT_BUFFERS: usize = 192 << 20;
/// What the index needs for each tile of marginals while it is built.
const PEAK_BYTES: usize = 32;
/// The same for a tile of moves, of which it keeps only the likely.
const MOVE_PEAK_BYTES: usize = 8;
const QUEUED_BLOCKS: usize = 16;

enum Message {
    /// The sender is dropped when the block has been written.
    Block(Box<TimedBlock>, Option<Sender<()>>),
    End(Contents),
}

/// A segment's files, while they are written.
struct Files {
    data: SegmentWriter<StagedFile>,
    index_file: StagedFile,
    index: IndexBuilder,
    /// Absent in a filtered or lossy stream.
    spans: Option<(SpanBuilder, StagedFile)>,
    zoom: (ZoomBuilder, StagedFile),
    rounder: Option<Arc<Rounder>>,
    blocks: usize,
}

impl Files {
    fn write(&mut self, timed: TimedBlock) -> Result<()> {
        if let Some(rounder) = &self.rounder {
            let lossy = rounder.round(&timed.block, self.blocks, &mut self.index, &mut self.zoom.0)?;
            self.blocks += 1;
            return self.data.write_lossy(&timed, &lossy);
        }
        let widths = widths(timed.block.marginals.view());
        add_peaks(&mut self.index, self.blocks, &timed.block.marginals, &widths);
        self.spans.iter_mut().for_each(|(spans, _)| spans.push(&timed.block.chain(), &widths));
        self.zoom.0.push(&timed.block.marginals);
        add_moves(&mut self.index, self.blocks, &timed.block.chain())?;
        self.blocks += 1;
        self.data.write(timed)
    }

    fn finish(self, contents: &Contents) -> Result<SegmentEntry> {
        let Self { data, mut index_file, index, spans, zoom: (zoom, mut zoom_file), blocks, .. } = self;
        let (data, index) = match blocks {
            _ if blocks <= 1 || has_one_thread() => (data.finish(contents)?, index.finish()),
            _ => thread::scope(|scope| -> Result<_> {
                let index = thread::Builder::new().spawn_scoped(scope, || index.finish())?;
                Ok((data.finish(contents)?, index.join().unwrap_or_else(|cause| panic::resume_unwind(cause))))
            })?,
        };
        index_file.write_all(&index)?;
        let mut derived = BTreeMap::from([(INDEX.to_owned(), index_file.seal()?)]);
        // The commit removes a file that is not wanted after all.
        if let Some((spans, mut file)) = spans.filter(|_| blocks >= LEAST_SPANNED_BLOCKS) {
            file.write_all(&SpanFile::encode(&spans.finish()))?;
            derived.insert(SPANS.to_owned(), file.seal()?);
        }
        if blocks >= LEAST_ZOOMED_BLOCKS {
            zoom_file.write_all(&zoom.finish())?;
            derived.insert(ZOOM.to_owned(), zoom_file.seal()?);
        }
        Ok(SegmentEntry { data: data.seal()?, derived })
    }

    /// Gives `None` if the segment was abandoned.
    fn write_all(mut self, messages: &Receiver<Message>) -> Result<Option<SegmentEntry>> {
        for message in messages {
            match message {
                Message::Block(timed, _written) => self.write(*timed)?,
                Message::End(contents) => return self.finish(&contents).map(Some),
            }
        }
        Ok(None)
    }
}

/// The writing thread, which the first message starts.
struct Worker {
    /// The files, until then.
    idle: Option<Files>,
    queue: Option<SyncSender<Message>>,
    thread: Option<JoinHandle<Result<Option<SegmentEntry>>>>,
}

impl Worker {
    fn send(&mut self, message: Message) -> Result<()> {
        if let Some(files) = self.idle.take() {
            let (queue, messages) = mpsc::sync_channel(QUEUED_BLOCKS);
            self.thread = Some(thread::Builder::new().spawn(move || files.write_all(&messages))?);
            self.queue = Some(queue);
        }
        match self.queue.as_ref().map(|queue| queue.send(message)) {
            Some(Ok(())) => Ok(()),
            _ => self.join().map(drop),
        }
    }

    fn join(&mut self) -> Result<SegmentEntry> {
        self.queue = None;
        let joined = self.thread.take().map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        joined.transpose()?.flatten().ok_or_else(|| std::io::Error::other("an earlier write failed").into())
    }
}

impl Drop for Worker {
    /// The files must be closed before their commit removes them.
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(super) struct Staging {
    builder: SegmentBuilder,
    worker: Worker,
    layout: Layout,
    /// What the writing thread keeps until the segment ends.
    kept_bytes: usize,
    context: Context,
}

impl Staging {
    /// Only a lossy stream has a `rounder`.
    pub fn begin(commit: &Commit, details: &Details, rounder: Option<Arc<Rounder>>, context: &Context) -> Result<Self> {
        let codec = match rounder {
            Some(_) => Codec::Lossy,
            None if details.compressed => Codec::Compressed,
            None => Codec::Plain,
        };
        let layout = details.layout;
        let data = SegmentWriter::new(commit.create("markov")?, layout).with_codec(codec);
        let index_file = commit.create(INDEX)?;
        let has_spans = details.method().lag().is_none() && rounder.is_none();
        let spans = has_spans.then(|| commit.create(SPANS).map(|file| (SpanBuilder::default(), file)));
        let (spans, zoom) = (spans.transpose()?, (ZoomBuilder::default(), commit.create(ZOOM)?));
        let files = Files { data, index_file, index: IndexBuilder::default(), spans, zoom, rounder, blocks: 0 };
        let worker = Worker { idle: Some(files), queue: None, thread: None };
        Ok(Self { builder: SegmentBuilder::default(), worker, layout, kept_bytes: 0, context: context.clone() })
    }

    pub fn is_full(&self) -> bool {
        self.builder.steps() >= SEGMENT_STEPS
            || self.kept_bytes + self.builder.contents_bytes() > SEGMENT_BUFFERS.min(self.context.memory() / 6)
    }

    /// The last step that was pushed, which was at `time`.
    pub fn tail(&self, time: i64) -> Tail {
        self.builder.tail(time)
    }

    pub fn continue_from(&mut self, tail: &Tail) -> Result<()> {
        self.builder.continue_from(tail).map_or(Ok(()), |block| self.hand_over(block))
    }

    #[inline]
    pub fn push(&mut self, time: i64, step: Step) -> Result<()> {
        match self.builder.push(time, step) {
            Some(block) => self.hand_over(block),
            None => self.context.afford(self.builder.block_bytes(), "a block of 1,024 steps with so many moves"),
        }
    }

    /// Pushes the sheet's steps from `first` on. `times` are those of all its steps.
    pub fn push_sheet(&mut self, times: &[i64], sheet: &Sheet, mut first: usize) -> Result<()> {
        while first < times.len() {
            let end = times.len().min(first + self.builder.room());
            if let Some(block) = self.builder.push_sheet(&times[first..end], sheet, first) {
                self.hand_over(block)?;
            }
            first = end;
        }
        Ok(())
    }

    pub fn end_entity(&mut self, name: &str, tail: &Tail) {
        self.builder.end_entity(name, tail);
    }

    pub fn finish(mut self) -> Result<SegmentEntry> {
        let (last, contents) = self.builder.finish();
        if let Some(mut files) = self.worker.idle.take() {
            last.map_or(Ok(()), |block| files.write(block))?;
            return files.finish(&contents);
        }
        if let Some(block) = last {
            self.worker.send(Message::Block(Box::new(block), None))?;
        }
        self.worker.send(Message::End(contents))?;
        self.worker.join()
    }

    fn hand_over(&mut self, timed: TimedBlock) -> Result<()> {
        self.context.check_cancelled()?;
        let (marginals, moves) = (&timed.block.marginals.values, &timed.block.moves.values);
        self.kept_bytes += timed.kept_bytes(self.layout) + marginals.len() * PEAK_BYTES + moves.len() * MOVE_PEAK_BYTES;
        let bytes = size_of_val(marginals.as_slice()) + size_of_val(moves.as_slice());
        if let Some(files) = self.worker.idle.as_mut().filter(|_| has_one_thread()) {
            return files.write(timed);
        }
        if bytes * QUEUED_BLOCKS <= self.context.memory() / 16 {
            return self.worker.send(Message::Block(Box::new(timed), None));
        }
        // A queue of blocks this large would not fit in the budget.
        let (written, wait) = mpsc::channel();
        self.worker.send(Message::Block(Box::new(timed), Some(written)))?;
        let _ = wait.recv();
        Ok(())
    }
}

fn add_peaks(index: &mut IndexBuilder, block: usize, marginals: &OwnedColumns, possible: &Widths) {
    let tiles = || {
        let heads = marginals.heads.iter();
        heads.flat_map(|head| each_tile(head.tiles).zip(&marginals.values[head.extent()]).map(move |tile| (head, tile)))
    };
    for (head, (tile, values)) in tiles() {
        // A query forgets the past at a certain step, so a marginal that only rounds to 1 must not pass for one.
        let capped =
            values.iter().zip(possible[tile]).map(|(&p, count)| if count > 1 { p.min(1f32.next_down()) } else { p });
        index.push(head.state(), (block * (BLOCK / TILE) + tile) as u32, capped.fold(0.0, f32::max));
    }
}
