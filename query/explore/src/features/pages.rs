//! Memory for wide tables of numbers.
//!
//! Such a table is mostly zeros, and most of its cost can be the system's, in handing over fresh pages. So it asks for
//! huge ones, and they are used again once the batch that they became is dropped.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::MmapMut;

pub const HUGE_PAGE: usize = 2 << 20;

/// Pages that dropped batches have left, up to a limit. Clones share them.
#[derive(Clone)]
pub struct SparePages(Arc<Spare>);

struct Spare {
    pages: Mutex<Vec<MmapMut>>,
    most: usize,
}

/// A huge page, on loan.
pub struct Page {
    /// `None` only while it is dropped.
    bytes: Option<MmapMut>,
    home: Weak<Spare>,
}

impl SparePages {
    pub fn new(most_bytes: usize) -> Self {
        Self(Arc::new(Spare { pages: Mutex::default(), most: most_bytes / HUGE_PAGE }))
    }

    /// A page of zeros, unless the system has none to map.
    pub(super) fn zeroed(&self) -> Option<Page> {
        let mut used = self.0.lock().pop();
        used.iter_mut().for_each(|page| page.fill(0));
        Some(Page { bytes: Some(used.or_else(fresh)?), home: Arc::downgrade(&self.0) })
    }
}

impl Spare {
    fn lock(&self) -> MutexGuard<'_, Vec<MmapMut>> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fresh() -> Option<MmapMut> {
    let page = MmapMut::map_anon(HUGE_PAGE).ok()?;
    // Both are only hints. Without the second, a page that is read before it is written would fault twice.
    #[cfg(target_os = "linux")]
    for advice in [memmap2::Advice::HugePage, memmap2::Advice::PopulateWrite] {
        let _ = page.advise(advice);
    }
    Some(page)
}

impl AsRef<[u8]> for Page {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }
}

impl AsMut<[u8]> for Page {
    #[inline]
    fn as_mut(&mut self) -> &mut [u8] {
        self.bytes.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else { return };
        let mut spare = home.lock();
        if spare.len() < home.most {
            spare.extend(self.bytes.take());
        }
    }
}
