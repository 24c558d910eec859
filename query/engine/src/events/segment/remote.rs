//! Asks a bucket for the pages that a scan will decode, many at a time.

use std::ops::Range;

use markhive_sets::members;
use markhive_types::READ_AHEAD;

use super::layout::{PAGE_ROWS, Place, attachment, pages_of};
use super::{Column, Segment};

/// The most row groups to ask for at once.
const HORIZON: usize = 16;

impl Segment {
    /// Says that these row groups are due, each with a bit for each wanted page. The first is needed now.
    pub fn announce(&self, columns: &[usize], due: impl Iterator<Item = (usize, u64)>) {
        if self.data.bytes.is_remote() {
            let columns: Vec<_> = columns.iter().filter_map(|&column| self.columns[column].as_ref()).collect();
            self.request(&columns, &due.take(HORIZON).collect::<Vec<_>>());
        }
    }

    /// Comes before any pages are decoded. Two whole row groups in a row are taken for a scan.
    pub(super) fn read_ahead(&self, column: &Column, group: usize, pages: u64) {
        if !self.data.bytes.is_remote() {
            return;
        }
        let is_whole = pages == pages_of(0..self.group_rows(group).len());
        let is_scan = is_whole && group > 0 && !self.lacks(&[column], (group - 1, u64::MAX));
        let later = (group + 1..self.groups()).take(if is_scan { HORIZON } else { 0 }).map(|group| (group, u64::MAX));
        self.request(&[column], &[(group, pages)].into_iter().chain(later).collect::<Vec<_>>());
    }

    fn request(&self, columns: &[&Column], due: &[(usize, u64)]) {
        let places = |&(group, _): &(usize, u64)| columns.iter().map(move |own| attachment::places(own.number, group));
        self.index.request_attachments(due.iter().flat_map(places));
        if !due.first().is_some_and(|&first| self.lacks(columns, first)) {
            return;
        }
        let (mut ranges, mut bytes) = (Vec::new(), 0);
        for &group in due {
            ranges.extend(self.ranges(columns, group).inspect(|range| bytes += range.len()));
            if bytes >= READ_AHEAD {
                break;
            }
        }
        self.data.bytes.request(ranges);
    }

    fn lacks(&self, columns: &[&Column], group: (usize, u64)) -> bool {
        self.ranges(columns, group).any(|range| self.data.bytes.lacks(&range))
    }

    /// Where the pages and their dictionaries are. A damaged index gives none, and fails when they are decoded.
    fn ranges(&self, columns: &[&Column], (group, pages): (usize, u64)) -> impl Iterator<Item = Range<usize>> {
        let rows = self.group_rows(group).len();
        let places = columns.iter().filter_map(move |own| self.attachment(attachment::places(own.number, group)).ok());
        let leaves = places.flat_map(move |places: &[Place]| places.chunks_exact(rows.div_ceil(PAGE_ROWS) + 1));
        leaves.flat_map(move |leaf| {
            let wanted = members(pages & pages_of(0..rows)).map(|page| page + 1);
            [0].into_iter().chain(wanted).map(move |place| leaf[place].range())
        })
    }
}
