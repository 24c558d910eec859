//! Sorts one block of rows, which is small enough to stay in the processor's cache.

use arrow::array::UInt32Array;
use arrow::compute::{concat_batches, take_record_batch};
use markhive_files::Shape;
use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;

use super::keyed::Keyed;

/// Joins some batches, and sorts their rows stably. One batch that is in order already is not copied.
pub(super) fn sort_block(mut parts: Vec<Keyed>, shape: &Shape) -> Result<Keyed> {
    let block = match parts.len() {
        1 => parts.remove(0),
        _ => {
            let batches = parts.iter().map(|part| &part.batch);
            Keyed::new(concat_batches(&shape.schema, batches).map_err(Error::limit)?, shape)
        }
    };
    if block.is_sorted() {
        return Ok(block);
    }
    let order = UInt32Array::from(sorted_rows(&block));
    Ok(Keyed::new(take_record_batch(&block.batch, &order).map_err(Error::limit)?, shape))
}

/// A counting sort by entity. Rows mostly arrive in order of time, and then no two are ever compared.
fn sorted_rows(block: &Keyed) -> Vec<u32> {
    let (mut numbers, mut counts) = (FxHashMap::default(), Vec::<u32>::new());
    let number_of = |row| {
        let entity = block.entity(row);
        let number = numbers.get(&entity).copied().unwrap_or_else(|| {
            numbers.insert(entity, counts.len() as u32);
            counts.push(0);
            counts.len() as u32 - 1
        });
        counts[number as usize] += 1;
        number
    };
    let row_numbers: Vec<u32> = (0..block.len()).map(number_of).collect();
    let mut entities: Vec<_> = numbers.into_iter().collect();
    entities.sort_unstable();

    let (mut places, mut end) = (counts.clone(), 0);
    for &(_, number) in &entities {
        places[number as usize] = end;
        end += counts[number as usize];
    }
    let mut order = vec![0; block.len()];
    for (row, &number) in row_numbers.iter().enumerate() {
        let place = &mut places[number as usize];
        order[*place as usize] = row as u32;
        *place += 1;
    }
    let time = |row: &u32| block.time(*row as usize);
    if !(0..block.len()).is_sorted_by_key(|row| block.time(row)) {
        for (&end, &count) in places.iter().zip(&counts) {
            order[(end - count) as usize..end as usize].sort_by_key(time);
        }
    }
    order
}
