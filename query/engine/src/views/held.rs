//! The fields of a view that have been decoded, which for an interpolation means triangulated.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use markhive_views::field::Field;

/// The bytes that all open views hold.
static ALL_BYTES: AtomicUsize = AtomicUsize::new(0);

/// They stay until the view is closed. Once the room is full, others are decoded at each read.
pub(super) struct Held {
    /// One for each value of each group.
    fields: Vec<OnceLock<Arc<Field>>>,
    bytes: AtomicUsize,
    /// For all open views together.
    room: usize,
}

impl Held {
    pub fn new(fields: usize, memory: usize) -> Self {
        Self { fields: vec![OnceLock::new(); fields], bytes: AtomicUsize::new(0), room: memory / 16 }
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&Arc<Field>> {
        self.fields.get(place)?.get()
    }

    /// `stride` is the distance to the same value of the group before, which often has the same cells.
    pub fn offer(&self, place: usize, stride: usize, mut field: Field) -> Arc<Field> {
        if let Some(before) = place.checked_sub(stride).and_then(|before| self.get(before)) {
            field.share_cells(before);
        }
        let (bytes, field) = (field.bytes(), Arc::new(field));
        let fits = ALL_BYTES.fetch_add(bytes, Ordering::Relaxed) + bytes <= self.room;
        if fits && self.fields[place].set(field.clone()).is_ok() {
            self.bytes.fetch_add(bytes, Ordering::Relaxed);
        } else {
            ALL_BYTES.fetch_sub(bytes, Ordering::Relaxed);
        }
        field
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        ALL_BYTES.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
