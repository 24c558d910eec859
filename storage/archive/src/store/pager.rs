//! Advice to the system on how much of a file to fetch, when a part of it is read that is not in memory.

use std::sync::Arc;

use memmap2::Mmap;

/// Takes advice for one file. The default is for a file that is not mapped, and does nothing.
///
/// Until it is advised, the system fetches what it thinks best: often 128 KiB around each part.
#[derive(Clone, Default)]
pub struct Pager(Option<Arc<Mmap>>);

/// How a file is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A little here and there: fetch only the pages that are read.
    Scattered,
    /// Much of it: read ahead, into huge pages.
    Dense,
}

impl Pager {
    pub(super) fn of(map: Arc<Mmap>) -> Self {
        Self(Some(map))
    }

    /// Takes the file's pages out of the process's resident size, until they are next read.
    #[cfg_attr(unix, expect(unsafe_code, reason = "this advice would lose changes to a private map"))]
    pub fn unmap(&self) {
        #[cfg(unix)]
        if let Some(map) = &self.0 {
            // SAFETY: the map is shared and read-only, and its file never changes, so its pages come back the same.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// It is only advice, and may be refused. [`Access::Dense`] should be the last that is given.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn advise(&self, access: Access) {
        let Some(map) = &self.0 else { return };
        #[cfg(unix)]
        let _ = map.advise(if access == Access::Dense { memmap2::Advice::Normal } else { memmap2::Advice::Random });
        #[cfg(target_os = "linux")]
        if access == Access::Dense {
            let _ = map.advise(memmap2::Advice::HugePage);
        }
    }
}
