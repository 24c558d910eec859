//! Spill files without names, which vanish however the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

const READ_BYTES: u64 = 128 << 10;

/// Spills to the archive's directory if there is one that can be written, since the system's own is often memory.
pub struct Spill(pub Option<PathBuf>);

impl Spill {
    pub fn into_disk_manager(self) -> DiskManagerBuilder {
        DiskManagerBuilder::default().with_temp_file_factory(Arc::new(self))
    }
}

impl TempFileFactory for Spill {
    fn create_temp_file(&self, _description: &str) -> Result<Arc<dyn SpillFile>> {
        let beside_archive = self.0.as_ref().and_then(|directory| tempfile::tempfile_in(directory).ok());
        Ok(Arc::new(Shared(Arc::new(Mutex::new(beside_archive.map_or_else(tempfile::tempfile, Ok)?)))))
    }
}

/// Its readers and its writer each seek before they use it.
#[derive(Clone)]
struct Shared(Arc<Mutex<File>>);

impl Shared {
    fn at(&self, position: SeekFrom) -> io::Result<MutexGuard<'_, File>> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(position)?;
        Ok(file)
    }

    fn read_at(&self, offset: u64) -> io::Result<Bytes> {
        let mut bytes = Vec::with_capacity(READ_BYTES as usize);
        (&*self.at(SeekFrom::Start(offset))?).take(READ_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl SpillFile for Shared {
    fn size(&self) -> Option<u64> {
        self.at(SeekFrom::End(0)).and_then(|mut file| file.stream_position()).ok()
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (file, mut offset) = (self.clone(), 0);
        let chunks = std::iter::from_fn(move || match file.read_at(offset) {
            Ok(bytes) => {
                offset += bytes.len() as u64;
                (!bytes.is_empty()).then_some(Ok(bytes))
            }
            Err(error) => Some(Err(error.into())),
        });
        Ok(Box::pin(futures::stream::iter(chunks)))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.at(SeekFrom::End(0))?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Shared {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
