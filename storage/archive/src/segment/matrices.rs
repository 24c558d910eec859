//! The matrices of factored blocks.

use std::sync::{Arc, Mutex, PoisonError};

use markhive_types::chain::{Matrix, StateId};

use super::tail::{decode_row, encode_row};

/// Gives equal matrices one `Arc`, since blocks and passes tell matrices apart by address. Clones share the pool.
#[derive(Clone, Default)]
pub struct MatrixPool(Arc<Mutex<Vec<Arc<Matrix>>>>);

impl MatrixPool {
    pub(super) fn share(&self, matrix: &Arc<Matrix>) -> Arc<Matrix> {
        let mut pool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pool.iter().find(|&known| known == matrix).cloned().unwrap_or_else(|| {
            pool.push(matrix.clone());
            matrix.clone()
        })
    }
}

pub(super) fn encode(matrix: &Matrix) -> Vec<u8> {
    let mut bytes = Vec::new();
    (0..=StateId::MAX).take(matrix.states()).for_each(|from| encode_row(matrix.row(from), &mut bytes));
    bytes
}

pub(super) fn decode(mut bytes: &[u8]) -> Option<Matrix> {
    let mut rows = Vec::new();
    while !bytes.is_empty() {
        rows.push(decode_row(&mut bytes)?);
    }
    Some(Matrix::from_rows(rows))
}
