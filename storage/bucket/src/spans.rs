//! The parts of files that have been fetched lately, or are on their way.
//!
//! Invariant: a file's spans do not overlap. Each is whole pages of one stripe.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use markhive_types::Result;

use crate::disk::STRIPE;

/// What a span costs beyond its bytes.
const OVERHEAD: usize = 256;

pub struct Span {
    pub range: Range<usize>,
    pub bytes: OnceLock<Result<Bytes>>,
    /// Whether it has been asked for since it was last due to leave.
    is_wanted: AtomicBool,
}

pub struct Spans {
    /// By file, and by start.
    files: HashMap<Arc<str>, BTreeMap<usize, Arc<Span>>>,
    /// With their costs, the oldest first.
    order: VecDeque<(Arc<str>, Weak<Span>, usize)>,
    bytes: usize,
    most_bytes: usize,
}

impl Spans {
    pub fn new(most_bytes: usize) -> Self {
        Self { files: HashMap::new(), order: VecDeque::new(), bytes: 0, most_bytes }
    }

    /// The spans that meet a range, in order.
    pub fn meeting(&self, file: &str, range: Range<usize>) -> impl Iterator<Item = &Arc<Span>> {
        self.files.get(file).into_iter().flat_map(move |spans| {
            let first = spans.range(..=range.start).next_back().filter(|(_, span)| span.range.end > range.start);
            let spans = spans.range(first.map_or(range.start, |(&start, _)| start)..range.end);
            spans.map(|(_, span)| span).inspect(|span| span.is_wanted.store(true, Relaxed))
        })
    }

    /// The parts of a range that no span has.
    pub fn gaps(&self, file: &str, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        for taken in self.meeting(file, range.clone()).map(|span| span.range.clone()).chain(Some(range.end..range.end))
        {
            gaps.extend((start < taken.start).then_some(start..taken.start));
            start = taken.end;
        }
        gaps
    }

    /// Covers a range of whole pages, and gives the new spans, which the caller must fill.
    pub fn cover(&mut self, file: &Arc<str>, range: Range<usize>) -> Vec<Arc<Span>> {
        let mut added = Vec::new();
        for mut gap in self.gaps(file, range) {
            while !gap.is_empty() {
                let range = gap.start..gap.end.min((gap.start + 1).next_multiple_of(STRIPE));
                gap.start = range.end;
                let cost = range.len() + OVERHEAD;
                let span = Arc::new(Span { range, bytes: OnceLock::new(), is_wanted: AtomicBool::new(false) });
                self.files.entry(file.clone()).or_default().insert(span.range.start, span.clone());
                self.order.push_back((file.clone(), Arc::downgrade(&span), cost));
                self.bytes += cost;
                added.push(span);
            }
        }
        added
    }

    pub fn trim(&mut self) {
        while self.bytes > self.most_bytes
            && let Some((file, oldest, cost)) = self.order.pop_front()
        {
            match oldest.upgrade() {
                Some(span) if span.is_wanted.swap(false, Relaxed) => self.order.push_back((file, oldest, cost)),
                span => {
                    span.inspect(|span| self.remove(&file, span));
                    self.bytes -= cost;
                }
            }
        }
    }

    pub fn remove(&mut self, file: &str, span: &Arc<Span>) {
        let Some(spans) = self.files.get_mut(file) else { return };
        if spans.get(&span.range.start).is_some_and(|known| Arc::ptr_eq(known, span)) {
            spans.remove(&span.range.start);
        }
        if spans.is_empty() {
            self.files.remove(file);
        }
    }

    pub fn forget(&mut self, file: &str) {
        self.files.remove(file);
    }
}
