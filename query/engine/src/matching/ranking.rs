//! Keeps the likeliest rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use markhive_types::{Context, Result};

/// The `p` that a row must reach to be among the best. It only rises.
#[derive(Default)]
pub struct Bar(AtomicU64);

impl Bar {
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    /// Cuts `rows`, whose ties are in stream order, to the `count` likeliest, and raises the bar to the last of them.
    pub fn keep_best<R>(&self, rows: &mut Vec<R>, count: usize, p_of: fn(&R) -> f64) {
        rows.sort_by(|a, b| p_of(b).total_cmp(&p_of(a)));
        rows.truncate(count);
        if let Some(last) = rows.last().filter(|_| rows.len() == count) {
            // The bits of a number that is not negative order as the number does.
            self.0.fetch_max(p_of(last).to_bits(), Ordering::Relaxed);
        }
    }
}

/// Passes `parts` on as they are or, given a `top`, as one part that holds the likeliest rows of all.
pub fn ranked<R: Send + 'static>(
    mut parts: impl Iterator<Item = Result<Vec<R>>> + Send + 'static,
    top: Option<(usize, Arc<Bar>)>,
    p_of: fn(&R) -> f64,
    context: Context,
) -> Box<dyn Iterator<Item = Result<Vec<R>>> + Send> {
    let Some((count, bar)) = top else { return Box::new(parts) };
    Box::new(std::iter::once_with(move || {
        let mut best = Vec::new();
        for part in &mut parts {
            best.extend(part?);
            context.afford(size_of_val(best.as_slice()), "--top with so many rows")?;
            if best.len() / 2 >= count {
                bar.keep_best(&mut best, count, p_of);
            }
        }
        bar.keep_best(&mut best, count, p_of);
        Ok(best)
    }))
}
