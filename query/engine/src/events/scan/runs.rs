//! Copies runs of rows out of several arrays into one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, MutableArrayData, NullBufferBuilder, PrimitiveArray, StringArray,
    downcast_primitive, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use crate::events::preload::preload;

/// The place of an array, and some of its rows.
pub(super) type Run = (usize, Range<usize>);

/// `sources` are of one type, and never none. `rows` is the length of all the runs together.
pub(super) fn copy_runs(sources: &[ArrayRef], runs: &[Run], rows: usize) -> Result<ArrayRef, ArrowError> {
    macro_rules! primitives {
        ($kind:ty) => {
            Ok(copy_primitives::<$kind>(sources, runs, rows))
        };
    }
    // For short runs, the general way spends most of its time on preparing each source.
    downcast_primitive! {
        sources[0].data_type() => (primitives),
        DataType::Utf8 => copy_texts(sources, runs, rows),
        _ => copy_any(sources, runs, rows),
    }
}

fn copy_primitives<T: ArrowPrimitiveType>(sources: &[ArrayRef], runs: &[Run], rows: usize) -> ArrayRef {
    let parts = runs.iter().map(|(source, run)| &sources[*source].as_primitive::<T>().values()[run.clone()]);
    let values = concat(&parts.collect::<Vec<_>>());
    let copy = PrimitiveArray::<T>::new(values.into(), copy_nulls(sources, runs, rows));
    Arc::new(copy.with_data_type(sources[0].data_type().clone()))
}

fn copy_texts(sources: &[ArrayRef], runs: &[Run], rows: usize) -> Result<ArrayRef, ArrowError> {
    let sources_of_runs = || runs.iter().map(|(source, run)| (sources[*source].as_string::<i32>(), run));
    let offsets: Vec<_> = sources_of_runs().map(|(source, run)| &source.value_offsets()[run.start..=run.end]).collect();
    let texts = sources_of_runs().zip(&offsets);
    let texts = texts.map(|((source, run), own)| &source.value_data()[own[0] as usize..own[run.len()] as usize]);
    preload_ends(&offsets);
    let bytes = concat(&texts.collect::<Vec<_>>());
    i32::try_from(bytes.len()).map_err(|_| ArrowError::OffsetOverflowError(bytes.len()))?;
    let mut ends = Vec::with_capacity(rows + 1);
    ends.push(0);
    for own in offsets {
        let shift = ends[ends.len() - 1] - own[0];
        ends.extend(own[1..].iter().map(|end| end + shift));
    }
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), copy_nulls(sources, runs, rows))?))
}

fn concat<T: Copy>(parts: &[&[T]]) -> Vec<T> {
    preload_ends(parts);
    parts.concat()
}

fn preload_ends<T: Copy>(parts: &[&[T]]) {
    preload(parts.iter().map(|part| (part.first().copied(), part.last().copied())));
}

fn copy_nulls(sources: &[ArrayRef], runs: &[Run], rows: usize) -> Option<NullBuffer> {
    sources.iter().find_map(|source| source.nulls())?;
    let mut copy = NullBufferBuilder::new(rows);
    for (source, run) in runs {
        match sources[*source].nulls() {
            Some(nulls) => run.clone().for_each(|row| copy.append(nulls.is_valid(row))),
            None => copy.append_n_non_nulls(run.len()),
        }
    }
    copy.finish()
}

fn copy_any(sources: &[ArrayRef], runs: &[Run], rows: usize) -> Result<ArrayRef, ArrowError> {
    let sources: Vec<_> = sources.iter().map(|source| source.to_data()).collect();
    let mut copy = MutableArrayData::try_new(sources.iter().collect(), false, rows)?;
    runs.iter().try_for_each(|(source, run)| copy.try_extend(*source, run.start, run.end))?;
    Ok(make_array(copy.freeze()))
}
