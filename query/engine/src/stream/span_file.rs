//! The derived file that holds a segment's [spans](markhive_markov::spans).

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use markhive_archive::Paged;
use markhive_markov::spans::{Blocks, SpanProduct, Spans};
use markhive_sets::{Damaged, Pieces, PiecesWriter};
use markhive_types::chain::StateId;
use markhive_types::{Error, Result, get_or_try};

use super::MarkovStream;

/// The file's role.
pub(crate) const SPANS: &str = "spans";
/// A shorter segment has no such file, since it has no block that is worth a jump.
pub(crate) const LEAST_SPANNED_BLOCKS: usize = 3;

const FORGETTING: u32 = 0;

fn piece(blocks: Blocks) -> u32 {
    (blocks.level + 1) << 24 | blocks.number as u32
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Stretch {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Origin {
    state: StateId,
    row: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Term {
    row: u16,
    state: StateId,
    p: f64,
}

pub(crate) struct SpanFile {
    path: String,
    bytes: Paged,
    opened: OnceLock<Opened>,
}

struct Opened {
    pieces: Pieces<Paged>,
    forgetting: Vec<Stretch>,
}

impl SpanFile {
    pub fn encode(spans: &Spans) -> Vec<u8> {
        let mut pieces = PiecesWriter::default();
        let stretch = |steps: &Range<usize>| Stretch { start: steps.start as u32, end: steps.end as u32 };
        pieces.push(FORGETTING, 0, bytemuck::cast_slice(&spans.forgetting.iter().map(stretch).collect::<Vec<_>>()));
        for (blocks, SpanProduct { origins, rows }) in &spans.products {
            let mut bytes = Vec::new();
            origins.iter().for_each(|&(state, row)| bytes.extend(bytemuck::bytes_of(&Origin { state, row })));
            for (row, terms) in (0..).zip(rows) {
                terms.iter().for_each(|&(state, p)| bytes.extend(bytemuck::bytes_of(&Term { row, state, p })));
            }
            pieces.push(piece(*blocks), origins.len() as u32, &bytes);
        }
        pieces.finish()
    }

    /// Nothing is checked until it is used.
    pub fn new(path: String, bytes: Paged) -> Self {
        Self { path, bytes, opened: OnceLock::new() }
    }

    fn open(&self) -> Result<&Opened> {
        let opened = get_or_try(&self.opened, || {
            let pieces = Pieces::open(self.bytes.clone()).ok()?;
            Some(Opened { forgetting: pieces.view().piece(FORGETTING).ok()?.to_vec(), pieces })
        });
        opened.ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        self.bytes.blame(Error::damaged("the span index").in_file(&self.path))
    }

    /// The last stretch within `steps` whose last state is independent of the state before it.
    pub fn last_forgetting(&self, steps: Range<usize>) -> Result<Option<Range<usize>>> {
        let stretches = &self.open()?.forgetting;
        let earlier = &stretches[..stretches.partition_point(|stretch| stretch.end as usize <= steps.end)];
        Ok(earlier.last().map(|last| last.start as usize..last.end as usize).filter(|last| last.start >= steps.start))
    }

    /// The longest product that begins with the first of `blocks`, and lies within them.
    pub fn product(&self, blocks: Range<usize>) -> Result<Option<(Blocks, SpanProduct)>> {
        let view = self.open()?.pieces.view();
        let stored = Blocks::opening(blocks).filter_map(|blocks| Some((blocks, view.entry(piece(blocks))?)));
        let Some((blocks, entry)) = stored.last() else { return Ok(None) };
        let product = view.read(entry).ok().and_then(|bytes| decode(bytes, entry.summary as usize));
        Ok(Some((blocks, product.ok_or_else(|| self.damaged())?)))
    }

    pub fn verify(&self) -> Result<()> {
        self.open()?.pieces.view().verify().map_err(|Damaged| self.damaged())
    }
}

fn decode(bytes: &[u8], origins: usize) -> Option<SpanProduct> {
    let (origins, terms) = bytes.split_at_checked(origins * size_of::<Origin>())?;
    let origins: Vec<_> = bytemuck::cast_slice(origins).iter().map(|&Origin { state, row }| (state, row)).collect();
    let mut rows = vec![Vec::new(); usize::from(origins.iter().map(|&(_, row)| row).max()?) + 1];
    for &Term { row, state, p } in bytemuck::try_cast_slice(terms).ok()? {
        rows.get_mut(usize::from(row))?.push((state, p));
    }
    Some(SpanProduct { origins, rows })
}

impl MarkovStream {
    pub(crate) fn span_file(&self, segment: usize) -> Option<&SpanFile> {
        self.span_files[segment].as_ref()
    }

    /// Whether an earlier release wrote a segment that would now have spans.
    pub(crate) fn lacks_spans(&self) -> bool {
        let mut segments = self.segments.iter().zip(&self.span_files);
        self.lag().is_none()
            && segments.any(|(segment, file)| segment.blocks() >= LEAST_SPANNED_BLOCKS && file.is_none())
    }
}
